#include "workflow/laws/law_sequence.hpp"

#include <algorithm>
#include <functional>
#include <unordered_map>
#include <utility>

#include "factors/dependence.hpp"
#include "factors/weighted.hpp"
#include "graph/errors.hpp"

namespace stanc::laws {
namespace {

/// Marks these nodes and all that depend on them.
std::vector<bool> descendants(const Graph& graph, std::span<const NodeId> nodes) {
  std::vector<bool> is_given(graph.size());
  for (const NodeId node : nodes) is_given[node] = true;
  return factors::propagate<bool>(graph, std::logical_or{},
                                  [&](NodeId id, bool operands) { return operands || is_given[id]; });
}

}  // namespace

LawSequence::LawSequence(const factors::Trace& trace, std::vector<std::unique_ptr<Law>> laws,
                         bool feeds_forward)
    : trace_(trace), laws_(std::move(laws)), feeds_forward_(feeds_forward) {
  for (const std::unique_ptr<Law>& law : laws_) {
    offsets_.push_back(variates_.size());
    variates_.insert(variates_.end(), law->variates().begin(), law->variates().end());
  }
  order_steps();
  if (!given_.empty()) tape_ = factors::values_tape(trace, given_);
}

// A depth-first search without recursion, since a time series makes long chains.
void LawSequence::order_steps() {
  enum class State : std::uint8_t { New, Open, Done };
  const Graph& graph = trace_.graph();
  const std::vector<bool> is_drawn =
      descendants(graph, feeds_forward_ ? variates_ : std::span<const NodeId>());
  std::unordered_map<NodeId, std::uint32_t> law_of;
  for (std::uint32_t law = 0; law < laws_.size() && feeds_forward_; ++law) {
    for (const NodeId variate : laws_[law]->variates()) law_of.emplace(variate, law);
  }
  std::vector<State> of_nodes(graph.size()), of_laws(laws_.size());
  const auto state = [&](Step step) -> State& { return (step.is_law ? of_laws : of_nodes)[step.index]; };

  std::vector<Step> open;
  for (auto law = static_cast<std::uint32_t>(laws_.size()); law-- > 0;) open.push_back({true, law});
  std::uint32_t latest_law = 0;
  const auto need = [&](Real x) {
    if (x.is_constant()) return;
    const auto owner = law_of.find(x.node());
    const Step step = owner != law_of.end() ? Step{true, owner->second} : Step{false, x.node()};
    if (state(step) == State::Open)
      throw FailureOf<Undrawable>("it depends on other values that depend on it", latest_law);
    if (state(step) == State::Done) return;
    if (is_drawn[x.node()]) return open.push_back(step);
    state(step) = State::Done;
    given_.push_back(x);
  };
  while (!open.empty()) {
    const Step step = open.back();
    if (state(step) != State::New) {
      if (std::exchange(state(step), State::Done) == State::Open) steps_.push_back(step);
      open.pop_back();
      continue;
    }
    state(step) = State::Open;
    if (step.is_law) latest_law = step.index;
    step.is_law ? void(std::ranges::for_each(laws_[step.index]->arguments(), need))
                : void(std::ranges::for_each(graph.operands(step.index), need));
  }
}

LawSequence::Runner::Runner(const LawSequence& sequence)
    : sequence_(sequence),
      values_(sequence.trace_.graph()),
      given_(sequence.given_.size()),
      results_(sequence.variates_.size()) {
  if (sequence.tape_) workspace_.emplace(*sequence.tape_);
}

Doubles LawSequence::Runner::draw(Doubles point, Rng& rng) {
  if (workspace_ && !workspace_->forward(point, given_))
    throw Rejection("the model fails in computing the arguments of its distributions");
  for (std::size_t k = 0; k < given_.size(); ++k) values_.set(sequence_.given_[k].node(), given_[k]);
  const ImmediateScope scope({&rng});
  for (const auto [is_law, index] : sequence_.steps_) {
    if (!is_law) {
      values_.compute(index);
      continue;
    }
    const Law& law = *sequence_.laws_[index];
    const MutableDoubles own =
        MutableDoubles(results_).subspan(sequence_.offsets_[index], law.variates().size());
    try {
      law.draw(values_, rng, own);
    } catch (const Undrawable& error) {
      throw FailureOf<Undrawable>(error.what(), index);
    } catch (const Rejection& error) {
      throw FailureOf<Rejection>(error.what(), index);
    }
    for (std::size_t k = 0; k < own.size() && sequence_.feeds_forward_; ++k)
      values_.set(law.variates()[k], own[k]);
  }
  return results_;
}

}  // namespace stanc::laws
