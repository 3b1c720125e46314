#include "factors/normalisers.hpp"

#include <algorithm>
#include <cmath>

#include "factors/dependence.hpp"
#include "graph/hash_words.hpp"

namespace stanc::factors {
namespace {

NodeId node_of(const HeldRow& held) { return held.row->node; }

void put_in_order(std::vector<HeldRow>& rows) {
  std::ranges::stable_sort(rows, {}, node_of);
  const auto repeats = std::ranges::unique(rows, {}, node_of);
  rows.erase(repeats.begin(), repeats.end());
}

std::span<const HeldRow> within(std::span<const HeldRow> rows, NodeId first, NodeId end) {
  return {std::ranges::lower_bound(rows, first, {}, node_of),
          std::ranges::lower_bound(rows, end, {}, node_of)};
}

/// The arguments that follow the variate or the bounds.
std::vector<Real> parameters_of(const Trace& trace, const DensityRow& row) {
  const std::vector<Value> arguments = trace.arguments_of(row);
  std::vector<Real> reals;
  const bool has_two_bounds = trace.calls[row.call].part == DensityCall::Part::MassBetween;
  for (const Value& argument : std::span(arguments).subspan(has_two_bounds ? 2 : 1))
    argument.flatten_into(reals);
  return reals;
}

}  // namespace

NormaliserPairs::NormaliserPairs(const Trace& trace, std::span<const HeldRow> densities,
                                 std::span<const HeldRow> tails)
    : trace_(trace) {
  if (tails.empty()) return;
  for (const HeldRow& held : densities) densities_[key_of(*held.row)].push_back(held);
  for (const HeldRow& held : tails)
    tails_[{key_of(*held.row), trace.calls[held.row->call].source}].push_back(held);
  for (auto& [key, rows] : densities_) put_in_order(rows);
  for (auto& [key, rows] : tails_) put_in_order(rows);
}

std::uint64_t NormaliserPairs::key_of(const DensityRow& row) const {
  return hash_words(std::hash<std::string>{}(trace_.calls[row.call].family),
                    Reals(parameters_of(trace_, row)));
}

NormaliserPairs::Match NormaliserPairs::match(const DensityRow& tail) const {
  const std::uint64_t key = key_of(tail);
  const auto found = densities_.find(key);
  if (found == densities_.end()) return {};
  NodeId first = 0, end = UINT32_MAX;
  for (std::uint32_t scope = trace_.scope_of(tail.node); scope != TraceScope::kNone;
       scope = trace_.scopes[scope].parent) {
    if (within(found->second, trace_.scopes[scope].first, trace_.scopes[scope].end).empty()) continue;
    first = trace_.scopes[scope].first;
    end = trace_.scopes[scope].end;
    break;
  }
  const std::span<const HeldRow> densities = within(found->second, first, end);
  const std::span<const HeldRow> tails = within(tails_.at({key, trace_.calls[tail.call].source}), first, end);
  if (tails.size() != densities.size()) return {densities, tails.size() == 1};
  return {densities.subspan(within(tails, first, tail.node).size(), 1), true};
}

std::optional<Term> find_written_normaliser(const Trace& trace, std::span<const Term> terms,
                                            std::span<const HeldRow> densities,
                                            const std::vector<bool>& varies) {
  // Jeffreys's prior for a covariance of two variables has this power.
  constexpr double kMostPriorWeight = 3;
  if (terms.empty()) return std::nullopt;
  const Graph& graph = trace.graph();
  std::vector<std::uint32_t> users(graph.size());
  for (const HeldRow& held : densities) {
    for (const Real x : parameters_of(trace, *held.row)) {
      if (!x.is_constant()) ++users[x.node()];
    }
  }
  /// The fewest rows that share an argument which the node reads; 0 if it reads a parameter in another way.
  struct Sharing {
    std::uint32_t rows = UINT32_MAX;
  };
  const std::vector<Sharing> sharing = propagate<Sharing>(
      graph, [](Sharing a, Sharing b) { return Sharing{std::min(a.rows, b.rows)}; },
      [&](NodeId id, Sharing operands) {
        return varies[id] && (users[id] > 0 || id < trace.dimension) ? Sharing{users[id]} : operands;
      });

  std::unordered_map<NodeId, double> weights;
  for (const Term& part : split_terms(trace, terms, [&](NodeId id) { return users[id] == 0; })) {
    if (part.node.is_constant() || !varies[part.node.node()]) continue;
    const double weight = weights[part.node.node()] += std::abs(part.weight);
    const std::uint32_t rows = sharing[part.node.node()].rows;
    if (rows > 0 && (weight > kMostPriorWeight || weight >= rows || rows == 1)) return part;
  }
  return std::nullopt;
}

}  // namespace stanc::factors
