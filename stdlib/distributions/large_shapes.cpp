#include "distributions/large_shapes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "graph/packs.hpp"
#include "graph/primitive.hpp"
#include "math/saddle_point.hpp"
#include "math/tail_expansions.hpp"

namespace stanc {
namespace {

using packs::Pack;

Real no_slope(std::size_t /*which*/, Reals /*x*/, Real /*result*/) { return 0; }

Pack is_negative_of_pack(Pack x) { return x >= 0 ? Pack{} : packs::broadcast(1); }

constexpr Primitive kIsNegative{"form_choice", packs::one_lane<is_negative_of_pack>, no_slope,
                                packs::unary_lanes<is_negative_of_pack>};

template <double (*kEvaluate)(const double*)>
double if_large(const double* x) {
  return x[0] >= kLargeShape ? kEvaluate(x) : 0;
}

template <double (*kEvaluate)(const double*), std::size_t kArity>
void if_large_on_lanes(const double* const* arguments, double* results, std::size_t count) {
  const double* sizes = arguments[0];
  packs::Mask is_large = {};
  std::size_t lane = 0;
#pragma GCC unroll 4
  for (; lane + packs::kWidth <= count; lane += packs::kWidth) {
    is_large |= packs::load(sizes + lane) >= kLargeShape;
    packs::store(results + lane, Pack{});
  }
  for (lane = packs::all(~is_large) ? lane : 0; lane < count; ++lane) {
    std::array<double, kArity> x;
    for (std::size_t k = 0; k < kArity; ++k) x[k] = arguments[k][lane];
    results[lane] = if_large<kEvaluate>(x.data());
  }
}

/// A function of kArity arguments and its derivatives, as primitives that are 0 unless the first is large.
/// The Form gives the value and the slope in one argument, and a formula for second derivatives. Those before
/// kFirstVarying only decide.
template <class Form>
class IfLarge {
 public:
  static Real of(std::initializer_list<Real> arguments) {
    return is_moderate(*arguments.begin()) ? 0 : call(kValue, arguments);
  }

 private:
  static double value(const double* x) { return Form::evaluate(x, Form::kArity).value; }

  template <std::size_t kFirst>
  static double slope(const double* x) {
    return Form::evaluate(x, kFirst).slope;
  }

  template <std::size_t kFirst>
  static Real curvature(std::size_t second, Reals x, Real /*slope*/) {
    if (second < Form::kFirstVarying) return 0;
    return select(plain_weight(x[0]), 0,
                  Form::curvature(std::min(kFirst, second), std::max(kFirst, second), x));
  }

  template <std::size_t... kWhich>
  static constexpr std::array<Primitive, Form::kArity> slopes(std::index_sequence<kWhich...>) {
    return {Primitive{Form::kName, if_large<slope<kWhich>>, curvature<kWhich>,
                      if_large_on_lanes<slope<kWhich>, Form::kArity>}...};
  }

  static Real partial(std::size_t which, Reals x, Real /*result*/) {
    static constexpr auto kSlopes = slopes(std::make_index_sequence<Form::kArity>());
    return which < Form::kFirstVarying ? 0 : call(kSlopes[which], x);
  }

  static constexpr Primitive kValue{Form::kName, if_large<value>, partial,
                                    if_large_on_lanes<value, Form::kArity>};
};

/// Arguments: a, x.
struct GammaKernel {
  static constexpr const char* kName = "large_gamma_kernel";
  static constexpr std::size_t kArity = 2;
  static constexpr std::size_t kFirstVarying = 0;

  static Dual evaluate(const double* x, std::size_t which) {
    return GammaPoint{Dual(x[0], which == 0), x[1]}.log_kernel() +
           Dual(0, which == 1 ? (x[0] - x[1]) / x[1] : 0);
  }

  static Real curvature(std::size_t first, std::size_t second, Reals x) {
    return second == 0 ? -trigamma(x[0]) : first == 0 ? 1 / x[1] : -x[0] / square(x[1]);
  }
};

/// Arguments: the total, a, the share.
struct ShareKernel {
  static constexpr const char* kName = "large_share_kernel";
  static constexpr std::size_t kArity = 3;
  static constexpr std::size_t kFirstVarying = 0;

