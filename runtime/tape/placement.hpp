// What the steps of a program share while it is being built: where each value lives, and what flows back.
#pragma once

#include <cstdint>
#include <vector>

#include "tape/passes/sensitivity.hpp"
#include "tape/program.hpp"
#include "tape/schedule.hpp"

namespace stanc {

class Placement {
 public:
  /// Gives the stored values their cells in `program`.
  Placement(const Graph& graph, const Roots& roots, const Schedule& schedule, const Roundings& roundings,
            TapeProgram& program);

  /// Of an input or a stored node.
  Cell cell(NodeId id) const {
    return graph[id].op == Op::Input ? id : batch_cells_[schedule.batch_of[id]] + schedule.lane_of[id];
  }
  Cell first_cell(BatchId id) const { return batch_cells_[id]; }
  /// Each lane's weight in the target, if it is a term; empty if none is.
  std::span<const std::optional<double>> weights(BatchId id) const;
  /// Nodes that are computed together all get the strictest rounding among them.
  Rounding rounding_of(std::span<const NodeId> nodes) const;

  /// Notes that a step adds to the node's adjoint. Steps are built from the results backwards, so by the time
  /// that of the node is, all of these are known.
  void note_adjoint(NodeId id) {
    if (graph[id].op != Op::Input) receives_adjoint[schedule.batch_of[id]] = true;
  }

  const Graph& graph;
  const Schedule& schedule;
  TapeProgram& program;
  /// For each node: whether it has a derivative with respect to a differentiated input,
  std::vector<bool> is_active;
  /// and whether some path to a result passes through no select or guard.
  std::vector<bool> is_always_used;
  /// For each batch.
  std::vector<bool> receives_adjoint;

 private:
  const Roundings& roundings_;
  std::vector<Cell> batch_cells_;
  /// For each batch with terms, where its lanes begin in `weights_`.
  std::vector<std::optional<std::uint32_t>> first_weights_;
  std::vector<std::optional<double>> weights_;
};

}  // namespace stanc
