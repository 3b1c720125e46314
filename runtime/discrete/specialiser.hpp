// Records nodes again with values in the place of their ints.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "discrete/intervals.hpp"
#include "discrete/scopes.hpp"

namespace stanc::discrete {

/// It serves the nodes that the graph has when it is made, and records into the same graph. A product with a
/// factor of 0 is 0.
class Specialiser {
 public:
  Specialiser(const Graph& graph, const Ints& ints, Scopes& scopes);

  /// Lets an int take any value in a run.
  void assign(Int which, int lowest, int highest);
  /// What the node is, unless that may differ along a run. A block is 1 unless it rejects its inputs.
  std::optional<Real> operator()(Real x);

 private:
  struct Cell {
    /// It holds while this is the latest assignment.
    std::uint64_t assignment = 0;
    std::optional<Real> value = {};
    /// Where there is no one value.
    Known interval = {};
  };

  bool is_ready(Real x) { return scopes_.of(x) == Scopes::kNone || cells_[x.node()].assignment == latest_; }
  std::optional<Real> value_of(Real x) { return scopes_.of(x) == Scopes::kNone ? x : cells_[x.node()].value; }
  /// The one operand that a choice or a pick takes, if its ready condition tells.
  std::optional<Real> chosen_by(NodeId id);
  /// Pushes the operands that are needed first.
  void require_operands(NodeId id);
  void compute(NodeId id);
  void compute_block(NodeId id);
  /// The block's outputs, and then whether it accepts these operands.
  const std::vector<Real>& call_block(NodeId id, Reals operands);
  void set(NodeId id, std::optional<Real> value, const Known& interval = {}) {
    cells_[id] = {latest_, value, interval};
  }

  const Graph& graph_;
  const Ints& ints_;
  Scopes& scopes_;
  std::vector<Interval> runs_;
  std::uint64_t latest_ = 1;
  std::vector<Cell> cells_;
  std::vector<NodeId> pending_;
  std::vector<Real> operands_;
  std::vector<Known> intervals_;
  /// By the block's node and the bits of its operands.
  std::map<std::vector<std::uint64_t>, std::vector<Real>> calls_;
};

}  // namespace stanc::discrete
