// Three stages: find_timing() says when each node is computed, plan_memory() says where it is kept, and this
// file writes the substeps for each moment.
#include "tape/emit.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "tape/kernel_memory.hpp"

namespace stanc {
namespace {

/// A Store or an Accumulate.
struct Write {
  Instruction::Kind kind;
  Real value;
  Address address;
};

/// What happens at one moment: nodes and writes in a turn of code, or else substeps of the library.
struct Work {
  std::vector<NodeId> nodes;
  std::vector<Write> writes;
  std::vector<Substep> substeps;
};

/// Writes substeps of code, one after another.
class InstructionWriter {
 public:
  InstructionWriter(const Kernel& kernel, const KernelMemory& memory, TapeProgram& program)
      : kernel_(kernel),
        graph_(kernel.graph),
        memory_(memory),
        program_(program),
        last_held_(graph_.size()) {}

  /// Each write follows its value directly, which keeps few registers in use.
  Substep write(const std::vector<NodeId>& nodes, std::vector<Write>& writes) {
    substep_ = {Substep::Kind::Code};
    ++substep_number_;
    constants_.clear();
    site_ = 0;
    const auto position = [](const Write& what) { return what.value.is_constant() ? 0 : what.value.node(); };
    std::ranges::stable_sort(writes, {}, position);
    auto next_write = writes.begin();
    for (const NodeId id : nodes) {
      for (; next_write != writes.end() && position(*next_write) < id; ++next_write) add_write(*next_write);
      add_node(id);
      if (const auto& address = memory_.addresses[id])
        add_write({Instruction::Kind::Store, Real::of_node(id), *address});
    }
    for (; next_write != writes.end(); ++next_write) add_write(*next_write);
    return std::move(substep_);
  }

 private:
  /// The substep that last computed or loaded a node, counted from 1, and the instruction that did.
  struct Holder {
    std::uint32_t substep_number = 0;
    std::uint32_t instruction = 0;
  };

  std::uint32_t append(const Instruction& instruction) {
    if (program_.keeps_sites) substep_.sites.push_back(site_);
    substep_.code.push_back(instruction);
    return static_cast<std::uint32_t>(substep_.code.size() - 1);
  }

  std::uint32_t load(Address address) {
    return append({.kind = Instruction::Kind::Load, .address = address});
  }

  std::uint32_t instruction_for(Real x) {
    if (x.is_constant()) {
      const auto [entry, is_new] = constants_.try_emplace(x.bits());
      if (is_new) entry->second = load(program_.constant(x.constant()));
      return entry->second;
    }
    Holder& holder = last_held_[x.node()];
    if (holder.substep_number != substep_number_)
      holder = {substep_number_, load(*memory_.addresses[x.node()])};
    return holder.instruction;
  }

  Instruction::Role role_of(NodeId id) const {
    if (id >= kernel_.first_derivative) return Instruction::Role::Derivative;
    return kernel_.roundings.is_free(id) ? Instruction::Role::Free : Instruction::Role::AsWritten;
  }

  void add_node(NodeId id) {
    site_ = graph_[id].site;
    operands_.clear();
    for (const Real x : graph_.operands(id)) operands_.push_back(instruction_for(x));
    const Op op = graph_[id].op;
    Instruction instruction{is_instruction(op) ? Instruction::Kind::Compute : Instruction::Kind::Call, op,
                            static_cast<std::uint8_t>(operands_.size()), role_of(id)};
    instruction.function = &graph_.primitive(id);
    if (operands_.size() <= 3) {
      std::ranges::copy(operands_, instruction.operands.begin());
    } else {
      instruction.operands[0] = static_cast<std::uint32_t>(substep_.long_arguments.size());
      substep_.long_arguments.insert(substep_.long_arguments.end(), operands_.begin(), operands_.end());
    }
    last_held_[id] = {substep_number_, append(instruction)};
  }

  void add_write(const Write& what) {
    if (!what.value.is_constant()) site_ = graph_[what.value.node()].site;
    append(
        {.kind = what.kind, .arity = 1, .operands = {instruction_for(what.value)}, .address = what.address});
  }

  const Kernel& kernel_;
  const Graph& graph_;
  const KernelMemory& memory_;
  TapeProgram& program_;
  std::vector<Holder> last_held_;
  std::vector<std::uint32_t> operands_;
  // Of the substep being written.
  Substep substep_ = {Substep::Kind::Code};
  std::uint32_t substep_number_ = 0;
  std::unordered_map<std::uint64_t, std::uint32_t> constants_;
  Site site_ = 0;
};

/// Sorts the nodes and sinks of a sweep by their moments, and makes the library's substeps.
class Agenda {
 public:
  Agenda(Kernel& kernel, const KernelTiming& timing, KernelMemory& memory, TapeProgram& program)
      : kernel_(kernel), timing_(timing), memory_(memory), program_(program) {}

