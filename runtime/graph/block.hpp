// Nodes with many inputs and outputs, computed on doubles: dense algebra, solvers, random draws, print.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graph/real.hpp"
#include "graph/rng.hpp"

namespace stanc {

/// What an evaluation may touch besides its results.
struct Effects {
  Rng* rng = nullptr;
  /// `print` appends whole lines here; null discards them.
  std::string* printed = nullptr;
};

using Doubles = std::span<const double>;
using MutableDoubles = std::span<double>;

/// One random draw. It must return for any arguments: checks on them may not have run yet.
using Sampler = double (*)(const double* arguments, Rng& rng);

/// Each workspace runs its own clone of each block node, so members serve as scratch space and carry
/// results from forward() to reverse(). Neither should allocate after its first call.
class Block {
 public:
  virtual ~Block() = default;
  virtual std::unique_ptr<Block> clone() const = 0;

  /// Shown by `explain`, for example "cholesky 30".
  virtual std::string name() const = 0;
  /// True if name() and the inputs determine the outputs, so that equal calls can be one node.
  virtual bool mergeable() const { return false; }
  /// Effects keep their order and are never merged or dropped.
  virtual bool has_effects() const { return false; }
  /// False for a block that has no use for reverse(): its outputs count as constants when differentiating.
  virtual bool differentiable() const { return true; }
  /// True if it runs statements of the program, whose comparisons the graph then does not show.
  virtual bool hides_control_flow() const { return false; }
  /// Null unless the block is one draw().
  virtual Sampler sampler() const { return nullptr; }
  /// Rough nanoseconds for forward() and reverse(), where that is far more than it takes to copy the inputs
  /// and outputs. Costly blocks run side by side, each call on any thread.
  virtual double cost() const { return 0; }

  /// May throw Rejection, or EvaluationError to stop the run. Inputs may be NaN or infinite.
  virtual void forward(Doubles inputs, MutableDoubles outputs, Effects& effects) = 0;
  /// Adds to `input_adjoints`, which arrive as zeros; those of constant inputs are ignored. It may be called
  /// several times after one forward().
  virtual void reverse(Doubles inputs, Doubles outputs, Doubles output_adjoints,
                       MutableDoubles input_adjoints);
  /// reverse() as a formula, for derivatives of derivatives. By default it throws EvaluationError.
  virtual std::vector<Real> pullback(Reals inputs, Reals outputs, Reals output_adjoints) const;
};

template <class Derived>
class CopyableBlock : public Block {
 public:
  std::unique_ptr<Block> clone() const override {
    return std::make_unique<Derived>(static_cast<const Derived&>(*this));
  }
};

/// Runs the block at once if its inputs are constants (and, for an effect, nothing is being recorded);
/// otherwise records it. Inside an untaken branch it does not run.
std::vector<Real> call(std::unique_ptr<Block> block, Reals inputs, std::size_t output_count);

Real draw(Sampler sampler, Reals arguments);
inline Real draw(Sampler sampler, std::initializer_list<Real> arguments) {
  return draw(sampler, Reals(arguments.begin(), arguments.size()));
}

}  // namespace stanc
