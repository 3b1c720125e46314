#include "tape/passes/linear.hpp"

#include <algorithm>
#include <array>

#include "tape/numbering.hpp"
#include "tape/passes/passes.hpp"

namespace stanc {
namespace {

constexpr unsigned kMostSharedTerms = 12;

/// The linear nodes that have one site and one operation.
struct Family {
  NodeId first;
  std::uint32_t count = 0;
  std::uint64_t uses = 0;
  /// Whether the first operand, and whether any other, is not the same node throughout.
  std::array<bool, 2> operand_varies = {};
  /// It has a long chain of members that are each read elsewhere too, as a cumulative sum is.
  bool is_running_total = false;
};

class Families {
 public:
  explicit Families(const Graph& graph) : graph_(graph), chain_lengths_(graph.size()) {}

  Family& of(NodeId id) {
    const Node& node = graph_[id];
    const std::uint32_t index = numbering_({std::uint64_t{node.site} << 8 | static_cast<unsigned>(node.op)});
    if (index == families_.size()) families_.push_back({id});
    return families_[index];
  }

  void add(NodeId id, std::uint32_t uses) {
    Family& family = of(id);
    ++family.count;
    family.uses += uses;
    const Reals ours = graph_.operands(id);
    const Reals theirs = graph_.operands(family.first);
    if (ours.data() == theirs.data()) return;
    for (std::size_t k = 0; uses > 1 && !family.is_running_total && k < std::min<std::size_t>(ours.size(), 2);
         ++k) {
      if (!graph_.holds(ours[k], graph_[id].op) || graph_[ours[k].node()].site != graph_[id].site) continue;
      chain_lengths_[id] = std::max<std::uint8_t>(chain_lengths_[id], chain_lengths_[ours[k].node()] + 1);
      family.is_running_total = chain_lengths_[id] > 2 * kMostSharedTerms;
    }
    for (std::size_t k = 0; k < ours.size(); ++k) {
      if (family.operand_varies[k > 0]) continue;
      const bool same = k < theirs.size() && ours[k].bits() == theirs[k].bits();
      if (!same && !ours[k].is_constant()) family.operand_varies[k > 0] = true;
    }
  }