  static Dual evaluate(const double* x, std::size_t which) {
    const double excess = std::fma(x[0], x[2], -x[1]);
    return log_gamma_kernel(Dual(x[1], which == 1), x[0] * x[2], excess) +
           Dual(0, which == 0 || which == 2 ? -excess / x[which] : 0);
  }

  static Real curvature(std::size_t first, std::size_t second, Reals x) {
    if (first == second) return first == 1 ? -trigamma(x[1]) : -x[1] / square(x[first]);
    return second - first == 2 ? -1 : 1 / x[first == 1 ? second : first];
  }
};

/// Arguments: the total, a, b, y.
struct BetaDensity {
  static constexpr const char* kName = "large_beta_density";
  static constexpr std::size_t kArity = 4;
  static constexpr std::size_t kFirstVarying = 1;

  static Dual evaluate(const double* x, std::size_t which) {
    const Dual y(x[3], which == 3);
    if (!(y.value > 0 && y.value < 1)) return (1 - x[y.value > 0 ? 2 : 1]) * kInfinity;
    const BetaPoint point(Dual(x[1], which == 1), Dual(x[2], which == 2), y.value, 1 - y.value);
    const Dual log_odds = log(y) - log1p(-y);
    return point.log_kernel() + Dual(0, point.kernel_slope() * log_odds.slope) - (log(y) + log1p(-y));
  }

  static Real curvature(std::size_t first, std::size_t second, Reals x) {
    if (second < 3) return trigamma(x[1] + x[2]) - (first == second ? trigamma(x[first]) : 0);
    if (first < 3) return first == 1 ? 1 / x[3] : -1 / (1 - x[3]);
    return (1 - x[1]) / square(x[3]) + (1 - x[2]) / square(1 - x[3]);
  }
};

/// Arguments: the size, then the table of shapes.
struct BetaOverlap {
  static constexpr const char* kName = "large_beta_overlap";
  static constexpr std::size_t kArity = 5;
  static constexpr std::size_t kFirstVarying = 1;

  static Dual evaluate(const double* x, std::size_t which) {
    const auto shape = [&](std::size_t k) { return Dual(x[k], which == k); };
    return log_beta_overlap(shape(1), shape(2), shape(3), shape(4));
  }

  static Real curvature(std::size_t first, std::size_t second, Reals x) {
    const Reals cells = x.subspan(1);
    const std::size_t k = first - 1;
    const auto of_line = [&](std::size_t other) { return trigamma(cells[k] + cells[other]); };
    const Real of_total = -trigamma(cells[0] + cells[1] + cells[2] + cells[3]);
    if (first == second) return of_total + of_line(k ^ 1) + of_line(k ^ 2) - trigamma(cells[k]);
    return second - 1 == (k ^ 3) ? of_total : of_total + of_line(second - 1);
  }
};

/// Takes the shape, y, the scale and the difference of their logs. It returns what rounding took from that.
double log_ratio_error(const double* x) {
  return std::abs(x[3]) < 0.5 ? std::log1p((x[1] - x[2]) / x[2]) - x[3] : 0;
}

constexpr Primitive kLogRatioError{"log_ratio_error", if_large<log_ratio_error>, no_slope,
                                   if_large_on_lanes<log_ratio_error, 4>};

}  // namespace

Real first_form_below(Real x, Real bound) { return call(kIsNegative, {x - bound}); }

Real large_gamma_kernel(Real a, Real x) { return IfLarge<GammaKernel>::of({a, x}); }
Real large_share_kernel(Real total, Real a, Real share) {
  return IfLarge<ShareKernel>::of({total, a, share});
}
Real large_beta_density(Real total, Real a, Real b, Real y) {
  return IfLarge<BetaDensity>::of({total, a, b, y});
}
Real large_beta_overlap(Real size, Real a, Real b, Real c, Real d) {
  return IfLarge<BetaOverlap>::of({size, a, b, c, d});
}

Real log_ratio_for(Real shape, Real y, Real scale) {
  const Real difference = log(y) - log(scale);
  if (is_moderate(shape)) return difference;
  if (shape.is_constant()) return select(abs(difference) < 0.5, log1p((y - scale) / scale), difference);
  return difference + call(kLogRatioError, {shape, y, scale, difference});
}

}  // namespace stanc
