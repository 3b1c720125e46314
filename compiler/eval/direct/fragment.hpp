// A task, recorded as a graph between loads and stores. All loads come before all stores, and a fragment that
// fails a check stores nothing, so the interpreter can then do the task instead.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <unordered_set>
#include <vector>

#include "eval/direct/routine.hpp"
#include "graph/graph.hpp"

namespace stanc::eval::direct {

/// A cell, or one Real of a container.
struct Location {
  /// Null for a cell.
  const Variable* container;
  /// Into the container's Reals: the part of the offset that is a node, or else 0.
  Real anchor;
  std::int64_t offset;

  auto key() const { return std::tuple(container, anchor.bits(), offset); }
};

struct Transfer {
  Location location;
  /// Of a load, its Input node.
  Real value;
  bool is_int;
  bool is_active;
  /// Of a lone real that is never assigned to.
  bool is_steady = false;
  /// The axis whose index is exactly Task::row, if there is one.
  std::optional<std::size_t> row_axis = {};

  /// Whether memory holds an integer there, and not a Real.
  bool is_word() const { return is_int && location.container == nullptr; }
};

/// 0 <= index + shift < size
struct Bound {
  Real index;
  std::int64_t shift;
  Real size;
};

struct Fragment {
  static constexpr std::size_t kMaxNodes = 30'000;

  Graph graph{0};
  /// By rising node.
  std::vector<Transfer> loads;
  std::vector<Transfer> stores;
  /// In the order of the program, so each comes before the loads that rely on it.
  std::vector<Bound> bounds;
  /// Results of int arithmetic, and those of them that no bound shows to be in range.
  std::unordered_set<NodeId> ints;
  std::vector<Real> unchecked_ints;
  /// Added to the target.
  Real term = 0.0;
  /// For Delivery::Decide.
  Real decision = 0.0;
  /// The load of Task::row, or 0 if there is none.
  Real row = 0.0;
  /// Its one store adds to the stack's latest variable, which nothing else holds, and so needs no new one.
  bool extends_latest = false;
  /// Task::passes.
  int passes = 1;

  const Transfer& load_of(NodeId input) const;
  /// The draws and other blocks.
  std::vector<NodeId> blocks() const;

  // Each of these has a flag for every node.
  /// What these values are computed from, themselves and the addresses of their loads included.
  std::vector<bool> sources(std::vector<Real> values) const;
  /// What the stores, the term, the decision, the checks and the blocks take, addresses aside.
  std::vector<bool> live_nodes() const;
  /// What has a derivative in an active load.
  std::vector<bool> active_nodes() const;
  std::vector<bool> row_dependent_nodes() const;
  /// All that finding the locations and testing the bounds take.
  std::vector<bool> address_nodes() const;
};

/// What a recording shows of a task's value.
struct Preview {
  const Value& value;
  bool is_active;
  /// It is a constant, and the task does nothing else.
  bool is_fixed;
  IntRange range;
};

/// Null if the task cannot be recorded. `prepare` may set the task's delivery and destination.
std::shared_ptr<Fragment> record_fragment(const Routine& routine, const Task& task,
                                          const std::function<void(const Preview&)>& prepare = {});

}  // namespace stanc::eval::direct
