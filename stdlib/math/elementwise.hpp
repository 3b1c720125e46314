// What the vectorised built-ins share: broadcasting, registration and checks on bounds.
#pragma once

#include <string_view>

#include "registry/registry.hpp"

namespace stanc {

using ScalarFunction = Real (*)(Reals arguments);

template <Real (*kFunction)(Real)>
Real unary(Reals x) {
  return kFunction(x[0]);
}
template <Real (*kFunction)(Real, Real)>
Real binary(Reals x) {
  return kFunction(x[0], x[1]);
}
template <Real (*kFunction)(Real, Real, Real)>
Real ternary(Reals x) {
  return kFunction(x[0], x[1], x[2]);
}

/// Throws EvaluationError unless the shapes are equal.
void check_same_shape(const Shape& a, const Shape& b);
/// The shape that all the arguments but lone numbers must share.
Shape broadcast_shape(const Call& call);
/// Applies a function of up to four ints or reals to each element of any containers.
struct Elementwise {
  ScalarFunction function;
  Value operator()(const Call& call) const;
};
void add_elementwise(Registry& registry, const char* name, std::string_view pattern, ScalarFunction function);

/// Rejects where `condition` holds, saying "<what> is <x>, but must be <expected>". Unlike check(), a
/// comparison lets NaN through, as many of Stan's functions do.
void reject_if(Real condition, std::string_view what, Real x, std::string_view expected);
/// Throws EvaluationError for a constant that has overflowed Stan's 32 bits.
Real checked_int(Real x);

void add_operators(Registry& registry);
void add_unary_functions(Registry& registry);
void add_binary_functions(Registry& registry);
void add_complex_functions(Registry& registry);
void add_hypergeometric_functions(Registry& registry);

}  // namespace stanc
