// Turns a kernel's graph into loops of passes.
//
// What is the same in every lane runs once, before or after the lanes. Library functions run over a whole
// tile between passes of plain arithmetic, so that neither waits for the other's latency. Arithmetic runs in
// the first pass that needs it, and a value that a later pass reads gets a home in memory.
#include <algorithm>
#include <optional>
#include <unordered_map>
#include <utility>

#include "tape/kernel.hpp"
#include "tape/split.hpp"

namespace stanc {
namespace {

constexpr std::uint32_t kNever = ~std::uint32_t{0};

/// Within a sweep, time 0 is before the lanes and 1 gathers. Then code (even) and calls (odd) take turns.
/// After the last code come scatters and sums of logs, and last what runs after the lanes.
using Time = std::uint32_t;
constexpr Time kBeforeLanes = 0;
constexpr Time kGathers = 1;

class Emitter {
 public:
  Emitter(Kernel& kernel, Program& program)
      : kernel_(kernel), graph_(kernel.graph), program_(program), nodes_(kernel.graph.size()) {
    find_sweeps();
    choose_tile();
    find_times();
    find_homes();
  }

  std::vector<Loop> emit_sweep(int sweep) {
    const Time last = last_code_[sweep];
    std::vector<std::vector<NodeId>> nodes_at(last + 3);
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      if (nodes_[id].sweep == sweep && nodes_[id].time != kNever) nodes_at[nodes_[id].time].push_back(id);
    }
    std::vector<std::vector<Write>> writes_at(last + 3);
    std::vector<std::vector<Pass>> passes_at(last + 3);
    for (Time time = kGathers; time <= last; time += 2) {
      for (const NodeId id : std::exchange(nodes_at[time], {})) {
        passes_at[time].push_back(gather_or_call(id, writes_at[time - 1]));
      }
    }
    for (Effect& effect : kernel_.effects[sweep]) {
      plan_effect(effect, writes_at[time_of(effect, sweep)], passes_at[last + 1]);
    }

    std::vector<Loop> loops(3);
    loops[1] = {kernel_.lanes, tile_, constant_columns_, constants_per_tile_};
    for (Time time = 0; time < nodes_at.size(); ++time) {
      std::vector<Pass>& passes = loops[time == kBeforeLanes ? 0 : time == last + 2 ? 2 : 1].passes;
      if (!nodes_at[time].empty() || !writes_at[time].empty())
        passes.push_back(code(nodes_at[time], writes_at[time]));
      std::ranges::move(passes_at[time], std::back_inserter(passes));
    }
    std::erase_if(loops, [](const Loop& loop) { return loop.passes.empty(); });
    return loops;
  }

 private:
  struct NodePlan {
    /// 0 or 1; 2 for a dead node.
    std::uint8_t sweep = 2;
    bool is_late = false;
    bool is_read_later = false;
    bool is_read_in_reverse = false;
    Time time = kNever;
    std::optional<Address> home;
    /// The pass that last computed or loaded it, and the instruction that did.
    std::uint32_t pass = kNever;
    std::uint32_t instruction = 0;
  };

  struct Write {
    Instruction::Kind kind;
    Real value;
    Address address;
  };

  bool varies(NodeId id) { return kernel_.varies(Real::of_node(id)); }
  bool is_port(NodeId id, Port::Kind kind) const {
    return graph_[id].op == Op::Input && kernel_.port(id).kind == kind;
  }
  bool is_in_memory(NodeId id) const {
    return graph_[id].op == Op::Input && !is_port(id, Port::Kind::Gather);
  }
  bool is_lane_call(NodeId id) {
    return graph_[id].op != Op::Input && !is_instruction(graph_[id].op) && varies(id);
  }

  template <class Visit>
  void for_each_operand(NodeId id, Visit visit) {
    for (const Real x : graph_.operands(id)) {
      if (!x.is_constant()) visit(x.node(), nodes_[x.node()]);
    }
  }

  void find_sweeps() {
    for (const int sweep : {1, 0}) {
      for (const Effect& effect : kernel_.effects[sweep]) {
        if (!effect.value.is_constant()) nodes_[effect.value.node()].sweep = sweep;
      }
    }
    for (auto id = static_cast<NodeId>(nodes_.size()); id-- > 0;) {
      for_each_operand(
          id, [&](NodeId, NodePlan& operand) { operand.sweep = std::min(operand.sweep, nodes_[id].sweep); });
    }
  }

