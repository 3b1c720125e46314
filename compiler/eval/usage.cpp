#include "eval/usage.hpp"

#include <algorithm>

namespace stanc::eval {
namespace {

using namespace checked;

class Survey {
 public:
  Survey(const checked::Program& program, const Exempt& exempt) : program_(program), exempt_(exempt) {}

  Usage finish() {
    std::ranges::sort(usage_.declared);
    std::erase_if(usage_.accesses, [&](const Access& access) {
      return std::ranges::binary_search(usage_.declared, access.slot);
    });
    return std::move(usage_);
  }

  void see(const Expression& expression) {
    if (exempt_ && exempt_(expression)) return;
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
  void see(const Read& read) { usage_.accesses.push_back({read.slot, false, expression_}); }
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
    usage_.calls_solver |= !call.name.starts_with("reduce_sum");
    for (const FunctionIndex callback : call.callbacks) see_function(callback);
    see(call.arguments);
  }
  void see(const ShortCircuit& logic) { see_all(logic.left, logic.right); }
  void see(const Conditional& choice) { see_all(choice.condition, choice.if_true, choice.if_false); }
  void see(const Index& index) { see_all(index.first, index.last); }
  void see(const Indexing& indexing) {
    const auto* read = std::get_if<Read>(&indexing.base->node);
    if (read != nullptr && !(exempt_ && exempt_(*indexing.base))) {
      usage_.accesses.push_back({read->slot, false, expression_});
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
    usage_.accesses.push_back({place.slot, true});
    usage_.assigned.push_back(place.slot);
    if (place.path.empty()) usage_.replaced.push_back(place.slot);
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
    usage_.functions.push_back(index);
    usage_.effects.draws |= effects.draws;
    usage_.effects.prints |= effects.prints;
    usage_.effects.reads_target |= effects.reads_target;
    usage_.effects.adds_target |= effects.adds_target;
    usage_.effects.adds_jacobian |= effects.adds_jacobian;
  }

  const checked::Program& program_;
  const Exempt& exempt_;
  Usage usage_;
  /// The last one entered.
  const Expression* expression_ = nullptr;
  int open_loops_ = 0;
};

}  // namespace

Usage usage_of(const checked::Program& program, std::span<const Statement> statements, const Exempt& exempt) {
  Survey survey(program, exempt);
  for (const Statement& statement : statements) survey.see(statement);
  return survey.finish();
}

Usage usage_of(const checked::Program& program, const Expression& expression, const Exempt& exempt) {
  Survey survey(program, exempt);
  survey.see(expression);
  return survey.finish();
}

bool holds_statements(const checked::Statement& statement) {
  return std::visit(
      [](const auto& node) {
        return requires { node.body; }
        || requires { node.then; };
      },
      statement.node);
}

std::vector<Access> own_accesses(const Program& program, const Statement& statement) {
  std::vector<Access> accesses;
  const auto add = [&](const Usage& usage) {
    accesses.insert(accesses.end(), usage.accesses.begin(), usage.accesses.end());
  };
  std::visit(
      [&]<class Node>(const Node& node) {
        if constexpr (std::is_same_v<Node, If> || std::is_same_v<Node, While>) {
          add(usage_of(program, node.condition));
        } else if constexpr (std::is_same_v<Node, For>) {
          add(usage_of(program, node.first));
          add(usage_of(program, node.last));
        } else if constexpr (std::is_same_v<Node, ForEach>) {
          add(usage_of(program, node.container));
        } else if constexpr (!std::is_same_v<Node, Scope>) {
          add(usage_of(program, {&statement, 1}));
        }
      },
      statement.node);
  return accesses;
}

std::vector<FunctionIndex> reachable_functions(const checked::Program& program,
                                               std::span<const Statement> statements) {
  std::vector<FunctionIndex> reached;
  const auto visit = [&](std::span<const Statement> body) {
    for (const FunctionIndex function : usage_of(program, body).functions) {
      if (std::ranges::find(reached, function) == reached.end()) reached.push_back(function);
    }
  };
  visit(statements);
  for (std::size_t next = 0; next < reached.size();) visit(program.functions[reached[next++]].body);
  return reached;
}

bool calls_solver(const checked::Program& program, std::span<const Statement> statements) {
  return usage_of(program, statements).calls_solver ||
         std::ranges::any_of(reachable_functions(program, statements), [&](FunctionIndex function) {
           return usage_of(program, program.functions[function].body).calls_solver;
         });
}

}  // namespace stanc::eval
