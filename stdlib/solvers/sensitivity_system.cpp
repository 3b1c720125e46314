#include "solvers/sensitivity_system.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "graph/errors.hpp"

namespace stanc::solvers {

// The function's inputs are t, y, y' if it is implicit, and p.
SensitivitySystem::SensitivitySystem(RecordedFunction function, std::size_t states, bool is_implicit)
    : function_(std::move(function)), states_(states), is_implicit_(is_implicit) {
  const auto entries_before = [entries = function_.entries()](std::size_t input) {
    return std::ranges::lower_bound(entries, input, {}, &RecordedFunction::Entry::input) - entries.begin();
  };
  first_rate_entry_ = entries_before(1 + states);
  first_parameter_entry_ = entries_before(function_.inputs().size() - function_.parameter_count());
}

void SensitivitySystem::begin(Doubles block_inputs, Effects effects, bool with_sensitivities,
                              std::size_t initial_columns) {
  function_.begin(block_inputs, effects);
  columns_ = with_sensitivities ? 1 + initial_columns + function_.parameter_count() : 1;
  window_ = {};
  undershoot_ = {};
}

std::optional<std::size_t> SensitivitySystem::parameter_of(std::size_t column) {
  if (columns_ - column > function_.parameter_count()) return std::nullopt;
  return function_.inputs().size() - (columns_ - column);
}

bool SensitivitySystem::forgive_undershoot(Doubles absolute_tolerances) {
  return std::exchange(undershoot_, absolute_tolerances).empty();
}

double SensitivitySystem::cost(std::size_t initial_columns) const {
  const std::size_t columns = 1 + initial_columns + function_.parameter_count();
  return function_.cost() + static_cast<double>(columns * (3 * states_ + first_parameter_entry_));
}

void SensitivitySystem::run(double t, const double* y, const double* rates, bool with_jacobian) {
  double* inputs = function_.inputs().data();
  inputs[0] = confined(t);
  for (std::size_t i = 0; i < states_; ++i) {
    inputs[1 + i] = y[i];
    if (is_implicit_) inputs[1 + states_ + i] = rates[i];
  }
  function_.evaluate(with_jacobian);
  if (!undershoot_.empty() && !all_finite(function_.values())) [[unlikely]]
    run_without_undershoot(with_jacobian);
}

void SensitivitySystem::run_without_undershoot(bool with_jacobian) {
  constexpr double kMostTolerances = 100;
  for (std::size_t i = 0; i < states_; ++i) {
    double& y = function_.inputs()[1 + i];
    if (y < 0 && y >= -kMostTolerances * undershoot_[i]) y = 0;
  }
  function_.evaluate(with_jacobian);
}

Doubles SensitivitySystem::values(double t, const double* y, const double* rates) {
  run(t, y, rates, false);
  return function_.values();
}

void SensitivitySystem::evaluate(double t, const double* z, const double* rates, double* result) {
  run(t, z, rates, columns_ > 1);
  const std::size_t n = states_;
  const std::size_t end = size();
  const double* values = function_.values().data();
  for (std::size_t i = 0; i < end; ++i) result[i] = i < n ? values[i] : 0;
  if (columns_ == 1) return;

  const auto entries = function_.entries();
  const double* partials = function_.partials();
  // The parameters are the last inputs, and have the last columns.
  const std::size_t input_count = function_.inputs().size();
  for (std::size_t k = first_parameter_entry_; k < entries.size(); ++k) {
    result[end - (input_count - entries[k].input) * n + entries[k].output] = partials[k];
  }
  for (std::size_t k = 0; k < first_parameter_entry_; ++k) {
    const std::size_t state = entries[k].input - 1;
    const double* from = k < first_rate_entry_ ? z + state : rates + (state - n);
    double* to = result + entries[k].output;
    const double partial = partials[k];
    for (std::size_t column = n; column < end; column += n) to[column] += partial * from[column];
  }
}

void SensitivitySystem::jacobian(double t, const double* y, const double* rates, double state_weight,
                                 double rate_weight, double* matrix) {
  run(t, y, rates, true);
  std::fill_n(matrix, states_ * states_, 0);
  for (std::size_t k = 0; k < first_parameter_entry_; ++k) {
    const auto [output, input] = function_.entries()[k];
    const double weight = k < first_rate_entry_ ? state_weight : rate_weight;
    matrix[(input - 1) % states_ * states_ + output] += weight * function_.partials()[k];
  }
}

void InitialValueProblem::fail(double reached, std::string_view cause) const {
  throw Rejection(fmt::format("the solver stopped at time {:g} of {:g}: {}", reached, times.back(), cause));
}

void InitialValueProblem::fail_on_steps(double reached) const {
  fail(reached,
       fmt::format("it needs more than max_num_steps = {} steps between two times", tolerances.max_steps));
}

void InitialValueProblem::fail_on_stall(double reached) const {
  fail(reached, "its steps have become too small; the solution may be infinite or undefined there");
}

}  // namespace stanc::solvers
