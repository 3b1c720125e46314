// A scalar function over many elements. Arithmetic on constants runs as vector instructions.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>

#include "math/elementwise.hpp"

namespace stanc {

inline constexpr std::size_t kMaxArity = 4;

/// Gives each result the function of the arguments' elements at its position; an argument of one element is
/// repeated. `results` may be one of the arguments. For the fast loops, name arithmetic as binary<operator+>.
void map_elements(ScalarFunction function, std::span<const Reals> arguments, std::span<Real> results);
inline void map_elements(ScalarFunction function, std::initializer_list<Reals> arguments,
                         std::span<Real> results) {
  map_elements(function, std::span(arguments.begin(), arguments.size()), results);
}

}  // namespace stanc
