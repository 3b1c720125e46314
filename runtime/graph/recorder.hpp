// The state of a recording in progress.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "graph/graph.hpp"

namespace stanc {

class PlainEvaluator;

/// While it lives, arithmetic on the calling thread records into its graph.
class Recorder {
 public:
  /// May replace an operation before Op::Call as it is recorded.
  using Rewriter = std::optional<Real> (*)(Op op, Reals operands);

  explicit Recorder(Graph& graph, Rewriter rewriter = nullptr);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  /// Counts work that adds no nodes, or has not yet, as so many. Throws TooLarge past `most_weight`.
  void spend(std::size_t nodes) {
    spent_ += nodes;
    if (graph.weight() + spent_ > most_weight) throw TooLarge{};
  }
  /// Sets `most_weight` to this much more than has been spent.
  void allow(std::size_t nodes) { most_weight = graph.weight() + spent_ + nodes; }

  Graph& graph;
  Rewriter rewriter;
  /// The condition under which what is being recorded takes effect.
  Real guard = 1.0;
  std::size_t most_weight = SIZE_MAX;
  /// Set while one path through the program is followed: gives nodes their present values.
  PlainEvaluator* tracer = nullptr;
  /// May be empty. Gives the constant that a node is known to be, or else the node. decide() asks it.
  std::function<Real(Real)> resolve;
  /// Whether branches and indices ask it too.
  bool resolves_branches = false;
  /// These two go to the Recording.
  std::vector<Real> decisions;
  PriorNotes priors;

 private:
  std::size_t spent_ = 0;
  Recorder* outer_;
  Site outer_site_;
};

/// Null when nothing is being recorded.
inline constinit thread_local Recorder* current_recorder = nullptr;
/// Where draws and prints go while nothing is being recorded.
inline constinit thread_local Effects immediate_effects;

}  // namespace stanc
