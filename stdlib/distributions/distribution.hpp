// A distribution is one entry of a table: its arguments, and its formulas for a single element. Signatures,
// broadcasting and the checks of domains follow from that entry.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string_view>
#include <type_traits>

#include "graph/checks.hpp"
#include "graph/real.hpp"
#include "graph/rng.hpp"
#include "math/special.hpp"

namespace stanc {

/// A lambda that names its arguments, called on an array. It gets `Leading...` and then as many elements as
/// it takes.
template <class Result, class Element, class... Leading>
class Spread {
 public:
  using Pointer = Result (*)(const Element* elements, Leading...);

  constexpr Spread() = default;
  template <class Lambda>
  requires std::is_empty_v<Lambda>
  constexpr Spread(Lambda) : pointer_(spread<Lambda, Leading...>) {}

  constexpr explicit operator bool() const { return pointer_ != nullptr; }
  constexpr Pointer pointer() const { return pointer_; }
  Result operator()(const Element* elements, Leading... leading) const {
    return pointer_(elements, leading...);
  }

 private:
  template <class Lambda, class... Taken>
  static Result spread([[maybe_unused]] const Element* rest, Taken... taken) {
    if constexpr (std::is_invocable_v<Lambda, Taken...>) {
      return Lambda{}(taken...);
    } else {
      return spread<Lambda, Taken..., Element>(rest + 1, taken..., *rest);
    }
  }

  Pointer pointer_ = nullptr;
};

struct Support {
  Real lowest = -kInfinity;
  Real highest = kInfinity;
};

struct Variate {
  /// Outside these, a density or a distribution function rejects its variate.
  Domain in_density = Domain::Any;
  Domain in_tails = Domain::Any;
  /// Takes the parameters.
  Spread<Support, Real> support = [] { return Support{}; };
  bool is_discrete = false;
  std::string_view types = is_discrete ? "ints" : "reals";
};

inline constexpr std::string_view kIntsOrReals = "ints|reals";

struct Parameter {
  std::string_view name = {};
  Domain domain = Domain::Any;
  /// Signature patterns.
  std::string_view types = "reals";
  std::string_view rng_types = kIntsOrReals;
  /// What a draw asks of it besides.
  Domain to_draw = Domain::Finite;
};

struct Distribution {
  static constexpr std::size_t kMaxParameters = 3;

  std::string_view name;
  Variate variate;
  std::array<Parameter, kMaxParameters> parameter_slots = {};
  /// Checks of the parameters that their domains cannot state.
  Spread<void, Real> check_parameters = {};
  /// Takes the variate and then the parameters, as the tails and the cdf do.
  Spread<Real, Real> log_density;
  /// The log density at a variate less that at a reference, both constants inside the support; it takes the
  /// reference first. Being linear in the parameters, it lets many data collapse into their sums where
  /// `log_density` would not.
  Spread<Real, Real, Real> log_density_ratio = {};
  /// The log of a tail's probability. Its value counts only between the ends of the support.
  Spread<Real, Real, Tail> log_tail = {};
  /// Set where it is cheaper than the exponential of the lower tail.
  Spread<Real, Real> cdf = {};
  /// Returns promptly for any parameters. A count too large for an int is returned as infinity.
  Spread<double, double, Rng&> sample = {};
  /// Whether the density is symmetric about the first parameter.
  bool is_symmetric = false;
  /// Stan gives a few distributions only some of their distribution functions.
  bool offers_cdf = true;
  bool offers_log_tails = true;

  std::span<const Parameter> parameters() const {
    std::size_t count = 0;
    while (count < kMaxParameters && !parameter_slots[count].name.empty()) ++count;
    return {parameter_slots.data(), count};
  }
};

/// An infinite log odds or log rate stands for a probability or a rate of 0.
constexpr Parameter on_log_scale(std::string_view name, Domain domain) {
  return {.name = name, .domain = domain, .to_draw = Domain::Any};
}

inline constexpr Parameter kLocation{"the location", Domain::Finite};
inline constexpr Parameter kScale{"the scale", Domain::PositiveFinite};
inline constexpr Parameter kInverseScale{"the inverse scale", Domain::PositiveFinite};
inline constexpr Parameter kShape{"the shape", Domain::PositiveFinite};
inline constexpr Parameter kFirstShape{"the first shape", Domain::PositiveFinite};
inline constexpr Parameter kSecondShape{"the second shape", Domain::PositiveFinite};
inline constexpr Parameter kDegreesOfFreedom{"the number of degrees of freedom", Domain::PositiveFinite};

/// The tables, by support.
std::span<const Distribution> unbounded_distributions();
std::span<const Distribution> positive_distributions();
std::span<const Distribution> bounded_distributions();
std::span<const Distribution> discrete_distributions();

/// All the tables, one after another.
std::span<const Distribution* const> all_distributions();
/// Throws std::invalid_argument for a name that is in no table.
const Distribution& distribution_named(std::string_view name);

}  // namespace stanc
