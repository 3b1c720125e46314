// The covariance functions of Gaussian processes.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <string>

#include "algebra/algebra.hpp"
#include "algebra/pair_table.hpp"
#include "algebra/requirements.hpp"
#include "graph/checks.hpp"
#include "registry/registry.hpp"

namespace stanc {
namespace {

/// The leading arguments: one or two arrays of points, here a point in each row.
class Points {
 public:
  explicit Points(const Call& call)
      : arrays_(call[1].is_scalar() ? 1 : 2), first_(call[0]), second_(call[arrays_ - 1]) {
    check(first_.reals(), Domain::NotNan, "the points");
    if (arrays_ == 1) return;
    check(second_.reals(), Domain::NotNan, "the second points");
    if (!empty())
      require_size(second_.cols(), "the size of the second points", first_.cols(), "the size of the first");
  }

  /// The position of the first argument after the points.
  int arrays() const { return arrays_; }
  bool empty() const { return first_.rows() == 0 || second_.rows() == 0; }
  int dimension() const { return first_.cols(); }

  const RealMatrix& first() const { return first_; }
  /// Whether they are one array of finite data, with too many pairs to unroll.
  bool are_many() const {
    constexpr int kMostUnrolled = 1024;
    return arrays_ == 1 && first_.rows() > kMostUnrolled && dimension() > 0 &&
           std::ranges::all_of(first_.reals(), [](Real x) { return std::isfinite(x.constant()); });
  }

  template <class Covariance>
  Value tabulate_pairs(const Covariance& covariance) const {
    const auto element = [&](int i, int j) { return covariance(first_.row(i), second_.row(j)); };
    return (arrays_ == 1 ? tabulate_symmetric(first_.rows(), element)
                         : tabulate(first_.rows(), second_.rows(), element))
        .as();
  }

 private:
  int arrays_;
  RealMatrix first_;
  RealMatrix second_;
};

/// The distance between points, times `rate` over the length scale. Scales are applied last, so that for data
/// each pair costs one multiplication by a constant.
class Metric {
 public:
  Metric(Reals length_scales, double rate) {
    for (const Real scale : length_scales) {
      rates_.push_back(rate / scale);
      decay_rates_.push_back(-square(rates_.back()));
    }
  }

  Real minus_squared(Reals a, Reals b) {
    return rates_.size() == 1 ? unscaled_square(a, b) * decay_rates_[0]
                              : dot(squared_gaps(a, b), decay_rates_);
  }

  Real distance(Reals a, Reals b) {
    if (rates_.size() != 1) return root(-minus_squared(a, b));
    return (a.size() == 1 ? abs(a[0] - b[0]) : root(unscaled_square(a, b))) * rates_[0];
  }

 private:
  /// Points that coincide add nothing to the gradient.
  static Real root(Real x) { return select(equal(x, 0.0), 0.0, sqrt(x)); }

  Real unscaled_square(Reals a, Reals b) { return sum(squared_gaps(a, b)); }
  Reals squared_gaps(Reals a, Reals b) {
    gaps_.clear();
    for (std::size_t k = 0; k < a.size(); ++k) gaps_.push_back(square(a[k] - b[k]));
    return gaps_;
  }

  std::vector<Real> rates_;
  std::vector<Real> decay_rates_;
  std::vector<Real> gaps_;
};

/// A covariance that depends on distance alone: the magnitude squared times `correlation(metric, a, b,
/// shape)`.
template <class Correlation>
Value stationary(const Call& call, const std::string& name, double rate, Reals scales, Real shape,
                 const Correlation& correlation) {
  const Points points(call);
  const Real magnitude = call[points.arrays()].scalar();
  const Value& length_scale = call[points.arrays() + 1];
  check(magnitude, Domain::Positive, "the magnitude");
  check(length_scale.reals(), Domain::Positive, "the length scale");
  if (!length_scale.is_scalar() && !points.empty()) {
    require_size(length_scale.size(), "the number of length scales", points.dimension(),
                 "the size of the points");
  }
  const Real variance = square(magnitude);
  if (points.are_many()) {
    const auto formula = [&](Reals parameters, Reals gap) {
      Metric metric(parameters.subspan(2), rate);
      const Real apart = sum_over(gap.size(), [&](int k) { return abs(gap[k]); });
      return parameters[0] *
             select(apart, correlation(metric, gap, std::vector<Real>(gap.size()), parameters[1]), 1.0);
    };
    return tabulate_gaps(name, formula, concatenated(std::array{variance, shape}, scales), points.first())
        .as();
  }
  Metric metric(scales, rate);
  return points.tabulate_pairs([&](Reals a, Reals b) {
    const bool same = std::ranges::equal(a, b, {}, &Real::bits, &Real::bits);
    return same ? variance : variance * correlation(metric, a, b, shape);
  });
}

Value exponentiated_quadratic(const Call& call) {
  return stationary(call, "exponentiated quadratic", std::numbers::sqrt2 / 2, call.arguments.back().reals(),
                    0.0,
                    [](Metric& metric, Reals a, Reals b, Real) { return exp(metric.minus_squared(a, b)); });
}

/// The Matern covariance with smoothness Degree + 1/2: a polynomial of that degree times an exponential.
template <int Degree>
Value matern(const Call& call) {
  return stationary(call, "Matern " + std::to_string(Degree) + ".5", std::sqrt(2.0 * Degree + 1),
                    call.arguments.back().reals(), 0.0, [](Metric& metric, Reals a, Reals b, Real) {
                      const Real r = metric.distance(a, b);
                      if (Degree == 0) return exp(-r);
                      return (Degree == 1 ? 1.0 + r : 1.0 + r + square(r) / 3.0) * exp(-r);
                    });
}

Value periodic(const Call& call) {
  const Reals period = call.arguments.back().reals();
  check(period[0], Domain::Positive, "the period");
  const Real decay = -2.0 / square(call[call.size() - 2].scalar());
  return stationary(call, "periodic covariance", std::numbers::pi, period, decay,
                    [](Metric& metric, Reals a, Reals b, Real rate) {
                      return exp(rate * square(sin(metric.distance(a, b))));
                    });
}

Value dot_product_covariance(const Call& call) {
  const Points points(call);
  const Real offset = call.arguments.back().scalar();
  for (int k = 0; k < points.arrays(); ++k) check(call[k].reals(), Domain::Finite, "the points");
  check(offset, Domain::NonNegativeFinite, "sigma");
  const Real variance = square(offset);
  return points.tabulate_pairs([&](Reals a, Reals b) { return variance + dot(a, b); });
}

}  // namespace

void add_covariance_functions(Registry& registry) {
  constexpr std::string_view kScaled =
      "array[] real, real, real => matrix; array[] real, array[] real, real, real => matrix;"
      "array[] vector, real, real|array[] real => matrix;"
      "array[] vector, array[] vector, real, real|array[] real => matrix";
  registry.add("gp_exp_quad_cov", kScaled, exponentiated_quadratic);
  registry.add("gp_exponential_cov", kScaled, matern<0>);
  registry.add("gp_matern32_cov", kScaled, matern<1>);
  registry.add("gp_matern52_cov", kScaled, matern<2>);
  registry.add("gp_periodic_cov",
               "array[] real|array[] vector, real, real, real => matrix;"
               "T, T, real, real, real => matrix for T in array[] real|array[] vector",
               periodic);
  registry.add("gp_dot_prod_cov",
               "array[] real|array[] vector, real => matrix; T, T, real => matrix for T in array[] "
               "real|array[] vector",
               dot_product_covariance);
}

}  // namespace stanc
