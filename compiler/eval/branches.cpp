// Branches on a condition that is a node: both arms are recorded, and their results selected.
#include <exception>
#include <utility>

#include "eval/interpreter.hpp"
#include "eval/messages.hpp"
#include "eval/sizes.hpp"

namespace stanc::eval {

using namespace checked;

namespace {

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

bool only_rejects(const Statement& statement) {
  if (const auto* scope = std::get_if<Scope>(&statement.node)) {
    return scope->statements.size() == 1 && only_rejects(scope->statements.front());
  }
  const auto* message = std::get_if<Message>(&statement.node);
  return message != nullptr && message->action == Message::Action::Reject;
}

}  // namespace

Interpreter::Survivors Interpreter::branch(Real condition, const Arm& if_true, const Arm& if_false) {
  const Site site = current_site;
  const Statement* const statement = statement_;
  const auto record_arm = [&](Real taken, const Arm& arm) {
    Outcome outcome;
    std::string message;
    const Checkpoint start = checkpoint();
    const Real outer_guard = std::exchange(guard_, guard_.is(1) ? taken : logical_and(guard_, taken));
    const std::size_t mark = frame_->open_arm();
    const auto close = [&] {
      outcome.changes = frame_->close_arm(mark);
      guard_ = outer_guard;
      statement_ = statement;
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
    if (target_terms_.size() > start.target_terms) {
      outcome.target = sum(Reals(target_terms_).subspan(start.target_terms));
      target_terms_.resize(start.target_terms);
      while (!target_readings_.empty() && target_readings_.back().first > start.target_terms)
        target_readings_.pop_back();
    }
    if (outcome.failure) results_.resize(start.results);
    if (outcome.is_fatal) {
      fail_if(taken, std::move(message));
    } else if (outcome.failure && !require(logical_not(taken))) {
      std::rethrow_exception(outcome.failure);
    }
    outcome.is_located = std::exchange(failure_is_located_, false);
    return outcome;
  };

  Outcome first = record_arm(condition, if_true);
  Outcome second = record_arm(logical_not(condition), if_false);
  if (first.failure && second.failure) {
    const Outcome& worse = first.is_fatal ? first : second;
    failure_is_located_ = worse.is_located;
    std::rethrow_exception(worse.failure);
  }
  Real term;
  if (first.failure || second.failure) {
    const Outcome& survivor = first.failure ? second : first;
    frame_->apply(survivor.changes);
    term = survivor.target;
  } else {
    frame_->apply_either(condition, std::move(first.changes), std::move(second.changes));
    term = merge(condition, first.target, second.target);
  }
  if (!term.is(0)) target_terms_.push_back(term);
  if (first.failure) return Survivors::IfFalse;
  return second.failure ? Survivors::IfTrue : Survivors::Both;
}

Exits Interpreter::run_either(Real condition, const If& choice) {
  current_site = statement_->id;
  // The common `if (...) reject(...)` is spared the cost of an exception.
  if (only_rejects(*choice.then) && !choice.otherwise && require(logical_not(condition))) return {};

  Exits if_true, if_false;
  const Survivors survivors = branch(
      condition, [&] { if_true = execute(*choice.then); },
      [&] { if_false = choice.otherwise ? execute(*choice.otherwise) : Exits{}; });
  if (survivors == Survivors::Both) return merge_exits(condition, if_true, if_false);
  return survivors == Survivors::IfTrue ? if_true : if_false;
}

Exits Interpreter::run_unless(Real left, const Exits& earlier, const Work& work) {
  const auto given_left = [&](Real exit) { return exit.bits() == left.bits() ? Real(1.0) : exit; };
  const Exits skipped{1.0, given_left(earlier.loop), given_left(earlier.function)};
  Exits done;
  current_site = statement_->id;
  const Survivors survivors = branch(
      left, [] {}, [&] { done = work(*this); });
  return survivors == Survivors::Both ? merge_exits(left, skipped, done) : skipped;
}

Exits Interpreter::run_rest(Statements rest, const Exits& earlier) {
  return run_unless(earlier.scope, earlier, [rest](Interpreter& self) { return self.execute(rest); });
}

Value Interpreter::choose(Real condition, const Conditional& choice, Site site) {
  Value if_true, if_false;
  current_site = site;
  const Survivors survivors = branch(
      condition, [&] { if_true = evaluate(*choice.if_true); },
      [&] { if_false = evaluate(*choice.if_false); });
  if (survivors == Survivors::Both) return merge_values(condition, if_true, if_false);
  return survivors == Survivors::IfTrue ? if_true : if_false;
}

Real Interpreter::short_circuit(Real left, const ShortCircuit& logic, Site site) {
  Real right = 0.0;
  const Arm evaluate_right = [&] { right = scalar(*logic.right); };
  const Arm skip = [] {};
  current_site = site;
  branch(left, logic.is_and ? evaluate_right : skip, logic.is_and ? skip : evaluate_right);
  return logic.is_and ? logical_and(left, right) : logical_or(left, right);
}

Value Interpreter::merge_values(Real condition, const Value& if_true, const Value& if_false) {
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
