// A formula as a block that is run afresh at each evaluation, as a region of a program is.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "graph/stacked_block.hpp"

namespace stanc {

class StackedFormula : public StackedBlock {
 public:
  StackedFormula(std::string name, Formula formula) : name_(std::move(name)), formula_(std::move(formula)) {}

  std::unique_ptr<Block> clone() const override { return std::make_unique<StackedFormula>(name_, formula_); }
  std::string name() const override { return name_; }

 private:
  void run(Reals inputs, std::vector<Real>& outputs) override { outputs = formula_(inputs); }

  std::string name_;
  Formula formula_;
};

inline std::unique_ptr<Block> make_stacked_block(std::string name, Formula formula) {
  return std::make_unique<StackedFormula>(std::move(name), std::move(formula));
}

}  // namespace stanc
