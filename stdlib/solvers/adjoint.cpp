#include "solvers/adjoint.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "graph/errors.hpp"

namespace stanc::solvers {
namespace {

/// λ can be smooth on both sides of a spike in the state, which the steps of the way out had to follow. So a
/// step back covers no more than this many of those, besides the rest of its own.
constexpr std::size_t kMostStepsCovered = 3;
/// A way back that takes more is in trouble.
constexpr std::int64_t kMostStepsPerUsual = 200;

}  // namespace

/// Their time is the negative of the solution's.
class Adjoint::Equations final : public System {
 public:
  Equations(Adjoint& owner, const WayOut& out)
      : System(out.system.states(), out.system.states() + out.parameters.size(), false),
        owner_(owner),
        out_(out) {}

  /// Leaves f among the owner's values.
  void run_function(double t) {
    move_to(t);
    if (!owner_.function_.forward(owner_.inputs_, owner_.values_))
      throw Rejection("a check failed on the way back");
  }

  void evaluate(double t, const double* z, const double*, double* result) override {
    if (std::exchange(last_run_, t) != t) run_function(t);
    owner_.function_.reverse({z, states_}, owner_.input_adjoints_);
    std::fill_n(result + size() - kLanes, kLanes, 0);
    std::copy_n(&owner_.input_adjoints_[1], rows_, result);
  }

  void jacobian(double t, const double*, const double*, double state_weight, double,
                double* matrix) override {
    move_to(t);
    out_.system.jacobian(owner_.inputs_[0], &owner_.inputs_[1], nullptr, state_weight, 0, matrix);
    for (std::size_t i = 0; i < states_; ++i) {
      for (std::size_t j = 0; j < i; ++j) std::swap(matrix[i * states_ + j], matrix[j * states_ + i]);
    }
  }

  bool forgive_undershoot() override { return false; }

 private:
  void move_to(double t) {
    owner_.inputs_[0] = std::clamp(-t, out_.start, out_.times.back());
    out_.solution.read(-t, {&owner_.inputs_[1], states_});
  }

  Adjoint& owner_;
  const WayOut& out_;
  double last_run_ = NAN;
};

/// Forward sensitivities s could be off by their absolute tolerance, and the gradient by that times a weight.
/// An integral gets the same allowance, and λ that divided by s, which multiplies its error.
void Adjoint::set_tolerances(const WayOut& out, Doubles weights) {
  const std::size_t n = out.system.states();
  double allowance = 0;
  for (std::size_t k = 0; k < weights.size(); ++k)
    allowance = std::max(allowance, std::abs(weights[k]) * out.tolerances.absolute[k % n]);
  tolerances_ = out.tolerances;
  tolerances_.absolute.assign(n + out.parameters.size(), allowance);
  for (std::size_t i = 0; i < n; ++i) tolerances_.absolute[i] /= std::max(out.solution.largest()[i], 1.0);
}

bool Adjoint::try_way_back(const WayOut& out, Doubles weights, Integrator& integrator,
                           std::int64_t most_steps) {
  const std::size_t n = out.system.states();
  Equations system(*this, out);
  z_.assign(system.size(), 0);
  const InitialValueProblem problem{system, tolerances_, -out.times.back(), {&out.start, 1}, z_, {}};
  double t = INFINITY;
  bool has_started = false;
  const auto go_to = [&](double stop) {
    if (t >= stop) return;
    std::exchange(has_started, true) ? integrator.restart(t, 0) : integrator.start(problem, t);
    while (t < stop)
      t = integrator.advance({stop, stop, true, -t - out.solution.steps_before(-t, kMostStepsCovered)},
                             most_steps);
    integrator.read(stop, z_, {});
  };
  try {
    for (std::size_t k = out.times.size(); k-- > 0;) {
      const Doubles gain = weights.subspan(k * n, n);
      if (std::ranges::all_of(gain, [](double x) { return x == 0; })) continue;
      go_to(-out.times[k]);
      t = -out.times[k];
      for (std::size_t i = 0; i < n; ++i) z_[i] += gain[i];
    }
    go_to(-out.start);
    system.run_function(-out.start);
  } catch (const Rejection&) {
    return false;
  }
  return true;
}

std::optional<Doubles> Adjoint::solve(const WayOut& out, Doubles weights) {
  if (!out.solution.is_whole() || !all_finite(weights)) return std::nullopt;
  set_tolerances(out, weights);
  std::ranges::copy(out.parameters, inputs_.end() - std::ssize(out.parameters));
  // An explicit method loses nothing by starting afresh at each time. If it needs many steps, the system is
  // stiff.
  const auto usual_steps = static_cast<std::int64_t>(out.solution.step_count() + 2 * out.times.size());
  const std::int64_t most_steps = kMostStepsPerUsual * usual_steps;
  const bool is_found = out.implicit == nullptr ? try_way_back(out, weights, *explicit_, most_steps)
                                                : try_way_back(out, weights, *explicit_, usual_steps) ||
                                                      try_way_back(out, weights, *out.implicit, most_steps);
  if (!is_found) return std::nullopt;

  // To start dt later is to start from y - f dt.
  const double by_start = -std::inner_product(values_.begin(), values_.end(), z_.begin(), 0.0);
  z_.resize(tolerances_.absolute.size());
  z_.insert(z_.begin() + std::ssize(values_), by_start);
  return z_;
}

}  // namespace stanc::solvers
