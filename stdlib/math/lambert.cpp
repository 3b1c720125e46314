// The two real branches of Lambert's W, the inverse of w exp(w).
#include <cfloat>
#include <cmath>

#include <boost/math/special_functions/lambert_w.hpp>

#include "graph/boost_policy.hpp"
#include "graph/primitive.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

double evaluate_w0(const double* x) {
  return x[0] < kInfinity ? boost::math::lambert_w0(x[0], QuietPolicy()) : x[0];
}

double evaluate_wm1(const double* x) {
  if (x[0] == 0) return -kInfinity;
  if (!(x[0] < 0)) return kNaN;
  if (x[0] <= -DBL_MIN) return boost::math::lambert_wm1(x[0], QuietPolicy());
  // Boost refuses subnormal numbers. There each round of w = log(-x) - log(-w) gains nearly three digits.
  double w = std::log(-x[0]);
  for (int round = 0; round < 6; ++round) w = std::log(-x[0]) - std::log(-w);
  return w;
}

Real lambert_partial(std::size_t /*which*/, Reals x, Real w) { return 1 / (x[0] + exp(w)); }

constexpr Primitive kW0{"lambert_w0", evaluate_w0, lambert_partial};
constexpr Primitive kWm1{"lambert_wm1", evaluate_wm1, lambert_partial};

}  // namespace

Real lambert_w0(Real x) { return call(kW0, {x}); }
Real lambert_wm1(Real x) { return call(kWm1, {x}); }

}  // namespace stanc
