#include "math/element_loops.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include "graph/lane_math.hpp"

namespace stanc {
namespace {

template <class Operation>
void map_constants(Reals left, Reals right, std::span<Real> results) {
  const auto loop = [out = results.data(), count = results.size()](auto first, auto second) {
#pragma omp simd
    for (std::size_t i = 0; i < count; ++i)
      reinterpret_cast<double*>(out)[i] = Operation()(first(i), second(i));
  };
  const auto each = [](Reals x) { return [x = as_doubles(x).data()](std::size_t i) { return x[i]; }; };
  const auto only = [](Reals x) { return [x = x[0].constant()](std::size_t) { return x; }; };
  if (left.size() == 1) return loop(only(left), each(right));
  if (right.size() == 1) return loop(each(left), only(right));
  loop(each(left), each(right));
}

using ConstantLoop = void (*)(Reals left, Reals right, std::span<Real> results);

ConstantLoop constant_loop_of(ScalarFunction function) {
  constexpr std::array<std::pair<ScalarFunction, ConstantLoop>, 4> kLoops = {{
      {binary < operator+>, map_constants<std::plus<>>},
      {binary<(operator-)>, map_constants<std::minus<>>},
      {binary < operator*>, map_constants<std::multiplies<>>},
      {binary < operator/>, map_constants<std::divides<>>},
  }};
  for (const auto& [known, loop] : kLoops) {
    if (known == function) return loop;
  }
  return nullptr;
}

}  // namespace

void map_elements(ScalarFunction function, std::span<const Reals> arguments, std::span<Real> results) {
  const std::size_t arity = arguments.size();
  if (arity == 1 && arguments[0].size() == results.size()) {
    if (function == unary<exp> && arguments[0].data() != results.data() && all_constant(arguments[0])) {
      const double* const x = as_doubles(arguments[0]).data();
      return lanes::exact_exp(&x, reinterpret_cast<double*>(results.data()), results.size());
    }
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = function(arguments[0].subspan(i, 1));
    return;
  }
  const ConstantLoop loop = constant_loop_of(function);
  if (loop != nullptr && std::ranges::all_of(arguments, all_constant))
    return loop(arguments[0], arguments[1], results);
  std::array<Real, kMaxArity> scalars;
  for (std::size_t i = 0; i < results.size(); ++i) {
    for (std::size_t k = 0; k < arity; ++k) scalars[k] = arguments[k][arguments[k].size() == 1 ? 0 : i];
    results[i] = function(Reals(scalars.data(), arity));
  }
}

}  // namespace stanc
