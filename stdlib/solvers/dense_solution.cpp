#include "solvers/dense_solution.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace stanc::solvers {
namespace {

/// In doubles.
constexpr std::size_t kMostSamples = 1 << 24;

/// Near Chebyshev's points, as shares of a step. Only Adams' formulas have polynomials of a higher degree.
constexpr std::array kPoints{0.0, 0.05, 0.19, 0.39, 0.61, 0.81, 0.95, 1.0};
using PerPoint = std::array<double, kPoints.size()>;

/// For each point, the product of x's distances from the others.
constexpr PerPoint products_of_others(double x) {
  PerPoint products = {};
  double before = 1, after = 1;
  for (std::size_t k = 0; k < kPoints.size(); before *= x - kPoints[k++]) products[k] = before;
  for (std::size_t k = kPoints.size(); k-- > 0; after *= x - kPoints[k]) products[k] *= after;
  return products;
}

/// Of Lagrange's polynomials.
constexpr PerPoint kScales = [] {
  PerPoint scales = {};
  for (std::size_t k = 0; k < kPoints.size(); ++k) scales[k] = 1 / products_of_others(kPoints[k])[k];
  return scales;
}();

}  // namespace

void DenseSolution::clear() {
  steps_.clear();
  samples_.clear();
  largest_.clear();
  present_ = 0;
  is_full_ = false;
}

void DenseSolution::add_step(const System& system, Integrator& integrator, double from, double to) {
  const std::size_t n = system.states();
  is_full_ = is_full_ || samples_.size() + kPoints.size() * n > kMostSamples;
  if (is_full_ || from == to) return;
  steps_.push_back({from, to});
  z_.resize(system.size());
  for (const double share : kPoints) {
    integrator.read(std::lerp(from, to, share), z_, {});
    samples_.resize(samples_.size() + n);
    system.copy_column(z_, 0, &samples_[samples_.size() - n]);
  }
  largest_.resize(n);
  for (std::size_t i = 0; i < n; ++i) {
    for (const double x : Doubles(z_).subspan(system.place(i, 0), system.width()))
      largest_[i] = std::max(largest_[i], std::abs(x));
  }
}

void DenseSolution::seek(double time) {
  while (present_ + 1 < steps_.size() && time > steps_[present_].to) ++present_;
  while (present_ > 0 && time <= steps_[present_ - 1].to) --present_;
}

void DenseSolution::read(double time, MutableDoubles state) {
  seek(time);
  const auto [from, to] = steps_[present_];
  PerPoint weights = products_of_others(std::clamp((time - from) / (to - from), 0.0, 1.0));
  for (std::size_t k = 0; k < kPoints.size(); ++k) weights[k] *= kScales[k];
  const std::size_t n = state.size();
  const double* samples = &samples_[present_ * kPoints.size() * n];
  for (std::size_t i = 0; i < n; ++i) {
    // Differences keep a state that does not change exact.
    double change = 0;
#pragma GCC unroll 8
    for (std::size_t k = 1; k < kPoints.size(); ++k) change += weights[k] * (samples[k * n + i] - samples[i]);
    state[i] = samples[i] + change;
  }
}

double DenseSolution::steps_before(double time, std::size_t count) {
  seek(time);
  return present_ >= count ? steps_[present_ - count].from : -INFINITY;
}

}  // namespace stanc::solvers
