#include "eval/whole_program.hpp"

#include <utility>

#include "graph/stacked_block.hpp"

namespace stanc::eval {
namespace {

class WholeProgram : public StackedBlock {
 public:
  WholeProgram(const BoundProgram& program, Computation computation, Settings settings)
      : program_(program), computation_(computation), settings_(std::move(settings)) {}

  std::unique_ptr<Block> clone() const override {
    return make_whole_program(program_, computation_, settings_);
  }
  std::string name() const override { return "the whole program"; }
  bool has_effects() const override { return true; }
  bool differentiable() const override { return settings_.differentiates; }

 private:
  void run(Reals inputs, std::vector<Real>& outputs) override {
    outputs = program_.compute(computation_, inputs, settings_, &blocks_);
  }

  const BoundProgram& program_;
  Computation computation_;
  Settings settings_;
  DirectBlocks blocks_;
};

}  // namespace

void DirectBlocks::run(Interpreter& interpreter, checked::Origin block) {
  const checked::Program& program = interpreter.program();
  const Statements statements = program.block(block);
  if (statements.empty()) return;
  std::optional<direct::Runner>& runner = runners_.at(static_cast<std::size_t>(block));
  if (!runner) {
    Settings settings = interpreter.settings();
    settings.has_exact_users = block != checked::Origin::Model;
    runner.emplace(
        direct::compile(program, interpreter.frame(), {statements}, settings, direct::Fixed::DataOnly));
  }
  Target& target = interpreter.progress().target;
  target.add(
      runner->run(program, interpreter.frame(), statements, interpreter.settings(), target.read()).target);
}

std::unique_ptr<Block> make_whole_program(const BoundProgram& program, Computation computation,
                                          Settings settings) {
  return std::make_unique<WholeProgram>(program, computation, std::move(settings));
}

}  // namespace stanc::eval
