// Explicit methods: Odeint takes each step, and the choice of its size is made here, where a step that is not
// finite counts as too long.
#include <algorithm>
#include <cmath>
#include <type_traits>

#include <boost/numeric/odeint/stepper/runge_kutta_cash_karp54_classic.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta_dopri5.hpp>

#include "solvers/sensitivity_system.hpp"

namespace stanc::solvers {
namespace {

namespace odeint = boost::numeric::odeint;
using State = std::vector<double>;

template <template <class...> class Method>
using StepperOf = Method<State, double, State, double, odeint::range_algebra, odeint::default_operations,
                         odeint::always_resizer>;
using DormandPrince = StepperOf<odeint::runge_kutta_dopri5>;
using CashKarp = StepperOf<odeint::runge_kutta_cash_karp54_classic>;

constexpr double kFirstStep = 0.1;
constexpr double kSafety = 0.9;
constexpr double kLeastFactor = 0.2;
constexpr double kMostFactor = 5;

template <class Stepper>
class RungeKutta : public Integrator {
 public:
  void integrate(const InitialValueProblem& problem) override {
    state_.assign(problem.state.begin(), problem.state.end());
    for (State* scratch : {&rate_, &next_state_, &next_rate_, &error_}) scratch->resize(state_.size());
    double t = problem.start;
    problem.system.evaluate(t, state_.data(), nullptr, rate_.data());
    if (!all_finite(rate_))
      problem.fail(t, "the function or its derivative is not finite at the initial state");

    double step = kFirstStep;
    std::int64_t steps = 0;
    for (std::size_t k = 0; k < problem.times.size();) {
      const double stop = kInterpolates ? problem.times.back() : problem.times[k];
      const double next_t = std::min(t + step, stop);
      if (next_t == t)
        problem.fail(t, "its steps have become too small; the solution may be infinite or undefined there");
      const double error = try_step(problem, t, next_t - t);
      // The error of the embedded fourth-order solution grows as the fifth power of the step.
      const double factor = std::clamp(kSafety * std::pow(error, -0.2), kLeastFactor, kMostFactor);
      const bool was_cut_short = t + step > stop && error <= 1;
      if (!was_cut_short) step *= factor;
      if (error > 1) {
        step = std::min(step, (next_t - t) * factor);
        continue;
      }
      if (++steps > problem.tolerances.max_steps) problem.fail_on_steps(t);
      for (; k < problem.times.size() && problem.times[k] <= next_t; ++k, steps = 0) {
        std::ranges::copy(state_at(problem.times[k], t, next_t), problem.output(k).begin());
      }
      state_.swap(next_state_);
      rate_.swap(next_rate_);
      t = next_t;
    }
  }

 private:
  static constexpr bool kInterpolates = std::is_same_v<Stepper, DormandPrince>;

  /// The largest error, in units of its tolerance.
  double try_step(const InitialValueProblem& problem, double t, double step) {
    const auto system = [&](const State& z, State& rate, double time) {
      problem.system.evaluate(time, z.data(), nullptr, rate.data());
    };
    if constexpr (kInterpolates) {
      stepper_.do_step(system, state_, rate_, t, next_state_, next_rate_, step, error_);
    } else {
      stepper_.do_step(system, state_, rate_, t, next_state_, step, error_);
      system(next_state_, next_rate_, t + step);
    }
    const auto& [relative, absolute, max_steps] = problem.tolerances;
    double largest = 0;
    double total = 0;
    for (std::size_t i = 0; i < state_.size();) {
      for (const double floor : absolute) {
        largest =
            std::max(largest, std::abs(error_[i]) /
                                  (floor + relative * (std::abs(state_[i]) + step * std::abs(rate_[i]))));
        total += error_[i] + next_state_[i] + next_rate_[i];
        ++i;
      }
    }
    return std::isfinite(total) ? largest : INFINITY;
  }

  const State& state_at(double time, double t, double next_t) {
    if constexpr (kInterpolates) {
      stepper_.calc_state(time, error_, state_, rate_, t, next_state_, next_rate_, next_t);
      return error_;
    }
    return next_state_;
  }

  Stepper stepper_;
  State state_, rate_, next_state_, next_rate_, error_;
};

}  // namespace

std::unique_ptr<Integrator> make_dormand_prince() { return std::make_unique<RungeKutta<DormandPrince>>(); }
std::unique_ptr<Integrator> make_cash_karp() { return std::make_unique<RungeKutta<CashKarp>>(); }

}  // namespace stanc::solvers
