// Implicit multistep methods of varying order. Each step's equation is solved by Newton's method, for the
// state and its sensitivities together. The Newton matrix leaves out how those depend on the state, so that
// one small factorisation serves every column.
#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "solvers/integrator.hpp"
#include "solvers/newton_matrix.hpp"
#include "solvers/nordsieck.hpp"
#include "solvers/recorded_function.hpp"

namespace stanc::solvers {
namespace {

/// Steps aim at this share of the tolerance, since their errors add up.
constexpr double kAim = 0.15;
/// Newton's method may leave this share of it.
constexpr double kNewtonShare = 0.05;
constexpr int kMostIterations = 4;
/// The Jacobian is renewed after this many steps, if no change of the step has done so.
constexpr int kMostStepsPerMatrix = 20;

// Factors on the step.
constexpr double kLeastGrowth = 1.2;
constexpr double kMostGrowth = 10;
constexpr double kMostFirstGrowth = 1e4;
/// On a longest step, so that it need not be cut again soon.
constexpr double kMargin = 0.7;
constexpr double kLeastCut = 0.1;
constexpr double kCutWithoutSolution = 0.25;

/// After this many failures of one step, the earlier steps are taken to say nothing about it.
constexpr int kFailuresBeforeForgetting = 3;
/// Lets the step shrink far enough to cross a jump in the function.
constexpr int kMostFailures = 100;
/// A transient may be quicker than the rounding of the time, but not for longer than this.
constexpr int kMostIdleSteps = 500;
constexpr double kLeastRelativeStep = 4 * std::numeric_limits<double>::epsilon();

class Multistep final : public Integrator {
 public:
  explicit Multistep(const MultistepFamily& family) : family_(family) {}

  void start(const InitialValueProblem& problem, double t) override {
    problem_ = &problem;
    problem.system.spread(problem.tolerances.absolute, floors_);
    for (Rows* scratch :
         {&weights_, &state_, &slope_, &rates_, &residual_, &change_, &correction_, &last_correction_})
      scratch->assign(floors_.size(), Lanes{});
    restart(t, 0);
  }

  void restart(double t, double first_step) override {
    t_ = t;
    step_ = first_step;
    has_history_ = false;
    std::ranges::copy(problem_->state, doubles_of(state_).begin());
    std::ranges::copy(problem_->rates, doubles_of(rates_).begin());
  }

  double advance(const Leg& leg, std::int64_t& steps_left) override {
    do {
      has_history_ ? adapt(leg.longest_step) : begin_history(leg.goal);
      if (step_ > leg.longest_step) change_step(kMargin * leg.longest_step / step_);
      take_step(leg.stop);
      if (--steps_left < 0) problem_->fail_on_steps(t_);
    } while (t_ < leg.goal && !leg.is_one_step);
    return t_;
  }

  void read(double time, MutableDoubles state, MutableDoubles rates) override {
    const double x = (time - t_) / step_;
    history_.value_at(x, state);
    if (!rates.empty()) history_.slope_at(x, 1 / step_, rates);
  }

 private:
  System& system() const { return problem_->system; }
  int order() const { return history_.order(); }
  const MultistepFormula& formula() const { return family_[order()]; }

  [[noreturn]] void fail() const {
    problem_->fail(t_, system().is_implicit() ? "it cannot meet its tolerances; the residual must be zero at "
                                                "the start, and the system of index 1"
                                              : "it cannot meet its tolerances; the solution or its "
                                                "derivative may be infinite or undefined there");
  }

  void weigh(const Rows& state) {
    const double relative = problem_->tolerances.relative;
    for (std::size_t k = 0; k < state.size(); ++k)
      weights_[k] = 1 / (floors_[k] + relative * packs::abs(state[k]));
  }

  /// In units of the tolerance.
  double norm(const Rows& rows) const {
    Largest largest;
    for (std::size_t k = 0; k < rows.size(); ++k) largest.show(rows[k] * weights_[k]);
    return largest.value();
  }

  void find_rates(const Rows& state) {
    const auto is_finite = [&] {
      system().evaluate(t_, doubles_of(state).data(), nullptr, doubles_of(rates_).data());
      return all_finite(doubles_of(rates_));
    };
    if (!is_finite() && !(system().forgive_undershoot() && is_finite())) fail();
  }

