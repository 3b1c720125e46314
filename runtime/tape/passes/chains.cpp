#include "tape/passes/chains.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace stanc {
namespace {

constexpr std::size_t kMostSummands = 8;

/// The log_sum_exp of one site.
struct Census {
  /// Kernels are faster for short chains, such as those of mixtures, and for enough sequences to fill their
  /// lanes. A step of one sequence has about as many sums as each of those has links.
  bool is_long_and_narrow() const {
    constexpr std::uint32_t kShortestChain = 5;
    constexpr double kFewestLanes = 6.5;
    const double states = std::max(1.0, links / sums);
    return longest >= kShortestChain && sums < kFewestLanes * states * static_cast<double>(steps.size());
  }

  /// Nested ones count as one.
  double sums = 0;
  /// The terms that are links.
  double links = 0;
  std::unordered_set<std::uint32_t> steps;
  /// The most log_sum_exp on a path to one of them.
  std::uint32_t longest = 0;
};

/// Whether `x` is a peak that log_sum_exp or log_softmax takes off its terms. No program can write one.
bool is_peak(const Graph& graph, Real x) {
  return graph.holds(graph.holds(x, Op::Neg) ? graph.operands(x.node())[0] : x, Op::Larger);
}

/// Whether `x` is term - peak.
bool is_gap(const Graph& graph, Real x) {
  return graph.holds(x, Op::Sub) && is_peak(graph, graph.operands(x.node())[1]);
}

/// The exponentials that a normaliser adds up.
Reals powers_of(const Graph& graph, Real normaliser) {
  return graph.operands(graph.operands(normaliser.node())[0].node());
}

/// The term and the peak under such an exponential.
Reals under(const Graph& graph, Real power) { return graph.operands(graph.operands(power.node())[0].node()); }

Real peak_of(const Graph& graph, Real normaliser) { return under(graph, powers_of(graph, normaliser)[0])[1]; }

/// Whether `x` is log(Σ exp(term - peak)).
bool is_normaliser(const Graph& graph, Real x) {
  if (!graph.holds(x, Op::Log)) return false;
  const Real total = graph.operands(x.node())[0];
  if (!graph.holds(total, Op::Linear) || !graph.is_plain_sum(total.node())) return false;
  return std::ranges::all_of(powers_of(graph, x), [&](Real power) {
    return graph.holds(power, Op::Exp) && is_gap(graph, graph.operands(power.node())[0]) &&
           under(graph, power)[1].bits() == peak_of(graph, x).bits();
  });
}

/// Whether the node is a gap less something, as the elements of log_softmax are.
bool is_normalised(const Graph& graph, NodeId id) {
  return graph[id].op == Op::Sub && is_gap(graph, graph.operands(id)[0]);
}

class ChainFinder {
 public:
  ChainFinder(const Graph& graph, const std::vector<std::uint32_t>& uses, const Roundings& roundings)
      : graph_(graph), uses_(uses), roundings_(roundings), nodes_(graph.size()), lengths_(graph.size()) {}

  /// The sites that gain nothing are left to the kernels, which may shorten the chains of others.
  std::vector<ChainNode> run() && {
    for (;;) {
      label();
      const std::size_t before = barred_.size();
      for (const auto& [site, census] : censuses_) {
        if (!census.is_long_and_narrow()) barred_.insert(site);
      }
      if (barred_.size() - before == censuses_.size()) return {};
      if (barred_.size() == before) return std::move(nodes_);
    }
  }

 private:
  Link link_of(Real x) const { return x.is_constant() ? Link::None : nodes_[x.node()].link; }

  Link classify(NodeId id) const {
    if (!roundings_.is_free(id)) return Link::None;
    const Op op = graph_[id].op;
    const Reals x = graph_.operands(id);
    const auto if_allowed = [&](Link link) { return barred_.contains(graph_[id].site) ? Link::None : link; };
    if (op == Op::LogSumExp) return if_allowed(Link::LogSumExp);
    if (is_normaliser(graph_, Real::of_node(id))) return if_allowed(Link::Normaliser);
    if (op == Op::Add && link_of(x[1]) == Link::Normaliser && x[0].bits() == peak_of(graph_, x[1]).bits())
      return Link::LogSumExp;
    if (is_normalised(graph_, id)) {
      const bool is_link = link_of(x[1]) == Link::Normaliser && roundings_.is_free(x[0].node()) &&
                           graph_.operands(x[0].node())[1].bits() == peak_of(graph_, x[1]).bits();
      return is_link ? Link::Sum : Link::None;
    }
    if (x.size() > kMostSummands || is_gap(graph_, Real::of_node(id))) return Link::None;
    bool has_link = false;
    bool is_plain = true;
    visit_linear(graph_, id, [&](Real summand, double coefficient) {
      if (link_of(summand) == Link::None) return;
      has_link = true;
      is_plain &= link_of(summand) != Link::Normaliser && std::fabs(coefficient) == 1;
    });
    return has_link && is_plain ? Link::Sum : Link::None;
  }

