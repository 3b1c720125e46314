// The table of built-in functions: for each name, its signatures and their implementations.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/value.hpp"
#include "registry/type.hpp"

namespace stanc {

/// A user's function, passed to a solver. It promotes its arguments, may be called from any thread and in any
/// recording, and stays valid as long as the model does.
using Callback = std::function<Value(std::span<const Value> arguments)>;

/// One call of a built-in. Arguments have been promoted to the signature's types.
struct Call {
  /// Without the functions, which are in `callbacks`.
  std::span<const Value> arguments;
  const Type& result_type;
  std::span<const Callback> callbacks = {};
  /// A _jacobian function adds its term here.
  Real* log_jacobian = nullptr;

  const Value& operator[](std::size_t index) const { return arguments[index]; }
  std::size_t size() const { return arguments.size(); }
};

/// Throws Rejection or EvaluationError; the caller adds the function's name and the place in the program.
using Implementation = std::function<Value(const Call&)>;

struct Signature {
  std::vector<Type> arguments;
  Type result;
};

/// "(int, vector) => real"
std::string to_string(const Signature& signature);

/// Signatures are expanded only when their name is looked up, which keeps start-up short.
using SignatureSource = std::function<std::vector<Signature>()>;

/// Expands a pattern. Clauses are separated by ';'. An argument lists alternatives with '|', and every
/// combination counts. `for T in A|B` repeats a clause, and `array[0..2] T` stands for T, array[] T and
/// array[,] T. `reals` is real|vector|row_vector|array[] real, `ints` is int|array[] int, and `vectors` is
/// vector|row_vector|array[] vector|array[] row_vector.
///   "ints, reals => real"
///   "T, int => T for T in vector|row_vector|array[1..3] real; matrix => real"
/// A clause may have several `for`s, the last outermost, and one may run over ranks:
///   "array[N] complex_T => array[N] T for T in vector|matrix for N in 0..7"
std::vector<Signature> expand_signatures(std::string_view pattern);

struct Overload {
  Signature signature;
  const Implementation* implementation;
  /// Set where every argument and the result is a lone int or real, so that callers need build no Values.
  Real (*on_scalars)(Reals arguments) = nullptr;
};

/// Operators go by their function names: add, subtract, multiply, divide, modulus, elt_multiply, elt_divide,
/// pow (also .^), mdivide_left, minus, plus, transpose, logical_lt and the like.
class Registry {
 public:
  Registry();
  ~Registry();

  /// A name may be added several times. `pattern` must be a literal. `on_scalars`, if given, must agree with
  /// `implementation` on the all-scalar signatures.
  void add(std::string name, std::string_view pattern, Implementation implementation,
           Real (*on_scalars)(Reals) = nullptr);
  void add(std::string name, SignatureSource signatures, Implementation implementation,
           Real (*on_scalars)(Reals) = nullptr);
  /// A function that takes functions. The checker has its typing rule.
  void add_higher_order(std::string name, Implementation implementation);

  /// Empty for an unknown or higher-order name. Thread-safe, and the result stays valid.
  std::span<const Overload> overloads(std::string_view name) const;
  /// Null unless the name is a higher-order function.
  const Implementation* higher_order(std::string_view name) const;
  bool contains(std::string_view name) const;
  /// In alphabetical order.
  std::vector<std::string> names() const;

 private:
  struct Table;
  std::unique_ptr<Table> table_;
};

/// Every built-in function.
const Registry& standard_library();

}  // namespace stanc