  /// A tile's columns should fit the first-level cache.
  void choose_tile() {
    std::vector<NodeId> constants;
    std::uint32_t columns = 0;
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      if (nodes_[id].sweep == 2 || !varies(id)) continue;
      if (is_port(id, Port::Kind::Constants)) constants.push_back(id);
      columns += graph_[id].op == Op::Input ? 1 : is_lane_call(id) ? 2 : 0;
    }
    const std::uint32_t widest = kWidestTile / (columns <= 7 ? 1 : columns <= 14 ? 2 : 4);
    const std::uint32_t tiles = (kernel_.lanes + widest - 1) / widest;
    tile_ = kernel_.lanes >= kFewestAlignedItems ? widest
                                                 : round_up((kernel_.lanes + tiles - 1) / tiles, kCacheLine);
    constants_per_tile_ = constants.size() * tile_;

    auto values = std::make_shared<std::vector<double>>(constants_per_tile_ * tiles);
    for (std::uint32_t k = 0; k < constants.size(); ++k)
      nodes_[constants[k]].home = {Space::ConstantColumn, k * tile_};
    double* column = values->data();
    for (std::uint32_t start = 0; start < kernel_.lanes; start += tile_) {
      for (const NodeId id : constants) {
        const auto& constant = kernel_.port(id).constant;
        for (std::uint32_t i = 0; i < std::min(tile_, kernel_.lanes - start); ++i)
          column[i] = constant(start + i);
        column += tile_;
      }
    }
    constant_columns_ = std::move(values);
  }

  Time time_of(const Effect& effect, int sweep) const {
    if (kernel_.lanes == 1) return kBeforeLanes;
    return last_code_[sweep] + (effect.kind == Effect::Kind::AddOnce ? 2 : 0);
  }

  void find_times() {
    std::vector<std::uint32_t> call_depths(nodes_.size());
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      NodePlan& node = nodes_[id];
      if (node.sweep == 2) continue;
      node.is_late = is_port(id, Port::Kind::Total);
      for_each_operand(id, [&](NodeId operand_id, const NodePlan& operand) {
        node.is_late |= operand.is_late;
        if (operand.sweep == node.sweep) call_depths[id] = std::max(call_depths[id], call_depths[operand_id]);
      });
      if (!is_lane_call(id)) continue;
      node.time = kGathers + 2 * ++call_depths[id];
      last_code_[node.sweep] = std::max(last_code_[node.sweep], node.time + 1);
    }