  void label() {
    censuses_.clear();
    std::uint32_t round_of_effect = 0;
    LastLongList last_list;
    std::uint32_t round_of_list = 0;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (uses_[id] == 0 && graph_[id].op != Op::Output) continue;
      ChainNode& node = nodes_[id] = {classify(id)};
      lengths_[id] = 0;
      const Reals x = graph_.operands(id);
      if (last_list.repeats(x)) {
        node.round = round_of_list;
      } else {
        for (const Real operand : x) {
          if (!operand.is_constant()) node.round = std::max(node.round, nodes_[operand.node()].ready());
        }
        if (LastLongList::is_long(x)) round_of_list = node.round;
      }
      if (graph_[id].op == Op::Block && graph_.block_call(id).block->has_effects())
        round_of_effect = node.round = std::max(node.round, round_of_effect);
      if (node.link != Link::None) label_link(id);
    }
  }

  /// It goes back to the round of its own operands, but must still be computable outside in the next.
  void label_link(NodeId id) {
    ChainNode& node = nodes_[id];
    list_operands(graph_, id, node.link, operands_);
    std::erase_if(operands_, [](const Scaled& x) { return x.operand.is_constant(); });
    node.round = std::max(node.round, 1U) - 1;
    for (const Scaled& x : operands_) node.round = std::max(node.round, nodes_[x.operand.node()].round);

    const std::uint32_t rise = node.link == Link::Sum ? 0 : 1;
    node.step = lengths_[id] = rise;
    int sums = 1;
    int links = 0;
    for (const Scaled& x : operands_) {
      ChainNode& source = nodes_[x.operand.node()];
      if (source.link == Link::None || source.round != node.round) continue;
      source.is_nested =
          graph_[id].op == Op::LogSumExp && source.link == Link::LogSumExp && uses_[x.operand.node()] == 1;
      source.is_nested ? --sums : ++links;
      node.step = std::max(node.step, source.step + (source.is_nested ? 0 : rise));
      lengths_[id] = std::max(lengths_[id], lengths_[x.operand.node()] + rise);
    }
    // One of many terms has been counted at its normaliser.
    if (graph_[id].op != Op::LogSumExp && node.link != Link::Normaliser) return;
    Census& census = censuses_[graph_[id].site];
    census.sums = std::max(1.0, census.sums + sums);
    census.links += links;
    census.steps.insert(node.step);
    census.longest = std::max(census.longest, lengths_[id]);
  }

  const Graph& graph_;
  const std::vector<std::uint32_t>& uses_;
  const Roundings& roundings_;
  std::vector<ChainNode> nodes_;
  /// For each node, the most log_sum_exp on a path to it within its round.
  std::vector<std::uint32_t> lengths_;
  std::unordered_map<Site, Census> censuses_;
  std::unordered_set<Site> barred_;
  std::vector<Scaled> operands_;
};

}  // namespace

std::vector<ChainNode> find_chains(const Graph& graph, const std::vector<std::uint32_t>& uses,
                                   const Roundings& roundings) {
  return ChainFinder(graph, uses, roundings).run();
}

void list_operands(const Graph& graph, NodeId id, Link link, std::vector<Scaled>& operands) {
  operands.clear();
  const Reals x = graph.operands(id);
  if (graph[id].op == Op::LogSumExp) {
    operands.assign({{x[0], 1}, {x[1], 1}});
  } else if (link != Link::Sum) {
    for (const Real power : powers_of(graph, link == Link::Normaliser ? Real::of_node(id) : x[1]))
      operands.push_back({under(graph, power)[0], 1});
  } else if (is_normalised(graph, id)) {
    operands.assign({{graph.operands(x[0].node())[0], 1}, {x[1], -1}});
  } else {
    visit_linear(graph, id, [&](Real summand, double coefficient) {
      operands.push_back({summand, coefficient});
    });
  }
}

}  // namespace stanc
