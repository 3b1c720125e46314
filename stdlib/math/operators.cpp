// Arithmetic, comparisons and logic on ints, reals and containers of them.
#include "graph/checks.hpp"
#include "math/elementwise.hpp"

namespace stanc {
namespace {

/// Rounds towards zero. Adding 0 turns -0, which is no int, into 0.
Real int_quotient(Real a, Real b) {
  check(b, Domain::NonZero, "the divisor");
  return checked_int(trunc(a / b) + 0.0);
}

Real int_remainder(Real a, Real b) { return a - b * int_quotient(a, b); }

void add_int_arithmetic(Registry& registry) {
  const auto add = [&](const char* name, ScalarFunction function) {
    add_elementwise(registry, name, "int, int => int", function);
  };
  add("add", [](Reals x) { return checked_int(x[0] + x[1]); });
  add("subtract", [](Reals x) { return checked_int(x[0] - x[1]); });
  add("elt_multiply", [](Reals x) { return checked_int(x[0] * x[1] + 0.0); });
  add("divide", binary<int_quotient>);
  add("elt_divide", binary<int_quotient>);
  add("modulus", binary<int_remainder>);
  add_elementwise(registry, "minus", "T => T for T in array[0..7] int",
                  [](Reals x) { return checked_int(0.0 - x[0]); });
}

void add_real_arithmetic(Registry& registry) {
  constexpr std::string_view kElementwise =
      "real, real => real; T, T|real => T for T in vector|row_vector|matrix;"
      "real, T => T for T in vector|row_vector|matrix";
  add_elementwise(registry, "add", kElementwise, binary < operator+>);
  add_elementwise(registry, "subtract", kElementwise, binary<(operator-)>);
  add_elementwise(registry, "elt_multiply", kElementwise, binary < operator*>);
  add_elementwise(registry, "elt_divide", kElementwise, binary < operator/>);
  add_elementwise(registry, "divide",
                  "T, real => T for T in real|vector|row_vector|matrix;"
                  "real, T => T for T in vector|row_vector|matrix",
                  binary < operator/>);
  add_elementwise(registry, "minus", "T => T for T in array[0..7] U for U in real|vector|row_vector|matrix",
                  [](Reals x) { return -x[0]; });
  registry.add(
      "plus", "T => T for T in int|real|complex|vector|row_vector|matrix",
      [](const Call& call) { return call[0]; }, [](Reals x) { return x[0]; });
  add_elementwise(registry, "fma",
                  "real, real, real => real;"
                  "T, T|real, T|real => T for T in vector|row_vector|matrix;"
                  "real, T, T|real => T for T in vector|row_vector|matrix;"
                  "real, real, T => T for T in vector|row_vector|matrix",
                  [](Reals x) { return x[0] * x[1] + x[2]; });
}

void add_logic(Registry& registry) {
  constexpr std::string_view kComparison = "int|real, int|real => int";
  add_elementwise(registry, "logical_eq", kComparison, binary<equal>);
  add_elementwise(registry, "logical_neq", kComparison, binary<not_equal>);
  add_elementwise(registry, "logical_lt", kComparison, [](Reals x) { return x[0] < x[1]; });
  add_elementwise(registry, "logical_lte", kComparison, [](Reals x) { return x[0] <= x[1]; });
  add_elementwise(registry, "logical_gt", kComparison, [](Reals x) { return x[0] > x[1]; });
  add_elementwise(registry, "logical_gte", kComparison, [](Reals x) { return x[0] >= x[1]; });
  add_elementwise(registry, "logical_and", "int, int => int", binary<logical_and>);
  add_elementwise(registry, "logical_or", "int, int => int", binary<logical_or>);
  add_elementwise(registry, "logical_negation", "int => int", unary<logical_not>);
}

}  // namespace

void add_operators(Registry& registry) {
  add_int_arithmetic(registry);
  add_real_arithmetic(registry);
  add_logic(registry);
}

}  // namespace stanc
