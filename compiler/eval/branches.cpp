#include "eval/branches.hpp"

#include <exception>
#include <utility>

#include "eval/observer.hpp"
#include "eval/sizes.hpp"

namespace stanc::eval {

using namespace checked;

namespace {

using Arm = std::function<void()>;
/// The arms of a branch that can end without an error.
enum class Survivors : std::uint8_t { Both, IfTrue, IfFalse };

/// What an arm did.
struct Outcome {
  std::vector<Frame::Change> changes;
  Real target = 0.0;
  /// Set if the arm cannot end otherwise.
  std::exception_ptr failure;
  bool is_fatal = false;
  bool is_located = false;
};

Exits merge_exits(Real condition, const Exits& if_true, const Exits& if_false) {
  return {merge(condition, if_true.scope, if_false.scope), merge(condition, if_true.loop, if_false.loop),
          merge(condition, if_true.function, if_false.function)};
}

Real either(Real a, Real b) { return a.is(0) ? b : b.is(0) ? a : logical_or(a, b); }

bool only_rejects(const Statement& statement) {
  if (const auto* scope = std::get_if<Scope>(&statement.node)) {
    return scope->statements.size() == 1 && only_rejects(scope->statements.front());
  }
  const auto* message = std::get_if<Message>(&statement.node);
  return message != nullptr && message->action == Message::Action::Reject;
}

/// Leaves the variables and the target as they were.
Outcome record_arm(Interpreter& interpreter, Real taken, const Arm& arm) {
  Progress& progress = interpreter.progress();
  const Site site = current_site;
  const Statement* const statement = progress.statement;
  Outcome outcome;
  std::string message;
  const Interpreter::Checkpoint start = interpreter.checkpoint();
  const Real outer_guard = progress.guard;
  progress.guard = outer_guard.is(1) ? taken : logical_and(outer_guard, taken);
  const std::size_t mark = interpreter.frame().open_arm();
  const auto close = [&] {
    outcome.changes = interpreter.frame().close_arm(mark);
    progress.guard = outer_guard;
    progress.statement = statement;
    current_site = site;
  };
  try {
    const GuardScope scope(taken);
    arm();
  } catch (const Rejection&) {
    outcome.failure = std::current_exception();
  } catch (const EvaluationError& error) {
    outcome.failure = std::current_exception();
    outcome.is_fatal = true;
    message = error.what();
  } catch (...) {
    close();
    throw;
  }
  close();
  if (progress.target.term_count() > start.target_terms) {
    outcome.target = progress.target.sum_from(start.target_terms);
    progress.target.forget_from(start.target_terms);
  }
  if (outcome.failure) progress.results.resize(start.results);
  if (outcome.is_fatal) {
    interpreter.fail_where(taken, std::move(message));
  } else if (outcome.failure && !require(logical_not(taken))) {
    std::rethrow_exception(outcome.failure);
  }
  outcome.is_located = std::exchange(progress.failure_is_located, false);
  return outcome;
}

/// Records both arms, and merges their variables and targets. Throws only if both do.
Survivors branch(Interpreter& interpreter, Real condition, const Arm& if_true, const Arm& if_false) {
  Outcome first = record_arm(interpreter, condition, if_true);
  Outcome second = record_arm(interpreter, logical_not(condition), if_false);
  if (first.failure && second.failure) {
    const Outcome& worse = first.is_fatal ? first : second;
    interpreter.progress().failure_is_located = worse.is_located;
    std::rethrow_exception(worse.failure);
  }
  Real term;
  if (first.failure || second.failure) {
    const Outcome& survivor = first.failure ? second : first;
    interpreter.frame().apply(survivor.changes);
    term = survivor.target;
  } else {
    interpreter.frame().apply_either(condition, std::move(first.changes), std::move(second.changes));
    term = merge(condition, first.target, second.target);
  }
  if (!term.is(0)) interpreter.progress().target.add(term);
  if (first.failure) return Survivors::IfFalse;
  return second.failure ? Survivors::IfTrue : Survivors::Both;
}

}  // namespace

Exits run_either(Interpreter& interpreter, Real condition, const If& choice) {
  current_site = interpreter.progress().statement->id;
  // The common `if (...) reject(...)` is spared the cost of an exception.
  if (only_rejects(*choice.then) && !choice.otherwise && require(logical_not(condition))) return {};

  Exits if_true, if_false;
  const Survivors survivors = branch(
      interpreter, condition, [&] { if_true = interpreter.execute(*choice.then); },
      [&] { if_false = choice.otherwise ? interpreter.execute(*choice.otherwise) : Exits{}; });
  if (survivors == Survivors::Both) return merge_exits(condition, if_true, if_false);
  return survivors == Survivors::IfTrue ? if_true : if_false;
}

Exits run_unless(Interpreter& interpreter, Real left, const Exits& earlier,
                 const std::function<Exits()>& work) {
  const auto given_left = [&](Real exit) { return exit.bits() == left.bits() ? Real(1.0) : exit; };
  const Exits skipped{1.0, given_left(earlier.loop), given_left(earlier.function)};
  Exits done;
  current_site = interpreter.progress().statement->id;
  const Survivors survivors = branch(
      interpreter, left, [] {}, [&] { done = work(); });
  return survivors == Survivors::Both ? merge_exits(left, skipped, done) : skipped;
}

Exits run_where(Interpreter& interpreter, Real condition, const std::function<Exits()>& work) {
  if (condition.is_constant()) return condition.is(0) ? Exits{} : work();
  Exits done;
  current_site = interpreter.progress().statement->id;
  const Survivors survivors = branch(
      interpreter, condition, [&] { done = work(); }, [] {});
  return survivors == Survivors::Both ? merge_exits(condition, done, {}) : Exits{};
}

std::optional<Exits> run_by_cases(Interpreter& interpreter, const std::function<Exits()>& work) {
  Observer* const observer = interpreter.settings().observer;
  Exits exits;
  const auto run_case = [&](Real condition) {
    const Exits own = run_where(interpreter, condition, work);
    exits = {either(exits.scope, own.scope), either(exits.loop, own.loop),
             either(exits.function, own.function)};
  };
  return observer != nullptr && observer->for_each_case(run_case) ? std::optional(exits) : std::nullopt;
}

Value choose(Interpreter& interpreter, Real condition, const Conditional& choice, Site site) {
  Value if_true, if_false;
  current_site = site;
  const Survivors survivors = branch(
      interpreter, condition, [&] { if_true = interpreter.evaluate(*choice.if_true); },
      [&] { if_false = interpreter.evaluate(*choice.if_false); });
  if (survivors == Survivors::Both) return merge_values(condition, if_true, if_false);
  return survivors == Survivors::IfTrue ? if_true : if_false;
}

Real short_circuit(Interpreter& interpreter, Real left, const ShortCircuit& logic, Site site) {
  Real right = 0.0;
  const Arm evaluate_right = [&] { right = interpreter.scalar(*logic.right); };
  const Arm skip = [] {};
  current_site = site;
  branch(interpreter, left, logic.is_and ? evaluate_right : skip, logic.is_and ? skip : evaluate_right);
  return logic.is_and ? logical_and(left, right) : logical_or(left, right);
}

Value merge_values(Real condition, const Value& if_true, const Value& if_false) {
  if (!same_sizes(if_true, if_false)) throw NeedsValue{};
  Value result = if_false;
  const std::span<Real> reals = result.mutable_reals();
  for (std::size_t i = 0; i < reals.size(); ++i) reals[i] = merge(condition, if_true.reals()[i], reals[i]);
  for (std::size_t k = 0; k < result.fields().size(); ++k) {
    result.fields()[k] = merge_values(condition, if_true.fields()[k], if_false.fields()[k]);
  }
  return result;
}

}  // namespace stanc::eval
