#include "graph/subgraph.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "graph/recorder.hpp"

namespace stanc {

std::vector<Real> roots_of(const Graph& graph, Reals results) {
  std::vector<Real> roots(results.begin(), results.end());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].checks != Domain::Any || (graph[id].op == Op::Block && !graph.block_call(id).abandoned))
      roots.push_back(Real::of_node(id));
  }
  return roots;
}

std::vector<bool> ancestors(const Graph& graph, Reals nodes, const std::vector<bool>& given) {
  std::vector<bool> marks(graph.size());
  const auto mark = [&](Reals all) {
    for (const Real x : all) {
      if (!x.is_constant() && (given.empty() || !given[x.node()])) marks[x.node()] = true;
    }
  };
  mark(nodes);
  for (auto id = static_cast<NodeId>(marks.size()); id-- > 0;) {
    if (marks[id]) mark(graph.operands(id));
  }
  return marks;
}

Recording needed_part(const Recording& whole) {
  return record(whole.graph->input_count(), [&](Reals inputs) {
    Subgraph part(*whole.graph, inputs);
    part.copy(ancestors(*whole.graph, whole.outputs));
    return part(whole.outputs);
  });
}

Subgraph::Subgraph(const Graph& graph, Reals inputs) : Subgraph(graph) {
  std::copy_n(inputs.begin(), graph.input_count(), copies_.begin());
}

void Subgraph::copy_block(NodeId id) {
  const std::vector<Real> counterparts = (*this)(graph_.operands(id));
  const Reals operands = counterparts;
  const BlockCall& original = graph_.block_call(id);
  // A table that a path reads at a known index need not be carried along.
  if (original.block->mergeable() && all_constant(operands.subspan(1))) {
    try {
      std::ranges::copy(call(original.block->clone(), operands.subspan(1), original.output_count),
                        copies_.begin() + id + 1);
      return;
    } catch (const EvaluationError&) {
      // It may be in an arm that is not taken.
    }
  }
  const NodeId block = current_recorder->graph.add_block(original.block, operands, original.output_count);
  for (NodeId k = 0; k <= original.output_count; ++k) copies_[id + k] = Real::of_node(block + k);
}

void Subgraph::copy_node(NodeId id) {
  if (graph_[id].op == Op::Block && !graph_.block_call(id).abandoned) copy_block(id);
  if (graph_[id].op > Op::Linear) return;
  operands_.assign(graph_.operands(id).begin(), graph_.operands(id).end());
  for (Real& x : operands_) x = (*this)(x);
  copies_[id] = reapply(graph_, id, operands_);
}

void Subgraph::copy(const std::vector<bool>& marks, NodeId first, NodeId end) {
  for (NodeId id = first; id < end; ++id) {
    if (!marks[id]) continue;
    current_site = graph_[id].site;
    copy_node(id);
  }
}

void Subgraph::copy(const std::vector<bool>& marks) {
  copy(marks, static_cast<NodeId>(graph_.input_count()), static_cast<NodeId>(marks.size()));
}

void Subgraph::copy_with_checks(const std::vector<bool>& marks) {
  copy(marks);
  for (NodeId id = 0; id < marks.size(); ++id) {
    if (marks[id] && graph_[id].checks != Domain::Any) check(copies_[id], graph_[id].checks, "a value");
  }
}

std::vector<Real> Subgraph::operator()(Reals all) const {
  std::vector<Real> counterparts(all.size());
  std::ranges::transform(all, counterparts.begin(), [this](Real x) { return (*this)(x); });
  return counterparts;
}

void copy_notes(const PriorNotes& notes, const std::vector<bool>& kept, const Subgraph& copies) {
  const auto are_kept = [&](std::initializer_list<Reals> lists) {
    return std::ranges::all_of(lists | std::views::join,
                               [&](Real x) { return x.is_constant() || kept[x.node()]; });
  };
  for (const auto& [variate, location, scale] : notes.scalars) {
    if (are_kept({std::array{variate, location, scale}}))
      note_location_scale(copies(variate), copies(location), copies(scale));
  }
  for (const auto& [variates, locations, factor, form] : notes.vectors) {
    if (are_kept({variates, locations, factor}))
      note_vector_prior(copies(variates), copies(locations), copies(factor), form);
  }
  for (const auto& [coordinates, image] : notes.isometries) {
    if (are_kept({image})) note_isometry(copies(coordinates), copies(image));
  }
}

}  // namespace stanc
