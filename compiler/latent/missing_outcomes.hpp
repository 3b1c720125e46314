// Draws the missing cells of outcomes that nothing else reads.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "workflow/replicates.hpp"

namespace stanc::latent {

/// Whether the model reads the placeholders of this variable only as variates, of distributions that can be
/// drawn from. Then leaving their terms out sums over them.
bool can_draw_afterwards(const CompiledModel& joint, const checked::Imputation& imputation);

/// Immutable, and shared between threads. It refers to both models.
class MissingOutcomes {
 public:
  /// `twin` is that of Program::with_drawn_cells.
  MissingOutcomes(const CompiledModel& joint, const CompiledModel& twin);

  /// One thread's memory.
  class Drawer {
   public:
    explicit Drawer(const MissingOutcomes& outcomes);
    /// Fills the cells of a point of the twin, from its other values. Throws Rejection.
    void draw(MutableDoubles point, Rng& rng);

   private:
    const MissingOutcomes& outcomes_;
    std::vector<Replicator::Drawer> drawers_;
    std::vector<double> replicates_;
  };

 private:
  struct Cell {
    /// Among the replicator's elements, and in a point.
    std::size_t replicate, position;
    double lowest, highest;
  };
  struct Variable {
    Replicator replicator;
    std::vector<Cell> cells;
  };

  const CompiledModel& twin_;
  std::vector<Variable> variables_;
};

}  // namespace stanc::latent
