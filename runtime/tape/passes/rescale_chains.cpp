// Moves the links of chains into circuits, where a sum of logs is a product and log_sum_exp is a sum. Their
// weights stay in the graph, and no longer wait for the recurrence. A circuit has to follow all its weights
// and precede all its users, so the graph is written anew, round by round.
#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>
#include <utility>

#include <boost/pending/disjoint_sets.hpp>

#include "graph/recorder.hpp"
#include "tape/passes/chains.hpp"
#include "tape/passes/log_circuit.hpp"
#include "tape/passes/passes.hpp"

namespace stanc {
namespace {

using Index = LogCircuit::Index;

/// Independent chains share a circuit until it has this many terms. Circuits can run on different threads.
constexpr std::size_t kTermsOfCircuit = 8192;
constexpr std::size_t kMostWeights = 8;

/// Whether the node adds minus infinity to something that does not. Each sum that shares it should see that.
bool is_forbidden_move(const Graph& graph, NodeId id) {
  const auto adds_zero = [&](Real x) {
    return graph.holds(x, Op::Add) &&
           std::ranges::any_of(graph.operands(x.node()), [](Real y) { return y.is(-INFINITY); });
  };
  return adds_zero(Real::of_node(id)) && std::ranges::none_of(graph.operands(id), adds_zero);
}

/// Which links become gates, and of which circuits.
class Gates {
 public:
  Gates(const Graph& graph, std::vector<ChainNode> nodes)
      : nodes(std::move(nodes)), is_gate(graph.size()), is_inner(graph.size()) {
    boost::disjoint_sets_with_storage<> chains(graph.size());
    std::vector<std::uint32_t> term_counts(graph.size());
    std::vector<std::uint32_t> inner_uses(graph.size());
    std::vector<Scaled> operands;
    for (auto id = static_cast<NodeId>(graph.size()); id-- > 0;) {
      const Link link = this->nodes[id].link;
      if (link != Link::LogSumExp && inner_uses[id] == 0) continue;
      is_inner[id] = true;
      list_operands(graph, id, link, operands);
      is_gate[id] = link == Link::Sum ? inner_uses[id] > 1 && !is_forbidden_move(graph, id)
                                      : !this->nodes[id].is_nested;
      term_counts[id] = link == Link::Sum ? 0 : operands.size();
      for (const auto [x, coefficient] : operands) {
        if (!is_in_round(x, this->nodes[id].round)) continue;
        inner_uses[x.node()] += is_gate[id] || link != Link::Sum ? 1 : inner_uses[id];
        chains.union_set(id, x.node());
      }
    }
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (is_inner[id] && chains.find_set(id) != id) term_counts[chains.find_set(id)] += term_counts[id];
    }

    struct Open {
      std::size_t circuit;
      std::size_t terms = 0;
    };
    std::map<std::uint32_t, Open> open_by_round;
    std::unordered_map<NodeId, std::size_t> circuit_of_chain;
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (!is_gate[id]) continue;
      const auto [chain, is_new] = circuit_of_chain.try_emplace(chains.find_set(id));
      if (is_new) {
        Open& open = open_by_round[this->nodes[id].round];
        if (open.terms == 0 || open.terms >= kTermsOfCircuit) {
          open = {circuits.size()};
          circuits.emplace_back();
        }
        open.terms += term_counts[chain->first];
        chain->second = open.circuit;
      }
      circuits[chain->second].push_back(id);
    }
  }

  bool is_in_round(Real x, std::uint32_t round) const {
    return !x.is_constant() && nodes[x.node()].link != Link::None && nodes[x.node()].round == round;
  }
  /// Whether the rest of the graph reads the node from its circuit.
  bool is_replaced(NodeId id) const { return is_gate[id] && nodes[id].link != Link::Normaliser; }

  std::vector<ChainNode> nodes;
  /// Any other link that a gate needs is written out in it.
  std::vector<bool> is_gate;
  std::vector<bool> is_inner;
  /// The gates of each, in order.
  std::vector<std::vector<NodeId>> circuits;
};

/// Σ coefficient × operand
using Weight = std::vector<Scaled>;

bool is_same(const Scaled& a, const Scaled& b) {
  return a.operand.bits() == b.operand.bits() && a.factor == b.factor;
}

