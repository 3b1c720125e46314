// Groups like nodes into batches, and batches into stages.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tape/passes/roots.hpp"

namespace stanc {

using BatchId = std::uint32_t;

/// Nodes of one shape that do not depend on each other, each in its own lane.
struct Batch {
  enum class Kind : std::uint8_t {
    /// Computed lane by lane; a batch of one lane is scalar code.
    Elementwise,
    /// Long Linear nodes with the same operands: a constant matrix times a vector.
    Dense,
    Block,
  };
  Kind kind;
  /// Whether anything but the same lanes of its own kernel reads it.
  bool is_stored = false;
  std::uint32_t first;
  std::uint32_t lanes;
  /// Stages run from the highest to 0. The elementwise batches of one stage and one lane count form a kernel.
  std::uint32_t stage = 0;
  /// Of an elementwise batch: where its entries in Schedule::sources begin.
  std::uint32_t first_source = 0;
};

struct Schedule {
  static constexpr BatchId kNoBatch = ~BatchId{0};

  std::vector<Batch> batches;
  /// The nodes, batch after batch.
  std::vector<NodeId> order;
  /// For each node. Inputs and dead nodes have no batch, and an Output has its block's. A node may be
  /// computed in further lanes too, where that saves a gather; its weight belongs to this one.
  std::vector<BatchId> batch_of;
  std::vector<std::uint32_t> lane_of;
  /// For each operand of each elementwise batch: the batch that computes it lane for lane, if there is one.
  std::vector<BatchId> sources;

  BatchId source(const Batch& batch, std::size_t which) const {
    return batch.kind == Batch::Kind::Elementwise ? sources[batch.first_source + which] : kNoBatch;
  }
  std::size_t arity(const Graph& graph, const Batch& batch) const {
    return graph.operands(order[batch.first]).size();
  }
  std::span<const NodeId> nodes(const Batch& batch) const {
    return std::span(order).subspan(batch.first, batch.lanes);
  }
};

/// Without `vectorise`, every batch has one lane.
Schedule schedule(const Graph& graph, const Roots& roots, bool vectorise);

/// Whether every lane of the batch has the very same operands, as the rows of a matrix times a vector do.
bool shares_operands(const Graph& graph, std::span<const NodeId> nodes);

}  // namespace stanc
