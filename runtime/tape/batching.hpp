// The first step of schedule(): which nodes are computed side by side.
#pragma once

#include <vector>

#include "tape/schedule.hpp"

namespace stanc {

struct Batching {
  /// Every batch is still at stage 0.
  Schedule schedule;
  /// All batches, each before those that it reads.
  std::vector<BatchId> users_first;
};

/// Works from the results back to the inputs. Where the operands of a batch are mostly distinct nodes of one
/// group, they are lined up with it: they become a batch in the same order, so that the two can share a
/// kernel.
Batching form_batches(const Graph& graph, const Roots& roots, bool vectorise);

}  // namespace stanc
