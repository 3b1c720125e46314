// Facts about functions that pass from a callee to its callers.
#include <fmt/core.h>

#include "types/rules.hpp"
#include "types/walk.hpp"

namespace stanc::checker {
namespace {

struct Facts {
  SideEffects effects;
  /// A call, if there is one, of a built-in that has no second derivatives.
  const std::string* first_order_name = nullptr;
  Span first_order_span;

  void note_first_order(const std::string* name, Span span) {
    first_order_name = name;
    first_order_span = span;
  }

  /// Returns whether that added anything.
  bool absorb(const Facts& callee) {
    const Facts before = *this;
    effects.draws |= callee.effects.draws;
    effects.prints |= callee.effects.prints;
    effects.reads_target |= callee.effects.reads_target;
    effects.adds_target |= callee.effects.adds_target;
    effects.adds_jacobian |= callee.effects.adds_jacobian;
    if (first_order_name == nullptr) note_first_order(callee.first_order_name, callee.first_order_span);
    return effects != before.effects || first_order_name != before.first_order_name;
  }
};

/// What a function does itself. Its callees are appended to `callees`.
Facts own_facts(const Function& function, std::vector<FunctionIndex>& callees) {
  Facts facts;
  SideEffects& effects = facts.effects;
  walk(
      function.body,
      [&](const Statement& statement) {
        if (const auto* increment = std::get_if<TargetIncrement>(&statement.node))
          (increment->is_jacobian ? effects.adds_jacobian : effects.adds_target) = true;
        if (const auto* message = std::get_if<Message>(&statement.node))
          effects.prints |= message->action == Message::Action::Print;
      },
      [&](const Expression& expression) {
        effects.reads_target |= std::holds_alternative<TargetValue>(expression.node);
        if (const auto* call = std::get_if<UserCall>(&expression.node)) callees.push_back(call->function);
        if (const auto* call = std::get_if<BuiltinCall>(&expression.node)) {
          effects.draws |= suffix_of(call->name) == Suffix::Rng;
          effects.adds_jacobian |= call->adds_jacobian;
          if (call->name == "hmm_marginal") facts.note_first_order(&call->name, expression.span);
        }
        if (const auto* call = std::get_if<HigherOrderCall>(&expression.node)) {
          effects.draws |= suffix_of(call->name) == Suffix::Rng;
          callees.insert(callees.end(), call->callbacks.begin(), call->callbacks.end());
          facts.note_first_order(&call->name, expression.span);
        }
      });
  return facts;
}

std::vector<Facts> facts_of(const std::vector<Function>& functions) {
  std::vector<Facts> facts;
  std::vector<std::vector<FunctionIndex>> callers(functions.size());
  std::vector<FunctionIndex> changed;
  for (FunctionIndex index = 0; index < functions.size(); ++index) {
    std::vector<FunctionIndex> callees;
    facts.push_back(own_facts(functions[index], callees));
    for (const FunctionIndex callee : callees) callers[callee].push_back(index);
    changed.push_back(index);
  }
  while (!changed.empty()) {
    const FunctionIndex callee = changed.back();
    changed.pop_back();
    for (const FunctionIndex caller : callers[callee]) {
      if (facts[caller].absorb(facts[callee])) changed.push_back(caller);
    }
  }
  return facts;
}

}  // namespace

void analyse_calls(Context& context) {
  Program& program = context.program;
  if (program.functions.empty()) return;
  const std::vector<Facts> facts = facts_of(program.functions);
  const ExpressionVisitor check_likelihood = [&](const Expression& expression) {
    // Only the Laplace functions take two callbacks, and the likelihood is the first.
    const auto* call = std::get_if<HigherOrderCall>(&expression.node);
    if (call == nullptr || call->callbacks.size() != 2) return;
    const Facts& likelihood = facts[call->callbacks[0]];
    if (likelihood.first_order_name == nullptr) return;
    context.report({Severity::Error, expression.span,
                    fmt::format("'{}' needs second derivatives of '{}', which uses '{}' on {}", call->name,
                                program.functions[call->callbacks[0]].name, *likelihood.first_order_name,
                                context.line_of(likelihood.first_order_span)),
                    "call that outside the likelihood, and pass its result as an argument"});
  };
  for (std::size_t k = 0; k < facts.size(); ++k) {
    program.functions[k].effects = facts[k].effects;
    walk(program.functions[k].body, {}, check_likelihood);
  }
  for (const Statements& block : program.blocks) walk(block, {}, check_likelihood);
}

}  // namespace stanc::checker
