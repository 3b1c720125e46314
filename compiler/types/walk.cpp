#include "types/walk.hpp"

namespace stanc::checked {
namespace {

class Walker {
 public:
  Walker(const StatementVisitor& visit_statement, const ExpressionVisitor& visit_expression)
      : visit_statement_(visit_statement), visit_expression_(visit_expression) {}

  void operator()(const Expression& expression) const {
    if (!visit_expression_) return;
    visit_expression_(expression);
    all(expression.node);
  }
  void operator()(const Statement& statement) const {
    if (visit_statement_) visit_statement_(statement);
    all(statement.node);
  }

  void operator()(const Promotion& node) const { all(node.operand); }
  void operator()(const BuiltinCall& node) const { all(node.arguments); }
  void operator()(const UserCall& node) const { all(node.arguments); }
  void operator()(const HigherOrderCall& node) const { all(node.arguments); }
  void operator()(const ShortCircuit& node) const { all(node.left, node.right); }
  void operator()(const Conditional& node) const { all(node.condition, node.if_true, node.if_false); }
  void operator()(const Index& node) const { all(node.first, node.last); }
  void operator()(const Indexing& node) const { all(node.base, node.indices); }
  void operator()(const FieldAccess& node) const { all(node.base); }
  void operator()(const ArrayLiteral& node) const { all(node.elements); }
  void operator()(const RowLiteral& node) const { all(node.elements); }
  void operator()(const TupleLiteral& node) const { all(node.fields); }

  void operator()(const SizedType& node) const {
    all(node.sizes, node.lower, node.upper, node.offset, node.multiplier, node.fields);
  }
  void operator()(const Declaration& node) const { all(node.type, node.initial); }
  void operator()(const Let& node) const { all(node.value); }
  void operator()(const Assignment& node) const { all(node.place.path, node.value); }
  void operator()(const TargetIncrement& node) const { all(node.value); }
  void operator()(const TruncationBounds& node) const { all(node.variate, node.lower, node.upper); }
  void operator()(const CallStatement& node) const { all(node.call); }
  void operator()(const Message& node) const { all(node.parts); }
  void operator()(const Scope& node) const { all(node.statements); }
  void operator()(const If& node) const { all(node.condition, node.then, node.otherwise); }
  void operator()(const While& node) const { all(node.condition, node.body); }
  void operator()(const For& node) const { all(node.first, node.last, node.body); }
  void operator()(const ForEach& node) const { all(node.container, node.body); }
  void operator()(const Return& node) const { all(node.value); }

  void operator()(const Literal&) const {}
  void operator()(const ImaginaryLiteral&) const {}
  void operator()(const Read&) const {}
  void operator()(const TargetValue&) const {}
  void operator()(const Break&) const {}
  void operator()(const Continue&) const {}
  void operator()(const std::string&) const {}
  void operator()(std::size_t) const {}

  template <class T>
  void operator()(const std::unique_ptr<T>& part) const {
    if (part) all(*part);
  }
  template <class T>
  void operator()(const std::vector<T>& parts) const {
    for (const T& part : parts) all(part);
  }
  template <class... Ts>
  void operator()(const std::variant<Ts...>& part) const {
    std::visit(*this, part);
  }

 private:
  template <class... Parts>
  void all(const Parts&... parts) const {
    ((*this)(parts), ...);
  }

  const StatementVisitor& visit_statement_;
  const ExpressionVisitor& visit_expression_;
};

}  // namespace

void walk(const Expression& expression, const ExpressionVisitor& visit) { Walker({}, visit)(expression); }

void walk(std::span<const Statement> statements, const StatementVisitor& visit_statement,
          const ExpressionVisitor& visit_expression) {
  for (const Statement& statement : statements) Walker(visit_statement, visit_expression)(statement);
}

}  // namespace stanc::checked