 private:
  const Graph& graph_;
  std::vector<std::uint8_t> chain_lengths_;
  std::vector<Family> families_;
  Numbering<1> numbering_;
};

bool is_addition(const Graph& graph, NodeId id) {
  const Op op = graph[id].op;
  return op == Op::Add || op == Op::Sub || op == Op::Neg ||
         (op == Op::Linear && graph.is_plain_sum(id) && graph.operands(id).size() <= 8);
}

}  // namespace

std::optional<Scaled> as_scaled(const Graph& graph, NodeId id) {
  const Reals x = graph.operands(id);
  Scaled scaled{0.0, NAN};
  switch (graph[id].op) {
    case Op::Neg:
      return Scaled{x[0], -1};
    case Op::Mul:
      scaled = x[0].is_constant() ? Scaled{x[1], x[0].constant()} : Scaled{x[0], x[1].constant()};
      break;
    case Op::Div:
      scaled = {x[0], 1 / x[1].constant()};
      break;
    case Op::Linear:
      if (x.size() == 1) scaled = {x[0], graph.coefficient(id, 0)};
      break;
    default:
      break;
  }
  return std::isfinite(scaled.factor) ? std::optional(scaled) : std::nullopt;
}

Scaled strip_factors(const Graph& graph, Real x) {
  Scaled result{x, 1};
  for (int depth = 0; depth < 8 && !result.operand.is_constant(); ++depth) {
    const NodeId id = result.operand.node();
    const Op op = graph[id].op;
    const Reals operands = graph.operands(id);
    if (const std::optional<Scaled> scaled = as_scaled(graph, id)) {
      const double factor = result.factor * scaled->factor;
      if (!std::isnormal(factor) && result.factor != 0 && scaled->factor != 0) break;
      result = {scaled->operand, factor};
    } else if ((op == Op::Add || op == Op::Sub) && operands[1].is(0)) {
      result.operand = operands[0];
    } else if (op == Op::Add && operands[0].is(0)) {
      result.operand = operands[1];
    } else {
      break;
    }
  }
  return result;
}

std::vector<bool> find_inlined_nodes(const Graph& graph, const std::vector<std::uint32_t>& uses,
                                     const Roundings& roundings) {
  Families families(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (uses[id] > 0 && is_linear(graph, id)) families.add(id, uses[id]);
  }

  /// Of a node when written out; the counts saturate.
  struct Size {
    std::uint8_t terms = 1;
    std::uint8_t gathers = 1;
  };
  std::vector<Size> sizes(graph.size());
  std::vector<bool> inlined(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (uses[id] == 0 || !roundings.is_free(id) || !is_linear(graph, id)) continue;
    const Family& family = families.of(id);
    unsigned terms = 0;
    unsigned gathers = 0;
    const Reals operands = graph.operands(id);
    // Past kMostSharedTerms, neither count decides anything for this node or for its users.
    for (std::size_t k = 0; k < operands.size() && terms <= kMostSharedTerms; ++k) {
      if (operands[k].is_constant()) continue;
      const Size size = sizes[operands[k].node()];
      terms += size.terms;
      gathers += family.operand_varies[k > 0] ? size.gathers : 0;
    }
    const bool mostly_private = 2 * family.uses < 3 * std::uint64_t{family.count};
    const bool is_cheap = terms <= kMostSharedTerms && !family.is_running_total &&
                          (mostly_private || (gathers <= 1 && family.count > 1));
    inlined[id] = is_cheap || (mostly_private && uses[id] == 1) || as_scaled(graph, id).has_value();
    if (inlined[id]) {
      sizes[id] = {static_cast<std::uint8_t>(std::min(terms, 255U)),
                   static_cast<std::uint8_t>(std::min(gathers, 255U))};
    }
  }
  return inlined;
}

// Constant factors are not distributed over sums: (x - y) / s keeps its digits when x is close to y.
void flatten_linear(Graph& graph, const Roots& roots, const Roundings& roundings) {
  const std::vector<std::uint32_t> uses = count_uses(graph, roots);
  const std::vector<bool> inlined = find_inlined_nodes(graph, uses, roundings);
  std::vector<std::uint32_t> remaining_uses = uses;
  std::vector<Scaled> pending;
  std::vector<Real> summands;
  std::vector<double> coefficients;
  const auto push_operands = [&](NodeId id, double sign) {
    const auto start = static_cast<std::ptrdiff_t>(pending.size());
    visit_linear(graph, id, [&](Real x, double coefficient) { pending.push_back({x, sign * coefficient}); });
    std::reverse(pending.begin() + start, pending.end());
  };

  for (auto id = static_cast<NodeId>(graph.size()); id-- > 0;) {
    if (uses[id] == 0) continue;
    const bool is_flattened = remaining_uses[id] > 0 && is_addition(graph, id) && roundings.is_free(id);
    if (remaining_uses[id] == 0 || is_flattened) {
      for (const Real x : graph.operands(id)) {
        if (!x.is_constant()) --remaining_uses[x.node()];
      }
    }
    if (!is_flattened) continue;

    summands.clear();
    coefficients.clear();
    double constant = 0;
    for (push_operands(id, 1); !pending.empty();) {
      Scaled term = pending.back();
      pending.pop_back();
      if (term.operand.is_constant()) {
        constant += term.factor * term.operand.constant();
      } else if (const NodeId node = term.operand.node(); inlined[node] && is_addition(graph, node)) {
        push_operands(node, term.factor);
      } else {
        if (const auto scaled = as_scaled(graph, node))
          term = {scaled->operand, term.factor * scaled->factor};
        ++remaining_uses[term.operand.node()];
        summands.push_back(term.operand);
        coefficients.push_back(term.factor);
      }
    }
    const auto is_same = [](Real a, Real b) { return a.bits() == b.bits(); };
    if (std::ranges::equal(summands, graph.operands(id), is_same)) continue;
    summands.emplace_back(1.0);
    coefficients.push_back(constant);
    graph.replace_with_linear(id, coefficients, summands);
  }
}

}  // namespace stanc
