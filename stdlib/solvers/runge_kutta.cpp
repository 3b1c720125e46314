// Explicit methods: Odeint takes each step, and the choice of its size is made here, where a step that is not
// finite counts as too long.
#include <algorithm>
#include <cmath>
#include <type_traits>

#include <boost/numeric/odeint/stepper/runge_kutta_cash_karp54_classic.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta_dopri5.hpp>

#include "solvers/integrator.hpp"
#include "solvers/recorded_function.hpp"

namespace stanc::solvers {
namespace {

namespace odeint = boost::numeric::odeint;

template <template <class...> class Method>
using StepperOf = Method<Rows, double, Rows, double, odeint::range_algebra, odeint::default_operations,
                         odeint::never_resizer>;
using DormandPrince = StepperOf<odeint::runge_kutta_dopri5>;
using CashKarp = StepperOf<odeint::runge_kutta_cash_karp54_classic>;

constexpr double kFirstStep = 0.1;
constexpr double kSafety = 0.9;
constexpr double kLeastFactor = 0.2;
constexpr double kMostFactor = 5;

template <class Stepper>
class RungeKutta : public Integrator {
 public:
  void start(const InitialValueProblem& problem, double t) override {
    problem_ = &problem;
    problem.system.spread(problem.tolerances.absolute, floors_);
    for (Rows* scratch : {&state_, &rate_, &next_state_, &next_rate_, &error_})
      scratch->resize(floors_.size());
    stepper_.adjust_size(state_);
    step_ = kFirstStep;
    if (!load(t)) problem.fail(t, "the function or its derivative is not finite at the initial state");
  }

  void restart(double t, double first_step) override {
    if (first_step > 0) step_ = first_step;
    if (!load(t) && !(problem_->system.forgive_undershoot() && load(t)))
      problem_->fail(t, "the function or its derivative is not finite after a switch");
  }

  double advance(const Leg& leg, std::int64_t& steps_left) override {
    do {
      step_ = std::min(step_, leg.longest_step);
      take_step(kInterpolates ? leg.stop : leg.goal);
      if (--steps_left < 0) problem_->fail_on_steps(t_);
    } while (next_t_ < leg.goal && !leg.is_one_step);
    return next_t_;
  }

  void read(double time, MutableDoubles state, MutableDoubles /*rates*/) override {
    if constexpr (kInterpolates) {
      if (time != next_t_)
        stepper_.calc_state(time, error_, state_, rate_, t_, next_state_, next_rate_, next_t_);
    }
    std::ranges::copy(doubles_of(time == next_t_ ? next_state_ : error_), state.begin());
  }

 private:
  static constexpr bool kInterpolates = std::is_same_v<Stepper, DormandPrince>;

  auto system() const {
    return [&system = problem_->system](const Rows& z, Rows& rate, double time) {
      system.evaluate(time, doubles_of(z).data(), nullptr, doubles_of(rate).data());
    };
  }

  /// Takes the problem's state as the end of the last step. False if its rate is not finite.
  bool load(double t) {
    next_t_ = t;
    std::ranges::copy(problem_->state, doubles_of(next_state_).begin());
    system()(next_state_, next_rate_, t);
    return all_finite(doubles_of(next_rate_));
  }

  void take_step(double stop) {
    state_.swap(next_state_);
    rate_.swap(next_rate_);
    t_ = next_t_;
    for (double error = INFINITY; error > 1;) {
      if (t_ + step_ == t_) {
        // Shorter steps keep a state from undershooting more exactly, so this is the last resort.
        if (!problem_->system.forgive_undershoot()) problem_->fail_on_stall(t_);
        step_ = stop - t_;
      }
      next_t_ = std::min(t_ + step_, stop);
      error = try_step(t_, next_t_ - t_);
      // A step that was cut short says nothing against a longer one.
      if (t_ + step_ > stop && error <= 1) break;
      // The error of the embedded fourth-order solution grows as the fifth power of the step.
      const double factor = std::clamp(kSafety * rough_inverse_root(error, 5), kLeastFactor, kMostFactor);
      step_ *= factor;
      if (error > 1) step_ = std::min(step_, (next_t_ - t_) * factor);
    }
  }

  /// The largest error, in units of its tolerance; infinite if anything is not finite.
  double try_step(double t, double step) {
    if constexpr (kInterpolates) {
      stepper_.do_step(system(), state_, rate_, t, next_state_, next_rate_, step, error_);
    } else {
      stepper_.do_step(system(), state_, rate_, t, next_state_, step, error_);
      system()(next_state_, next_rate_, t + step);
    }
    const double relative = problem_->tolerances.relative;
    Largest largest;
    for (std::size_t k = 0; k < state_.size(); ++k) {
      const Lanes tolerance = floors_[k] + relative * (packs::abs(state_[k]) + step * packs::abs(rate_[k]));
      largest.show((error_[k] + 0 * (next_state_[k] + next_rate_[k])) * (1 / tolerance));
    }
    const double error = largest.value();
    return std::isnan(error) ? INFINITY : error;
  }

  const InitialValueProblem* problem_ = nullptr;
  Stepper stepper_;
  /// The last step went from t_ to next_t_, and the next will try step_.
  double t_ = 0, next_t_ = 0, step_ = kFirstStep;
  Rows state_, rate_, next_state_, next_rate_, error_;
  /// The absolute tolerances.
  Rows floors_;
};

}  // namespace

std::unique_ptr<Integrator> make_dormand_prince() { return std::make_unique<RungeKutta<DormandPrince>>(); }
std::unique_ptr<Integrator> make_cash_karp() { return std::make_unique<RungeKutta<CashKarp>>(); }

}  // namespace stanc::solvers
