// The primitives that have vector kernels but mean nothing to the optimiser.
#include <array>
#include <cmath>
#include <numbers>

#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/polygamma.hpp>
#include <boost/math/special_functions/trigamma.hpp>

#include "graph/boost_policy.hpp"
#include "graph/lane_math.hpp"
#include "graph/primitive.hpp"

namespace stanc {
namespace {

using X = const double*;
using Index = std::size_t;

double polygamma_value(X x) {
  if (!std::isfinite(x[1])) return x[1] > 0 ? 0 : NAN;
  if (x[0] == 1) return boost::math::trigamma(x[1], QuietPolicy());
  return boost::math::polygamma(static_cast<int>(x[0]), x[1], QuietPolicy());
}

Real gaussian_slope(Real x) { return 2 * std::numbers::inv_sqrtpi * exp(-square(x)); }

constexpr Primitive kExpm1{"expm1", [](X x) { return std::expm1(x[0]); },
                           [](Index, Reals x, Real) { return exp(x[0]); }, lanes::expm1};
constexpr Primitive kSin{"sin", [](X x) { return std::sin(x[0]); },
                         [](Index, Reals x, Real) { return cos(x[0]); }, lanes::sin};
constexpr Primitive kCos{"cos", [](X x) { return std::cos(x[0]); },
                         [](Index, Reals x, Real) { return -sin(x[0]); }, lanes::cos};
constexpr Primitive kTanh{"tanh", [](X x) { return std::tanh(x[0]); },
                          [](Index, Reals, Real y) { return 1.0 - square(y); }, lanes::tanh};
constexpr Primitive kErf{"erf", [](X x) { return std::erf(x[0]); },
                         [](Index, Reals x, Real) { return gaussian_slope(x[0]); }, lanes::erf};
constexpr Primitive kErfc{"erfc", [](X x) { return std::erfc(x[0]); },
                          [](Index, Reals x, Real) { return -gaussian_slope(x[0]); }, lanes::erfc};
constexpr Primitive kLgamma{"lgamma", [](X x) { return lanes::scalar_lgamma(x[0]); },
                            [](Index, Reals x, Real) { return digamma(x[0]); }, lanes::lgamma};
constexpr Primitive kDigamma{"digamma", [](X x) { return lanes::scalar_digamma(x[0]); },
                             [](Index, Reals x, Real) { return polygamma(1.0, x[0]); }, lanes::digamma};
constexpr Primitive kPolygamma{"polygamma", polygamma_value, [](Index which, Reals x, Real) {
                                 return which == 0 ? Real(0.0) : polygamma(x[0] + 1.0, x[1]);
                               }};

double library_lgamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);  // std::lgamma writes a global.
}

}  // namespace

// Counts make small whole numbers the commonest arguments by far.
double lanes::scalar_lgamma(double x) {
  constexpr std::size_t kTabulated = 512;
  if (!(x >= 1 && x < kTabulated && x == std::floor(x))) return library_lgamma(x);
  static const auto table = [] {
    std::array<double, kTabulated> values{};
    for (std::size_t n = 1; n < kTabulated; ++n) values[n] = library_lgamma(static_cast<double>(n));
    return values;
  }();
  return table[static_cast<std::size_t>(x)];
}

double lanes::scalar_digamma(double x) {
  if (!std::isfinite(x)) return x > 0 ? x : NAN;
  return boost::math::digamma(x, QuietPolicy());
}

Real expm1(Real x) { return call(kExpm1, {x}); }
Real sin(Real x) { return call(kSin, {x}); }
Real cos(Real x) { return call(kCos, {x}); }
Real tanh(Real x) { return call(kTanh, {x}); }
Real erf(Real x) { return call(kErf, {x}); }
Real erfc(Real x) { return call(kErfc, {x}); }
Real lgamma(Real x) { return call(kLgamma, {x}); }
Real digamma(Real x) { return call(kDigamma, {x}); }
Real polygamma(Real order, Real x) { return call(kPolygamma, {order, x}); }

}  // namespace stanc
