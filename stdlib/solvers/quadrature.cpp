// integrate_1d, by double-exponential quadrature. Each derivative is an integral of its own.
#include <cmath>
#include <limits>
#include <utility>

#include <boost/math/quadrature/exp_sinh.hpp>
#include <boost/math/quadrature/tanh_sinh.hpp>
#include <fmt/core.h>

#include "graph/checks.hpp"
#include "solvers/recorded_function.hpp"
#include "solvers/solvers.hpp"

namespace stanc::solvers {
namespace {

/// The integrand's x and xc, which come before its parameters. Likewise the block's two limits.
constexpr std::size_t kLeading = 2;

class Integral : public CopyableBlock<Integral> {
 public:
  Integral(RecordedFunction integrand, double tolerance, bool lower_varies, bool upper_varies)
      : integrand_(std::move(integrand)), tolerance_(tolerance), limit_varies_{lower_varies, upper_varies} {}

  std::string name() const override { return "integral"; }
  bool has_effects() const override { return integrand_.has_effects(); }
  double cost() const override {
    constexpr double kUsualPoints = 150;
    return kUsualPoints * (integrand_.cost() + 20.0 * (1 + integrand_.entries().size()));
  }

  void forward(Doubles inputs, MutableDoubles outputs, Effects& effects) override {
    integrate(inputs, effects, expects_reverse(effects));
    outputs[0] = totals_[0];
  }

  void reverse(Doubles inputs, Doubles, Doubles output_adjoints, MutableDoubles input_adjoints) override {
    const auto entries = integrand_.entries();
    integrand_.begin(inputs, {});
    if (totals_.size() <= entries.size()) integrate(inputs, {}, true);
    for (std::size_t k = 0; k < entries.size(); ++k)
      input_adjoints[entries[k].input] = output_adjoints[0] * totals_[1 + k];
    for (const std::size_t limit : {0, 1}) {
      if (!limit_varies_[limit] || std::isinf(inputs[limit])) continue;
      evaluate(inputs[limit], 0, false);
      input_adjoints[limit] = (limit == 0 ? -1 : 1) * output_adjoints[0] * integrand_.values()[0];
    }
  }

 private:
  void integrate(Doubles inputs, Effects effects, bool with_derivatives) {
    const double a = inputs[0];
    const double b = inputs[1];
    if (!(a <= b) || (a == b && std::isinf(a))) {
      throw Rejection(fmt::format(
          "the limits are {} and {}, but the lower must come first, and they cannot be the same infinity", a,
          b));
    }
    integrand_.begin(inputs, effects);
    totals_.assign(with_derivatives ? 1 + integrand_.entries().size() : 1, 0);
    gives_distance_ = std::isfinite(a) && std::isfinite(b);
    // The rules crowd their points at the ends, which is where a singularity or a kink at zero must be.
    if (a < 0 && b > 0) {
      add_piece(a, 0);
      add_piece(0, b);
    } else if (a < b) {
      add_piece(a, b);
    }
  }

  /// Each thread has its own rules: Boost extends their tables on demand, and lets other threads read a row
  /// before it is filled.
  void add_piece(double a, double b) {
    samples_.clear();
    for (std::size_t k = 0; k < totals_.size(); ++k) {
      double error = 0;
      double magnitude = 0;
      next_sample_ = 0;
      try {
        if (std::isinf(a) || std::isinf(b)) {
          thread_local boost::math::quadrature::exp_sinh<double> rule;
          const auto f = [&](double u) { return sample(k, std::isinf(b) ? a + u : b - u, NAN); };
          totals_[k] += rule.integrate(f, tolerance_, &error, &magnitude);
        } else {
          thread_local boost::math::quadrature::tanh_sinh<double> rule;
          // On (-1, 1), `gap` is the nearer end minus the point.
          const double half = b / 2 - a / 2;
          const auto f = [&](double, double gap) {
            return sample(k, (gap < 0 ? a : b) - half * gap, half * gap);
          };
          totals_[k] += half * rule.integrate(f, tolerance_, &error, &magnitude);
        }
      } catch (const boost::math::evaluation_error&) {
        magnitude = NAN;
      }
      const char* what = k == 0 ? "the integrand" : "the integrand's derivative";
      if (!std::isfinite(magnitude)) {
        throw Rejection(fmt::format(
            "{} is not finite somewhere between {} and {}; near a singular limit, use xc", what, a, b));
      }
      if (!(error <= tolerance_ * magnitude)) {
        throw Rejection(fmt::format(
            "the integral of {} from {} to {} has a relative error of {:.2g}, above the tolerance of {:.2g}",
            what, a, b, error / magnitude, tolerance_));
      }
    }
  }

  void evaluate(double x, double distance, bool with_derivatives) {
    integrand_.inputs()[0] = x;
    integrand_.inputs()[1] = gives_distance_ ? distance : NAN;
    integrand_.evaluate(with_derivatives);
  }

  /// The integrand (k = 0) or its k-th partial. The integrals visit the same points in the same order for the
  /// most part, so each point's results are kept: x, its distance, then one for each integral.
  double sample(std::size_t k, double x, double distance) {
    const std::size_t width = kLeading + totals_.size();
    const std::size_t at = std::exchange(next_sample_, next_sample_ + width);
    if (at >= samples_.size() || samples_[at] != x ||
        Real(samples_[at + 1]).bits() != Real(distance).bits()) {
      evaluate(x, distance, totals_.size() > 1);
      const double value = integrand_.values()[0];
      samples_.resize(at);
      samples_.insert(samples_.end(), {x, distance, value});
      for (std::size_t j = 0; j + 1 < totals_.size(); ++j) {
        // Far in a tail, where the integrand has underflowed, its derivative may be 0 times infinity.
        const double partial = integrand_.partials()[j];
        samples_.push_back(value == 0 && std::isnan(partial) ? 0 : partial);
      }
    }
    return samples_[at + kLeading + k];
  }

  RecordedFunction integrand_;
  double tolerance_;
  bool limit_varies_[kLeading];
  bool gives_distance_ = false;
  /// The integral, then its derivative for each of the integrand's entries.
  std::vector<double> totals_;
  std::vector<double> samples_;
  std::size_t next_sample_ = 0;
};

Value integrate_1d(const Call& call) {
  const double tolerance =
      call.size() > 5 ? control(call[5], "rel_tol") : std::sqrt(std::numeric_limits<double>::epsilon());
  const Real a = call[0].scalar();
  const Real b = call[1].scalar();
  const std::span<const Value> passed = call.arguments.subspan(kLeading, 3);
  std::vector<Real> inputs = parameters_in(passed);
  inputs.insert(inputs.begin(), {a, b});
  RecordedFunction integrand(call.callbacks[0], std::vector<Value>(kLeading, Real(0.0)), passed, 1, kLeading);
  return stanc::call(
      std::make_unique<Integral>(std::move(integrand), tolerance, !a.is_constant(), !b.is_constant()), inputs,
      1)[0];
}

}  // namespace

void add_quadrature(Registry& registry) { registry.add_higher_order("integrate_1d", integrate_1d); }

}  // namespace stanc::solvers