  void begin_history(double goal) {
    if (!system().is_implicit()) find_rates(state_);
    weigh(state_);
    // The error of a first-order step is the square of its share of the solution's own time scale.
    const double share = std::sqrt(std::min(problem_->tolerances.relative, 1e-2));
    const double safe = std::min(share * (goal - t_), 1 / (share * norm(rates_)));
    step_ = step_ > 0 ? std::min(step_, safe) : safe;
    history_.start(state_, rates_, step_);
    has_history_ = true;
    most_growth_ = kMostFirstGrowth;
    idle_steps_ = 0;
    change_step(1);
  }

  /// The formulas assume equal steps, and stay stable if the next change waits until all are so again.
  void change_step(double ratio) {
    history_.rescale(ratio);
    step_ *= ratio;
    steps_to_wait_ = order() + 1;
    steps_left_to_matrix_ = 0;
  }

  static double ratio_for(double error, int order) { return rough_inverse_root(error / kAim, order + 1); }
  double ratio_at_lower_order() const {
    if (order() == 1) return 0;
    return ratio_for(family_[order() - 1].error_constant * norm(history_.coefficient(order())), order() - 1);
  }
  double ratio_at_higher_order() {
    const int higher = order() + 1;
    if (higher == std::ssize(family_)) return 0;
    for (std::size_t k = 0; k < correction_.size(); ++k) last_correction_[k] -= correction_[k];
    const double coefficient = formula().next_coefficient(order()) * norm(last_correction_) / (higher + 1);
    return ratio_for(1.5 * family_[higher].error_constant * coefficient, higher);
  }

  /// Takes the order that allows the longest step.
  void adapt(double longest_step) {
    if (steps_to_wait_ > 0) return;
    const double same = ratio_for(error_, order());
    const double lower = ratio_at_lower_order(), higher = ratio_at_higher_order();
    const double best = std::min(std::max({same, lower, higher}), kMargin * longest_step / step_);
    if (best < kLeastGrowth && error_ < 3 * kAim) {
      steps_to_wait_ = 2;
      return;
    }
    if (higher > std::max(same, lower)) {
      history_.raise_order(correction_, formula().next_coefficient(order()), family_[order() + 1].leading);
    } else if (lower > same) {
      history_.lower_order(formula().leading);
    }
    change_step(std::min(best, std::exchange(most_growth_, kMostGrowth)));
  }

  void take_step(double stop) {
    weigh(history_.coefficient(0));
    correction_.swap(last_correction_);
    for (int failures = 0;;) {
      const double left = stop - t_;
      const bool is_last = left <= step_ * (1 + 1e-3);
      if (is_last && left != step_) change_step(left / step_);
      // A sliver at the end would leave the steps after it to grow from there.
      if (!is_last && left < 1.3 * step_) change_step(left / 2 / step_);
      const double end = is_last ? stop : t_ + step_;
      const bool had_new_matrix = steps_left_to_matrix_ <= 0;
      error_ = correct(end);
      if (error_ <= 1) return accept(end);
      steps_left_to_matrix_ = 0;
      if (std::isnan(error_) && system().forgive_undershoot()) continue;
      if (!std::isfinite(error_) && !had_new_matrix) continue;
      shorten(++failures);
    }
  }

  void accept(double end) {
    history_.advance(correction_, formula().corrector);
    idle_steps_ = step_ > kLeastRelativeStep * std::abs(t_) ? 0 : idle_steps_ + 1;
    if (idle_steps_ > kMostIdleSteps) fail();
    t_ = end;
    --steps_to_wait_;
    --steps_left_to_matrix_;
  }

  void shorten(int failures) {
    if (failures > kMostFailures || !(step_ > std::numeric_limits<double>::min())) fail();
    most_growth_ = kMostGrowth;
    if (!std::isfinite(error_)) return change_step(kCutWithoutSolution);
    if (failures < kFailuresBeforeForgetting) {
      const double same = ratio_for(error_, order()), lower = ratio_at_lower_order();
      if (lower > same) history_.lower_order(formula().leading);
      return change_step(std::clamp(std::max(same, lower), kLeastCut, failures == 1 ? 0.9 : 0.2));
    }
    state_ = history_.coefficient(0);
    system().is_implicit() ? history_.slope_at(0, 1 / step_, doubles_of(rates_)) : find_rates(state_);
    history_.start(state_, rates_, step_);
    change_step(kLeastCut);
  }

