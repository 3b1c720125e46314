#include "eval/plan.hpp"

#include <algorithm>
#include <utility>

#include <boost/scope_exit.hpp>

#include "eval/regions.hpp"
#include "eval/sizes.hpp"
#include "eval/usage.hpp"
#include "graph/recorder.hpp"

namespace stanc::eval {

using namespace checked;

namespace {

/// Statements `first` to `end` of a scope, which grow until no large variable passes in or out of them, and
/// no variable that they declare outlives them.
class Stretch {
 public:
  Stretch(Interpreter& interpreter, Statements scope, std::size_t first, std::size_t largest_count)
      : interpreter_(interpreter),
        scope_(scope),
        first_(first),
        end_(first + 1),
        largest_count_(largest_count) {}

  Statements statements() const { return scope_.subspan(first_, end_ - first_); }
  void include(std::size_t position) {
    first_ = std::min(first_, position);
    end_ = std::max(end_, position + 1);
  }
  bool overlaps(std::size_t first, std::size_t end) const { return first < end_ && first_ < end; }

  /// One round of growth. False if a variable stands in the way that this scope does not end.
  bool grow() {
    for (const Access& access : usage_of(interpreter_.program(), statements()).accesses) {
      if (!is_large(access.slot)) continue;
      const auto declaration = std::ranges::find(scope_, std::optional(access.slot), declared_by);
      if (declaration == scope_.end()) return false;
      include(declaration - scope_.begin());
    }
    for (const Statement& statement : statements()) {
      const std::optional<Slot> slot = declared_by(statement);
      if (!slot || (end_ == first_ + 1 && has_small_size(statement))) continue;
      const Origin origin = interpreter_.frame().variable(*slot).origin;
      if (origin == Origin::TransformedParameters || origin == Origin::GeneratedQuantities) return false;
      include_last_use(*slot);
    }
    return true;
  }

 private:
  bool is_large(Slot slot) const {
    const Frame& frame = interpreter_.frame();
    const Origin origin = frame.variable(slot).origin;
    if (origin <= Origin::TransformedData || count_reals(sizes_of(frame[slot])) <= largest_count_)
      return false;
    return origin != Origin::Argument || !frame[slot].is_constant();
  }

  bool has_small_size(const Statement& statement) const {
    const auto* declaration = std::get_if<Declaration>(&statement.node);
    const std::optional<DataType> sizes =
        declaration ? known_sizes(interpreter_, *declaration) : std::nullopt;
    return sizes && count_reals(*sizes) <= largest_count_;
  }

  void include_last_use(Slot slot) {
    for (std::size_t position = scope_.size(); position-- > end_;) {
      const Usage usage = usage_of(interpreter_.program(), scope_.subspan(position, 1));
      if (std::ranges::find(usage.accesses, slot, &Access::slot) != usage.accesses.end())
        return include(position);
    }
  }

