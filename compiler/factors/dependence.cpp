#include "factors/dependence.hpp"

#include <functional>

namespace stanc::factors {

std::vector<bool> varying_nodes(const Trace& trace) {
  return propagate<bool>(trace.graph(), std::logical_or{},
                         [&](NodeId id, bool operands) { return operands || id < trace.dimension; });
}

DataReads::DataReads(const Trace& trace, const std::vector<bool>& counts) {
  const Graph& graph = trace.graph();
  reads_ = propagate<Reads>(graph, std::bit_or{}, [&](NodeId id, Reads operands) {
    if (id >= trace.dimension && id < graph.input_count() && counts[&trace.data_at(id) - trace.data.data()])
      return Reads{id, id};
    operands.is_hidden |= graph[id].op == Op::Block && std::ranges::binary_search(trace.blocks_with_data, id);
    return operands;
  });
}

Reads DataReads::operator()(Reals all) const {
  Reads reads;
  for (const Real x : all) reads = reads | (*this)(x);
  return reads;
}

}  // namespace stanc::factors