/// A circuit whose inputs are still weights of the old graph.
class CircuitDraft {
 public:
  CircuitDraft(const Graph& graph, const std::vector<std::uint32_t>& uses, const Roundings& roundings,
               const Gates& gates, std::span<const NodeId> members, std::vector<Index>& values)
      : graph_(graph),
        uses_(uses),
        roundings_(roundings),
        gates_(gates),
        values_(values),
        round_(gates.nodes[members[0]].round) {
    for (const NodeId id : members) {
      site_ = graph[id].site;
      state_ = states_seen_[std::uint64_t{site_} << 32 | gates.nodes[id].step]++;
      values_[id] = gates.nodes[id].link == Link::Sum ? add_product(id) : add_sum(id);
    }
  }

  /// Calls visit(x) for all that the weights read.
  void visit_sources(const auto& visit) const {
    for (const Scaled& summand : summands_) visit(summand.operand);
  }

  /// Records the weights and the block, and returns the first output.
  NodeId record(Graph& graph, std::span<const NodeId> outputs, const auto& copy_of) && {
    std::vector<Real> operands{1.0};
    const std::vector<Index> places = record_weights(copy_of, operands);
    circuit_.input_count = static_cast<Index>(operands.size() - 1);
    const auto settle = [&](Index& value) {
      value = value >= kFirstWeight ? places[value - kFirstWeight] : circuit_.input_count + value;
    };
    for (const NodeId id : outputs) settle(circuit_.outputs.emplace_back(values_[id]));
    for (LogCircuit::Gate& gate : circuit_.gates) settle(gate.factor);
    for (LogCircuit::Product& product : circuit_.products) {
      settle(product.left);
      settle(product.right);
    }
    current_site = busiest_site();
    return graph.add_block(make_block(std::move(circuit_)), operands, outputs.size()) + 1;
  }

 private:
  /// Until the inputs are known, gates count from 0 and weights from here.
  static constexpr Index kFirstWeight = Index{1} << 31;
  /// The empty weight.
  static constexpr Index kOne = kFirstWeight;

  struct Factors {
    std::vector<Index> gates;
    Weight weight;
    /// Set if nothing else in the graph depends on the last of the gates.
    bool owns_last = false;
  };

  struct ListedWeight {
    std::uint32_t end;
    Site site;
    /// Whether it multiplies a whole sum, as an emission does, and not one term, as a transition does.
    bool is_common;
    std::uint32_t state;
  };

  /// The log `x` as a product.
  void factorise(Real x, bool is_root, Factors& factors) {
    factors.gates.clear();
    factors.weight.clear();
    pending_.assign({{{x, 1}, true}});
    for (; !pending_.empty(); is_root = false) {
      const auto [summand, is_owned] = pending_.back();
      pending_.pop_back();
      const NodeId id = summand.operand.node();
      const bool is_link = gates_.is_in_round(summand.operand, round_);
      if (is_link && gates_.is_gate[id] && !is_root) {
        factors.gates.push_back(summand.factor > 0 ? values_[id] : reciprocal(values_[id]));
        factors.owns_last =
            is_owned && uses_[id] == 1 && summand.factor > 0 && gates_.nodes[id].link == Link::LogSumExp;
      } else if (is_link || (is_private_sum(summand.operand) &&
                             factors.weight.size() + pending_.size() + 2 <= kMostWeights)) {
        list_operands(graph_, id, Link::Sum, operands_);
        for (auto each = operands_.rbegin(); each != operands_.rend(); ++each)
          pending_.push_back(
              {{each->operand, summand.factor * each->factor}, is_root || (is_owned && uses_[id] == 1)});
      } else if (!summand.operand.is(0)) {
        factors.weight.push_back(summand);
      }
    }
  }

  /// Such a weight may hide one that all terms have in common.
  bool is_private_sum(Real x) const {
    return graph_.holds(x, Op::Add) && uses_[x.node()] == 1 && roundings_.is_free(x.node()) &&
           gates_.nodes[x.node()].link == Link::None;
  }