  /// Of the equation γ (z' - f) = 0, or γ f = 0 for a DAE, where a change of z changes z' by 1 / γ as much.
  bool factorise(double t, double gamma) {
    const std::size_t n = system().states();
    double* elements = matrix_.elements(n);
    const bool is_implicit = system().is_implicit();
    system().jacobian(t, doubles_of(state_).data(), doubles_of(rates_).data(), is_implicit ? gamma : -gamma,
                      1, elements);
    for (std::size_t i = 0; !is_implicit && i < n; ++i) elements[i * n + i] += 1;
    steps_left_to_matrix_ = kMostStepsPerMatrix;
    contraction_ = 1;
    return matrix_.factorise();
  }

  /// Finds the correction for a step to `end`, and returns its error in units of the tolerance. That is
  /// infinite if Newton's method does not converge, and NaN if it meets what is not finite.
  double correct(double end) {
    const double gamma = step_ / formula().corrector[1];
    const double error_per_change = formula().error_constant * formula().next_coefficient(order());
    const bool is_implicit = system().is_implicit();
    const std::size_t size = state_.size();
    history_.predict(state_, slope_, 1 / formula().corrector[1]);
    double last_change = 0;
    for (int iteration = 0; iteration < kMostIterations; ++iteration) {
      for (std::size_t k = 0; is_implicit && k < size; ++k) rates_[k] = slope_[k] * (1 / gamma);
      if (steps_left_to_matrix_ <= 0 && !factorise(end, gamma)) return NAN;
      system().evaluate(end, doubles_of(state_).data(), is_implicit ? doubles_of(rates_).data() : nullptr,
                        doubles_of(residual_).data());
      for (std::size_t k = 0; k < size; ++k)
        residual_[k] = is_implicit ? -gamma * residual_[k] : gamma * residual_[k] - slope_[k];
      matrix_.solve(residual_, change_, system().width());
      for (std::size_t k = 0; k < size; ++k) {
        correction_[k] = iteration == 0 ? change_[k] : correction_[k] + change_[k];
        state_[k] += change_[k];
        slope_[k] += change_[k];
      }
      const double change = error_per_change * norm(change_);
      if (!std::isfinite(change)) return NAN;
      if (iteration > 0) contraction_ = std::clamp(change / last_change, 0.2 * contraction_, 1.0);
      if (change * contraction_ <= kNewtonShare)
        return iteration == 0 ? change : error_per_change * norm(correction_);
      // The sensitivities follow the state an iteration late, so the second change may be the larger.
      if (iteration > 1 && change > 2 * last_change) break;
      last_change = change;
    }
    return INFINITY;
  }

  const MultistepFamily& family_;
  const InitialValueProblem* problem_ = nullptr;
  /// Around t_, in units of step_. Until the next step begins, that is the length of the last.
  Nordsieck history_;
  bool has_history_ = false;
  double t_ = 0, step_ = 0;
  double error_ = 0;
  double most_growth_ = kMostGrowth;
  int steps_to_wait_ = 0;
  int idle_steps_ = 0;

  NewtonMatrix matrix_;
  int steps_left_to_matrix_ = 0;
  /// The share of its error that an iteration with this matrix is thought to leave.
  double contraction_ = 1;

  /// The absolute tolerances, and the inverses of the whole ones.
  Rows floors_, weights_;
  /// Newton's iterate: z, γ z' and z'.
  Rows state_, slope_, rates_;
  Rows residual_, change_;
  /// The sum of the changes, in this step and the one before.
  Rows correction_, last_correction_;
};

}  // namespace

std::unique_ptr<Integrator> make_adams() { return std::make_unique<Multistep>(adams_moulton()); }
std::unique_ptr<Integrator> make_bdf() { return std::make_unique<Multistep>(backward_differences()); }

}  // namespace stanc::solvers
