#include "solvers/sensitivity_system.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "graph/errors.hpp"

namespace stanc::solvers {

// The function's inputs are t, y, y' if it is implicit, and p.
SensitivitySystem::SensitivitySystem(RecordedFunction function, std::size_t states, bool is_implicit)
    : function_(std::move(function)), states_(states), is_implicit_(is_implicit), values_(states) {
  for (std::size_t i = 0; i < states; ++i) equations_.push_back({function_.place_of_value(i)});
  const std::size_t first_parameter = function_.inputs().size() - parameter_count();
  for (std::size_t k = 0; k < function_.entries().size(); ++k) {
    const auto [output, input] = function_.entries()[k];
    const auto add_to = [&, input = input](std::vector<RowTerm>& terms, std::size_t first_input) {
      terms.push_back({function_.place_of_partial(k), static_cast<std::uint32_t>(input - first_input)});
    };
    if (input >= first_parameter) {
      add_to(equations_[output].by_parameter, first_parameter);
    } else if (input > states) {
      add_to(equations_[output].by_rate, 1 + states);
    } else {
      add_to(equations_[output].by_state, 1);
    }
  }
}

void SensitivitySystem::begin(Doubles block_inputs, Effects effects, bool with_sensitivities,
                              std::size_t initial_columns) {
  function_.begin(block_inputs, effects);
  columns_ = with_sensitivities ? 1 + initial_columns + function_.parameter_count() : 1;
  width_ = width_for(columns_);
  with_strip_for(width_,
                 [&]<class Strip>(Strip) { evaluate_ = &SensitivitySystem::evaluate_in_strips<Strip>; });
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
  std::size_t terms = 3 * states_;
  for (const Equation& equation : equations_) terms += equation.by_state.size() + equation.by_rate.size();
  return function_.cost() + static_cast<double>((columns + 8) * terms) / 16;
}

void SensitivitySystem::spread(Doubles per_state, Rows& z) const {
  z.resize(size() / kLanes);
  const MutableDoubles to = doubles_of(z);
  for (std::size_t i = 0; i < states_; ++i) std::fill_n(&to[place(i, 0)], width_, per_state[i]);
  std::ranges::fill(to.subspan(states_ * width_), per_state.back());
}

[[gnu::always_inline]] inline void SensitivitySystem::run(double t, const double* z, const double* rates,
                                                          bool with_jacobian) {
  double* inputs = function_.inputs().data();
  inputs[0] = confined(t);
  for (std::size_t i = 0; i < states_; ++i) inputs[1 + i] = z[place(i, 0)];
  for (std::size_t i = 0; is_implicit_ && i < states_; ++i) inputs[1 + states_ + i] = rates[place(i, 0)];
  function_.evaluate(with_jacobian);
  if (!undershoot_.empty()) [[unlikely]]
    run_without_undershoot(with_jacobian);
}

void SensitivitySystem::run_without_undershoot(bool with_jacobian) {
  constexpr double kMostTolerances = 100;
  const auto is_finite = [&](const Equation& each) { return std::isfinite(function_.results()[each.value]); };
  if (std::ranges::all_of(equations_, is_finite)) return;
  for (std::size_t i = 0; i < states_; ++i) {
    double& y = function_.inputs()[1 + i];
    if (y < 0 && y >= -kMostTolerances * undershoot_[i]) y = 0;
  }
  function_.evaluate(with_jacobian);
}

Doubles SensitivitySystem::values(double t, const double* z, const double* rates) {
  run(t, z, rates, false);
  function_.copy_values(values_.data());
  return values_;
}

template <class Strip>
void SensitivitySystem::evaluate_in_strips(double t, const double* z, const double* rates, double* result) {
  constexpr bool kHasSensitivities = Strip::kLength > 1;
  run(t, z, rates, kHasSensitivities);
  const double* results = function_.results();
  // Only the longest strips come several to a row.
  const std::size_t width = Strip::kLength < 3 * kLanes ? Strip::kLength : width_;
  const std::size_t first_parameter = columns_ - parameter_count();
  if constexpr (!kHasSensitivities) std::fill_n(result + size() - kLanes, kLanes, 0);
  for (const Equation& equation : equations_) {
    auto parameter = equation.by_parameter.begin();
    for (std::size_t first = 0; first < width; first += Strip::kLength, result += Strip::kLength) {
      Strip sum;
      if constexpr (kHasSensitivities) {
        const std::size_t end = first + Strip::kLength;
        for (; parameter != equation.by_parameter.end() && first_parameter + parameter->row < end;
             ++parameter)
          sum.add_at(first_parameter + parameter->row - first, results[parameter->factor]);
        sum.add(equation.by_state, results, z + first, width);
        if (rates != nullptr) sum.add(equation.by_rate, results, rates + first, width);
      }
      if (first == 0) sum.set_first(results[equation.value]);
      sum.store(result);
    }
  }
}

void SensitivitySystem::jacobian(double t, const double* z, const double* rates, double state_weight,
                                 double rate_weight, double* matrix) {
  run(t, z, rates, true);
  const double* results = function_.results();
  std::fill_n(matrix, states_ * states_, 0);
  for (std::size_t i = 0; i < states_; ++i) {
    for (const auto [factor, state] : equations_[i].by_state)
      matrix[state * states_ + i] += state_weight * results[factor];
    for (const auto [factor, state] : equations_[i].by_rate)
      matrix[state * states_ + i] += rate_weight * results[factor];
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
