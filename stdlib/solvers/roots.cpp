// Solutions of f(y, p) = 0, with derivatives from the implicit function theorem. A small f proves nothing,
// since f may be small everywhere. So a root is judged by Newton's step, which does not depend on the scale
// of any equation.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>

#include <Eigen/LU>
#include <fmt/core.h>
#include <unsupported/Eigen/NonLinearOptimization>

#include "graph/checks.hpp"
#include "solvers/recorded_function.hpp"
#include "solvers/solvers.hpp"

namespace stanc::solvers {
namespace {

using Matrix = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;

struct RootControls {
  bool uses_powell = false;
  double relative_tolerance = 1e-10;  ///< Of Powell's method.
  double function_tolerance = 1e-6;
  double max_steps = 200;
};

/// Checks what is constant. So a fault of the data shows while recording, and the rest when the solver runs.
void check_known_guess(Real guess) {
  if (guess.is_constant()) check(guess, Domain::Finite, "the guess");
}

/// Inputs: the guess, which has no derivative, and the parameters.
class Root : public CopyableBlock<Root> {
 public:
  Root(RecordedFunction function, Eigen::Index size, RootControls controls)
      : function_(std::move(function)),
        controls_(controls),
        point_(size),
        residual_(size),
        jacobian_(size, size) {}

  std::string name() const override { return fmt::format("root {}", point_.size()); }
  bool has_effects() const override { return function_.has_effects(); }
  double cost() const override {
    constexpr double kUsualSteps = 8;
    const auto n = static_cast<double>(point_.size());
    return kUsualSteps * (200 + 2 * function_.cost() + (0.25 * n + 10) * n * n);
  }

  void forward(Doubles inputs, MutableDoubles outputs, Effects& effects) override {
    for (const double guess : inputs.first(outputs.size())) check_known_guess(guess);
    function_.begin(inputs, effects);
    guess_ = Eigen::Map<const Vector>(inputs.data(), point_.size());
    if (!find_root()) {
      // A function that fails at the guess says why.
      set_point(guess_);
      function_.evaluate(false);
      throw Rejection(
          least_norm_ <= controls_.function_tolerance
              ? fmt::format("no solution was found: the function's norm falls to {:g}, but not to zero; try "
                            "a better guess or more steps",
                            least_norm_)
              : fmt::format(
                    "no solution was found: the function's norm is still {:g}, above f_tol = {:g}; try a "
                    "better guess or more steps",
                    least_norm_, controls_.function_tolerance));
    }
    std::copy_n(point_.data(), outputs.size(), outputs.begin());
  }

  /// dy/dp = -f_y^-1 f_p
  void reverse(Doubles, Doubles, Doubles output_adjoints, MutableDoubles input_adjoints) override {
    std::ranges::copy(output_adjoints, residual_.data());
    trial_ = lu_.transpose().solve(residual_);
    for (std::size_t k = 0; k < function_.entries().size(); ++k) {
      const auto [output, input] = function_.entries()[k];
      if (input >= point_.size()) input_adjoints[input] -= trial_[output] * function_.partial(k);
    }
  }

  // What Eigen's solver calls.

  int operator()(const Vector& y, Vector& residual) {
    residual_at(y, residual);
    // Its trust region shrinks for a large residual, but not for NaN.
    if (!residual.allFinite()) residual.setConstant(kHuge);
    return 0;
  }

  int df(const Vector& y, Matrix& jacobian) {
    set_point(y);
    if (!function_.try_evaluate(true)) return -1;
    jacobian.setZero();
    for (std::size_t k = 0; k < function_.entries().size(); ++k) {
      const auto [output, input] = function_.entries()[k];
      if (input < y.size()) jacobian(output, input) = function_.partial(k);
    }
    return 0;
  }

 private:
  /// What a line search must reduce: f, or the Newton step that f calls for (Deuflhard's natural level).
  enum class Merit : bool { Residual, Step };

  static constexpr double kHuge = 1e100;
  static constexpr double kRounding = 1e-14;
  /// A relative step that leaves no doubt. A double root can be found no closer than 1e-8.
  static constexpr double kSettled = 1e-7;
  static constexpr double kShortestFraction = 1e-10;
  static constexpr double kSufficientDecrease = 1e-4;

  void set_point(const Vector& y) { std::copy_n(y.data(), y.size(), function_.inputs().begin()); }

  /// NaN where a check fails: a trial may leave the function's domain.
  void residual_at(const Vector& y, Vector& residual) {
    set_point(y);
    residual.setConstant(y.size(), NAN);
    if (function_.try_evaluate(false)) function_.copy_values(residual.data());
  }

