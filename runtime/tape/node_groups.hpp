#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.hpp"

namespace stanc {

/// A longer Linear node is a row of a matrix product, and is grouped only with that matrix's other rows.
inline constexpr std::size_t kLongestInlineSum = 32;

/// The live nodes, partitioned into sets that could run side by side. A group depends only on earlier groups.
struct NodeGroups {
  static constexpr std::uint32_t kNoGroup = ~std::uint32_t{0};

  /// Group after group, each in the order of recording. Inputs and Output nodes are in none.
  std::vector<NodeId> nodes;
  /// Where each group begins in `nodes`, and where the last one ends.
  std::vector<std::uint32_t> starts;
  std::vector<std::uint32_t> group_of;
};

/// Nodes with one site, operation and shape form a class. A class that lies on no cycle of classes is one
/// group; the others are split by depth within their cycle. So the densities around a recurrence vectorise,
/// and so do independent recurrences. A recurrence of small matrices stays scalar.
NodeGroups group_nodes(const Graph& graph, const std::vector<std::uint32_t>& uses);

}  // namespace stanc
