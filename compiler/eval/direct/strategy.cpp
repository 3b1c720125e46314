#include "eval/direct/strategy.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <ranges>

#include "tape/passes/sensitivity.hpp"

namespace stanc::eval::direct {
namespace {

constexpr std::size_t kMostScalarTransfers = 47;
constexpr std::size_t kMostScalarOperations = 2'000;
/// A draw costs a tape ten times what it costs scalar code.
constexpr std::size_t kMostTapedDraws = 4;

struct Census {
  explicit Census(const Fragment& fragment) : transfers(fragment.stores.size()) {
    const std::vector<bool> live = fragment.live_nodes(), addresses = fragment.address_nodes();
    const Graph& graph = fragment.graph;
    for (NodeId id = 0; id < graph.size(); ++id) {
      const Op op = graph[id].op;
      const bool is_active_load = op == Op::Input && fragment.load_of(id).is_active;
      can_locate &= !addresses[id] || !(op == Op::Block || is_active_load);
      if (!live[id]) continue;
      if (op == Op::Input) {
        ++transfers;
        active_loads += is_active_load ? 1 : 0;
      } else if (op == Op::Block) {
        ++(graph.block_call(id).block->sampler() != nullptr ? draws : blocks);
      } else {
        operations += op == Op::Linear ? graph.operands(id).size() : 1;
        summands += op == Op::Linear && graph.is_plain_sum(id) ? graph.operands(id).size() : 0;
      }
    }
  }

  bool can_be_taped() const { return can_locate && draws <= kMostTapedDraws; }

