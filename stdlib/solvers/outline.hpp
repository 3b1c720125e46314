// A solver's function with its regions opened: each is replaced by the operations on the path that given
// inputs take through it, so that its comparisons show. One that only iterates (see convergence.hpp) stays
// closed.
#pragma once

#include <cstddef>
#include <vector>

#include "graph/subgraph.hpp"
#include "solvers/motion.hpp"

namespace stanc::solvers {

struct Path {
  /// It has no checks but those of its regions.
  Recording recording;
  /// Of the regions that read no state: their decisions and ints, and their reals.
  std::vector<Real> lookup_ints, lookup_reals;
  /// False if a region stayed closed.
  bool shows_every_decision;
  /// Comparisons that need no level, in order: see PathConditions.
  std::vector<NodeId> implied = {};
};

class Outline {
 public:
  /// The function's inputs are the solver's variable, `state_count` states, and parameters.
  Outline(Recording function, std::size_t state_count);

  /// False if every input gives the same result.
  bool has_paths() const { return !regions_.empty(); }
  Path follow(Doubles inputs) const;

 private:
  /// One that depends on the variable or on a state.
  struct Region {
    NodeId node;
    bool reads_state;
  };

  bool open(NodeId node, Subgraph& path, Motions& motions) const;

  Recording function_;
  std::size_t state_count_;
  /// The nodes that a path repeats.
  std::vector<bool> is_kept_;
  std::vector<bool> reaches_results_;
  std::vector<Region> regions_;
};

}  // namespace stanc::solvers
