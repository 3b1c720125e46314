// A built-in distribution whose parameters are nodes, and draws from it by its own _rng.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "distributions/distribution.hpp"
#include "factors/trace.hpp"
#include "registry/registry.hpp"
#include "workflow/laws/node_values.hpp"

namespace stanc::laws {

/// The values above `lower`, up to and including `upper`.
template <class Number>
struct Interval {
  Number lower = -kInfinity;
  Number upper = kInfinity;
};

inline bool is_whole(const Interval<Real>& interval) {
  return interval.lower.is(-kInfinity) && interval.upper.is(kInfinity);
}

class Family {
 public:
  /// It may record nodes, such as a GLM's linear predictor. `variate` gives sizes, and a multinomial's total,
  /// for which it must be constant. Throws Undrawable if the distribution has no _rng.
  Family(std::string name, const Value& variate, std::vector<Value> parameters);

  /// Null unless it is one of the tables' distributions of a scalar.
  const Distribution* scalar() const { return scalar_; }
  bool is_discrete() const;
  std::vector<Real> parameters() const;
  /// The same distribution by way of one that has tails. Throws Undrawable if there is none.
  Family with_tails() const;

  // These need an ImmediateScope with an Rng, and throw Rejection for parameters that are out of range.
  /// In the order of Value::reals().
  void draw(const NodeValues& values, MutableDoubles variate) const;
  /// The next two are for what with_tails() returns.
  double log_mass(const NodeValues& values, Interval<double> interval) const;
  /// Throws Rejection if the interval has no mass.
  double draw_within(const NodeValues& values, Interval<double> interval, Rng& rng) const;

 private:
  void remove_predictors();
  void remove_link();

  std::string name_;
  std::vector<Value> parameters_;
  const Distribution* scalar_ = nullptr;
  const Overload* rng_ = nullptr;
};

/// Whether a draw shares out the same total as the observed counts.
inline bool keeps_total(std::string_view family) { return family.find("multinomial") != family.npos; }

/// The distribution of a row of a built-in's density or tail.
Family family_of(const factors::Trace& trace, const factors::DensityRow& row);

}  // namespace stanc::laws