  std::size_t transfers;
  std::size_t active_loads = 0, operations = 0, summands = 0, draws = 0, blocks = 0;
  /// Whether the addresses follow from inactive loads alone.
  bool can_locate = true;
};

/// Each row must store only to containers, and there touch only what no other row does.
bool rows_are_independent(const Fragment& body) {
  std::map<const Variable*, std::size_t> axes;
  for (const Transfer& store : body.stores) {
    if (!store.row_axis) return false;
    axes.emplace(store.location.container, *store.row_axis);
  }
  const auto keeps_to_its_row = [&](const Transfer& transfer) {
    const auto axis = axes.find(transfer.location.container);
    return axis == axes.end() || transfer.row_axis == axis->second;
  };
  return std::ranges::all_of(body.stores, keeps_to_its_row) &&
         std::ranges::all_of(body.loads, keeps_to_its_row);
}

}  // namespace

Strategy strategy_for(const Fragment& fragment) {
  const Census census(fragment);
  if (census.blocks == 0 && census.transfers <= kMostScalarTransfers &&
      census.operations <= kMostScalarOperations)
    return Strategy::ScalarCode;
  // The interpreter is quicker at mere copying and adding up.
  const bool computes = census.blocks > 0 || 4 * (census.operations - census.summands) >= census.transfers;
  return computes && census.can_be_taped() ? Strategy::Tape : Strategy::Neither;
}

bool suits_one_tape(const Fragment& body) {
  constexpr std::size_t kFewestOperations = 128;
  const Census census(body);
  return strategy_for(body) == Strategy::Tape && census.draws == 0 &&
         census.operations >= std::max(kFewestOperations, census.transfers);
}

bool suits_selecting(const Fragment& branch) {
  constexpr std::size_t kMostOperations = 8;
  const Census census(branch);
  const Graph& graph = branch.graph;
  const auto is_cheap = [&](NodeId id) {
    const Op op = graph[id].op;
    return op == Op::Block ? graph.operands(id).front().is(1) : is_instruction(op) || op >= Op::Input;
  };
  return census.draws > 0 && census.blocks == 0 && census.operations <= kMostOperations &&
         census.transfers <= kMostOperations &&
         std::ranges::all_of(std::views::iota(NodeId{0}, static_cast<NodeId>(graph.size())), is_cheap);
}

bool is_running_sum(const Fragment& fragment) {
  if (fragment.stores.size() != 1 || !fragment.term.is(0) || strategy_for(fragment) != Strategy::ScalarCode)
    return false;
  const Transfer& store = fragment.stores.front();
  const Graph& graph = fragment.graph;
  if (!store.is_active || store.location.container != nullptr || !graph.holds(store.value, Op::Add))
    return false;
  const Reals terms = graph.operands(store.value.node());
  return graph.holds(terms[0], Op::Input) &&
         fragment.load_of(terms[0].node()).location.key() == store.location.key() &&
         !fragment.sources({terms[1]})[terms[0].node()];
}

int passes_for(const Fragment& body, std::optional<std::int64_t> rows) {
  constexpr std::size_t kMostPasses = 16;
  constexpr std::int64_t kFewestRows = 256;
  if (!suits_one_tape(body) || rows.value_or(kFewestRows) < kFewestRows) return 1;
  return static_cast<int>(
      std::clamp<std::size_t>(Fragment::kMaxNodes * 2 / 3 / body.graph.weight(), 1, kMostPasses));
}

std::optional<std::uint32_t> lanes_for(const Fragment& body, std::optional<std::int64_t> rows) {
  constexpr std::size_t kFewestLanes = 8;
  constexpr std::size_t kFewestActiveLoads = 8;
  const Census census(body);
  if (census.active_loads == 0 || !census.can_be_taped() || !rows_are_independent(body)) return std::nullopt;
  // What is stored is computed exactly, which a tape does little faster. It gains by pushing no partials.
  if (!body.stores.empty() && census.active_loads < kFewestActiveLoads) return std::nullopt;

  const std::size_t most = !rows || *rows < 1024 ? 32 : 128;
  const std::size_t fitting = std::bit_floor(Fragment::kMaxNodes / (census.operations + census.transfers));
  const std::size_t lanes = std::min(most, fitting);
  if (census.blocks == 0 && lanes >= kFewestLanes && (!rows || *rows >= static_cast<std::int64_t>(lanes)))
    return static_cast<std::uint32_t>(lanes);
  // A row that is wide itself still gains from threads.
  return body.stores.empty() && suits_one_tape(body) ? std::optional<std::uint32_t>(1) : std::nullopt;
}

bool needs_exact_loads(const Fragment& fragment) {
  Roots roots;
  roots.target.add(fragment.term, 1);
  roots.outputs.push_back(fragment.decision);
  for (const Transfer& store : fragment.stores)
    roots.outputs.insert(roots.outputs.end(), {store.value, store.location.anchor});
  for (const Transfer& load : fragment.loads) roots.outputs.push_back(load.location.anchor);
  for (const Bound& bound : fragment.bounds) roots.outputs.push_back(bound.index);
  const Roundings roundings = find_roundings(fragment.graph, roots);
  return std::ranges::any_of(fragment.loads, [&](const Transfer& load) {
    return load.is_active && roundings[load.value.node()] == Rounding::Exact;
  });
}

Degree degree_of(const Fragment& body) {
  const Graph& graph = body.graph;
  const std::vector<bool> active = body.active_nodes(), by_row = body.row_dependent_nodes();
  std::vector<Degree> degrees(graph.size());
  const auto degree = [&](Real x) { return x.is_constant() ? Degree::Linear : degrees[x.node()]; };
  const auto is_coefficient = [&](Real x) {
    return x.is_constant() || !active[x.node()] || !by_row[x.node()];
  };
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Op op = graph[id].op;
    if (op == Op::Input || is_coefficient(Real::of_node(id))) continue;
    const Reals x = graph.operands(id);
    for (const Real operand : x) degrees[id] = std::max(degrees[id], degree(operand));
    const bool keeps_degree = op == Op::Add || op == Op::Sub || op == Op::Neg || op == Op::Linear ||
                              (op == Op::Select && is_coefficient(x[0])) ||
                              (op == Op::Mul && is_coefficient(x[0])) ||
                              ((op == Op::Mul || op == Op::Div) && is_coefficient(x[1]));
    if (!keeps_degree)
      degrees[id] = op == Op::Square && degrees[id] == Degree::Linear ? Degree::Squares : Degree::Other;
  }
  const auto is_linear = [&](const Transfer& store) { return degree(store.value) == Degree::Linear; };
  return rows_are_independent(body) && std::ranges::all_of(body.stores, is_linear) ? degree(body.term)
                                                                                   : Degree::Other;
}

}  // namespace stanc::eval::direct
