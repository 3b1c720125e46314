// A program that has passed the checker, in the form that the evaluator walks. Names are frame slots, calls
// are overloads, and every promotion is a node, so an operand always has exactly the type that its user
// wants.
//
// Much of the surface language is gone:
//   a + b, -a, !a, a', a %/% b    BuiltinCall of add, minus, logical_negation, transpose, divide
//   x[i] += e                     x[i] = x[i] + e
//   a[i][j]                       a[i, j], wherever the earlier indices are all single
//   y ~ normal(mu, s)             TargetIncrement of normal_lpdf(y, mu, s); _lupdf is _lpdf too
//   y ~ normal(mu, s) T[a, b]     Lets of the operands, the increment above, TruncationBounds, and an
//   ordinary
//                                 increment (in a For, if need be) by minus the log of the mass within the
//                                 bounds
//   profile("name") { ... }       its Scope
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "registry/registry.hpp"
#include "syntax/source.hpp"
#include "transforms/transforms.hpp"

namespace stanc::checked {

/// A position in the current frame: Function::frame inside a function, else Program::globals. Functions see
/// no globals. Each declaration has a slot to itself.
using Slot = std::uint32_t;
/// A position in Program::functions.
using FunctionIndex = std::uint32_t;
/// Dense and unique among a program's expressions and statements; a position in Program::sites.
using SiteId = std::uint32_t;

/// Where a variable is declared. The first six are the top levels of the program's blocks, in order.
enum class Origin : std::uint8_t {
  Data,
  TransformedData,
  Parameters,
  TransformedParameters,
  Model,
  GeneratedQuantities,
  Local,
  LoopVariable,
  Argument,
  /// Made by the checker.
  Temporary,
};
inline constexpr std::size_t kBlockCount = 6;

struct Variable {
  std::string name;
  Type type;
  Origin origin;
  Span span;
  /// It has no columns, whatever its origin. See Imputation.
  bool is_hidden = false;
};

// ---- Expressions ----

struct Expression;
/// Null only where a comment says so.
using ExpressionPtr = std::unique_ptr<Expression>;

/// An int or a real.
struct Literal {
  double value;
};
struct ImaginaryLiteral {
  double value;
};
struct Read {
  Slot slot;
};
/// To the type of the expression that holds this node.
struct Promotion {
  ExpressionPtr operand;
};

struct BuiltinCall {
  std::string name;
  const Overload* overload;
  std::vector<Expression> arguments;
  /// A _jacobian function, which needs Call::log_jacobian.
  bool adds_jacobian = false;
};
struct UserCall {
  FunctionIndex function;
  std::vector<Expression> arguments;
};
/// The functions are taken out of the arguments. The fixed arguments are promoted to the solver's types, and
/// those that it passes on are as written: a Callback promotes what it is given.
struct HigherOrderCall {
  std::string name;
  const Implementation* implementation;
  std::vector<FunctionIndex> callbacks;
  std::vector<Expression> arguments;
};

/// && or ||, of ints. The right side is evaluated only if the left does not decide.
struct ShortCircuit {
  bool is_and;
  ExpressionPtr left, right;
};
/// The condition is an int.
struct Conditional {
  ExpressionPtr condition, if_true, if_false;
};

/// Counts from 1, as in the source.
struct Index {
  enum class Form : std::uint8_t {
    /// `first` is an int.
    Single,
    /// `first` is an array[] int.
    Multiple,
    /// first:last, where either or both may be null.
    Range,
  };
  Form form;
  ExpressionPtr first, last;
};
/// There are at least one index and at most as many as the base has dimensions.
struct Indexing {
  ExpressionPtr base;
  std::vector<Index> indices;
};
/// The base is a lone tuple, and `field` counts from 0.
struct FieldAccess {
  ExpressionPtr base;
  std::size_t field;
};

/// {a, b}: one or more elements of one type.
struct ArrayLiteral {
  std::vector<Expression> elements;
};
/// [a, b]: a row vector of any number of reals, or a matrix of row vectors; or their complex counterparts.
struct RowLiteral {
  std::vector<Expression> elements;
};
struct TupleLiteral {
  std::vector<Expression> fields;
};
/// target()
struct TargetValue {};

struct Expression {
  std::variant<Literal, ImaginaryLiteral, Read, Promotion, BuiltinCall, UserCall, HigherOrderCall,
               ShortCircuit, Conditional, Indexing, FieldAccess, ArrayLiteral, RowLiteral, TupleLiteral,
               TargetValue>
      node;
  /// Meaningless for the call of a void function.
  Type type;
  Span span;
  SiteId id = 0;
  /// Whether Stan counts it as data. Locals of transformed data and generated quantities are, and so are all
  /// ints, so this does not say that the value is a constant.
  bool is_data = true;
};

// ---- Statements ----

struct Statement;
using StatementPtr = std::unique_ptr<Statement>;

struct SizedType {
  Type type;
  /// Ints, one for each axis of the value's Shape: the array's, then a vector's one or a matrix's two (also
  /// where the source gives one). A tuple has only the array's.
  std::vector<Expression> sizes = {};
  ConstraintKind constraint = ConstraintKind::None;
  /// Null if absent. Not promoted: each is an int, a real, or has the type of the variable.
  ExpressionPtr lower = {}, upper = {}, offset = {}, multiplier = {};
  /// Of a tuple. Their types and sizes leave out the array dimensions of this one.
  std::vector<SizedType> fields = {};
};

struct Declaration {
  Slot slot;
  SizedType type;
  /// Null if absent.
  ExpressionPtr initial;
};
/// Sets a temporary to a value of any size.
struct Let {
  Slot slot;
  Expression value;
};

/// A variable or a part of one.
struct Place {
  /// Indices, or the number of a tuple's field from 0. Two lists of indices never follow each other, and only
  /// the last step can hold an index that is not single.
  using Step = std::variant<std::vector<Index>, std::size_t>;
  Slot slot;
  std::vector<Step> path;
  Type type;
  Span span;
};
/// The value has the place's type, and may read the variable that it overwrites.
struct Assignment {
  Place place;
  Expression value;
};
/// (a, (b, c)) = value is a Scope with a Let of the value, then an Assignment from each field in turn.

/// target += value. The value is an int, a real or a container of them, to be summed.
struct TargetIncrement {
  Expression value;
  /// jacobian += value
  bool is_jacobian = false;
};
/// The density is zero unless every element of the variate is within the bounds, which are inclusive.
struct TruncationBounds {
  Expression variate;
  /// An int or a real. Null if absent.
  ExpressionPtr lower, upper;
};
/// A UserCall of a void function.
struct CallStatement {
  Expression call;
};
struct Message {
  enum class Action : std::uint8_t { Print, Reject, FatalError };
  Action action;
  std::vector<std::variant<std::string, Expression>> parts;
};

struct Scope {
  std::vector<Statement> statements;
};
/// Conditions are ints.
struct If {
  Expression condition;
  /// `otherwise` may be null.
  StatementPtr then, otherwise;
};
struct While {
  Expression condition;
  StatementPtr body;
};
struct For {
  Slot variable;
  Expression first, last;
  StatementPtr body;
};
/// Over an array's first dimension, a vector's elements, or a matrix's elements row by row.
struct ForEach {
  Slot variable;
  Expression container;
  StatementPtr body;
};
struct Break {};
struct Continue {};
struct Return {
  /// Null in a void function.
  ExpressionPtr value;
};

struct Statement {
  std::variant<Declaration, Let, Assignment, TargetIncrement, TruncationBounds, CallStatement, Message, Scope,
               If, While, For, ForEach, Break, Continue, Return>
      node;
  Span span;
  SiteId id = 0;
};

inline std::optional<Slot> declared_by(const Statement& statement) {
  if (const auto* declaration = std::get_if<Declaration>(&statement.node)) return declaration->slot;
  if (const auto* let = std::get_if<Let>(&statement.node)) return let->slot;
  return std::nullopt;
}

// ---- Programs ----

/// What a function can do, itself or through the functions that it calls or passes on.
struct SideEffects {
  bool draws = false;
  bool prints = false;
  bool reads_target = false;
  bool adds_target = false;
  bool adds_jacobian = false;

