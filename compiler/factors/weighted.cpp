#include "factors/weighted.hpp"

#include <algorithm>
#include <stdexcept>

#include "eval/bound_program.hpp"
#include "factors/marginal.hpp"

namespace stanc::factors {
namespace {

std::vector<Real> with_data(Reals point, Doubles data) {
  std::vector<Real> inputs(point.begin(), point.end());
  inputs.insert(inputs.end(), data.begin(), data.end());
  return inputs;
}

Real weighted(double weight, Real term) { return weight == 1 ? term : weight * term; }

/// Marks the nodes that read an observation of weight 0.
std::vector<bool> readers_of_dropped(const Factors& factors, const Weights& weights) {
  const Graph& graph = factors.trace.graph();
  std::vector<bool> reads(graph.size());
  for (std::size_t k = 0; k < factors.observations.size(); ++k) {
    for (const NodeId element : factors.observations[k].elements)
      reads[element] = weights.observations[k] == 0;
  }
  for (const NodeId gap : factors.gaps) reads[gap] = true;
  for (auto id = static_cast<NodeId>(graph.input_count()); id < graph.size(); ++id)
    reads[id] =
        std::ranges::any_of(graph.operands(id), [&](Real x) { return !x.is_constant() && reads[x.node()]; });
  return reads;
}

/// The factors that count, and the checks and blocks that do not concern the others.
std::vector<bool> nodes_to_keep(const Factors& factors, const Weights& weights) {
  const Graph& graph = factors.trace.graph();
  const std::vector<bool> reads_dropped = readers_of_dropped(factors, weights);
  std::vector<Real> roots = roots_of(graph, {});
  std::erase_if(roots, [&](Real x) { return reads_dropped[x.node()]; });
  for (const Factor& factor : factors.factors) {
    if (factor.role != Factor::Role::Likelihood || weights.observations[factor.observation] != 0)
      roots.push_back(factor.term);
  }
  return ancestors(graph, roots);
}

void copy_checks_and_notes(const Trace& trace, const std::vector<bool>& kept, const Subgraph& copies) {
  const Graph& graph = trace.graph();
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (kept[id] && graph[id].checks != Domain::Any)
      check(copies(Real::of_node(id)), graph[id].checks, "a value");
  }
  copy_notes(trace.recording.priors, kept, copies);
}

}  // namespace

Recording weighted_density(const Factors& factors, const Weights& weights, bool jacobian) {
  const Trace& trace = factors.trace;
  const std::vector<bool> kept = nodes_to_keep(factors, weights);
  return record(trace.dimension, [&](Reals point) {
    const Subgraph copies =
        copy_marked(trace, with_data(point, weights.data.empty() ? trace.data_values() : weights.data), kept);
    copy_checks_and_notes(trace, kept, copies);
    std::vector<Real> terms;
    for (const Factor& factor : factors.factors) {
      const double weight =
          factor.role == Factor::Role::Likelihood ? weights.observations[factor.observation] : 1;
      if (weight != 0 && (jacobian || factor.role != Factor::Role::Jacobian))
        terms.push_back(weighted(weight * factor.weight, copies(factor.term)));
    }
    return std::vector{sum(terms)};
  });
}

Subgraph copy_marked(const Trace& trace, Reals inputs, const std::vector<bool>& marks, bool jacobian) {
  const Graph& graph = trace.graph();
  Subgraph copies(graph, inputs);
  const auto is_left_out = [&](NodeId marker) {
    const auto found = std::ranges::lower_bound(trace.increments, marker, {}, &Increment::node);
    return found != trace.increments.end() && found->node == marker && found->is_jacobian;
  };
  for (auto id = static_cast<NodeId>(graph.input_count()); id < graph.size(); ++id) {
    if (!marks[id]) continue;
    current_site = graph[id].site;
    if (!is_marker(graph, id)) {
      copies.copy_node(id);
    } else if (jacobian || !is_left_out(id)) {
      copies.set(Real::of_node(id), copies(graph.operands(id).front()));
    }
  }
  return copies;
}

Recording whole_density(const Trace& trace, bool jacobian) {
  const std::vector<bool> kept = ancestors(trace.graph(), roots_of(trace.graph(), trace.recording.outputs));
  return record(trace.dimension, [&](Reals point) {
    const Subgraph copies = copy_marked(trace, with_data(point, trace.data_values()), kept, jacobian);
    copy_checks_and_notes(trace, kept, copies);
    return copies(trace.recording.outputs);
  });
}

std::vector<Real> copy_nodes(const Trace& trace, Reals inputs, Reals nodes) {
  return copy_marked(trace, inputs, ancestors(trace.graph(), nodes))(nodes);
}

Tape values_tape(const Trace& trace, Reals nodes) {
  const auto values = [&](Reals point) {
    return copy_nodes(trace, with_data(point, trace.data_values()), nodes);
  };
  return {record(trace.dimension, values), TapeMode::Values};
}

Tape sums_tape(const Factors& factors, std::size_t count,
               const std::function<std::optional<std::size_t>(const Factor&)>& sum_of) {
  std::vector<Real> nodes;
  std::vector<std::pair<std::size_t, double>> uses;
  for (const Factor& factor : factors.factors) {
    if (const std::optional<std::size_t> total = sum_of(factor)) {
      nodes.push_back(factor.term);
      uses.emplace_back(*total, factor.weight);
    }
  }
  const Trace& trace = factors.trace;
  const auto totals = [&](Reals point) {
    const std::vector<Real> copies = copy_nodes(trace, with_data(point, trace.data_values()), nodes);
    std::vector<std::vector<Real>> terms(count);
    for (std::size_t k = 0; k < uses.size(); ++k)
      terms[uses[k].first].push_back(weighted(uses[k].second, copies[k]));
    std::vector<Real> sums(count);
    std::ranges::transform(terms, sums.begin(), [](Reals own) { return sum(own); });
    return sums;
  };
  return {record(trace.dimension, totals), TapeMode::Values};
}

Tape likelihood_tape(const Factors& factors, std::span<const std::vector<std::size_t>> sets) {
  if (!factors.model.bound().ints().bounds.empty()) return marginal_likelihood_tape(factors, sets);
  std::vector<std::optional<std::size_t>> outputs(factors.observations.size());
  for (std::size_t k = 0; k < sets.size(); ++k) {
    for (const std::size_t observation : sets[k]) outputs[observation] = k;
  }
  return sums_tape(factors, sets.size(), [&](const Factor& factor) {
    return factor.role == Factor::Role::Likelihood ? outputs[factor.observation] : std::nullopt;
  });
}

std::unique_ptr<CompiledModel> reweigh(const Factors& factors, const Weights& weights) {
  if (!weights.data.empty() && factors.trace.is_steered())
    throw std::invalid_argument("these factors hold only for the data that they were found with");
  return factors.model.with_density(weighted_density(factors, weights, true),
                                    weighted_density(factors, weights, false));
}

}  // namespace stanc::factors
