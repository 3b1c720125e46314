// A block that is run afresh at each evaluation, and so may take any path.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/adjoint_stack.hpp"
#include "graph/recording.hpp"

namespace stanc {

/// Takes its derivatives from an AdjointStack.
class StackedBlock : public Block {
 public:
  bool hides_control_flow() const override { return true; }
  void forward(Doubles inputs, MutableDoubles outputs, Effects& effects) final;
  void reverse(Doubles inputs, Doubles outputs, Doubles output_adjoints, MutableDoubles input_adjoints) final;

 protected:
  /// Appends the outputs. The inputs are variables of the current stack if differentiable(), else constants.
  virtual void run(Reals inputs, std::vector<Real>& outputs) = 0;

 private:
  std::unique_ptr<AdjointStack> stack_;
  std::vector<Real> inputs_, outputs_;
};

/// Several threads may call the formula at once, long after this call, so it must own or outlive what it
/// captures. It always returns the same number of outputs.
std::unique_ptr<Block> make_stacked_block(std::string name, Formula formula);

}  // namespace stanc