  /// The method that was asked for comes first, since it decides which of several roots is found.
  bool find_root() {
    least_norm_ = INFINITY;
    const auto from_guess = [&](const auto& method) {
      point_ = guess_;
      steps_left_ = controls_.max_steps;
      is_linearised_ = false;
      method();
      run_newton(Merit::Step);
      return is_root();
    };
    const auto powell = [&] { run_powell(); };
    const auto newton = [&] { run_newton(Merit::Residual); };
    if (controls_.uses_powell ? from_guess(powell) || from_guess(newton)
                              : from_guess(newton) || from_guess(powell))
      return true;
    return from_guess([] {}) || (point_.size() == 1 && from_guess([&] { run_bisection(); }));
  }

  void run_powell() {
    Eigen::HybridNonLinearSolver<Root> solver(*this);
    solver.parameters.xtol = controls_.relative_tolerance;
    solver.parameters.maxfev = static_cast<Eigen::Index>(std::min(controls_.max_steps, 1e18));
    solver.solve(point_);
    steps_left_ = std::max(controls_.max_steps - static_cast<double>(solver.nfev), 3.0);
  }

  /// Looks on both sides of the guess, at every scale, for a change of sign.
  void run_bisection() {
    const auto value = [&](double y) {
      residual_at(Vector::Constant(1, y), residual_);
      return residual_[0];
    };
    const double start = guess_[0], sign = std::copysign(1.0, value(start));
    std::optional<std::pair<double, double>> bracket;
    double reach = start != 0 ? std::abs(start) : 1;
    double nearer[] = {start, start, start};
    for (double shrunk = start; !bracket && steps_left_ >= 1; --steps_left_, reach *= 2) {
      const double trials[] = {start + reach, start - reach, shrunk /= 2};
      for (std::size_t k = 0; k < 3 && !bracket; ++k) {
        if (value(trials[k]) * sign < 0) bracket.emplace(nearer[k], trials[k]);
        nearer[k] = trials[k];
      }
    }
    for (int halving = 0; bracket && halving < 50 && steps_left_ >= 1; ++halving, --steps_left_) {
      point_[0] = std::midpoint(bracket->first, bracket->second);
      (value(point_[0]) * sign < 0 ? bracket->second : bracket->first) = point_[0];
    }
  }

  bool step_is_within(double share) const {
    return jacobian_.allFinite() && step_.allFinite() &&
           (step_.array().abs() <= share * point_.array().abs()).all();
  }

  void linearise() {
    if (df(point_, jacobian_) == 0) {
      function_.copy_values(residual_.data());
    } else {
      jacobian_.setConstant(NAN);
      residual_.setConstant(NAN);
    }
    step_ = lu_.compute(jacobian_).solve(residual_);
    // Eigen takes 0 / 0 as 0.
    if ((lu_.matrixLU().diagonal().array() == 0).any()) step_.setConstant(NAN);
    is_linearised_ = true;
  }

  /// Goes on past the tolerance while that helps, so that the solution is a smooth function of the
  /// parameters. It leaves the residual and the Jacobian at the last point.
  void run_newton(Merit merit) {
    if (!is_linearised_) linearise();
    for (; steps_left_ >= 1 && step_.allFinite() && !step_is_within(kRounding); --steps_left_) {
      const bool moved = search_line(merit);
      linearise();
      if (!moved) return;
    }
  }

  /// Halves the step until the merit falls. Next to a root only a whole step is worth trying.
  bool search_line(Merit merit) {
    const auto measure = [&](const Vector& residual) {
      if (merit == Merit::Residual) return residual.norm();
      const auto scales = point_.array().abs() + (guess_.array() == 0).select(1, guess_.array().abs());
      return (lu_.solve(residual).array() / scales).abs().maxCoeff<Eigen::PropagateNaN>();
    };
    const double before = measure(residual_);
    const bool is_near =
        merit == Merit::Residual ? before <= controls_.function_tolerance : step_is_within(kSettled);
    for (double fraction = 1; fraction >= (is_near ? 1 : kShortestFraction); fraction /= 2) {
      trial_ = point_ - fraction * step_;
      residual_at(trial_, residual_);
      if (measure(residual_) < (1 - kSufficientDecrease * fraction) * before) {
        point_.swap(trial_);
        return true;
      }
    }
    return false;
  }

  bool is_root() {
    const double norm = residual_.norm();
    least_norm_ = std::fmin(least_norm_, norm);
    // The terms of a large equation may never cancel to within the tolerance, for rounding alone.
    trial_ = jacobian_.cwiseAbs().lazyProduct(point_.cwiseAbs());
    const auto is_rounding =
        residual_.array().abs() < kRounding * trial_.array() && trial_.array().isFinite();
    if (is_rounding.all() || step_is_within(kRounding)) return true;
    if (!(is_rounding.select(0, residual_.array()).matrix().norm() <= controls_.function_tolerance))
      return false;
    if (step_is_within(kSettled)) return true;
    const bool is_confirmed =
        step_.allFinite() && jacobian_.allFinite() && norm > 0 ? crosses_zero_nearby() : is_isolated_zero();
    linearise();
    return is_confirmed;
  }

