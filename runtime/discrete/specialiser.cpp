#include "discrete/specialiser.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "graph/recorder.hpp"

namespace stanc::discrete {
namespace {

/// Turns another block's Rejection into a last output of 0, which is otherwise 1.
class TolerantBlock final : public Block {
 public:
  explicit TolerantBlock(std::unique_ptr<Block> inner) : inner_(std::move(inner)) {}

  std::unique_ptr<Block> clone() const override { return std::make_unique<TolerantBlock>(inner_->clone()); }
  std::string name() const override { return inner_->name() + " or zero"; }
  bool mergeable() const override { return inner_->mergeable(); }
  bool has_effects() const override { return inner_->has_effects(); }
  bool differentiable() const override { return inner_->differentiable(); }
  bool hides_control_flow() const override { return inner_->hides_control_flow(); }
  double cost() const override { return inner_->cost(); }

  void forward(Doubles inputs, MutableDoubles outputs, Effects& /*effects*/) override try {
    Effects none;
    inner_->forward(inputs, own(outputs), none);
    outputs.back() = 1;
  } catch (const Rejection&) {
    std::ranges::fill(outputs, 0);
  }
  void reverse(Doubles inputs, Doubles outputs, Doubles adjoints, MutableDoubles result) override {
    if (outputs.back() != 0) inner_->reverse(inputs, own(outputs), own(adjoints), result);
  }
  std::vector<Real> pullback(Reals inputs, Reals outputs, Reals adjoints) const override {
    const GuardScope accepted(outputs.back());
    std::vector<Real> result = inner_->pullback(inputs, own(outputs), own(adjoints));
    for (Real& adjoint : result) adjoint = select(outputs.back(), adjoint, 0.0);
    return result;
  }

 private:
  template <class T>
  static std::span<T> own(std::span<T> all) {
    return all.first(all.size() - 1);
  }

