#include "inference/gaussian/dependence.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "graph/multilinear.hpp"
#include "graph/recorder.hpp"
#include "graph/subgraph.hpp"
#include "inference/coordinate_priors.hpp"

namespace stanc::gaussian {
namespace {

bool is_sum(Op op) { return op == Op::Add || op == Op::Sub || op == Op::Neg || op == Op::Linear; }

/// One pass forward, in which each product that has a coefficient is taken to be linear in its other factor.
class CoefficientSearch {
 public:
  CoefficientSearch(const Graph& graph, std::span<const std::size_t> members)
      : graph_(graph), facts_(graph.size()) {
    for (const std::size_t member : members) facts_[member].reads_members = true;
    for (NodeId id = 0; id < graph.size(); ++id) {
      for (const Real x : graph.operands(id)) {
        if (x.is_constant()) continue;
        ++facts_[x.node()].uses;
        facts_[id].reads_members |= facts_[x.node()].reads_members;
      }
    }
  }

  std::vector<Real> run() {
    for (NodeId id = 0; id < graph_.size(); ++id) facts_[id].degree = degree_of(id);
    return std::move(coefficients_);
  }

 private:
  enum class Degree : std::uint8_t { Constant, Linear, Squares, Other };
  struct Facts {
    Degree degree = Degree::Constant;
    bool reads_members = false;
    std::uint32_t uses = 0;
  };

  Facts of(Real x) const { return x.is_constant() ? Facts() : facts_[x.node()]; }

  Degree degree_of(NodeId id) {
    const Op op = graph_[id].op;
    const Reals x = graph_.operands(id);
    if (op == Op::Input) return Degree::Linear;
    if (is_sum(op)) return of(std::ranges::max(x, {}, [this](Real each) { return of(each).degree; })).degree;
    if (op == Op::Square || (op == Op::Mul && x[0].bits() == x[1].bits()))
      return of(x[0]).degree == Degree::Linear ? Degree::Squares : Degree::Other;
    if (op == Op::Div) return scaled(x[0], x[1]).value_or(Degree::Other);
    if (op != Op::Mul) return Degree::Other;
    // Of two linear forms, the coefficient is the one that more terms share.
    const auto claim = [this](Real each) {
      return std::tuple(each.is_constant(), !of(each).reads_members, of(each).degree, of(each).uses);
    };
    const std::size_t coefficient = claim(x[0]) > claim(x[1]) ? 0 : 1;
    return scaled(x[1 - coefficient], x[coefficient]).value_or(Degree::Other);
  }

  std::optional<Degree> scaled(Real form, Real coefficient) {
    const Degree degree = of(form).degree;
    if (coefficient.is_constant()) return degree;
    if ((degree != Degree::Linear && degree != Degree::Squares) || of(coefficient).reads_members)
      return std::nullopt;
    coefficients_.push_back(coefficient);
    return degree;
  }

  const Graph& graph_;
  std::vector<Facts> facts_;
  std::vector<Real> coefficients_;
};

}  // namespace

Recording written_out(const Recording& whole, std::size_t most_nodes) {
  const Graph& graph = *whole.graph;
  const std::vector<bool> is_needed = ancestors(graph, whole.outputs);
  return record(graph.input_count(), [&](Reals inputs) {
    current_recorder->allow(most_nodes);
    Subgraph copies(graph, inputs);
    for (auto id = static_cast<NodeId>(inputs.size()); id < graph.size(); ++id) {
      if (!is_needed[id]) continue;
      current_site = graph[id].site;
      const Reals x = graph.operands(id);
      const auto* linear = graph[id].op == Op::Block && x.front().is(1)
                               ? dynamic_cast<const Multilinear*>(graph.block_call(id).block.get())
                               : nullptr;
      if (linear != nullptr) {
        for (NodeId next = id; const Real output : linear->written_out(copies(x.subspan(1))))
          copies.set(Real::of_node(++next), output);
      } else if (graph[id].op == Op::Select && (x[1].is(-HUGE_VAL) || x[2].is(-HUGE_VAL))) {
        copies.set(Real::of_node(id), copies(x[x[1].is(-HUGE_VAL) ? 2 : 1]));
      } else if (const std::optional<NodeId> coordinate = coordinate_of(graph, Real::of_node(id))) {
        copies.set(Real::of_node(id), inputs[*coordinate]);
      } else {
        copies.copy_node(id);
      }
    }
    return copies(whole.outputs);
  });
}

std::vector<bool> choose_effects(const Graph& graph, std::span<const std::size_t> members) {
  std::vector<bool> marks = ancestors(graph, CoefficientSearch(graph, members).run());
  marks.resize(graph.input_count());
  marks.flip();
  return marks;
}

std::vector<Dependence> find_dependence(const Graph& graph, const std::vector<bool>& is_effect, Reach reach) {
  using enum Dependence;
  std::vector<Dependence> all(graph.size(), None);
  const auto of = [&](Real x) { return x.is_constant() ? None : all[x.node()]; };
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Op op = graph[id].op;
    const Reals x = graph.operands(id);
    if (op == Op::Input) all[id] = is_effect[id] ? Affine : None;
    for (const Real operand : x) all[id] = std::max(all[id], of(operand));
    const bool is_linear = op == Op::Input || is_sum(op) || (op == Op::Mul && of(x[0]) == None) ||
                           ((op == Op::Mul || op == Op::Div) && of(x[1]) == None);
    const bool reads_several = std::ranges::count(x, Affine, of) > 1;
    if (all[id] == Affine && (!is_linear || (reach == Reach::One && reads_several))) all[id] = Other;
  }
  return all;
}

}  // namespace stanc::gaussian
