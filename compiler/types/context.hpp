// What the checker knows at one point of a program: the names in scope, the block or function that it is in,
// and what it has reported so far.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "syntax/ast.hpp"
#include "syntax/diagnostic.hpp"
#include "types/checked_program.hpp"
#include "types/type_rules.hpp"

namespace stanc::checker {

using namespace checked;
using Expressions = std::vector<Expression>;
using Statements = std::vector<Statement>;

/// Abandons the piece of the program being checked, up to the nearest Context::attempt().
[[noreturn]] void fail(Span span, std::string message, std::string hint = {});

struct Parameter {
  Type type;
  bool data_only = false;
  std::string_view name = {};
};

struct UserFunction {
  /// The definition, or a forward declaration until that is seen.
  const ast::Function* source;
  std::vector<Parameter> parameters;
  std::optional<Type> result;
};

struct Binding {
  Slot slot;
  bool is_data;
  bool was_read = false;
};

class Context {
 public:
  Context(const ast::Program& source, const Registry& registry, Program& program, Diagnostics& diagnostics)
      : source(source), registry(registry), program(program), diagnostics_(diagnostics) {}

  const ast::Program& source;
  const Registry& registry;
  bool allows_undefined = false;
  Program& program;

  /// In the order of Program::functions.
  std::vector<UserFunction> functions;
  std::unordered_map<std::string_view, std::vector<FunctionIndex>> functions_by_name;
  /// The sites of each `/` between ints.
  std::vector<SiteId> integer_divisions;

  // Where the checker is.

  /// Null outside functions, and then `block` counts.
  Function* function = nullptr;
  Origin block = Origin::Data;
  int loop_depth = 0;
  /// Within the sizes of a variable that is read or written out, which must be known before any draw.
  bool in_fixed_size = false;

  bool in_block(Origin origin) const { return function == nullptr && block == origin; }
  bool in_function(Suffix suffix) const { return function != nullptr && suffix_of(function->name) == suffix; }
  /// "the model block" or "the function 'f'"
  std::string here() const;

  // Names.

  /// Takes the names declared during its life out of scope.
  class NameScope {
   public:
    explicit NameScope(Context& context) : context_(context), outer_count_(context.declared_.size()) {}
    NameScope(const NameScope&) = delete;
    NameScope& operator=(const NameScope&) = delete;
    ~NameScope();

   private:
    Context& context_;
    std::size_t outer_count_;
  };

  std::vector<Variable>& frame() const { return function ? function->frame : program.globals; }
  /// Reports a name that is taken or not allowed, and carries on.
  Slot declare(const ast::Identifier& name, Type type, Origin origin, bool data_only = false);
  /// Null if no such variable is in scope.
  Binding* find_variable(std::string_view name);
  std::span<const std::string_view> variables_in_scope() const { return declared_; }
  std::span<const FunctionIndex> find_functions(std::string_view name) const;

  // Making nodes.

  Expression expression(decltype(Expression::node) node, Type type, Span span, bool is_data = true);
  Statement statement(decltype(Statement::node) node, Span span);
  /// Wraps `value` in a Promotion unless it has that type already.
  Expression promoted(Expression value, const Type& to);
  Slot temporary(const Type& type, Span span);
  /// Appends a Let to `out` unless `value` is a variable or a literal. The result can be given to repeat().
  Expression evaluated_once(Expression value, Statements& out);
  Expression repeat(const Expression& variable_or_literal);

  // Reporting.

  /// Runs `step`, and reports its failure if it fails. Returns whether it succeeded.
  bool attempt(const std::function<void()>& step);
  /// Says the same thing about the same place, or about the same unknown name, only once.
  void report(Diagnostic diagnostic);
  bool gave_up() const { return error_count_ >= kMaxErrors || repeat_count_ >= kMaxRepeats; }
  /// Further warnings are dropped.
  bool has_warned_enough() const { return warning_count_ >= kMaxWarnings; }
  /// An expression's source in quotes, or `otherwise` if that is long or is not one line of ASCII.
  std::string quote(Span span, std::string_view otherwise = "this") const;
  /// "line 12", with the file's name if it is an included one.
  std::string line_of(Span span) const;

 private:
  static constexpr int kMaxErrors = 20;
  /// Each failure may search every name for a suggestion, so even those that are not shown are limited.
  static constexpr int kMaxRepeats = 100;
  static constexpr int kMaxWarnings = 100;

  SiteId new_site(Span span);
  /// Counts an expression or variable of this type, and gives up if they outgrow the program's text.
  void count_growth(const Type& type, Span span);

  Diagnostics& diagnostics_;
  int error_count_ = 0;
  int repeat_count_ = 0;
  int warning_count_ = 0;
  std::size_t growth_ = 0;
  std::unordered_map<std::string_view, Binding> bindings_;
  std::vector<std::string_view> declared_;
};

ExpressionPtr boxed(Expression expression);
std::vector<Type> types_of(std::span<const Expression> expressions);
bool all_data(std::span<const Expression> expressions);
/// Whether one field of a tuple counts as data, which it may although another does not.
bool field_is_data(const Expression& tuple, std::size_t field);
/// "transformed data"
std::string_view block_name(Origin block);

}  // namespace stanc::checker
