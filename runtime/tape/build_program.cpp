#include "tape/build_program.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "tape/emit.hpp"
#include "tape/kernel_builder.hpp"

namespace stanc {
namespace {

/// Builds steps from the results backwards, which is the order of the reverse sweep.
class ProgramBuilder {
 public:
  explicit ProgramBuilder(Placement& placement)
      : placement_(placement), graph_(placement.graph), program_(placement.program) {}

  void build(const Roots& roots) {
    program_.target_constant = roots.target.constant;
    program_.outputs = cell_list(roots.outputs, program_.mode == TapeMode::Pullback);

    const std::vector<Batch>& batches = placement_.schedule.batches;
    std::vector<BatchId> order(batches.size());
    std::iota(order.begin(), order.end(), 0);
    const auto step_of = [&](BatchId id) {
      const Batch& batch = batches[id];
      // Blocks, and with them effects, keep the order of the program. Scalar code runs last in its stage.
      const std::uint32_t rank = batch.kind == Batch::Kind::Elementwise ? batch.lanes : ~first_node(id);
      return std::tuple(batch.stage, batch.kind, rank);
    };
    std::ranges::sort(order, {}, [&](BatchId id) { return std::pair(step_of(id), first_node(id)); });

    for (std::size_t start = 0, end = 0; start < order.size(); start = end) {
      while (end < order.size() && step_of(order[end]) == step_of(order[start])) ++end;
      const std::span<const BatchId> members = std::span(order).subspan(start, end - start);
      sites_.clear();
      for (std::size_t k = 0; program_.keeps_sites && k < members.size(); ++k)
        sites_.push_back(graph_[first_node(members[k])].site);
      switch (batches[members.front()].kind) {
        case Batch::Kind::Elementwise:
          add_kernel(members);
          break;
        case Batch::Kind::Dense:
          add_dense(members.front());
          break;
        case Batch::Kind::Block:
          add_block(members.front());
          break;
      }
    }
    std::ranges::reverse(program_.forward);
    if (program_.mode == TapeMode::LogDensity) {
      std::ranges::move(std::exchange(program_.reverse, {}), std::back_inserter(program_.forward));
    }
    join_scalar_code(program_.forward);
    join_scalar_code(program_.reverse);
  }

 private:
  NodeId first_node(BatchId id) const {
    return placement_.schedule.order[placement_.schedule.batches[id].first];
  }

  CellList cell_list(Reals values, bool sends_adjoints) {
    CellList list{static_cast<std::uint32_t>(values.size())};
    for (std::uint32_t position = 0; position < values.size(); ++position) {
      if (values[position].is_constant()) continue;
      const NodeId id = values[position].node();
      if (sends_adjoints && placement_.is_active[id]) placement_.note_adjoint(id);
      append_cell(list.runs, position, placement_.cell(id));
    }
    list.is_in_place = list.runs.size() == 1 && list.runs.front().length == list.size;
    list.buffer = list.is_in_place ? list.runs.front().cell : program_.allocate(list.size);
    for (std::uint32_t position = 0; position < values.size(); ++position) {
      if (values[position].is_constant() && values[position].bits() != 0) {
        program_.initial_values.emplace_back(list.buffer + position, values[position].constant());
      }
    }
    return list;
  }

  Step add_loop(Loop& loop) {
    program_.loops.push_back(std::move(loop));
    return {Step::Kind::Loop, static_cast<std::uint32_t>(program_.loops.size() - 1), sites_};
  }

  void add_kernel(std::span<const BatchId> members) {
    Kernel kernel(placement_.schedule.batches[members.front()].lanes);
    build_kernel(placement_, members, kernel);
    auto [forward, reverse] = emit(kernel, program_);
    for (auto loop = forward.rbegin(); loop != forward.rend(); ++loop)
      program_.forward.push_back(add_loop(*loop));
    for (Loop& loop : reverse) program_.reverse.push_back(add_loop(loop));
  }

  /// Returns whether the batch needs a reverse step.
  bool add_steps(BatchId id, Step::Kind forward, Step::Kind reverse, std::size_t index) {
    program_.forward.push_back({forward, static_cast<std::uint32_t>(index), sites_});
    if (placement_.receives_adjoint[id])
      program_.reverse.push_back({reverse, static_cast<std::uint32_t>(index), sites_});
    return placement_.receives_adjoint[id];
  }

  void add_dense(BatchId id) {
    const std::span<const NodeId> rows = placement_.schedule.nodes(placement_.schedule.batches[id]);
    const Reals operands = graph_.operands(rows.front());
    const bool has_reverse =
        add_steps(id, Step::Kind::Dense, Step::Kind::DenseReverse, program_.dense_steps.size());
    const auto row_count = static_cast<std::uint32_t>(rows.size());
    DenseMatrix matrix(row_count, static_cast<std::uint32_t>(operands.size()),
                       placement_.rounding_of(rows) != Rounding::Free, [&](std::uint32_t row, double* to) {
                         for (std::size_t k = 0; k < operands.size(); ++k)
                           to[k] = graph_.coefficient(rows[row], k);
                       });
    program_.dense_steps.push_back(
        {cell_list(operands, has_reverse), placement_.first_cell(id), row_count, std::move(matrix)});
  }

  void add_block(BatchId id) {
    const BlockCall& call = graph_.block_call(first_node(id));
    const Reals operands = graph_.operands(call.node);
    if (operands.front().is(0)) return;
    const bool has_reverse =
        add_steps(id, Step::Kind::Block, Step::Kind::BlockReverse, program_.block_steps.size());
    const auto guard = operands.front().is_constant()
                           ? std::nullopt
                           : std::optional(placement_.cell(operands.front().node()));
    program_.block_steps.push_back({call.block, guard, cell_list(operands.subspan(1), has_reverse),
                                    placement_.first_cell(id), call.output_count,
                                    placement_.schedule.batches[id].stage});
  }

  /// Makes one substep of each run of scalar loops.
  void join_scalar_code(std::vector<Step>& steps) {
    if (program_.keeps_sites) return;
    const auto is_scalar = [&](const Step& step) {
      return step.kind == Step::Kind::Loop && program_.loops[step.index].lanes == 1;
    };
    std::vector<Step> joined;
    for (Step& step : steps) {
      if (joined.empty() || !is_scalar(step) || !is_scalar(joined.back())) {
        joined.push_back(std::move(step));
        continue;
      }
      Substep& substep = program_.loops[joined.back().index].substeps.front();
      const Substep next = std::move(program_.loops[step.index].substeps.front());
      program_.loops[step.index].substeps.clear();
      const auto shift = static_cast<std::uint32_t>(substep.code.size());
      for (Instruction instruction : next.code) {
        if (instruction.arity <= 3) {
          for (std::uint32_t& operand : instruction.operands) operand += shift;
        } else {
          instruction.operands[0] += static_cast<std::uint32_t>(substep.long_arguments.size());
        }
        substep.code.push_back(instruction);
      }
      for (const std::uint32_t argument : next.long_arguments)
        substep.long_arguments.push_back(argument + shift);
    }
    steps = std::move(joined);
  }

  Placement& placement_;
  const Graph& graph_;
  TapeProgram& program_;
  std::vector<Site> sites_;
};

}  // namespace

void build_program(const Graph& graph, const Roots& roots, const Schedule& schedule,
                   const Roundings& roundings, TapeProgram& program) {
  Placement placement(graph, roots, schedule, roundings, program);
  ProgramBuilder(placement).build(roots);
}

}  // namespace stanc
