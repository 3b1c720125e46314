#include "solvers/sensitivity_system.hpp"

#include <algorithm>
#include <utility>

namespace stanc::solvers {

// The function's inputs are t, y, y' if it is implicit, and p.
SensitivitySystem::SensitivitySystem(RecordedFunction function, std::vector<double> absolute_tolerances,
                                     bool is_implicit)
    : System(absolute_tolerances.size(), absolute_tolerances.size(), is_implicit),
      function_(std::move(function)),
      absolute_tolerances_(std::move(absolute_tolerances)),
      parameter_columns_(parameter_count()),
      values_(states_) {
  for (std::size_t i = 0; i < states_; ++i) equations_.push_back({function_.place_of_value(i)});
  const std::size_t first_parameter = function_.inputs().size() - parameter_count();
  for (std::size_t k = 0; k < function_.entries().size(); ++k) {
    const auto [output, input] = function_.entries()[k];
    const auto add_to = [&, input = input](std::vector<RowTerm>& terms, std::size_t first_input) {
      terms.push_back({function_.place_of_partial(k), static_cast<std::uint32_t>(input - first_input)});
    };
    if (input >= first_parameter) {
      add_to(equations_[output].by_parameter, first_parameter);
    } else if (input > states_) {
      add_to(equations_[output].by_rate, 1 + states_);
    } else {
      add_to(equations_[output].by_state, 1);
    }
  }
}

void SensitivitySystem::begin(Doubles block_inputs, Effects effects, Sensitivities sensitivities,
                              std::size_t initial_columns) {
  function_.begin(block_inputs, effects);
  const std::size_t count =
      sensitivities == Sensitivities::Sums ? kSumCount : initial_columns + parameter_count();
  columns_ = sensitivities == Sensitivities::None ? 1 : 1 + count;
  for (std::size_t k = 0; k < parameter_count(); ++k)
    parameter_columns_[k] = static_cast<std::uint32_t>(1 + (initial_columns + k) % count);
  width_ = width_for(columns_);
  with_strip_for(width_,
                 [&]<class Strip>(Strip) { evaluate_ = &SensitivitySystem::evaluate_in_strips<Strip>; });
  window_ = {};
  forgives_undershoot_ = false;
}

std::optional<std::size_t> SensitivitySystem::parameter_of(std::size_t column) {
  if (columns_ - column > function_.parameter_count()) return std::nullopt;
  return function_.inputs().size() - (columns_ - column);
}

bool SensitivitySystem::forgive_undershoot() { return !std::exchange(forgives_undershoot_, true); }

double SensitivitySystem::column_cost() const {
  std::size_t row_operations = 12 * states_;
  for (const Equation& equation : equations_)
    row_operations += equation.by_state.size() + equation.by_rate.size();
  return 0.07 * static_cast<double>(row_operations);
}

[[gnu::always_inline]] inline void SensitivitySystem::run(double t, const double* z, const double* rates,
                                                          bool with_jacobian) {
  double* inputs = function_.inputs().data();
  inputs[0] = confined(t);
  for (std::size_t i = 0; i < states_; ++i) inputs[1 + i] = z[place(i, 0)];
  for (std::size_t i = 0; is_implicit_ && i < states_; ++i) inputs[1 + states_ + i] = rates[place(i, 0)];
  function_.evaluate(with_jacobian);
  if (forgives_undershoot_) [[unlikely]]
    run_without_undershoot(with_jacobian);
}

void SensitivitySystem::run_without_undershoot(bool with_jacobian) {
  constexpr double kMostTolerances = 100;
  const auto is_finite = [&](const Equation& each) { return std::isfinite(function_.results()[each.value]); };
  if (std::ranges::all_of(equations_, is_finite)) return;
  for (std::size_t i = 0; i < states_; ++i) {
    double& y = function_.inputs()[1 + i];
    if (y < 0 && y >= -kMostTolerances * absolute_tolerances_[i]) y = 0;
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
  // Only long strips come several to a row. Their f_p is added afterwards, which would stall a short one.
  constexpr bool kIsLong = Strip::kLength >= 3 * kLanes;
  const std::size_t width = kIsLong ? width_ : Strip::kLength;
  const std::uint32_t* columns = parameter_columns_.data();
  if constexpr (!kHasSensitivities) std::fill_n(result + size() - kLanes, kLanes, 0);
  for (std::size_t first = 0; first < width; first += Strip::kLength) {
    double* to = result + first;
    for (const Equation& equation : equations_) {
      Strip sum;
      if constexpr (kHasSensitivities) {
        if constexpr (!kIsLong) {
          for (const auto [factor, parameter] : equation.by_parameter)
            sum.add_at(columns[parameter], results[factor]);
        }
        sum.add(equation.by_state, results, z + first, width);
        if (rates != nullptr) sum.add(equation.by_rate, results, rates + first, width);
      }
      if (first == 0) sum.set_first(results[equation.value]);
      sum.store(std::exchange(to, to + width));
    }
  }
  for (std::size_t i = 0; kIsLong && i < states_; ++i) {
    for (const auto [factor, parameter] : equations_[i].by_parameter)
      result[i * width + columns[parameter]] += results[factor];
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

}  // namespace stanc::solvers