  /// A root at zero has no scale to hold the step against. But if f is still linear several steps away on
  /// both sides, it has a root in between. Longer strides get clear of rounding.
  bool crosses_zero_nearby() {
    const Eigen::ArrayXd step = step_.array();
    const auto is_settled = step.abs() <= kSettled * point_.array().abs();
    const auto is_linear = [&](double strides) {
      residual_at(point_ + strides * step_, trial_);
      return (is_settled ||
              (lu_.solve(trial_).array() - (1 + strides) * step).abs() <= std::abs(strides) / 2 * step.abs())
          .all();
    };
    // Towards a multiple root at zero the steps stay in proportion, and only shrink beside the guess.
    if ((is_settled || step.abs() <= kRounding * kRounding * guess_.array().abs()).all()) return true;
    return std::ranges::any_of(std::array{4.0, 1e3, 1e6},
                               [&](double strides) { return is_linear(strides) && is_linear(-strides); });
  }

  /// Where the Jacobian is singular, an equation that is exactly zero may only have underflowed.
  bool is_isolated_zero() {
    Eigen::ArrayX<bool> holds = residual_.array().abs() < kRounding * trial_.array();
    const Eigen::ArrayX<bool> is_zero = residual_.array() == 0;
    for (Eigen::Index k = 0; k < point_.size(); ++k) {
      for (const double side : {-1e-4, 1e-4}) {
        residual_at(point_ + side * (point_[k] != 0 ? point_[k] : 1) * Vector::Unit(point_.size(), k),
                    trial_);
        holds = holds || (is_zero && trial_.array().abs() > std::numeric_limits<double>::min());
      }
    }
    return holds.all();
  }

  RecordedFunction function_;
  RootControls controls_;
  double steps_left_ = 0;
  double least_norm_ = 0;
  /// The residual, the Jacobian and the step are those at `point_`.
  bool is_linearised_ = false;
  Vector guess_, point_, residual_, step_, trial_;
  Matrix jacobian_;
  /// Copying one that was never computed reads unset members.
  Eigen::PartialPivLU<Matrix> lu_{Matrix::Identity(1, 1)};
};

/// `given` is empty, or holds a tolerance on the step, f_tol and max_num_steps.
Value solve(const Call& call, RootControls controls, std::span<const Value> given,
            std::span<const Value> passed) {
  const bool uses_powell = controls.uses_powell;
  if (!given.empty()) {
    controls = {uses_powell, decide(given[0].scalar()), decide(given[1].scalar()),
                control(given[2], "max_num_steps")};
    check(controls.relative_tolerance, Domain::NonNegative, uses_powell ? "rel_tol" : "scaling_step");
    check(controls.function_tolerance, Domain::NonNegative, "f_tol");
  }
  const Value& guess = call[0];
  const std::size_t n = guess.size();
  if (n == 0) throw EvaluationError("the guess must not be empty");
  for (const Real element : guess.reals()) check_known_guess(element);
  std::vector<Real> inputs = parameters_in(passed);
  inputs.insert(inputs.begin(), guess.reals().begin(), guess.reals().end());
  RecordedFunction function(call.callbacks[0], {Value(guess.kind(), guess.shape())}, passed, n, 0);
  return Value::vector(
      stanc::call(std::make_unique<Root>(std::move(function), guess.size(), controls), inputs, n));
}

}  // namespace

void add_roots(Registry& registry) {
  for (const bool uses_powell : {false, true}) {
    const std::string name = uses_powell ? "solve_powell" : "solve_newton";
    for (const std::size_t controls : {0, 3}) {
      registry.add_higher_order(controls > 0 ? name + "_tol" : name,
                                [uses_powell, controls](const Call& call) {
                                  return solve(call, {uses_powell}, call.arguments.subspan(1, controls),
                                               call.arguments.subspan(1 + controls));
                                });
    }
  }

  const auto with_older_arguments = [](RootControls defaults) {
    return [defaults](const Call& call) {
      return solve(call, defaults, call.arguments.subspan(4), call.arguments.subspan(1, 3));
    };
  };
  registry.add_higher_order("algebra_solver", with_older_arguments({.uses_powell = true, .max_steps = 1000}));
  registry.add_higher_order("algebra_solver_newton", with_older_arguments({}));
}

}  // namespace stanc::solvers