  Interpreter& interpreter_;
  Statements scope_;
  std::size_t first_, end_;
  std::size_t largest_count_;
};

}  // namespace

Plan::Plan(std::size_t allowance)
    : allowance_(allowance), is_nested_(is_recording() && current_recorder->most_weight != SIZE_MAX) {}

std::size_t Plan::region_length(const Statement& first) const {
  if (regions_.empty()) return 0;
  const auto found = regions_.find(&first);
  return found == regions_.end() ? 0 : found->second;
}

void Plan::begin(const Progress& progress, const Statement& statement) {
  if (!is_free_to_allow(progress) || unrolling_ != nullptr) return;
  if (unrolled_.contains(&statement)) unrolling_ = &statement;
  const std::size_t room =
      Graph::kMaxNodes / 2 - std::min(Graph::kMaxNodes / 2, current_recorder->graph.weight());
  current_recorder->allow(std::min(unrolling_ != nullptr ? kLargestAllowance : allowance_, room));
}

void Plan::end(const Progress& progress, const Statement& statement) {
  if (unrolling_ == &statement) unrolling_ = nullptr;
  if (!is_free_to_allow(progress) || unrolling_ != nullptr) return;
  // What remains of a calling statement gets a share of its own.
  if (progress.calls.empty()) {
    current_recorder->most_weight = SIZE_MAX;
  } else {
    current_recorder->allow(allowance_);
  }
}

std::optional<Statements> Plan::find_stretch(Interpreter& interpreter, Statements scope,
                                             const Statement& statement, std::size_t largest_count) const {
  Stretch stretch(interpreter, scope, &statement - scope.data(), largest_count);
  for (std::size_t length = 0; length != stretch.statements().size();) {
    length = stretch.statements().size();
    if (!stretch.grow()) return std::nullopt;
    for (std::size_t position = 0; position < scope.size(); ++position) {
      const std::size_t end = position + region_length(scope[position]);
      if (end == position || !stretch.overlaps(position, end)) continue;
      stretch.include(position);
      stretch.include(end - 1);
    }
  }
  return stretch.statements();
}

void Plan::answer_too_large(Interpreter& interpreter, Statements scope, const Statement& statement) {
  if (!is_free_to_allow(interpreter.progress()) || unrolling_ != nullptr) return;
  const bool was_unrolled = unrolled_.contains(&statement);
  // Direct code may have to record a solver's function again for each call.
  if (!was_unrolled && calls_solver(interpreter.program(), {&statement, 1})) unroll({&statement, 1});

  // A long variable is better kept inside a region, but one that outlives the scope may pass in and out.
  std::optional<Statements> found = find_stretch(interpreter, scope, statement, allowance_ / 20);
  if (!found) found = find_stretch(interpreter, scope, statement, allowance_ / 3);
  if (!found) return;
  const Statements statements = *found;
  if (!can_be_region(interpreter, usage_of(interpreter.program(), statements))) return;
  // Planned before, and still too large: its inputs and outputs are.
  if (region_length(statements.front()) == statements.size()) return;
  was_unrolled ? void(untried_.erase(&statements.front())) : void(untried_.insert(&statements.front()));
  make_region(statements);
}

void Plan::make_region(Statements statements) {
  regions_[&statements.front()] = statements.size();
  throw Replanned{};
}

void Plan::unroll(Statements statements) {
  for (const Statement& statement : statements) {
    regions_.erase(&statement);
    unrolled_.insert(&statement);
  }
  throw Replanned{};
}

void Forecast::extrapolate(std::int64_t passes_done, std::int64_t passes_left) {
  // Repeated rows add fewer and fewer nodes, so it takes a fair sample and leaves a wide margin.
  constexpr double kSample = 20'000;
  constexpr double kMargin = 2;
  const std::size_t weight = current_recorder->graph.weight();
  const auto growth = static_cast<double>(weight - std::exchange(earlier_weight_, weight));
  if (passes_done < 2 || growth < kSample) return;
  const double expected = growth * 2 * static_cast<double>(passes_left) / static_cast<double>(passes_done);
  if (static_cast<double>(weight) + expected / kMargin > static_cast<double>(current_recorder->most_weight))
    throw TooLarge{};
}

bool MatrixRecurrence::judge(std::int64_t passes_left) const {
  constexpr std::size_t kFewestNodes = 200;
  constexpr std::int64_t kFewestPasses = 32;
  constexpr int kFewestBlocks = 2;
  const Graph& graph = current_recorder->graph;
  if (passes_left < kFewestPasses || graph.size() - sampled_pass_ < kFewestNodes) return false;
  // Counts the blocks of the sampled pass that depend on one of the pass before.
  std::vector<bool> follows_block(graph.size() - earlier_pass_);
  int blocks = 0;
  for (auto id = static_cast<NodeId>(earlier_pass_); id < graph.size(); ++id) {
    const bool is_block = graph[id].op == Op::Block;
    if (is_block &&
        (graph.block_call(id).block->has_effects() || graph.block_call(id).block->hides_control_flow()))
      return false;
    follows_block[id - earlier_pass_] =
        (is_block && id < sampled_pass_) || std::ranges::any_of(graph.operands(id), [&](Real x) {
          return !x.is_constant() && x.node() >= earlier_pass_ && follows_block[x.node() - earlier_pass_];
        });
    blocks += is_block && id >= sampled_pass_ && follows_block[id - earlier_pass_] ? 1 : 0;
  }
  return blocks >= kFewestBlocks;
}

void record_by_plan(const std::function<void(Plan*)>& attempt) {
  Plan plan;
  const std::size_t most_weight = current_recorder->most_weight;
  BOOST_SCOPE_EXIT_ALL(most_weight) { current_recorder->most_weight = most_weight; };
  const RecordingMark start = mark_recording();
  while (true) {
    try {
      return attempt(&plan);
    } catch (const Replanned&) {
      roll_back(start);
    } catch (const TooLarge&) {
      if (most_weight != SIZE_MAX) throw;
      throw NeedsValue{};
    }
  }
}

}  // namespace stanc::eval
