// The interpreter's walk over statements.
#include <boost/scope_exit.hpp>
#include <fmt/format.h>

#include "eval/branches.hpp"
#include "eval/calls.hpp"
#include "eval/direct/handover.hpp"
#include "eval/indexing.hpp"
#include "eval/interpreter.hpp"
#include "eval/messages.hpp"
#include "eval/observer.hpp"
#include "eval/plan.hpp"
#include "eval/regions.hpp"
#include "eval/sizes.hpp"
#include "graph/recorder.hpp"

namespace stanc::eval {

using namespace checked;

namespace {

/// Once a loop may have been left, its other passes are recorded only if they come to fewer nodes than this.
constexpr std::size_t kMaxSpeculativeNodes = 5'000;

/// What a variable counts for, while recording.
constexpr std::size_t kElementsToANode = 16;

/// What a loop's exits mean to the statements around it.
Exits outside_loop(const Exits& exits) { return {exits.function, exits.function, exits.function}; }

class OpenLoop {
 public:
  explicit OpenLoop(Progress& progress) : progress_(progress), passes_before_(progress.passes) {
    ++progress.open_loops;
  }
  OpenLoop(const OpenLoop&) = delete;
  OpenLoop& operator=(const OpenLoop&) = delete;
  ~OpenLoop() { --progress_.open_loops; }

  /// True once, when the loop, with `further` passes to come, is worth compiling.
  bool turns_hot(std::int64_t further) {
    if (was_hot_ || progress_.passes - passes_before_ + further <= direct::kHotPasses) return false;
    was_hot_ = true;
    return !is_recording();
  }

