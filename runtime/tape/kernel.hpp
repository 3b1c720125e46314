// What one lane of a kernel computes, forward and reverse, as a small graph between ports and effects.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "graph/graph.hpp"
#include "tape/passes/sensitivity.hpp"
#include "tape/program.hpp"

namespace stanc {

struct Port {
  enum class Kind : std::uint8_t {
    Scalar,
    /// A scalar that is ready only when all lanes have run.
    Total,
    Column,
    Gather,
    Constants,
  };
  Kind kind;
  Slot slot = 0;
  std::vector<Slot> slots = {};
  std::function<double(std::uint32_t lane)> constant = {};
};

struct Effect {
  enum class Kind : std::uint8_t {
    /// To a column, or to a scalar in a kernel of one lane.
    Store,
    AddToColumn,
    /// Adds every lane's value to a scalar.
    AddLanes,
    /// Adds a value that is the same in every lane to a scalar, once.
    AddOnce,
    Scatter,
    SumLog,
    SumLog1p,
  };
  Kind kind;
  Real value;
  Slot slot = 0;
  std::vector<Slot> slots = {};
};

struct Kernel {
  explicit Kernel(std::uint32_t lanes);

  /// Records into the graph, in the operations that a kernel has.
  Recorder recorder();
  Real add_port(Port port);
  const Port& port(NodeId id) const { return ports[port_index_[id]]; }
  /// Whether the value can differ between lanes.
  bool varies(Real x);

  std::uint32_t lanes;
  Graph graph{0};
  Roundings roundings;
  /// The nodes from this one on serve only derivatives.
  NodeId first_derivative = 0;
  std::vector<Port> ports;
  /// The effects of the forward sweep, and of the reverse sweep.
  std::array<std::vector<Effect>, 2> effects;

 private:
  std::vector<std::uint32_t> port_index_;
  std::vector<bool> varies_;
};

/// The steps of a kernel's forward sweep and of its reverse sweep. Memory for what they keep is taken from
/// `program`.
std::array<std::vector<Loop>, 2> emit(Kernel& kernel, Program& program);

}  // namespace stanc
