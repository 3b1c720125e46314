#include "tape/describe.hpp"

#include <map>

#include <fmt/format.h>

#include "tape/split.hpp"

namespace stanc {
namespace {

std::string_view name_of(const Substep& substep) {
  const bool has_pattern = !std::holds_alternative<pattern::None>(substep.pattern);
  switch (substep.kind) {
    case Substep::Kind::Call:
      return substep.function->name;
    case Substep::Kind::Gather:
      return has_pattern ? "gather in packs" : "gather";
    case Substep::Kind::Scatter:
      return has_pattern ? "scatter in packs" : "scatter";
    case Substep::Kind::SumLog:
      return "sum of log";
    case Substep::Kind::SumLog1p:
      return "sum of log1p";
    case Substep::Kind::Code:
      break;
  }
  return "code";
}

std::string describe_loop(const Loop& loop) {
  std::size_t instructions = 0;
  std::map<std::string_view, int> others;
  for (const Substep& substep : loop.substeps) {
    if (substep.kind != Substep::Kind::Code) ++others[name_of(substep)];
    for (const Instruction& instruction : substep.code) {
      if (instruction.kind == Instruction::Kind::Call) ++others[instruction.function->name];
      if (instruction.kind != Instruction::Kind::Call && instruction.kind != Instruction::Kind::Load)
        ++instructions;
    }
  }
  std::string text = loop.lanes == 1 ? "scalar" : fmt::format("vector x{}", loop.lanes);
  text += fmt::format(": {} instructions", instructions);
  for (const auto& [name, count] : others)
    text += count == 1 ? fmt::format(", {}", name) : fmt::format(", {} {}", count, name);
  return text;
}

std::string describe_work(const TapeProgram& program, const Step& step) {
  if (step.kind == Step::Kind::Loop) return describe_loop(program.loops[step.index]);
  const std::string_view direction =
      step.kind == Step::Kind::Dense || step.kind == Step::Kind::Block ? "" : ", reverse";
  if (step.kind >= Step::Kind::Block) {
    const std::string others = step.split ? fmt::format(" and {} more", step.split->items - 1) : "";
    return fmt::format("block: {}{}{}", program.block_steps[step.index].block->name(), others, direction);
  }
  const DenseStep& dense = program.dense_steps[step.index];
  return fmt::format("matrix product: {} x {}{}", dense.rows, dense.inputs.size, direction);
}

}  // namespace

std::string describe_graph(std::string_view stage, const Graph& graph, const Roots& roots) {
  const std::vector<std::uint32_t> uses = count_uses(graph, roots);
  std::size_t nodes = 0;
  std::size_t checks = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    nodes += uses[id] > 0 ? 1 : 0;
    checks += graph[id].checks != Domain::Any ? 1 : 0;
  }
  return fmt::format("{:<16}{:>10} nodes{:>10} checks{:>10} terms\n", stage, nodes, checks,
                     roots.target.terms.size());
}

std::string describe_step(const TapeProgram& program, const Step& step) {
  return describe_work(program, step) + (step.split ? fmt::format(", in {} parts", step.split->parts()) : "");
}

}  // namespace stanc