    const auto need = [&](NodeId id, int sweep, Time time) {
      NodePlan& node = nodes_[id];
      if (node.sweep != sweep) {
        node.is_read_in_reverse = true;
      } else if (!is_lane_call(id) && !is_in_memory(id)) {
        const Time fixed = varies(id) ? kGathers : node.is_late ? last_code_[sweep] + 2 : kBeforeLanes;
        node.time = varies(id) && graph_[id].op != Op::Input ? std::min(node.time, time & ~1U) : fixed;
      }
    };
    for_each_read(need);
    for_each_read(
        [&](NodeId id, int /*sweep*/, Time time) { nodes_[id].is_read_later |= nodes_[id].time != time; });
  }

  /// Visits (node, sweep, time) for each read, users before their operands.
  template <class Visit>
  void for_each_read(Visit visit) {
    for (const int sweep : {0, 1}) {
      for (const Effect& effect : kernel_.effects[sweep]) {
        const Time time = time_of(effect, sweep) + (effect.kind >= Effect::Kind::Scatter ? 1 : 0);
        if (!effect.value.is_constant()) visit(effect.value.node(), sweep, time);
      }
    }
    for (auto id = static_cast<NodeId>(nodes_.size()); id-- > 0;) {
      const NodePlan& node = nodes_[id];
      if (node.sweep != 2)
        for_each_operand(id, [&](NodeId operand, NodePlan&) { visit(operand, node.sweep, node.time); });
    }
  }

  Address new_scratch() {
    program_.scratch_size = std::max<std::size_t>(program_.scratch_size, scratch_used_ + tile_);
    return {Space::Scratch, std::exchange(scratch_used_, scratch_used_ + tile_)};
  }

  Address stored_address(Slot slot) const {
    return {kernel_.lanes == 1 ? Space::Scalar : Space::Column, slot};
  }

  void find_homes() {
    // A stored value is computed straight into its slot.
    std::erase_if(kernel_.effects[0], [&](const Effect& effect) {
      if (effect.kind != Effect::Kind::Store || effect.value.is_constant()) return false;
      const NodeId id = effect.value.node();
      if (nodes_[id].home || is_in_memory(id) || varies(id) != (kernel_.lanes > 1)) return false;
      nodes_[id].home = stored_address(effect.slot);
      return true;
    });
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      NodePlan& node = nodes_[id];
      if (node.sweep == 2 || node.home) continue;
      if (is_in_memory(id)) {
        node.home = {varies(id) ? Space::Column : Space::Scalar, kernel_.port(id).slot};
      } else if (!varies(id) && (node.is_read_later || node.is_read_in_reverse)) {
        node.home = {Space::Scalar, program_.allocate(1)};
      } else if (node.is_read_in_reverse) {
        node.home = {Space::Column, program_.allocate(kernel_.lanes)};
      } else if (node.is_read_later) {
        node.home = new_scratch();
      }
    }
  }

  /// Where a pass that is not code finds the lanes of `x`.
  Address column_of(Real x, std::vector<Write>& earlier_writes) {
    if (kernel_.varies(x)) return *nodes_[x.node()].home;
    return earlier_writes.emplace_back(Write{Instruction::Kind::Store, x, new_scratch()}).address;
  }

  /// For a pass that computes or consumes `x`.
  std::vector<Site> sites_of(Real x) const {
    return program_.keeps_sites && !x.is_constant() ? std::vector{graph_[x.node()].site}
                                                    : std::vector<Site>();
  }

  Instruction::Role role_of(NodeId id) const {
    if (id >= kernel_.first_derivative) return Instruction::Role::Derivative;
    return kernel_.roundings.is_free(id) ? Instruction::Role::Free : Instruction::Role::AsWritten;
  }

  Pass gather_or_call(NodeId id, std::vector<Write>& earlier_writes) {
    if (graph_[id].op == Op::Input) {
      return {.kind = Pass::Kind::Gather,
              .result = *nodes_[id].home,
              .slots = kernel_.port(id).slots,
              .sites = sites_of(Real::of_node(id))};
    }
    Pass pass{.kind = Pass::Kind::Call,
              .result = *nodes_[id].home,
              .function = &graph_.primitive(id),
              .is_exact = kernel_.roundings[id] == Rounding::Exact,
              .sites = sites_of(Real::of_node(id))};
    for (const Real x : graph_.operands(id)) pass.arguments.push_back(column_of(x, earlier_writes));
    return pass;
  }

  /// Adding to one slot again and again waits for memory each time, so long runs are summed first.
  void find_runs(Pass& scatter) const {
    for (std::uint32_t lane = 0; lane < kernel_.lanes; ++lane) {
      if (lane % tile_ == 0)
        scatter.first_runs.push_back(static_cast<std::uint32_t>(scatter.run_ends.size()));
      if (lane + 1 == kernel_.lanes || (lane + 1) % tile_ == 0 ||
          scatter.slots[lane + 1] != scatter.slots[lane]) {
        scatter.run_ends.push_back(lane + 1);
      }
    }
    if (4 * scatter.run_ends.size() <= kernel_.lanes) {
      scatter.kind = Pass::Kind::ScatterRuns;
    } else {
      scatter.run_ends = scatter.first_runs = std::vector<std::uint32_t>();
    }
  }

  void plan_effect(Effect& effect, std::vector<Write>& writes, std::vector<Pass>& closing_passes) {
    using Kind = Effect::Kind;
    const Address scalar{Space::Scalar, effect.slot};
    if (effect.kind == Kind::Store) {
      writes.push_back({Instruction::Kind::Store, effect.value, stored_address(effect.slot)});
    } else if (effect.kind < Kind::Scatter) {
      const Address address = effect.kind == Kind::AddToColumn ? Address{Space::Column, effect.slot} : scalar;
      writes.push_back({Instruction::Kind::Accumulate, effect.value, address});
    } else {
      const Pass::Kind kind = effect.kind == Kind::Scatter  ? Pass::Kind::Scatter
                              : effect.kind == Kind::SumLog ? Pass::Kind::SumLog
                                                            : Pass::Kind::SumLog1p;
      closing_passes.push_back({.kind = kind,
                                .result = scalar,
                                .arguments = {column_of(effect.value, writes)},
                                .slots = std::move(effect.slots),
                                .sites = sites_of(effect.value)});
      if (kind == Pass::Kind::Scatter) find_runs(closing_passes.back());
    }
  }

  /// Each write follows its value directly, which keeps few registers in use.
  Pass code(const std::vector<NodeId>& nodes, std::vector<Write>& writes) {
    Pass pass{Pass::Kind::Code};
    ++pass_count_;
    Site site = 0;
    const auto append = [&](const Instruction& instruction) {
      if (program_.keeps_sites) pass.sites.push_back(site);
      pass.code.push_back(instruction);
      return static_cast<std::uint32_t>(pass.code.size() - 1);
    };
    std::unordered_map<std::uint64_t, std::uint32_t> constants;
    const auto operand = [&](Real x) {
      if (x.is_constant()) {
        const auto [entry, is_new] = constants.try_emplace(x.bits());
        if (is_new)
          entry->second =
              append({.kind = Instruction::Kind::Load, .address = program_.constant(x.constant())});
        return entry->second;
      }
      NodePlan& node = nodes_[x.node()];
      if (std::exchange(node.pass, pass_count_) != pass_count_) {
        node.instruction = append({.kind = Instruction::Kind::Load, .address = *node.home});
      }
      return node.instruction;
    };
    const auto write = [&](const Write& what) {
      if (!what.value.is_constant()) site = graph_[what.value.node()].site;
      append({.kind = what.kind, .arity = 1, .operands = {operand(what.value)}, .address = what.address});
    };

    const auto position = [](const Write& what) { return what.value.is_constant() ? 0 : what.value.node(); };
    std::ranges::stable_sort(writes, {}, position);
    auto next_write = writes.begin();
    std::vector<std::uint32_t> operands;
    for (const NodeId id : nodes) {
      for (; next_write != writes.end() && position(*next_write) < id; ++next_write) write(*next_write);
      site = graph_[id].site;
      operands.clear();
      for (const Real x : graph_.operands(id)) operands.push_back(operand(x));
      const Op op = graph_[id].op;
      Instruction instruction{is_instruction(op) ? Instruction::Kind::Compute : Instruction::Kind::Call, op,
                              static_cast<std::uint8_t>(operands.size()), role_of(id)};
      instruction.function = &graph_.primitive(id);
      if (operands.size() <= 3) {
        std::ranges::copy(operands, instruction.operands.begin());
      } else {
        instruction.operands[0] = static_cast<std::uint32_t>(pass.long_arguments.size());
        pass.long_arguments.insert(pass.long_arguments.end(), operands.begin(), operands.end());
      }
      nodes_[id].pass = pass_count_;
      nodes_[id].instruction = append(instruction);
      if (nodes_[id].home) write({Instruction::Kind::Store, Real::of_node(id), *nodes_[id].home});
    }
    std::for_each(next_write, writes.end(), write);
    return pass;
  }

  Kernel& kernel_;
  const Graph& graph_;
  Program& program_;
  std::vector<NodePlan> nodes_;
  std::array<Time, 2> last_code_ = {kGathers + 1, kGathers + 1};
  std::uint32_t tile_ = 1;
  std::shared_ptr<const std::vector<double>> constant_columns_;
  std::size_t constants_per_tile_ = 0;
  std::uint32_t scratch_used_ = 0;
  std::uint32_t pass_count_ = 0;
};

}  // namespace

std::array<std::vector<Loop>, 2> emit(Kernel& kernel, Program& program) {
  Emitter emitter(kernel, program);
  std::vector<Loop> forward = emitter.emit_sweep(0);
  return {std::move(forward), emitter.emit_sweep(1)};
}

}  // namespace stanc
