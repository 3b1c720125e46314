#include "tape/kernel_builder.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>
#include <utility>

#include "graph/chain_rule.hpp"
#include "graph/recorder.hpp"

namespace stanc {
namespace {

/// 0 where `x` lies in the domain, and otherwise 1.
Real violation(Real x, Domain domain) {
  std::vector<Real> conditions;
  if (demands(domain, Domain::Positive)) {
    conditions.push_back(x > 0.0);
  } else if (demands(domain, Domain::NonNegative)) {
    conditions.push_back(x >= 0.0);
  } else if (demands(domain, Domain::Finite) && !demands(domain, Domain::AtMostOne)) {
    conditions.push_back(abs(x) < INFINITY);
    domain = demands(domain, Domain::NonZero) ? Domain::NonZero : Domain::Any;
  } else if (demands(domain, Domain::AboveMinusInfinity)) {
    conditions.push_back(x > -INFINITY);
  }
  if (demands(domain, Domain::NonZero) && !demands(domain, Domain::Positive))
    conditions.push_back(abs(x) > 0.0);
  if (demands(domain, Domain::BelowInfinity)) {
    conditions.push_back(demands(domain, Domain::AtMostOne) ? x <= 1.0 : x < INFINITY);
  }
  if (conditions.empty()) return not_equal(x, x);
  Real result = 0.0;
  for (const Real condition : conditions) result = select(condition, result, 1.0);
  return result;
}

class KernelBuilder {
 public:
  KernelBuilder(Placement& placement, std::span<const BatchId> batches, Kernel& kernel)
      : placement_(placement), graph_(placement.graph), batches_(batches), kernel_(kernel) {
    for (std::uint32_t i = 0; i < batches.size(); ++i) {
      entry_of_batch_.emplace(batches[i], i);
      is_fused_ &= !placement.receives_adjoint[batches[i]];
    }
    is_fused_ &= placement.program.mode == TapeMode::LogDensity;
    entries_.resize(batches.size());
  }

  void build() {
    Real failures = 0.0;
    Real target = 0.0;
    for (std::uint32_t i = 0; i < batches_.size(); ++i) {
      current_site = site_of(i);
      const Real value = compute(i);
      entries_[i].value = value;
      if (batch(i).is_stored)
        kernel_.sinks[Sweep::Forward].push_back(
            {Sink::Kind::Store, value, placement_.first_cell(batches_[i])});
      accumulate(failures, failed_checks(nodes(i), value));
      accumulate(target, weigh(i));
    }
    add_to_scalar(Sweep::Forward, placement_.program.failures, failures);
    add_to_scalar(Sweep::Forward, placement_.program.target, target);

    kernel_.first_derivative = static_cast<NodeId>(kernel_.graph.size());
    for (auto i = static_cast<std::uint32_t>(batches_.size()); i-- > 0;) propagate(i);
    for (std::size_t i = batches_.size(); i < entries_.size(); ++i) send_back(entries_[i]);
  }

 private:
  /// A batch of this kernel, or an operand from outside it.
  struct Entry {
    Real value;
    Real adjoint;
    bool is_active = false;
    /// Of a batch: where its operands are in `operands_`.
    std::uint32_t first_operand = 0;
  };
  struct Operand {
    std::uint32_t entry;
    /// In a Linear node.
    Real coefficient = 1.0;
  };

  const Batch& batch(std::uint32_t index) const { return placement_.schedule.batches[batches_[index]]; }
  std::span<const NodeId> nodes(std::uint32_t index) const { return placement_.schedule.nodes(batch(index)); }
  Site site_of(std::uint32_t index) const { return graph_[nodes(index).front()].site; }

  static bool any(std::span<const NodeId> nodes, const std::vector<bool>& flags, bool wanted = true) {
    return std::ranges::any_of(nodes, [&](NodeId id) { return flags[id] == wanted; });
  }

  /// One constant if all lanes agree, and otherwise a column.
  template <class Constant>
  Real constants(Constant constant) {
    const Real first = constant(0);
    for (std::uint32_t lane = 1; lane < kernel_.lanes; ++lane) {
      if (Real(constant(lane)).bits() != first.bits())
        return kernel_.add_port({.kind = Port::Kind::Constants, .constant = constant});
    }
    return first;
  }