  Index add_gate(Index factor, std::span<const LogCircuit::Product> products, std::size_t zero_count = 0) {
    circuit_.gates.push_back({factor, static_cast<std::uint32_t>(circuit_.products.size()),
                              static_cast<std::uint32_t>(products.size() - zero_count),
                              static_cast<std::uint32_t>(zero_count)});
    circuit_.products.insert(circuit_.products.end(), products.begin(), products.end());
    terms_by_site_[site_] += products.size();
    return static_cast<Index>(circuit_.gates.size() - 1);
  }

  Index reciprocal(Index value) {
    const auto [entry, is_new] = reciprocals_.try_emplace(value);
    return is_new ? entry->second = add_gate(value, {}) : entry->second;
  }

  Index add_weight(const Weight& weight, bool is_common) {
    if (weight.empty()) return kOne;
    summands_.insert(summands_.end(), weight.begin(), weight.end());
    weights_.push_back({static_cast<std::uint32_t>(summands_.size()), site_, is_common, state_});
    return kFirstWeight + static_cast<Index>(weights_.size() - 1);
  }

  /// Multiplies the values together until two are left.
  LogCircuit::Product as_pair(std::vector<Index>& values) {
    for (; values.size() > 2; values.pop_back()) {
      Index& last_but_one = values[values.size() - 2];
      last_but_one = add_gate(kOne, std::array{LogCircuit::Product{last_but_one, values.back()}});
    }
    values.resize(2, kOne);
    return {values[0], values[1]};
  }

  Index add_product(NodeId id) {
    Factors factors;
    factorise(Real::of_node(id), true, factors);
    const Index weight = add_weight(factors.weight, true);
    if (factors.gates.size() == 1 && factors.owns_last && circuit_.gates[factors.gates[0]].factor == kOne) {
      circuit_.gates[factors.gates[0]].factor = weight;
      return factors.gates[0];
    }
    return add_gate(weight, std::array{as_pair(factors.gates)});
  }

  /// With those of any log_sum_exp that is nested in it, as an accumulator's are.
  std::vector<Real> terms_of(NodeId sum) {
    std::vector<Real> terms;
    std::vector<Real> pending{Real::of_node(sum)};
    while (!pending.empty()) {
      const Real x = pending.back();
      pending.pop_back();
      if (gates_.is_in_round(x, round_) && gates_.nodes[x.node()].link != Link::Sum &&
          (x.node() == sum || !gates_.is_gate[x.node()])) {
        list_operands(graph_, x.node(), gates_.nodes[x.node()].link, operands_);
        for (auto each = operands_.rbegin(); each != operands_.rend(); ++each)
          pending.push_back(each->operand);
      } else if (!x.is(-INFINITY)) {
        terms.push_back(x);
      }
    }
    return terms;
  }

  /// Moves what all the terms' weights have in common into the result.
  static Weight take_common(std::span<Factors> terms) {
    Weight common;
    for (const Scaled& candidate : Weight(terms[0].weight)) {
      const auto find = [&](Factors& term) {
        return std::ranges::find_if(term.weight, [&](const Scaled& x) { return is_same(x, candidate); });
      };
      if (std::ranges::any_of(terms, [&](Factors& term) { return find(term) == term.weight.end(); }))
        continue;
      for (Factors& term : terms) term.weight.erase(find(term));
      common.push_back(candidate);
    }
    return common;
  }

  Index add_sum(NodeId id) {
    const std::vector<Real> terms = terms_of(id);
    if (terms_.size() < terms.size()) terms_.resize(terms.size());
    const std::span<Factors> factors = std::span(terms_).first(terms.size());
    for (std::size_t k = 0; k < terms.size(); ++k) factorise(terms[k], false, factors[k]);
    const Index common = add_weight(take_common(factors), true);

    std::vector<LogCircuit::Product> products;
    std::vector<LogCircuit::Product> zeros;
    for (Factors& term : factors) {
      const bool is_zero = std::ranges::any_of(
          term.weight, [](const Scaled& x) { return x.factor * x.operand.constant() == -INFINITY; });
      if (!term.weight.empty()) term.gates.push_back(add_weight(term.weight, false));
      (is_zero ? zeros : products).push_back(as_pair(term.gates));
    }
    const std::size_t zero_count = products.empty() ? zeros.size() - 1 : zeros.size();
    products.insert(products.end(), zeros.begin(), zeros.end());
    return add_gate(common, products, zero_count);
  }

