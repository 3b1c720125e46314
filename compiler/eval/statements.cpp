#include <fmt/format.h>

#include "eval/interpreter.hpp"
#include "eval/limits.hpp"
#include "eval/messages.hpp"
#include "eval/sizes.hpp"
#include "eval/usage.hpp"

namespace stanc::eval {

using namespace checked;

namespace {

/// Once a loop may have been left, its other passes are recorded only if they come to fewer nodes than this.
constexpr std::size_t kMaxSpeculativeNodes = 5'000;

/// What a loop's exits mean to the statements around it.
Exits outside_loop(const Exits& exits) { return {exits.function, exits.function, exits.function}; }

}  // namespace

/// Break and Continue.
template <class Node>
Exits Interpreter::run(const Node&, const Statement&) {
  static_assert(std::is_same_v<Node, Break> || std::is_same_v<Node, Continue>);
  return {1.0, std::is_same_v<Node, Break> ? 1.0 : 0.0};
}

template <>
Exits Interpreter::run(const Return& exit, const Statement&) {
  if (exit.value) results_.push_back({guard_, evaluate(*exit.value)});
  return {1.0, 1.0, 1.0};
}

template <>
Exits Interpreter::run(const Declaration& declaration, const Statement&) {
  if (declaration.initial && is_scalar(declaration.type.type)) {
    frame_->declare(declaration.slot, evaluate(*declaration.initial));
    return {};
  }
  const DataType sizes = evaluate_sizes(declaration.type);
  Value value = declaration.initial ? evaluate(*declaration.initial) : unassigned(sizes);
  if (!has_sizes(value, sizes) && count_reals(sizes) > 0) {
    refuse_sizes(frame_->variable(declaration.slot).name, unassigned(sizes), value);
  }
  value.unshare();
  frame_->declare(declaration.slot, std::move(value));
  return {};
}

template <>
Exits Interpreter::run(const Let& let, const Statement&) {
  Value value = evaluate(let.value);
  value.unshare();
  frame_->declare(let.slot, std::move(value));
  return {};
}

template <>
Exits Interpreter::run(const Assignment& assignment, const Statement& statement) {
  assign(assignment, statement.id);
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
  if (settings_.jacobian || !increment.is_jacobian) add_to_target(term);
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
  invoke(std::get<UserCall>(statement.call.node), statement.call.span);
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
  if (!condition.is_constant()) return run_either(condition, choice);
  const StatementPtr& arm = condition.is(0) ? choice.otherwise : choice.then;
  return arm ? execute(*arm) : Exits{};
}

template <>
Exits Interpreter::run(const While& loop, const Statement& statement) {
  const auto continue_as_region = [&statement](Interpreter& self) {
    return self.run_region(statement, usage_of(self.program_, {&statement, 1}),
                           [&statement](Interpreter& inner) { return inner.execute(statement); });
  };
  const std::int64_t passes_before = passes_;
  for (std::int64_t pass = 0; pass < kMaxWhilePasses; ++pass) {
    statement_ = &statement;
    const Checkpoint start = checkpoint();
    try {
      if (decide(scalar(loop.condition)) == 0) return {};
    } catch (const NeedsValue&) {
      restore(start);
      return continue_as_region(*this);
    }
    const Exits exits = run_pass(*loop.body, {});
    if (!exits.loop.is_constant()) return outside_loop(run_unless(exits.loop, exits, continue_as_region));
    if (!exits.loop.is(0)) return outside_loop(exits);
    if (passes_ - passes_before > kMaxPassesWithinWhile) break;
  }
  throw EvaluationError(
      fmt::format("this loop does not seem to end: the limit is {} passes, and {} for the loops inside it",
                  kMaxWhilePasses, kMaxPassesWithinWhile));
}

template <>
Exits Interpreter::run(const For& loop, const Statement& statement) {
  const int first = decide_int(scalar(loop.first));
  const int last = decide_int(scalar(loop.last));
  return run_summing_loop(loop, first, last) ? Exits{} : run_range(loop, statement, first, last);
}

template <>
Exits Interpreter::run(const ForEach& loop, const Statement&) {
  std::optional<Value> storage;
  const Value& container = borrow(loop.container, storage);
  const bool is_matrix = container.array_rank() == 0 && rank_of(container.kind()) == 2;
  const int cols = is_matrix ? container.cols() : 1;
  const int count = container.size() * cols;
  Exits exits;
  for (int k = 0; k < count && !exits.loop.is(1); ++k) {
    Value element = is_matrix ? container[k / cols][k % cols] : container[k];
    element.unshare();
    frame_->declare(loop.variable, std::move(element));
    exits = run_pass(*loop.body, exits);
  }
  return outside_loop(exits);
}

Exits Interpreter::run_range(const For& loop, const Statement& statement, std::int64_t first,
                             std::int64_t last) {
  const std::size_t nodes_before = mark_recording().node_count;
  bool may_become_region = true;
  frame_->declare(loop.variable, Value::integer(0.0));
  Exits exits;
  for (std::int64_t index = first; index <= last && !exits.loop.is(1); ++index) {
    if (!exits.loop.is_constant() && may_become_region) {
      const std::size_t nodes_per_pass = (mark_recording().node_count - nodes_before) / (index - first) + 1;
      if (nodes_per_pass * (last - index) > kMaxSpeculativeNodes) {
        const Usage usage = usage_of(program_, {&statement, 1});
        const Work rest = [&loop, &statement, index, last](Interpreter& inner) {
          return inner.run_range(loop, statement, index, last);
        };
        may_become_region = can_be_region(usage);
        if (may_become_region) {
          return outside_loop(run_unless(
              exits.loop, exits, [&](Interpreter& self) { return self.run_region(statement, usage, rest); }));
        }
      }
    }
    frame_->value(loop.variable).mutable_reals()[0] = static_cast<double>(index);
    exits = run_pass(*loop.body, exits);
  }
  return outside_loop(exits);
}

Exits Interpreter::run_pass(const Statement& body, const Exits& earlier) {
  ++passes_;
  if (earlier.loop.is(0)) return execute(body);
  return run_unless(earlier.loop, earlier, [&body](Interpreter& self) { return self.execute(body); });
}

Exits Interpreter::execute(Statements statements) {
  while (!statements.empty()) {
    const Statement& statement = statements.front();
    statement_ = &statement;
    const Checkpoint start = checkpoint();
    Exits exits;
    try {
      try {
        exits = std::visit([&](const auto& node) { return run(node, statement); }, statement.node);
        statements = statements.subspan(1);
      } catch (const NeedsValue&) {
        restore(start);
        statement_ = &statement;
        exits = recover(statements);
      }
    } catch (const EvaluationError& error) {
      rethrow_at(statement, error);
    }
    if (exits.scope.is(0)) continue;
    if (exits.scope.is_constant() || statements.empty()) return exits;
    statement_ = &statement;
    return run_rest(statements, exits);
  }
  return {};
}

void Interpreter::on_behalf_of(const Statement& statement, const std::function<void()>& work) {
  statement_ = &statement;
  current_site = statement.id;
  try {
    work();
  } catch (const EvaluationError& error) {
    rethrow_at(statement, error);
  }
}

void Interpreter::rethrow_at(const Statement& statement, const EvaluationError& error) {
  if (failure_is_located_) throw;
  failure_is_located_ = true;
  std::string message = describe_failure(program_, statement, error.what(), frame_);
  if (!calls_.empty() && calls_.front().span.known()) {
    message += fmt::format("\n  reached from {}: {}", program_.sources->describe(calls_.front().span),
                           excerpt(program_, calls_.front().span));
  }
  if (dynamic_cast<const Rejection*>(&error) != nullptr) throw Rejection(message);
  throw EvaluationError(message);
}

void Interpreter::add_to_target(Real term) {
  if (!settings_.watch || settings_.watch(*statement_, term, *frame_)) target_terms_.push_back(term);
}

Real Interpreter::target() { return sum(target_terms_); }

Real Interpreter::read_target() {
  const auto [read, earlier] =
      target_readings_.empty() ? std::pair<std::size_t, Real>(0, 0.0) : target_readings_.back();
  if (read == target_terms_.size()) return earlier;
  const Real later = sum(Reals(target_terms_).subspan(read));
  return target_readings_.emplace_back(target_terms_.size(), read == 0 ? later : earlier + later).second;
}

void Interpreter::finish() {
  if (!range_errors_.empty()) fail_if(sum(range_errors_), "an index is out of range");
  range_errors_.clear();
}

}  // namespace stanc::eval
