// A Stan program as written, in today's language: removed forms never appear in a parsed tree.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "syntax/source.hpp"

namespace stanc::ast {

struct Expression;
struct Statement;

/// Never null, unless a comment says that the part is optional.
using ExpressionPtr = std::unique_ptr<Expression>;
using StatementPtr = std::unique_ptr<Statement>;
using Expressions = std::vector<Expression>;
using Statements = std::vector<Statement>;

struct Identifier {
  std::string name;
  Span span;
};

// Expressions

enum class Operator : std::uint8_t {
  Or,
  And,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Greater,
  GreaterEqual,
  Add,
  Subtract,
  Multiply,
  Divide,
  Modulo,
  IntDivide,   // %/%
  LeftDivide,  // backslash
  ElementMultiply,
  ElementDivide,
  Power,
  ElementPower,
  Not,
  Negate,
  Plus,
  Transpose,
};

/// The operator as it is typed, such as ".*".
std::string_view spelling(Operator op);

struct IntLiteral {
  int value = 0;  ///< Never negative: -1 is a Unary.
};

struct RealLiteral {
  double value = 0;
};

struct ImaginaryLiteral {
  double value = 0;
};

/// Only as an argument of a Print.
struct StringLiteral {
  std::string text;  ///< Without its quotes.
};

/// A variable, or a function that is passed to a higher-order function.
struct Variable {
  std::string name;
};

struct Call {
  Identifier function;
  Expressions arguments;
  bool has_bar = false;  ///< f(y | ...) or f(y |)
};

/// target()
struct TargetCall {};

/// Not, Negate, Plus or Transpose.
struct Unary {
  Operator op{};
  ExpressionPtr operand;
};

struct Binary {
  Operator op{};
  Span op_span;
  ExpressionPtr left;
  ExpressionPtr right;
};

struct Conditional {
  ExpressionPtr condition;
  ExpressionPtr if_true;
  ExpressionPtr if_false;
};

/// x[i] has only `lower`, an int or an array of ints. In a range either bound is optional: x[:] and x[] have
/// neither.
struct Index {
  Span span;
  bool is_range = false;
  ExpressionPtr lower;
  ExpressionPtr upper;
};

struct Indexed {
  ExpressionPtr base;
  std::vector<Index> indices;
};

/// x.2
struct Projection {
  ExpressionPtr base;
  int position = 0;  ///< As written, so counted from 1, and not yet checked.
};

/// {a, b}, never empty.
struct ArrayLiteral {
  Expressions elements;
};

/// [a, b] or []: a row vector, or a matrix if the elements are row vectors.
struct RowVectorLiteral {
  Expressions elements;
};

/// (a, b) or (a,). On the left of an assignment it unpacks.
struct TupleLiteral {
  Expressions elements;
};

/// Grouping makes no node.
struct Expression {
  using Node = std::variant<IntLiteral, RealLiteral, ImaginaryLiteral, StringLiteral, Variable, Call,
                            TargetCall, Unary, Binary, Conditional, Indexed, Projection, ArrayLiteral,
                            RowVectorLiteral, TupleLiteral>;
  Span span;
  Node node;
  bool parenthesised = false;  ///< The span then includes the parentheses.
  std::uint16_t height = 1;    ///< Levels in this tree, which the parser limits.
};

// Types

enum class TypeName : std::uint8_t {
  Int,
  Real,
  Complex,
  Vector,
  RowVector,
  Matrix,
  ComplexVector,
  ComplexRowVector,
  ComplexMatrix,
  Tuple,
  // The rest are constrained.
  Ordered,
  PositiveOrdered,
  Simplex,
  UnitVector,
  SumToZeroVector,
  SumToZeroMatrix,
  CholeskyFactorCorr,
  CholeskyFactorCov,
  CorrMatrix,
  CovMatrix,
  ColumnStochasticMatrix,
  RowStochasticMatrix,
};

/// The keyword, such as "row_vector".
std::string_view spelling(TypeName name);

/// Each is optional. Bounds never come together with an offset or multiplier; an int has only bounds.
struct Constraint {
  ExpressionPtr lower;
  ExpressionPtr upper;
  ExpressionPtr offset;
  ExpressionPtr multiplier;
};

/// A variable's type: array[dimensions] name<constraint>[sizes]. The parser checks the number of sizes, and
/// that the type can take a constraint, but not that the block allows one.
struct SizedType {
  Span span;
  Expressions dimensions;
  TypeName name{};
  Constraint constraint;
  Expressions sizes;  ///< As written: one for a square matrix type, one or two for cholesky_factor_cov.
  std::vector<SizedType> members;  ///< Of a tuple.
};

/// A type in a function's signature, such as array[,] vector. Its name is never a constrained one.
struct UnsizedType {
  Span span;
  int dimensions = 0;
  TypeName name{};
  std::vector<UnsizedType> members;  ///< Of a tuple.
};

// Statements

struct Declarator {
  Identifier name;
  ExpressionPtr value;  ///< Optional. Never present in the data and parameters blocks.
};

/// real a, b = 1;
struct Declaration {
  SizedType type;
  std::vector<Declarator> variables;
};

/// The target is a Variable under any Indexed and Projection nodes, or a TupleLiteral of targets.
/// `jacobian += x;` is an Assignment too, as `jacobian` may be a variable's name: scope tells them apart.
struct Assignment {
  Expression target;
  std::optional<Operator> op;  ///< Add for +=, and so on.
  Expression value;
};

/// A function called for its effects; `call` holds a Call.
struct CallStatement {
  Expression call;
};

/// target += value;
struct TargetIncrement {
  Expression value;
};

/// T[lower, upper], where either is optional.
struct Truncation {
  Span span;
  ExpressionPtr lower;
  ExpressionPtr upper;
};

/// variate ~ distribution(arguments) T[...];
struct Tilde {
  Expression variate;
  Identifier distribution;
  Expressions arguments;
  std::optional<Truncation> truncation;
};

struct Print {
  enum class Kind : std::uint8_t { Print, Reject, FatalError };
  Kind kind{};
  Expressions arguments;
};

struct Return {
  ExpressionPtr value;  ///< Optional.
};

struct Break {};
struct Continue {};
/// A lone semicolon.
struct Skip {};

struct If {
  Expression condition;
  StatementPtr then_branch;
  StatementPtr else_branch;  ///< Optional.
};

struct While {
  Expression condition;
  StatementPtr body;
};

/// for (variable in lower:upper)
struct For {
  Identifier variable;
  Expression lower;
  Expression upper;
  StatementPtr body;
};

/// for (variable in container)
struct ForEach {
  Identifier variable;
  Expression container;
  StatementPtr body;
};

/// { statements }
struct Compound {
  Statements statements;
};

struct Profile {
  std::string name;
  Statements statements;
};

struct Statement {
  using Node = std::variant<Skip, Declaration, Assignment, CallStatement, TargetIncrement, Tilde, Print,
                            Return, Break, Continue, If, While, For, ForEach, Compound, Profile>;
  Span span;
  Node node;
};

// Programs

struct Argument {
  bool data_only = false;
  UnsizedType type;
  Identifier name;
};

struct Function {
  Span span;
  std::optional<UnsizedType> result;  ///< Nothing for void.
  Identifier name;
  std::vector<Argument> arguments;
  StatementPtr body;  ///< Null in a forward declaration.
};

/// In the order in which a program must have them.
enum class BlockKind : std::uint8_t {
  Functions,
  Data,
  TransformedData,
  Parameters,
  TransformedParameters,
  Model,
  GeneratedQuantities,
};

/// The heading, such as "transformed data".
std::string_view spelling(BlockKind kind);

struct ProgramBlock {
  Span span;
  BlockKind kind{};
  std::vector<Function> functions;  ///< Only in the functions block.
  Statements statements;            ///< Only declarations in the data and parameters blocks.
};

struct Program {
  std::vector<ProgramBlock> blocks;  ///< Those that were written: in order, and each at most once.
};

}  // namespace stanc::ast