 private:
  Progress& progress_;
  std::int64_t passes_before_;
  bool was_hot_ = false;
};

}  // namespace

/// Break and Continue.
template <class Node>
Exits Interpreter::run(const Node&, const Statement&) {
  static_assert(std::is_same_v<Node, Break> || std::is_same_v<Node, Continue>);
  return {1.0, std::is_same_v<Node, Break> ? 1.0 : 0.0};
}

template <>
Exits Interpreter::run(const Return& exit, const Statement&) {
  if (exit.value) {
    Value value = evaluate(*exit.value);
    progress_.results.push_back({progress_.guard, std::move(value)});
  }
  return {1.0, 1.0, 1.0};
}

template <>
Exits Interpreter::run(const Declaration& declaration, const Statement&) {
  if (declaration.initial && is_scalar(declaration.type.type)) {
    frame().declare(declaration.slot, evaluate(*declaration.initial));
    return {};
  }
  const DataType sizes = evaluate_sizes(declaration.type);
  if (is_recording()) current_recorder->spend(count_reals(sizes) / kElementsToANode);
  Value value = declaration.initial ? evaluate(*declaration.initial) : unassigned(sizes);
  if (!has_sizes(value, sizes) && count_reals(sizes) > 0) {
    refuse_sizes(frame().variable(declaration.slot).name, unassigned(sizes), value);
  }
  value.unshare();
  frame().declare(declaration.slot, std::move(value));
  return {};
}

template <>
Exits Interpreter::run(const Let& let, const Statement&) {
  Value value = evaluate(let.value);
  value.unshare();
  frame().declare(let.slot, std::move(value));
  return {};
}

template <>
Exits Interpreter::run(const Assignment& assignment, const Statement& statement) {
  assign(*this, assignment, statement.id);
  return {};
}

template <>
Exits Interpreter::run(const TargetIncrement& increment, const Statement& statement) {
  Real term;
  if (is_scalar(increment.value.type)) {
    term = scalar(increment.value);
  } else {
    const Value terms = evaluate(increment.value);
    current_site = statement.id;
    term = sum(terms.reals());
  }
  if (settings_.jacobian || !increment.is_jacobian) add_to_target(term, increment.is_jacobian);
  return {};
}

template <>
Exits Interpreter::run(const TruncationBounds& bounds, const Statement& statement) {
  const Value variate = evaluate(bounds.variate);
  for (const bool is_lower : {true, false}) {
    const ExpressionPtr& expression = is_lower ? bounds.lower : bounds.upper;
    if (!expression) continue;
    const Real bound = scalar(*expression);
    current_site = statement.id;
    for (std::size_t k = 0; k < variate.reals().size(); ++k) {
      const Real element = variate.reals()[k];
      if (require(is_lower ? element >= bound : element <= bound)) continue;
      throw Rejection(fmt::format("the variate{} is {}, but the distribution is truncated {} at {}",
                                  variate.is_scalar() ? "" : fmt::format("[{}]", k + 1), to_string(element),
                                  is_lower ? "below" : "above", to_string(bound)));
    }
  }
  return {};
}

template <>
Exits Interpreter::run(const CallStatement& statement, const Statement&) {
  invoke(*this, std::get<UserCall>(statement.call.node), statement.call.span);
  return {};
}

template <>
Exits Interpreter::run(const Message& message, const Statement& statement) {
  std::vector<MessagePart> parts;
  for (const auto& part : message.parts) {
    if (const auto* expression = std::get_if<Expression>(&part)) {
      parts.emplace_back(evaluate(*expression));
    } else {
      parts.emplace_back(std::string_view(std::get<std::string>(part)));
    }
  }
  if (message.action == Message::Action::Reject) throw Rejection(to_text(parts));
  if (message.action == Message::Action::FatalError) throw EvaluationError(to_text(parts));
  current_site = statement.id;
  print(std::move(parts));
  if (settings_.after_print) settings_.after_print();
  return {};
}

template <>
Exits Interpreter::run(const Scope& scope, const Statement&) {
  return execute(scope.statements);
}

template <>
Exits Interpreter::run(const If& choice, const Statement&) {
  const Real condition = settle(scalar(choice.condition));
  if (!condition.is_constant()) return run_either(*this, condition, choice);
  const StatementPtr& arm = condition.is(0) ? choice.otherwise : choice.then;
  return arm ? execute(*arm) : Exits{};
}

template <>
Exits Interpreter::run(const While& loop, const Statement& statement) {
  const auto continue_as_region = [&] { return record_region(*this, {&statement, 1}); };
  OpenLoop open(progress_);
  while (true) {
    progress_.statement = &statement;
    if (open.turns_hot(0)) {
      if (const std::optional<Exits> exits = direct::run_now(*this, {{&statement, 1}})) return *exits;
    }
    const Checkpoint start = checkpoint();
    try {
      if (decide(scalar(loop.condition)) == 0) return {};
    } catch (const NeedsValue&) {
      restore(start);
      if (const auto exits = run_by_cases(*this, [&] { return execute(statement); })) return *exits;
      return continue_as_region();
    }
    const Exits exits = run_pass(*loop.body, {});
    if (!exits.loop.is_constant())
      return outside_loop(run_unless(*this, exits.loop, exits, continue_as_region));
    if (!exits.loop.is(0)) return outside_loop(exits);
  }
}

Exits Interpreter::run_passes(const Statement& loop, const Statement& body, std::int64_t first,
                              std::int64_t last, const auto& set_variable, const Value* container) {
  OpenLoop open(progress_);
  // Passes count for nodes, so a very long loop is refused before it begins.
  if (is_recording() && last > first) current_recorder->spend((last - first) / kPassesToANode);
  const std::size_t nodes_before = mark_recording().node_count;
  bool may_become_region = true;
  Forecast forecast;
  MatrixRecurrence recurrence;
  Exits exits;
  for (std::int64_t index = first; index <= last && !exits.loop.is(1); ++index) {
    if (open.turns_hot(last - index)) {
      const direct::Resumption rest{index, last, container};
      if (const std::optional<Exits> done = direct::run_now(*this, {{&loop, 1}, rest})) return *done;
    }
    if (!exits.loop.is_constant() && may_become_region) {
      const std::size_t nodes_per_pass = (mark_recording().node_count - nodes_before) / (index - first) + 1;
      if (nodes_per_pass * (last - index) > kMaxSpeculativeNodes) {
        if (can_be_region(*this, usage_of(program_, {&loop, 1}))) settings_.plan->make_region({&loop, 1});
        may_become_region = false;
      }
    }
    if (settings_.plan != nullptr && settings_.observer == nullptr && settings_.compiles && is_recording() &&
        recurrence.is_found(index - first, last - index) && !calls_solver(program_, {&loop, 1}) &&
        can_be_region(*this, usage_of(program_, {&loop, 1})))
      settings_.plan->make_region({&loop, 1});
    if (is_recording()) forecast.check(index - first, last - index);
    set_variable(index);
    exits = run_pass(body, exits);
  }
  return outside_loop(exits);
}

std::optional<Exits> Interpreter::run_guarded_passes(const For& loop, Real from, Real to) {
  const auto first = settings_.observer->bounds_of(from), last = settings_.observer->bounds_of(to);
  if (!first || !last) return std::nullopt;
  const OpenLoop open(progress_);
  const Statement* const statement = progress_.statement;
  Exits exits;
  for (std::int64_t index = first->lowest; index <= last->highest && !exits.loop.is(1); ++index) {
    const auto value = static_cast<double>(index);
    frame().declare(loop.variable, Value::integer(value));
    current_site = (progress_.statement = statement)->id;
    const Real is_reached =
        logical_and(index >= first->highest ? 1.0 : from <= value, index <= last->lowest ? 1.0 : value <= to);
    const auto pass = [&] { return run_where(*this, is_reached, [&] { return execute(*loop.body); }); };
    exits = exits.loop.is(0) ? pass() : run_unless(*this, exits.loop, exits, pass);
  }
  return outside_loop(exits);
}

template <>
Exits Interpreter::run(const For& loop, const Statement& statement) {
  const Real from = scalar(loop.first), to = scalar(loop.last);
  if (settings_.observer != nullptr && !(from.is_constant() && to.is_constant())) {
    if (const std::optional<Exits> exits = run_guarded_passes(loop, from, to)) return *exits;
  }
  const int first = decide_int(from);
  const int last = decide_int(to);
  frame().declare(loop.variable, Value::integer(0.0));
  const auto set_variable = [&](std::int64_t index) {
    frame().value(loop.variable).mutable_reals()[0] = static_cast<double>(index);
  };
  return run_passes(statement, *loop.body, first, last, set_variable, nullptr);
}

template <>
Exits Interpreter::run(const ForEach& loop, const Statement& statement) {
  std::optional<Value> kept;
  const Value elements = as_sequence(borrow(loop.container, kept));
  const auto set_variable = [&](std::int64_t index) {
    Value element = elements[static_cast<int>(index) - 1];
    element.unshare();
    frame().declare(loop.variable, std::move(element));
  };
  return run_passes(statement, *loop.body, 1, elements.size(), set_variable, &elements);
}

Exits Interpreter::run_pass(const Statement& body, const Exits& earlier) {
  count_pass();
  if (earlier.loop.is(0)) return execute(body);
  return run_unless(*this, earlier.loop, earlier, [&] { return execute(body); });
}

std::optional<Exits> Interpreter::run_cases(Statements& rest) {
  if (settings_.observer == nullptr) return std::nullopt;
  const Statements statements = smallest_region(*this, rest);
  const auto* declaration = std::get_if<Declaration>(&statements.front().node);
  const std::optional<DataType> sizes =
      declaration != nullptr ? known_sizes(*this, *declaration) : std::nullopt;
  // A variable that outlives the cases is declared before them.
  if (sizes) frame().declare(declaration->slot, unassigned(*sizes));
  const std::optional<Exits> exits = run_by_cases(*this, [&] {
    if (!sizes) return execute(statements);
    const Value value = evaluate(*declaration->initial);
    Value& variable = frame().value(declaration->slot);
    if (!has_sizes(value, *sizes)) refuse_sizes(frame().variable(declaration->slot).name, variable, value);
    frame().overwrite(declaration->slot, variable, value);
    return Exits{};
  });
  if (exits) rest = rest.subspan(statements.size());
  return exits;
}

Exits Interpreter::run_next(Statements scope, Statements& rest) {
  const Statement& statement = rest.front();
  const auto run_alone = [&] {
    const Exits exits = std::visit([&](const auto& node) { return run(node, statement); }, statement.node);
    rest = rest.subspan(1);
    return exits;
  };
  Plan* const plan = settings_.plan;
  if (plan == nullptr) return run_alone();

  const auto run_as_region = [&](Statements statements) {
    rest = rest.subspan(statements.size());
    return record_region(*this, statements, nullptr, finished_after(*this, scope, statements));
  };
  Observer* const observer = settings_.observer;
  try {
    observer != nullptr ? observer->enter(statement, frame()) : plan->begin(progress_, statement);
    BOOST_SCOPE_EXIT_ALL(&) { observer != nullptr ? observer->leave() : plan->end(progress_, statement); };
    if (const std::size_t length = plan->region_length(statement)) return run_as_region(rest.first(length));
    const Checkpoint start = checkpoint();
    try {
      return run_alone();
    } catch (const NeedsValue&) {
      restore(start);
      progress_.statement = &statement;
      if (const std::optional<Exits> exits = run_cases(rest)) return *exits;
      return run_as_region(smallest_region(*this, rest));
    }
  } catch (const TooLarge&) {
    if (observer == nullptr) plan->answer_too_large(*this, scope, statement);
    throw;
  }
}

Exits Interpreter::execute(Statements statements) {
  for (Statements rest = statements; !rest.empty();) {
    const Statement& statement = rest.front();
    progress_.statement = &statement;
    Exits exits;
    try {
      exits = run_next(statements, rest);
    } catch (const EvaluationError& error) {
      rethrow_at(statement, error);
    }
    if (exits.scope.is(0)) continue;
    if (exits.scope.is_constant() || rest.empty()) return exits;
    progress_.statement = &statement;
    return run_unless(*this, exits.scope, exits, [&] { return execute(rest); });
  }
  return {};
}

}  // namespace stanc::eval