  std::uint32_t add_entry(Real value, bool is_active) {
    entries_.push_back({value, 0.0, is_active});
    return static_cast<std::uint32_t>(entries_.size() - 1);
  }

  std::uint32_t find_operand(std::uint32_t index, std::size_t which, bool is_shared) {
    const std::span<const NodeId> users = nodes(index);
    const Real first = graph_.operands(users.front())[which];
    if (first.is_constant()) {
      const auto constant = [&graph = graph_, users, which](std::uint32_t lane) {
        return graph.operands(users[lane])[which].constant();
      };
      return add_entry(constants(constant), false);
    }
    const BatchId source = placement_.schedule.source(batch(index), which);
    if (const auto own = entry_of_batch_.find(source); own != entry_of_batch_.end()) return own->second;

    std::vector<Cell> cells;
    bool is_active = false;
    for (std::uint32_t lane = 0; lane < (is_shared ? 1 : kernel_.lanes); ++lane) {
      const NodeId id = graph_.operands(users[lane])[which].node();
      cells.push_back(source == Schedule::kNoBatch ? placement_.cell(id)
                                                   : placement_.first_cell(source) + lane);
      if (!placement_.is_active[id]) continue;
      is_active = true;
      if (!placement_.is_active[users[lane]]) continue;
      source == Schedule::kNoBatch ? placement_.note_adjoint(id)
                                   : void(placement_.receives_adjoint[source] = true);
    }
    const auto all_step_by = [&](Cell step) {
      return std::ranges::adjacent_find(cells, [&](Cell a, Cell b) { return a + step != b; }) == cells.end();
    };
    const Cell cell = cells.front();
    const Port::Kind kind = all_step_by(0)   ? Port::Kind::Scalar
                            : all_step_by(1) ? Port::Kind::Column
                                             : Port::Kind::Gather;
    if (kind != Port::Kind::Gather) cells = std::vector<Cell>();

    std::uint64_t hash = mix_hash(cell, static_cast<std::uint64_t>(kind));
    for (const Cell each : cells) hash = mix_hash(hash, each);
    const auto fresh = static_cast<std::uint32_t>(entries_.size());
    const std::uint32_t entry = ports_.find_or_insert(hash, fresh, [&](std::uint32_t other) {
      const Port& port = kernel_.port(entries_[other].value.node());
      return port.kind == kind && port.cell == cell && port.cells == cells;
    });
    return entry != fresh ? entry : add_entry(kernel_.add_port({kind, cell, std::move(cells)}), is_active);
  }

  Real compute(std::uint32_t index) {
    const std::span<const NodeId> users = nodes(index);
    const NodeId first = users.front();
    const bool is_shared = shares_operands(graph_, users);
    const Rounding rounding = placement_.rounding_of(users);
    entries_[index].is_active = any(users, placement_.is_active);
    entries_[index].first_operand = static_cast<std::uint32_t>(operands_.size());
    for (std::size_t k = 0; k < graph_.operands(first).size(); ++k) {
      operands_.push_back({find_operand(index, k, is_shared)});
      if (graph_[first].op != Op::Linear) continue;
      operands_.back().coefficient = constants(
          [&graph = graph_, users, k](std::uint32_t lane) { return graph.coefficient(users[lane], k); });
    }
    if (graph_[first].op == Op::Linear)
      return rounding == Rounding::Free ? add_up(operands_of(index))
                                        : with_rounding(add_in_order(operands_of(index)), rounding);
    const Reals values = load_values(index);
    // The derivative needs the reciprocal too, and a divisor that all lanes share is inverted once.
    if (graph_[first].op == Op::Div && rounding == Rounding::Free && kernel_.lanes > 1)
      return values[0] * (1.0 / values[1]);
    const Real value = reapply(graph_, first, values);
    if (rounding == Rounding::Exact && !is_instruction(graph_[first].op)) make_exact(value);
    return with_rounding(value, rounding);
  }

  Real with_rounding(Real x, Rounding rounding) {
    if (!x.is_constant()) kernel_.roundings.require(x.node(), rounding);
    return x;
  }

  /// With the nodes in which a composite function was spelt out. Its operands are exact already.
  void make_exact(Real x) {
    if (x.is_constant() || kernel_.roundings[x.node()] == Rounding::Exact) return;
    kernel_.roundings.require(x.node(), Rounding::Exact);
    for (const Real operand : kernel_.graph.operands(x.node())) make_exact(operand);
  }

