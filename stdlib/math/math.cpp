#include "math/math.hpp"

#include "math/elementwise.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

template <const double& kValue>
Real constant(Reals /*none*/) {
  return kValue;
}

constexpr double kMinusInfinity = -kInfinity;
constexpr double kMachinePrecision = std::numeric_limits<double>::epsilon();

void add_constants(Registry& registry) {
  const auto add = [&](const char* name, ScalarFunction value) {
    add_elementwise(registry, name, "=> real", value);
  };
  add("pi", constant<std::numbers::pi>);
  add("e", constant<std::numbers::e>);
  add("sqrt2", constant<std::numbers::sqrt2>);
  add("log2", constant<std::numbers::ln2>);
  add("log10", constant<std::numbers::ln10>);
  add("not_a_number", constant<kNaN>);
  add("positive_infinity", constant<kInfinity>);
  add("negative_infinity", constant<kMinusInfinity>);
  add("machine_precision", constant<kMachinePrecision>);
}

}  // namespace

void add_math(Registry& registry) {
  add_operators(registry);
  add_unary_functions(registry);
  add_binary_functions(registry);
  add_complex_functions(registry);
  add_hypergeometric_functions(registry);
  add_constants(registry);
}

}  // namespace stanc
