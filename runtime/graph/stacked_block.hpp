// A block that is run afresh at each evaluation, and so may take any path.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "graph/adjoint_stack.hpp"
#include "graph/recording.hpp"

namespace stanc {

/// Takes its derivatives from an AdjointStack.
class StackedBlock : public Block {
 public:
  /// An exit is 1 if the statements were left early.
  enum class Yield : std::uint8_t { Real, Int, Exit };

  bool hides_control_flow() const override { return true; }
  void forward(Doubles inputs, MutableDoubles outputs, Effects& effects) final;
  void reverse(Doubles inputs, Doubles outputs, Doubles output_adjoints, MutableDoubles input_adjoints) final;

  /// Within trace(): records the operations on the path that the inputs take, in place of the block.
  std::vector<Real> follow(Reals inputs) const;
  virtual Yield yield(std::size_t /*output*/) const { return Yield::Real; }

 protected:
  /// Appends the outputs. The inputs are variables of the current stack if differentiable(), else constants;
  /// for follow() they are nodes.
  virtual void run(Reals inputs, std::vector<Real>& outputs) = 0;

 private:
  std::unique_ptr<AdjointStack> stack_;
  std::vector<Real> inputs_, outputs_;
};

}  // namespace stanc
