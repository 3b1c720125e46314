#include "workflow/observed_values.hpp"

#include <cmath>
#include <optional>

#include "factors/known_values.hpp"

namespace stanc {
namespace {

using factors::Factor;
using factors::KnownValues;
using factors::Trace;

/// The value of each input on the scale on which it stands as a variate. A shift does not change a density,
/// so in `log(y) - mu` and in `log(y) - 1` that is log(y).
std::vector<double> values_as_variates(const Trace& trace, Doubles data, KnownValues& known) {
  const Graph& graph = trace.graph();
  std::vector<double> values(trace.dimension);
  values.insert(values.end(), data.begin(), data.end());
  struct Visit {
    Real x;
    /// The function of data that `x` is a part of, once there is one.
    std::optional<double> variate;
  };
  std::vector<Visit> pending;
  for (const factors::DensityRow& row : trace.rows) {
    if (trace.calls[row.call].part != factors::DensityCall::Part::Density) continue;
    const Value variate = trace.arguments_of(row).front();
    for (const Real x : variate.reals()) pending.push_back({x, std::nullopt});
  }
  std::vector<bool> visited(graph.size());
  while (!pending.empty()) {
    auto [x, variate] = pending.back();
    pending.pop_back();
    if (x.is_constant()) continue;
    const NodeId id = x.node();
    if (id < graph.input_count() && variate) values[id] = *variate;
    if (id < graph.input_count() || visited[id]) continue;
    visited[id] = true;
    const bool is_shift = graph.holds(x, Op::Add) || graph.holds(x, Op::Sub) || graph.holds(x, Op::Neg);
    // Within a mean, as in `y[t] - phi * square(y[t - 1])`, data are predictors.
    if (!is_shift && !known(x).is_constant()) continue;
    if (!is_shift && !variate) variate = known(x).constant();
    for (const Real operand : graph.operands(id)) pending.push_back({operand, variate});
  }
  return values;
}

}  // namespace

std::vector<std::vector<double>> observed_values(const factors::Factors& factors) {
  const std::vector<double> data = factors.trace.data_values();
  KnownValues known(factors.trace.graph(), data);
  const std::vector<double> variates = values_as_variates(factors.trace, data, known);

  std::vector<std::optional<double>> constant_terms(factors.observations.size());
  for (const Factor& factor : factors.factors) {
    if (factor.role != Factor::Role::Likelihood || !known(factor.term).is_constant()) continue;
    std::optional<double>& sum = constant_terms[factor.observation];
    sum = sum.value_or(0) + factor.weight * known(factor.term).constant();
  }
  std::vector<std::vector<double>> values(factors.observations.size());
  for (std::size_t observation = 0; observation < values.size(); ++observation) {
    for (const NodeId element : factors.observations[observation].elements) {
      const double variate = variates[element];
      const std::optional<double> constant = constant_terms[observation];
      const bool has_jacobian = constant && std::abs(variate + *constant) <= 1e-9 * std::abs(variate);
      values[observation].push_back(has_jacobian ? std::exp(variate) : variate);
    }
  }
  return values;
}

std::vector<std::vector<double>> observed_values(const Pointwise& pointwise) {
  const std::vector<std::vector<double>> each = observed_values(pointwise.factors());
  std::vector<std::vector<double>> values(pointwise.size());
  for (std::size_t entry = 0; entry < values.size(); ++entry) {
    for (const std::size_t observation : pointwise.observations_of({&entry, 1}))
      values[entry].insert(values[entry].end(), each[observation].begin(), each[observation].end());
  }
  return values;
}

}  // namespace stanc
