// Differential equations together with the equations of their forward sensitivities.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "solvers/integrator.hpp"
#include "solvers/recorded_function.hpp"

namespace stanc::solvers {

/// A range of times.
struct Window {
  double first = -INFINITY;
  double last = INFINITY;
};

enum class Sensitivities : std::uint8_t {
  None,
  /// A column for each initial condition that varies, and then for each parameter.
  Each,
  /// Those columns added up into kSumCount. They give no gradient, but make the steps suit the derivatives.
  Sums,
};

/// An ODE y' = f(t, y, p), or a DAE 0 = f(t, y, y', p). The first column of z is y, and any others are
/// sensitivities s. Those obey the linearised equation, whose function is f_y s + f_y' s' + f_p.
class SensitivitySystem final : public System {
 public:
  static constexpr std::size_t kSumCount = 7;

  SensitivitySystem(RecordedFunction function, std::vector<double> absolute_tolerances, bool is_implicit);

  void begin(Doubles block_inputs, Effects effects, Sensitivities sensitivities, std::size_t initial_columns);

  const Formula& formula() const { return function_.formula(); }
  bool has_effects() const { return function_.has_effects(); }
  std::size_t parameter_count() const { return function_.parameter_count(); }
  std::size_t columns() const { return columns_; }

  /// The function's input for a column, unless that belongs to an initial condition.
  std::optional<std::size_t> parameter_of(std::size_t column);
  auto with_parameter_moved(std::size_t column, double change, const auto& work) {
    const std::optional<std::size_t> input = parameter_of(column);
    return input ? function_.with_input_moved(*input, change, work) : work();
  }

  /// The function gets the nearest time in this range, so a step that ends at a switch sees one side of it.
  void confine(double first, double last, Steadiness steadiness = Steadiness::None) {
    window_ = {first, last};
    function_.hold(first, last, steadiness);
  }
  Window window() const { return window_; }
  double confined(double t) const { return std::min(std::max(t, window_.first), window_.last); }

  /// Rough nanoseconds for evaluate(): those that do not depend on the number of columns, and those for each,
  /// with a step's own arithmetic on it.
  double function_cost() const {
    return function_.cost() + 0.7 * static_cast<double>(function_.entries().size());
  }
  double column_cost() const;

  void evaluate(double t, const double* z, const double* rates, double* result) override {
    (this->*evaluate_)(t, z, rates, result);
  }
  void jacobian(double t, const double* z, const double* rates, double state_weight, double rate_weight,
                double* matrix) override;
  bool forgive_undershoot() override;
  /// f alone.
  Doubles values(double t, const double* z, const double* rates);

 private:
  /// One of f's outputs. The rows of its terms count among the states, the rates and the parameters.
  struct Equation {
    Cell value;
    std::vector<RowTerm> by_state = {}, by_rate = {}, by_parameter = {};
  };

  template <class Strip>
  void evaluate_in_strips(double t, const double* z, const double* rates, double* result);
  void run(double t, const double* z, const double* rates, bool with_jacobian);
  void run_without_undershoot(bool with_jacobian);

  RecordedFunction function_;
  std::vector<double> absolute_tolerances_;
  std::vector<Equation> equations_;
  std::size_t columns_ = 1;
  /// For each parameter.
  std::vector<std::uint32_t> parameter_columns_;
  /// For the present width.
  void (SensitivitySystem::*evaluate_)(double, const double*, const double*, double*) = nullptr;
  Window window_;
  bool forgives_undershoot_ = false;
  std::vector<double> values_;
};

}  // namespace stanc::solvers