  std::span<const Operand> operands_of(std::uint32_t index) const {
    return std::span(operands_).subspan(entries_[index].first_operand,
                                        graph_.operands(nodes(index).front()).size());
  }

  Reals load_values(std::uint32_t index) {
    values_.clear();
    for (const Operand& operand : operands_of(index)) values_.push_back(entries_[operand.entry].value);
    return values_;
  }

  Real add_in_order(std::span<const Operand> operands) {
    Real total = 0.0;
    for (const Operand& operand : operands)
      total = with_rounding(total + operand.coefficient * entries_[operand.entry].value, Rounding::AsWritten);
    return total;
  }

  /// Terms that all lanes share are added first, and so only once. Long sums run as several short chains.
  Real add_up(std::span<const Operand> operands) {
    Real shared = 0.0;
    values_.clear();
    for (const Operand& operand : operands) {
      const Real term = operand.coefficient * entries_[operand.entry].value;
      const bool goes_first = term.is_constant() || (kernel_.lanes > 1 && !kernel_.varies(term));
      if (goes_first) {
        shared += term;
      } else {
        values_.push_back(term);
      }
    }
    std::vector<Real> chains(std::clamp<std::size_t>(values_.size() / 4, 1, 4), 0.0);
    chains.front() = shared;
    for (std::size_t k = 0; k < values_.size(); ++k) chains[k % chains.size()] += values_[k];
    chains.resize(4, 0.0);
    return (chains[0] + chains[1]) + (chains[2] + chains[3]);
  }

  Real failed_checks(std::span<const NodeId> checked, Real value) {
    std::vector<Domain> domains;
    for (const NodeId id : checked) {
      const Domain domain = graph_[id].checks;
      if (domain != Domain::Any && std::ranges::find(domains, domain) == domains.end())
        domains.push_back(domain);
    }
    Real failures = 0.0;
    for (const Domain domain : domains) {
      const Real applies = constants([&graph = graph_, checked, domain](std::uint32_t lane) -> double {
        return graph[checked[lane]].checks == domain;
      });
      accumulate(failures, applies * violation(value, domain));
    }
    return failures;
  }

  /// The batch's part of the target. Its weights also start its adjoint.
  Real weigh(std::uint32_t index) {
    const std::span<const std::optional<double>> weights = placement_.weights(batches_[index]);
    if (weights.empty()) return 0.0;
    const Real is_term =
        constants([weights](std::uint32_t lane) -> double { return weights[lane].has_value(); });
    const Real weight = constants([weights](std::uint32_t lane) { return weights[lane].value_or(0); });
    entries_[index].adjoint = weight;
    return weight * select(is_term, entries_[index].value, 0.0);
  }

  void propagate(std::uint32_t index) {
    if (!entries_[index].is_active) return;
    Real adjoint = entries_[index].adjoint;
    if (placement_.receives_adjoint[batches_[index]]) {
      const Cell cell = placement_.program.adjoint(placement_.first_cell(batches_[index]));
      accumulate(adjoint,
                 kernel_.add_port({kernel_.lanes == 1 ? Port::Kind::Scalar : Port::Kind::Column, cell}));
    }
    if (adjoint.is(0)) return;
    current_site = site_of(index);
    const NodeId first = nodes(index).front();
    const bool may_be_unused = any(nodes(index), placement_.is_always_used, false);
    const std::span<const Operand> operands = operands_of(index);
    const Reals values = load_values(index);
    for (std::size_t k = 0; k < operands.size(); ++k) {
      Entry& entry = entries_[operands[k].entry];
      if (!entry.is_active) continue;
      // A product with a finite constant passes zero on as zero.
      const bool needs_guard = may_be_unused && !is_finite_multiple(index, k);
      accumulate(entry.adjoint, graph_[first].op == Op::Linear
                                    ? scale(adjoint, operands[k].coefficient)
                                    : operand_adjoint(graph_.primitive(first), k, values,
                                                      entries_[index].value, adjoint, needs_guard));
    }
  }

  bool is_finite_multiple(std::uint32_t index, std::size_t which) const {
    return graph_[nodes(index).front()].op == Op::Mul && std::ranges::all_of(nodes(index), [&](NodeId id) {
             return std::isfinite(graph_.operands(id)[1 - which].constant());
           });
  }