  friend bool operator==(const SideEffects&, const SideEffects&) = default;
};

struct Function {
  std::string name;
  /// The first `argument_count` slots are the arguments, which are never assigned to.
  std::vector<Variable> frame;
  std::size_t argument_count = 0;
  /// Absent for void.
  std::optional<Type> result;
  std::vector<Statement> body;
  SideEffects effects;
  Span span;
};

/// A variable of the data with missing cells. data/imputation.hpp rewrites a program to have these.
struct Imputation {
  /// It has placeholders at the `gaps`, which are positions in Value::reals().
  Slot data;
  std::vector<std::uint32_t> gaps;
  /// The parameter that is an array of those cells, if any, and the names of its columns.
  std::optional<Slot> cells = {};
  std::vector<std::string> columns = {};
  /// Whether the cells are outcomes that nothing reads, and are drawn once the rest is known.
  bool is_drawn = false;
};

struct Program {
  std::shared_ptr<const Sources> sources;
  std::vector<Function> functions;
  /// Every variable outside functions, the blocks' locals too, in order of declaration.
  std::vector<Variable> globals;
  /// The Declarations directly in a block, and only those, are of variables with that block's Origin. The
  /// data and parameters blocks hold nothing else.
  std::array<std::vector<Statement>, kBlockCount> blocks;
  /// The source of each expression and statement, by id.
  std::vector<Span> sites;
  std::vector<Imputation> imputations = {};
  /// If any cells are drawn, they are no parameters here, but are in this twin, which gives the outputs.
  std::shared_ptr<const Program> with_drawn_cells = {};

  const std::vector<Statement>& block(Origin origin) const {
    return blocks[static_cast<std::size_t>(origin)];
  }
};

}  // namespace stanc::checked