  std::map<Moment, Work> of(Sweep sweep) && {
    for (NodeId id = 0; id < timing_.nodes.size(); ++id) {
      const NodeTiming& node = timing_.nodes[id];
      if (node.sweep == sweep && node.moment) work_[*node.moment].nodes.push_back(id);
    }
    for (auto& [moment, work] : work_) {
      if (moment.turn == Moment::Turn::Code) continue;
      for (const NodeId id : std::exchange(work.nodes, {}))
        work.substeps.push_back(kernel_.is_port(id, Port::Kind::Gather) ? gather(id) : call(id, moment));
    }
    for (Sink& sink : kernel_.sinks[sweep]) {
      const Moment moment = timing_.moment_of(kernel_, sink, sweep);
      if (sink.is_library_substep()) {
        work_[moment].substeps.push_back(substep_for(sink, moment));
      } else {
        work_[moment].writes.push_back(write_for(sink));
      }
    }
    return std::move(work_);
  }

 private:
  /// Where a substep of the library finds the lanes of `x`. What they all share is first spread over a
  /// column.
  Address column_of(Real x, Moment moment) {
    if (kernel_.varies(x)) return *memory_.addresses[x.node()];
    const Address column = memory_.new_scratch_column(program_);
    work_[moment.latest_code()].writes.push_back({Instruction::Kind::Store, x, column});
    return column;
  }

  /// For a substep that computes or consumes `x`.
  std::vector<Site> sites_of(Real x) const {
    return program_.keeps_sites && !x.is_constant() ? std::vector{kernel_.graph[x.node()].site}
                                                    : std::vector<Site>();
  }

  Substep gather(NodeId id) const {
    return {.kind = Substep::Kind::Gather,
            .result = *memory_.addresses[id],
            .cells = kernel_.port(id).cells,
            .pattern = find_gather_pattern(kernel_.port(id).cells, memory_.lane_loop.tile),
            .sites = sites_of(Real::of_node(id))};
  }

  Substep call(NodeId id, Moment moment) {
    Substep substep{.kind = Substep::Kind::Call,
                    .result = *memory_.addresses[id],
                    .function = &kernel_.graph.primitive(id),
                    .is_exact = kernel_.roundings[id] == Rounding::Exact,
                    .sites = sites_of(Real::of_node(id))};
    for (const Real x : kernel_.graph.operands(id)) substep.arguments.push_back(column_of(x, moment));
    return substep;
  }

  Substep substep_for(Sink& sink, Moment moment) {
    const Substep::Kind kind = sink.kind == Sink::Kind::Scatter  ? Substep::Kind::Scatter
                               : sink.kind == Sink::Kind::SumLog ? Substep::Kind::SumLog
                                                                 : Substep::Kind::SumLog1p;
    Substep substep{.kind = kind,
                    .result = {Space::Scalar, sink.cell},
                    .arguments = {column_of(sink.value, moment)},
                    .cells = std::move(sink.cells),
                    .sites = sites_of(sink.value)};
    if (kind == Substep::Kind::Scatter)
      substep.pattern = find_scatter_pattern(substep.cells, memory_.lane_loop.tile);
    return substep;
  }

  Write write_for(const Sink& sink) const {
    if (sink.kind == Sink::Kind::Store)
      return {Instruction::Kind::Store, sink.value, memory_.stored_at(sink.cell)};
    const Space space = sink.kind == Sink::Kind::AddToColumn ? Space::Column : Space::Scalar;
    return {Instruction::Kind::Accumulate, sink.value, {space, sink.cell}};
  }

  Kernel& kernel_;
  const KernelTiming& timing_;
  KernelMemory& memory_;
  TapeProgram& program_;
  std::map<Moment, Work> work_;
};

/// One loop for each part of the sweep that has anything to do.
std::vector<Loop> write_loops(std::map<Moment, Work> agenda, const Loop& lane_loop,
                              InstructionWriter& writer) {
  std::vector<Loop> loops;
  std::optional<Moment::Part> part;
  for (auto& [moment, work] : agenda) {
    if (std::exchange(part, moment.part) != moment.part)
      loops.push_back(part == Moment::Part::Lanes ? lane_loop : Loop{});
    if (moment.turn == Moment::Turn::Code)
      loops.back().substeps.push_back(writer.write(work.nodes, work.writes));
    std::ranges::move(work.substeps, std::back_inserter(loops.back().substeps));
  }
  return loops;
}

}  // namespace

BySweep<std::vector<Loop>> emit(Kernel& kernel, TapeProgram& program) {
  const KernelTiming timing = find_timing(kernel);
  KernelMemory memory = plan_memory(kernel, timing, program);
  InstructionWriter writer(kernel, memory, program);
  BySweep<std::vector<Loop>> loops;
  for (const Sweep sweep : kSweeps)
    loops[sweep] = write_loops(Agenda(kernel, timing, memory, program).of(sweep), memory.lane_loop, writer);
  return loops;
}

}  // namespace stanc