  Real record_weight(Index index, const auto& copy_of) const {
    const ListedWeight& weight = weights_[index];
    std::vector<Real> operands;
    std::vector<Real> coefficients;
    for (std::uint32_t k = index == 0 ? 0 : weights_[index - 1].end; k < weight.end; ++k) {
      operands.push_back(copy_of(summands_[k].operand));
      coefficients.emplace_back(summands_[k].factor);
    }
    current_site = weight.site;
    const bool needs_own_lane = weight.is_common && operands.size() == 1;
    const bool is_plain = std::ranges::all_of(coefficients, [](Real c) { return c.is(1); });
    return is_plain && !needs_own_lane ? sum(operands) : dot(coefficients, operands);
  }

  /// Appends each different weight to `operands`, and returns their places among the inputs. Those of terms
  /// keep the order of their first use, so that a gate finds its own in a row. Common ones go state by state,
  /// so that their kernel adds up the derivative in a state's parameters in one run.
  std::vector<Index> record_weights(const auto& copy_of, std::vector<Real>& operands) const {
    std::vector<Index> order(weights_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](Index k) {
      const ListedWeight& weight = weights_[k];
      return weight.is_common ? std::tuple(true, weight.site, weight.state) : std::tuple(false, Site{0}, 0U);
    });
    std::vector<Index> places(weights_.size());
    std::unordered_map<std::uint64_t, Index> place_of;
    for (const Index k : order) {
      const Real weight = record_weight(k, copy_of);
      const auto [entry, is_new] = place_of.try_emplace(weight.bits(), operands.size() - 1);
      if (is_new) operands.push_back(weight);
      places[k] = entry->second;
    }
    return places;
  }

  Site busiest_site() const {
    return std::ranges::max_element(terms_by_site_, {}, [](const auto& entry) { return entry.second; })
        ->first;
  }

  const Graph& graph_;
  const std::vector<std::uint32_t>& uses_;
  const Roundings& roundings_;
  const Gates& gates_;
  /// For each node that is a gate.
  std::vector<Index>& values_;
  std::uint32_t round_;
  Site site_ = 0;
  /// The present gate's number among those of its site and step.
  std::uint32_t state_ = 0;
  std::unordered_map<std::uint64_t, std::uint32_t> states_seen_;

  LogCircuit circuit_;
  std::vector<ListedWeight> weights_{{0, 0, true, 0}};
  std::vector<Scaled> summands_;
  std::unordered_map<Index, Index> reciprocals_;
  std::map<Site, std::size_t> terms_by_site_;

  struct Pending {
    Scaled summand;
    /// Whether the nodes above it have no other users.
    bool is_owned;
  };
  std::vector<Pending> pending_;
  std::vector<Scaled> operands_;
  std::vector<Factors> terms_;
};

/// The graph with circuits in place of their gates.
class Rewriter {
 public:
  Rewriter(const Graph& old, const Roundings& roundings, const Gates& gates)
      : graph(old.input_count()),
        old_(old),
        old_roundings_(roundings),
        gates_(gates),
        is_needed_(old.size()),
        copies_(old.size()) {}

  void run(Roots& roots, std::vector<CircuitDraft>& drafts) {
    find_needed(roots, drafts);
    // Within a round the nodes come first, and then the circuits.
    std::vector<std::vector<NodeId>> nodes_by_round;
    for (NodeId id = 0; id < old_.size(); ++id) {
      const std::uint32_t round = gates_.nodes[id].ready();
      if (round >= nodes_by_round.size()) nodes_by_round.resize(round + 1);
      if (is_needed_[id] && !gates_.is_replaced(id)) nodes_by_round[round].push_back(id);
    }
    std::multimap<std::uint32_t, std::size_t> circuits_by_round;
    for (std::size_t k = 0; k < drafts.size(); ++k)
      circuits_by_round.emplace(gates_.nodes[gates_.circuits[k][0]].round, k);

    const Recorder recorder(graph);
    for (std::uint32_t round = 0; round < nodes_by_round.size(); ++round) {
      for (const NodeId id : nodes_by_round[round]) copy_node(id);
      const auto [begin, end] = circuits_by_round.equal_range(round);
      for (auto entry = begin; entry != end; ++entry)
        record_circuit(gates_.circuits[entry->second], drafts[entry->second]);
    }
    for (Term& term : roots.target.terms) term.node = copies_[term.node];
    for (Real& output : roots.outputs) output = copy_of(output);
  }

