// Applies a distribution's formulas to arguments that are each a scalar or a container of one dimension.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "distributions/distribution.hpp"
#include "graph/value.hpp"

namespace stanc {

inline constexpr std::string_view kVariateName = "the variate";

/// The length shared by a call's containers, beside which its scalars repeat.
class CommonSize {
 public:
  /// Throws EvaluationError if `size` differs from one seen before.
  void match(std::size_t size, std::string_view name);
  /// The same for an argument, unless it is a scalar.
  void match(const Value& argument, std::string_view name);

  bool has_container() const { return !first_name_.empty(); }
  std::size_t size() const { return size_; }

 private:
  std::size_t size_ = 1;
  std::string_view first_name_;
};

/// A scalar, or element `index` of a container.
inline Real element(const Value& argument, std::size_t index) {
  return argument.is_scalar() ? argument.scalar() : argument.reals()[index];
}

/// A call's arguments, checked against their domains and each other's sizes, and read an element at a time.
class Elements {
 public:
  static constexpr std::size_t kMaxArguments = 9;

  /// `argument` must outlive this object.
  void add(const Value& argument, Domain domain, std::string_view name);

  const CommonSize& extent() const { return extent_; }
  /// One Real for each argument, valid until the next call.
  const Real* at(std::size_t index);

  /// formula(at(i)) for every i.
  template <class Formula>
  std::vector<Real> map(const Formula& formula) {
    std::vector<Real> results(extent_.size());
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = formula(at(i));
    return results;
  }

 private:
  CommonSize extent_;
  std::size_t count_ = 0;
  std::array<Real, kMaxArguments> current_;
  /// Null for a scalar, which stays in `current_`.
  std::array<const Real*, kMaxArguments> containers_{};
};

/// What a built-in asks of a distribution.
enum class Aspect : std::uint8_t { LogDensity, Cdf, LogCdf, LogCcdf, Draw };

/// The built-in's result: a sum or product over the elements, or one draw for each.
Value evaluate(const Distribution& distribution, Aspect aspect, std::span<const Value> arguments);
/// The same where every argument is a scalar.
Real evaluate(const Distribution& distribution, Aspect aspect, Reals arguments);

}  // namespace stanc
