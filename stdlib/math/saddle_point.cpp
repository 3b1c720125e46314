#include "math/saddle_point.hpp"

#include <array>
#include <cmath>

#include "graph/primitive.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

constexpr Primitive kLogFall{
    "log_fall", [](const double* x) { return x[0] == kInfinity ? -x[0] : x[0] - std::expm1(x[0]); },
    [](std::size_t, Reals x, Real) { return -expm1(x[0]); }};

double peak(double a) { return log_gamma_peak(a).constant(); }
double peak_slope(double a) { return log_gamma_peak_slope(a).constant(); }

/// The overlap's derivative in a: four digammas, each as a log less the slope of the peak. The logs come to
/// that of 1 + excess.
double overlap_slope(double a, double b, double c, double d) {
  const double total = (a + c) + (b + d);
  const double excess = b / a * (c / total) - d / total;
  return (excess > -0.5 ? std::log1p(excess) : std::log((a + c) / total * (1 + b / a))) +
         (peak_slope(a) - peak_slope(a + b)) - (peak_slope(a + c) - peak_slope(total));
}

}  // namespace

Dual log_gamma_kernel(Dual a, double x, double excess) {
  if (x == kInfinity) return -x;
  const double u = excess / a.value;
  const double ratio = x / a.value;
  const bool is_near = std::abs(u) < 0.5;
  const double log_ratio = is_near                ? std::log1p(u)
                           : std::isnormal(ratio) ? std::log(ratio)
                                                  : std::log(x) - std::log(a.value);
  const double fall = is_near ? a.value * log1p_less_linear(u) : a.value * log_ratio - excess;
  return {fall + peak(a.value), a.slope == 0 ? 0 : a.slope * (log_ratio + peak_slope(a.value))};
}

// The shapes are a table of two rows and two columns. Each cell is a kernel at the value that its row's and
// its column's totals would lead one to expect.
Dual log_beta_overlap(Dual a, Dual b, Dual c, Dual d) {
  const std::array cells{a, b, c, d};
  const double total = (a.value + c.value) + (b.value + d.value);
  Dual result = peak(total);
  for (std::size_t k = 0; k < cells.size(); ++k) {
    const double cell = cells[k].value;
    const double beside = cells[k ^ 1].value;
    const double above = cells[k ^ 2].value;
    const double opposite = cells[k ^ 3].value;
    const double excess = beside * (above / total) - cell * (opposite / total);
    result.value += log_gamma_kernel(cell, (cell + beside) * ((cell + above) / total), excess).value -
                    (k == 0 || k == 3 ? peak(cell + beside) + peak(cell + above) : 0);
    if (cells[k].slope != 0) result.slope += cells[k].slope * overlap_slope(cell, beside, above, opposite);
  }
  return result;
}

// Near 0 it is a series in v = u / (2 + u), since log(1 + u) = 2 atanh(v).
double log1p_less_linear(double u) {
  if (std::abs(u) > 0.1) return std::log1p(u) - u;
  const double v = u / (2 + u);
  double odd_terms = 0;
  for (int k = 13; k > 1; k -= 2) odd_terms = (odd_terms + 2.0 / k) * (v * v);
  return v * (odd_terms - u);
}

Real log_fall(Real log_t) { return call(kLogFall, {log_t}); }

}  // namespace stanc