  Graph graph;
  Roundings roundings;

 private:
  void find_needed(const Roots& roots, const std::vector<CircuitDraft>& drafts) {
    const auto need = [&](Real x) {
      if (!x.is_constant()) is_needed_[x.node()] = true;
    };
    for (const Term& term : roots.target.terms) need(Real::of_node(term.node));
    std::ranges::for_each(roots.outputs, need);
    for (const BlockCall& call : old_.block_calls()) {
      if (!call.abandoned) need(Real::of_node(call.node));
    }
    for (const CircuitDraft& draft : drafts) draft.visit_sources(need);
    LastLongList last_list;
    for (auto id = static_cast<NodeId>(old_.size()); id-- > 0;) {
      if (old_[id].checks != Domain::Any || old_[id].op == Op::Input) is_needed_[id] = true;
      if (is_needed_[id] && !gates_.is_replaced(id) && !last_list.repeats(old_.operands(id)))
        std::ranges::for_each(old_.operands(id), need);
    }
  }

  Real copy_of(Real x) const { return x.is_constant() ? x : Real::of_node(copies_[x.node()]); }

  void note_copy(NodeId id, NodeId copy) {
    copies_[id] = copy;
    graph[copy].checks = graph[copy].checks | old_[id].checks;
    roundings.require(copy, old_roundings_[id]);
  }

  void copy_node(NodeId id) {
    operands_.clear();
    for (const Real x : old_.operands(id)) operands_.push_back(copy_of(x));
    current_site = old_[id].site;
    switch (const Op op = old_[id].op) {
      case Op::Input:
        return note_copy(id, id);
      case Op::Block:
        return note_copy(
            id, graph.add_block(old_.block_call(id).block, operands_, old_.block_call(id).output_count));
      case Op::Output:
        return note_copy(id, operands_[0].node() + (id - old_.operands(id)[0].node()));
      case Op::Linear:
        return note_copy(id, graph.add_linear(old_.coefficients(id), operands_).node());
      default:
        return note_copy(id, graph.add(op, operands_, op == Op::Call ? &old_.primitive(id) : nullptr).node());
    }
  }

  void record_circuit(std::span<const NodeId> members, CircuitDraft& draft) {
    std::vector<NodeId> outputs;
    std::ranges::copy_if(members, std::back_inserter(outputs),
                         [&](NodeId id) { return is_needed_[id] && gates_.is_replaced(id); });
    NodeId next = std::move(draft).record(graph, outputs, [&](Real x) { return copy_of(x); });
    for (const NodeId id : outputs) note_copy(id, next++);
  }

  const Graph& old_;
  const Roundings& old_roundings_;
  const Gates& gates_;
  std::vector<bool> is_needed_;
  std::vector<NodeId> copies_;
  std::vector<Real> operands_;
};

bool has_log_sum_exp(const Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == Op::LogSumExp || graph[id].op == Op::Larger) return true;
  }
  return false;
}

}  // namespace

void rescale_chains(Graph& graph, Roots& roots, Roundings& roundings) {
  if (!has_log_sum_exp(graph)) return;
  const std::vector<std::uint32_t> uses = count_uses(graph, roots);
  std::vector<ChainNode> nodes = find_chains(graph, uses, roundings);
  if (nodes.empty()) return;
  const Gates gates(graph, std::move(nodes));
  std::vector<Index> values(graph.size());
  std::vector<CircuitDraft> drafts;
  for (const std::vector<NodeId>& members : gates.circuits)
    drafts.emplace_back(graph, uses, roundings, gates, members, values);

  Rewriter rewriter(graph, roundings, gates);
  rewriter.run(roots, drafts);
  graph = std::move(rewriter.graph);
  graph.stop_merging();
  roundings = std::move(rewriter.roundings);
}

}  // namespace stanc
