// Solutions of f(y, p) = 0, with derivatives from the implicit function theorem.
#include <algorithm>
#include <cmath>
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
    for (const double guess : inputs.first(outputs.size())) check(guess, Domain::Finite, "the guess");
    function_.begin(inputs, effects);
    std::copy_n(inputs.begin(), outputs.size(), point_.data());
    if (controls_.uses_powell) run_powell();
    run_newton(controls_.uses_powell ? kPolishingSteps : controls_.max_steps);
    // The residual of a large solution may never fall below the tolerance, for rounding alone.
    if (!(residual_.norm() <= controls_.function_tolerance) && !is_exact()) {
      throw Rejection(
          fmt::format("no solution was found: the function's norm is still {:g}, above f_tol = {:g}; try a "
                      "better guess or more steps",
                      residual_.norm(), controls_.function_tolerance));
    }
    std::copy_n(point_.data(), outputs.size(), outputs.begin());
  }

  /// dy/dp = -f_y^-1 f_p
  void reverse(Doubles, Doubles, Doubles output_adjoints, MutableDoubles input_adjoints) override {
    std::ranges::copy(output_adjoints, residual_.data());
    trial_ = lu_.transpose().solve(residual_);
    const double* partial = function_.partials();
    for (const auto [output, input] : function_.entries()) {
      if (input >= point_.size()) input_adjoints[input] -= trial_[output] * *partial;
      ++partial;
    }
  }

  // What Eigen's solver calls.

  int operator()(const Vector& y, Vector& residual) {
    evaluate(y, false);
    std::ranges::copy(function_.values(), residual.data());
    return 0;
  }

  int df(const Vector& y, Matrix& jacobian) {
    evaluate(y, true);
    jacobian.setZero();
    const double* partial = function_.partials();
    for (const auto [output, input] : function_.entries()) {
      if (input < y.size()) jacobian(output, input) = *partial++;
    }
    return 0;
  }

 private:
  static constexpr double kPolishingSteps = 3;
  static constexpr double kRounding = 1e-14;
  static constexpr double kShortestFraction = 1e-10;
  static constexpr double kSufficientDecrease = 1e-4;

  void evaluate(const Vector& y, bool with_jacobian) {
    std::copy_n(y.data(), y.size(), function_.inputs().begin());
    function_.evaluate(with_jacobian);
  }

  void run_powell() {
    Eigen::HybridNonLinearSolver<Root> solver(*this);
    solver.parameters.xtol = controls_.relative_tolerance;
    solver.parameters.maxfev = static_cast<Eigen::Index>(std::min(controls_.max_steps, 1e18));
    solver.solve(point_);
  }

  bool is_exact() const {
    return jacobian_.allFinite() && step_.allFinite() &&
           (step_.array().abs() <= kRounding * point_.array().abs()).all();
  }

  /// Goes on past the tolerance while that helps, so that the solution is a smooth function of the
  /// parameters. It leaves the residual and the Jacobian at the last point.
  void run_newton(double max_steps) {
    for (bool moved = true;; --max_steps) {
      df(point_, jacobian_);
      std::ranges::copy(function_.values(), residual_.data());
      step_ = lu_.compute(jacobian_).solve(residual_);
      if (!moved || max_steps < 1 || is_exact() || !step_.allFinite()) return;
      moved = search_line();
    }
  }

  /// Halves the step until the residual falls. Within the tolerance only a whole step is worth trying.
  bool search_line() {
    const double norm = residual_.norm();
    const double shortest = norm <= controls_.function_tolerance ? 1 : kShortestFraction;
    for (double fraction = 1; fraction >= shortest; fraction /= 2) {
      trial_ = point_ - fraction * step_;
      (*this)(trial_, residual_);
      if (residual_.norm() < (1 - kSufficientDecrease * fraction) * norm) {
        point_.swap(trial_);
        return true;
      }
    }
    return false;
  }

  RecordedFunction function_;
  RootControls controls_;
  Vector point_, residual_, step_, trial_;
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
