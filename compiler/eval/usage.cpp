#include "eval/usage.hpp"

#include <algorithm>

namespace stanc::eval {
namespace {

using namespace checked;

const Expression* single_row(const std::vector<Index>& indices) {
  return indices.front().form == Index::Form::Single ? indices.front().first.get() : nullptr;
}

class Survey {
 public:
  explicit Survey(const checked::Program& program) : program_(program) {}

  Usage finish() {
    std::ranges::sort(usage_.declared);
    std::erase_if(usage_.accesses, [&](const Access& access) {
      return std::ranges::binary_search(usage_.declared, access.slot);
    });
    return std::move(usage_);
  }

  void see(const Expression& expression) {
    expression_ = &expression;
    see(expression.node);
  }
  void see(const Statement& statement) { see(statement.node); }

 private:
  template <class... Alternatives>
  void see(const std::variant<Alternatives...>& choice) {
    std::visit([this](const auto& chosen) { see(chosen); }, choice);
  }
  template <class T>
  void see(const std::unique_ptr<T>& optional) {
    if (optional) see(*optional);
  }
  template <class T>
  void see(const std::vector<T>& list) {
    for (const T& element : list) see(element);
  }
  void see_all(const auto&... parts) { (see(parts), ...); }

  void see(const std::string&) {}
  void see(std::size_t) {}
  void see(const Literal&) {}
  void see(const ImaginaryLiteral&) {}
  void see(const Read& read) { usage_.accesses.push_back({read.slot, nullptr, false, expression_}); }
  void see(const Promotion& promotion) { see(promotion.operand); }
  void see(const BuiltinCall& call) {
    usage_.effects.draws |= call.name.ends_with("_rng");
    usage_.effects.adds_jacobian |= call.adds_jacobian;
    see(call.arguments);
  }
  void see(const UserCall& call) {
    see_function(call.function);
    see(call.arguments);
  }
  void see(const HigherOrderCall& call) {
    usage_.effects.draws |= call.name.find("_rng") != std::string::npos;
    for (const FunctionIndex callback : call.callbacks) see_function(callback);
    see(call.arguments);
  }
  void see(const ShortCircuit& logic) { see_all(logic.left, logic.right); }
  void see(const Conditional& choice) { see_all(choice.condition, choice.if_true, choice.if_false); }
  void see(const Index& index) { see_all(index.first, index.last); }
  void see(const Indexing& indexing) {
    if (const auto* read = std::get_if<Read>(&indexing.base->node)) {
      usage_.accesses.push_back({read->slot, single_row(indexing.indices), false, expression_});
    } else {
      see(indexing.base);
    }
    see(indexing.indices);
  }
  void see(const FieldAccess& access) { see(access.base); }
  void see(const ArrayLiteral& literal) { see(literal.elements); }
  void see(const RowLiteral& literal) { see(literal.elements); }
  void see(const TupleLiteral& literal) { see(literal.fields); }
  void see(const TargetValue&) { usage_.effects.reads_target = true; }

  void see(const SizedType& type) {
    see_all(type.sizes, type.lower, type.upper, type.offset, type.multiplier, type.fields);
  }
  void see(const Declaration& declaration) {
    usage_.declared.push_back(declaration.slot);
    see_all(declaration.type, declaration.initial);
  }
  void see(const Let& let) {
    usage_.declared.push_back(let.slot);
    see(let.value);
  }
  void see(const Assignment& assignment) {
    const Place& place = assignment.place;
    const auto* indices = place.path.empty() ? nullptr : std::get_if<std::vector<Index>>(&place.path.front());
    usage_.accesses.push_back({place.slot, indices ? single_row(*indices) : nullptr, true});
    see_all(place.path, assignment.value);
  }
  void see(const TargetIncrement& increment) {
    (increment.is_jacobian ? usage_.effects.adds_jacobian : usage_.effects.adds_target) = true;
    see(increment.value);
  }
  void see(const TruncationBounds& bounds) { see_all(bounds.variate, bounds.lower, bounds.upper); }
  void see(const CallStatement& statement) { see(statement.call); }
  void see(const Message& message) {
    usage_.effects.prints |= message.action == Message::Action::Print;
    see(message.parts);
  }
  void see(const Scope& scope) { see(scope.statements); }
  void see(const If& choice) { see_all(choice.condition, choice.then, choice.otherwise); }
  void see(const While& loop) {
    see(loop.condition);
    see_loop_body(*loop.body);
  }
  void see(const For& loop) {
    usage_.declared.push_back(loop.variable);
    see_all(loop.first, loop.last);
    see_loop_body(*loop.body);
  }
  void see(const ForEach& loop) {
    usage_.declared.push_back(loop.variable);
    see(loop.container);
    see_loop_body(*loop.body);
  }
  void see(const Break&) { usage_.breaks |= open_loops_ == 0; }
  void see(const Continue&) { usage_.continues |= open_loops_ == 0; }
  void see(const Return& exit) {
    usage_.returns = true;
    see(exit.value);
  }

  void see_loop_body(const Statement& body) {
    ++open_loops_;
    see(body);
    --open_loops_;
  }
  void see_function(FunctionIndex index) {
    const SideEffects& effects = program_.functions[index].effects;
    usage_.calls_user_function = true;
    usage_.effects.draws |= effects.draws;
    usage_.effects.prints |= effects.prints;
    usage_.effects.reads_target |= effects.reads_target;
    usage_.effects.adds_target |= effects.adds_target;
    usage_.effects.adds_jacobian |= effects.adds_jacobian;
  }

  const checked::Program& program_;
  Usage usage_;
  /// The last one entered.
  const Expression* expression_ = nullptr;
  int open_loops_ = 0;
};

}  // namespace

Usage usage_of(const checked::Program& program, std::span<const Statement> statements) {
  Survey survey(program);
  for (const Statement& statement : statements) survey.see(statement);
  return survey.finish();
}

Usage usage_of(const checked::Program& program, const Expression& expression) {
  Survey survey(program);
  survey.see(expression);
  return survey.finish();
}

}  // namespace stanc::eval