  void send_back(const Entry& entry) {
    if (entry.adjoint.is(0)) return;
    const Sweep sweep = is_fused_ ? Sweep::Forward : Sweep::Reverse;
    const Port::Kind kind = kernel_.port(entry.value.node()).kind;
    const Cell cell = placement_.program.adjoint(kernel_.port(entry.value.node()).cell);
    if (kind == Port::Kind::Scalar) return add_to_scalar(sweep, cell, entry.adjoint);
    std::vector<Cell> cells = kernel_.port(entry.value.node()).cells;
    for (Cell& each : cells) each = placement_.program.adjoint(each);
    kernel_.sinks[sweep].push_back(
        {kind == Port::Kind::Column ? Sink::Kind::AddToColumn : Sink::Kind::Scatter, entry.adjoint, cell,
         std::move(cells)});
  }

  /// A sum over the lanes, as what each lane adds and what is added once.
  struct LaneSum {
    Real each_lane;
    Real once;
  };

  void add_to_scalar(Sweep sweep, Cell cell, Real value) {
    const LaneSum sum = kernel_.lanes == 1 ? LaneSum{0.0, value} : extract_logs(sweep, value, 0);
    if (!sum.each_lane.is(0)) kernel_.sinks[sweep].push_back({Sink::Kind::AddLanes, sum.each_lane, cell});
    if (!sum.once.is(0)) kernel_.sinks[sweep].push_back({Sink::Kind::AddOnce, sum.once, cell});
  }

  /// Replaces free sums of free logs, under factors that all lanes share, with logs of products.
  LaneSum extract_logs(Sweep sweep, Real x, int depth) {
    constexpr int kDeepest = 12;
    if (!kernel_.varies(x)) return {0.0, scale(x, kernel_.lanes)};
    const Op op = kernel_.graph[x.node()].op;
    if (op == Op::Input || depth == kDeepest || !kernel_.roundings.is_free(x.node())) return {x, 0.0};
    const Real a = kernel_.graph.operands(x.node()).front();
    const Real b = kernel_.graph.operands(x.node()).back();
    if (op == Op::Log || op == Op::Log1p) return {0.0, total_of_logs(sweep, x.node(), a)};

    LaneSum result;
    if (op == Op::Add || op == Op::Sub) {
      const LaneSum left = extract_logs(sweep, a, depth + 1);
      const LaneSum right = extract_logs(sweep, b, depth + 1);
      const double sign = op == Op::Add ? 1 : -1;
      result = {left.each_lane + scale(right.each_lane, sign), left.once + scale(right.once, sign)};
    } else if (op == Op::Neg || (op == Op::Mul && kernel_.varies(a) != kernel_.varies(b))) {
      const Real factor = op == Op::Neg ? -1.0 : kernel_.varies(a) ? b : a;
      const LaneSum inner = extract_logs(sweep, kernel_.varies(a) ? a : b, depth + 1);
      result = {scale(factor, inner.each_lane), scale(factor, inner.once)};
    }
    return result.once.is(0) ? LaneSum{x, 0.0} : result;
  }

  Real total_of_logs(Sweep sweep, NodeId logarithm, Real argument) {
    const auto [entry, is_new] = totals_.try_emplace(logarithm);
    if (is_new) {
      const Cell cell = placement_.program.allocate(1);
      const bool is_log = kernel_.graph[logarithm].op == Op::Log;
      kernel_.sinks[sweep].push_back({is_log ? Sink::Kind::SumLog : Sink::Kind::SumLog1p, argument, cell});
      entry->second = kernel_.add_port({Port::Kind::Total, cell});
    }
    return entry->second;
  }

  Placement& placement_;
  const Graph& graph_;
  std::span<const BatchId> batches_;
  Kernel& kernel_;
  bool is_fused_ = true;
  /// The batches, then the operands from outside.
  std::vector<Entry> entries_;
  std::vector<Operand> operands_;
  std::unordered_map<BatchId, std::uint32_t> entry_of_batch_;
  HashIndex ports_;
  std::map<NodeId, Real> totals_;
  std::vector<Real> values_;
};

}  // namespace

void build_kernel(Placement& placement, std::span<const BatchId> batches, Kernel& kernel) {
  const Recorder recorder = kernel.recorder();
  KernelBuilder(placement, batches, kernel).build();
}

}  // namespace stanc