  std::unique_ptr<Block> inner_;
};

/// Values that differ only by such steps then share their nodes.
std::optional<Real> without_identity(Op op, Reals x) {
  if ((op == Op::Add || op == Op::Sub) && x[1].is(0)) return x[0];
  if ((op == Op::Mul || op == Op::Div) && x[1].is(1)) return x[0];
  if ((op == Op::Add && x[0].is(0)) || (op == Op::Mul && x[0].is(1))) return x[1];
  return std::nullopt;
}

}  // namespace

Specialiser::Specialiser(const Graph& graph, const Ints& ints, Scopes& scopes)
    : graph_(graph), ints_(ints), scopes_(scopes), runs_(ints.bounds.size()), cells_(graph.size()) {}

void Specialiser::assign(Int which, int lowest, int highest) {
  runs_[which] = {1.0 * lowest, 1.0 * highest};
  ++latest_;
}

std::optional<Real> Specialiser::operator()(Real x) {
  // Chains of nodes may be too long for recursion.
  if (!is_ready(x)) pending_.assign(1, x.node());
  while (!pending_.empty()) {
    const NodeId id = pending_.back();
    const std::size_t waiting = pending_.size();
    const bool is_done = cells_[id].assignment == latest_;
    if (!is_done) require_operands(id);
    if (pending_.size() > waiting) continue;
    pending_.pop_back();
    if (!is_done) compute(id);
  }
  return value_of(x);
}

std::optional<Real> Specialiser::chosen_by(NodeId id) {
  const Reals x = graph_.operands(id);
  const bool is_choice = graph_[id].op == Op::Select;
  if (!is_choice && !is_pick(graph_, id)) return std::nullopt;
  const std::optional<Real> key = value_of(x[is_choice ? 0 : 1]);
  if (!key || !key->is_constant()) return std::nullopt;
  if (is_choice) return x[key->is(0) ? 2 : 1];
  const bool is_valid = key->constant() >= 0 && key->constant() + 2 < static_cast<double>(x.size());
  return x[is_valid ? 2 + static_cast<std::size_t>(key->constant()) : 2];
}

void Specialiser::require_operands(NodeId id) {
  const auto require = [&](Real x) {
    if (!is_ready(x)) pending_.push_back(x.node());
    return is_ready(x);
  };
  const Reals x = graph_.operands(id);
  const Op op = graph_[id].op;
  if ((op == Op::Select || op == Op::Block) && !require(x[is_pick(graph_, id) ? 1 : 0])) return;
  if (const std::optional<Real> chosen = chosen_by(id)) {
    require(*chosen);
  } else {
    std::ranges::for_each(x, require);
  }
}

void Specialiser::compute(NodeId id) {
  const Op op = graph_[id].op;
  current_site = graph_[id].site;
  if (op == Op::Input) {
    const Interval run = runs_[id - ints_.first];
    return set(id, run.low == run.high ? std::optional<Real>(run.low) : std::nullopt, run);
  }
  if (const std::optional<Real> chosen = chosen_by(id)) {
    const std::optional<Real> value = value_of(*chosen);
    if (op == Op::Block) set(id++, 1.0);
    return set(id, value, value ? Known() : cells_[chosen->node()].interval);
  }
  if (op == Op::Block) return compute_block(id);

  operands_.clear();
  for (const Real x : graph_.operands(id)) {
    const std::optional<Real> value = value_of(x);
    if (op == Op::Mul && value && value->is(0)) return set(id, 0.0);
    if (value) operands_.push_back(*value);
  }
  if (operands_.size() == graph_.operands(id).size()) {
    const std::optional<Real> same = without_identity(op, operands_);
    return set(id, same ? *same : reapply(graph_, id, operands_));
  }
  intervals_.clear();
  for (const Real x : graph_.operands(id)) {
    const std::optional<Real> value = value_of(x);
    intervals_.push_back(value ? interval_of(value->constant()) : cells_[x.node()].interval);
  }
  const Known interval = interval_of(graph_, id, intervals_);
  // Intervals hide overflow and underflow, so only a small whole number is sure.
  const bool is_sure = interval && interval->low == interval->high && std::abs(interval->low) < 0x1p53 &&
                       interval->low == std::trunc(interval->low);
  set(id, is_sure ? std::optional<Real>(interval->low) : std::nullopt, interval);
}

void Specialiser::compute_block(NodeId id) {
  const std::uint32_t count = graph_.block_call(id).output_count;
  std::vector<Real> operands;
  for (const Real x : graph_.operands(id)) {
    if (const std::optional<Real> value = value_of(x)) operands.push_back(*value);
  }
  const std::optional<Real> guard = value_of(graph_.operands(id).front());
  const bool is_skipped = guard && guard->is(0);
  if (is_skipped || operands.size() < graph_.operands(id).size()) {
    for (NodeId k = 0; k <= count; ++k) set(id + k, is_skipped ? std::optional<Real>(1.0) : std::nullopt);
    return;
  }
  const std::vector<Real>& results = call_block(id, operands);
  set(id, results.back());
  for (NodeId k = 0; k < count; ++k) set(id + 1 + k, results[k]);
}

const std::vector<Real>& Specialiser::call_block(NodeId id, Reals operands) {
  std::vector<std::uint64_t> key = {id};
  for (const Real x : operands) key.push_back(x.bits());
  current_recorder->spend(key.size() / 2);
  const auto [entry, is_new] = calls_.try_emplace(std::move(key));
  std::vector<Real>& results = entry->second;
  if (!is_new) return results;
  const BlockCall& original = graph_.block_call(id);
  const Real guard = operands.front();
  const GuardScope guarded(guard);
  // Products reject nothing, and the tape's passes know them.
  if (original.block->name().starts_with("product") || is_pick(graph_, id)) {
    results = call(original.block->clone(), operands.subspan(1), original.output_count);
    results.emplace_back(1.0);
    return results;
  }
  results = call(std::make_unique<TolerantBlock>(original.block->clone()), operands.subspan(1),
                 original.output_count + 1);
  results.back() = select(guard, results.back(), 1.0);
  return results;
}

}  // namespace stanc::discrete
