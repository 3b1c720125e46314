// What one lane of a kernel computes, forward and reverse, as a small graph from ports to sinks.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "graph/graph.hpp"
#include "tape/passes/sensitivity.hpp"
#include "tape/program.hpp"

namespace stanc {

enum class Sweep : std::uint8_t { Forward, Reverse };
inline constexpr std::array kSweeps = {Sweep::Forward, Sweep::Reverse};

template <class Each>
struct BySweep {
  Each forward;
  Each reverse;

  Each& operator[](Sweep sweep) { return sweep == Sweep::Forward ? forward : reverse; }
  const Each& operator[](Sweep sweep) const { return sweep == Sweep::Forward ? forward : reverse; }
};

/// Where a value comes into a kernel.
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
  Cell cell = 0;
  std::vector<Cell> cells = {};
  std::function<double(std::uint32_t lane)> constant = {};
};

/// Where a value leaves it.
struct Sink {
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
  Cell cell = 0;
  std::vector<Cell> cells = {};

  /// As opposed to an instruction.
  bool is_library_substep() const { return kind >= Kind::Scatter; }
};

struct Kernel {
  explicit Kernel(std::uint32_t lanes);

  /// Records into the graph, in the operations that a kernel has.
  Recorder recorder();
  Real add_port(Port port);
  const Port& port(NodeId id) const { return ports[port_index_[id]]; }
  /// Whether the value can differ between lanes.
  bool varies(Real x);
  bool is_port(NodeId id, Port::Kind kind) const {
    return graph[id].op == Op::Input && port(id).kind == kind;
  }
  /// Whether code can read the node where it already lies.
  bool is_in_memory(NodeId id) const { return graph[id].op == Op::Input && !is_port(id, Port::Kind::Gather); }
  /// Whether the node is a function that the library computes for a tile at a time.
  bool is_lane_call(NodeId id) {
    return graph[id].op != Op::Input && !is_instruction(graph[id].op) && varies(Real::of_node(id));
  }

  std::uint32_t lanes;
  Graph graph{0};
  Roundings roundings;
  /// The nodes from this one on serve only derivatives.
  NodeId first_derivative = 0;
  std::vector<Port> ports;
  BySweep<std::vector<Sink>> sinks;

 private:
  std::vector<std::uint32_t> port_index_;
  std::vector<bool> varies_;
};

}  // namespace stanc
