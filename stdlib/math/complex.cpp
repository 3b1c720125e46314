// The built-in operators and functions on complex numbers.
#include "math/complex.hpp"

#include <complex>

#include "graph/primitive.hpp"
#include "math/elementwise.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

using Native = std::complex<double>;

/// The standard library gives the value, with its branch cuts and infinities; the derivative is a formula.
struct Analytic {
  const char* name;
  Native (*value)(Native z);
  Complex (*derivative)(Complex z);
};

template <const Analytic& kFunction>
Complex apply(Complex z) {
  static constexpr auto kValue = [](const double* parts) { return kFunction.value({parts[0], parts[1]}); };
  // The partials follow from the Cauchy-Riemann equations.
  static constexpr Primitive kRealPart{kFunction.name,
                                       [](const double* parts) { return kValue(parts).real(); },
                                       [](std::size_t which, Reals parts, Real) {
                                         const Complex slope = kFunction.derivative(complex_at(parts, 0));
                                         return which == 0 ? slope.re : -slope.im;
                                       }};
  static constexpr Primitive kImaginaryPart{
      kFunction.name, [](const double* parts) { return kValue(parts).imag(); },
      [](std::size_t which, Reals parts, Real) {
        const Complex slope = kFunction.derivative(complex_at(parts, 0));
        return which == 0 ? slope.im : slope.re;
      }};
  return {call(kRealPart, {z.re, z.im}), call(kImaginaryPart, {z.re, z.im})};
}

constexpr Complex kOne{1, 0};

Complex polar(Real modulus, Real angle) { return {modulus * cos(angle), modulus * sin(angle)}; }
Real modulus(Complex z) { return hypot(z.re, z.im); }
Real argument(Complex z) { return atan2(z.im, z.re); }

Complex complex_exp(Complex z) { return polar(exp(z.re), z.im); }
Complex complex_log(Complex z) { return {log(modulus(z)), argument(z)}; }
Complex complex_sin(Complex z) { return {sin(z.re) * cosh(z.im), cos(z.re) * sinh(z.im)}; }
Complex complex_cos(Complex z) { return {cos(z.re) * cosh(z.im), -sin(z.re) * sinh(z.im)}; }
Complex complex_sinh(Complex z) { return {sinh(z.re) * cos(z.im), cosh(z.re) * sin(z.im)}; }
Complex complex_cosh(Complex z) { return {cosh(z.re) * cos(z.im), sinh(z.re) * sin(z.im)}; }

Complex complex_sqrt(Complex z);
Complex complex_tan(Complex z);
Complex complex_tanh(Complex z);
Complex complex_asin(Complex z);
Complex complex_asinh(Complex z);
Complex complex_acosh(Complex z);

// Differentiating an inverse through its own value keeps the derivative on the same branch.
constexpr Analytic kSqrt{"complex_sqrt", [](Native z) { return std::sqrt(z); },
                         [](Complex z) { return kOne / (2 * complex_sqrt(z)); }};
constexpr Analytic kTan{"complex_tan", [](Native z) { return std::tan(z); },
                        [](Complex z) { return kOne + complex_tan(z) * complex_tan(z); }};
constexpr Analytic kTanh{"complex_tanh", [](Native z) { return std::tanh(z); },
                         [](Complex z) { return kOne - complex_tanh(z) * complex_tanh(z); }};
constexpr Analytic kAsin{"complex_asin", [](Native z) { return std::asin(z); },
                         [](Complex z) { return kOne / complex_cos(complex_asin(z)); }};
constexpr Analytic kAcos{"complex_acos", [](Native z) { return std::acos(z); },
                         [](Complex z) { return -kAsin.derivative(z); }};
constexpr Analytic kAtan{"complex_atan", [](Native z) { return std::atan(z); },
                         [](Complex z) { return kOne / (kOne + z * z); }};
constexpr Analytic kAsinh{"complex_asinh", [](Native z) { return std::asinh(z); },
                          [](Complex z) { return kOne / complex_cosh(complex_asinh(z)); }};
constexpr Analytic kAcosh{"complex_acosh", [](Native z) { return std::acosh(z); },
                          [](Complex z) { return kOne / complex_sinh(complex_acosh(z)); }};
constexpr Analytic kAtanh{"complex_atanh", [](Native z) { return std::atanh(z); },
                          [](Complex z) { return kOne / (kOne - z * z); }};

Complex complex_sqrt(Complex z) { return apply<kSqrt>(z); }
Complex complex_tan(Complex z) { return apply<kTan>(z); }
Complex complex_tanh(Complex z) { return apply<kTanh>(z); }
Complex complex_asin(Complex z) { return apply<kAsin>(z); }
Complex complex_asinh(Complex z) { return apply<kAsinh>(z); }
Complex complex_acosh(Complex z) { return apply<kAcosh>(z); }

Complex select(Real condition, Complex if_true, Complex if_false) {
  return {select(condition, if_true.re, if_false.re), select(condition, if_true.im, if_false.im)};
}

Complex complex_pow(Complex base, Complex exponent) {
  const Complex power_of_zero{pow(0, exponent.re), 0};
  return select(logical_or(base.re, base.im), complex_exp(exponent * complex_log(base)), power_of_zero);
}

/// Onto the Riemann sphere, which has one infinity.
Complex project(Complex z) {
  return select(logical_or(is_inf(z.re), is_inf(z.im)), {kInfinity, select(z.im < 0, -0.0, 0.0)}, z);
}

/// Element `index` of a container, or a lone number. Reals become complex.
Complex element(const Value& value, std::size_t index) {
  if (value.shape().rank() == 0) index = 0;
  return is_complex(value.kind()) ? complex_at(value.reals(), index) : Complex{value.reals()[index]};
}

/// `result_at(i)` is element i of the result, a Real or a Complex.
template <class ResultAt>
Value tabulate(const Call& call, ResultAt result_at) {
  Value result(call.result_type.kind, broadcast_shape(call));
  const std::span<Real> reals = result.mutable_reals();
  for (std::size_t i = 0, count = result.shape().count(); i < count; ++i) {
    if constexpr (std::is_same_v<decltype(result_at(i)), Complex>) {
      set_complex(reals, i, result_at(i));
    } else {
      reals[i] = result_at(i);
    }
  }
  return result;
}

template <class Result>
Implementation on_elements(Result (*function)(Complex)) {
  return [function](const Call& call) {
    return tabulate(call, [&](std::size_t i) { return function(element(call[0], i)); });
  };
}

template <class Result>
Implementation on_pairs(Result (*function)(Complex, Complex)) {
  return [function](const Call& call) {
    return tabulate(call, [&](std::size_t i) { return function(element(call[0], i), element(call[1], i)); });
  };
}

Real are_equal(Complex a, Complex b) { return logical_and(equal(a.re, b.re), equal(a.im, b.im)); }

constexpr std::string_view kToSameType =
    "T => T for T in array[0..7] U for U in complex|complex_vector|complex_row_vector|complex_matrix";

void add_complex_operators(Registry& registry) {
  constexpr std::string_view kElementwise =
      "complex, complex => complex; T, T|complex => T for T in "
      "complex_vector|complex_row_vector|complex_matrix;"
      "complex, T => T for T in complex_vector|complex_row_vector|complex_matrix";
  registry.add("add", kElementwise, on_pairs<Complex>(operator+));
  registry.add("subtract", kElementwise, on_pairs<Complex>(operator-));
  registry.add("elt_multiply", kElementwise, on_pairs<Complex>(operator*));
  registry.add("elt_divide", kElementwise, on_pairs<Complex>(operator/));
  registry.add("divide",
               "T, complex => T for T in complex|complex_vector|complex_row_vector|complex_matrix;"
               "complex, T => T for T in complex_vector|complex_row_vector|complex_matrix",
               on_pairs<Complex>(operator/));
  registry.add("minus", kToSameType, on_elements<Complex>(operator-));
  registry.add(
      "pow",
      "complex, complex => complex; T, T|complex => T for T in array[1..8] complex;"
      "complex, T => T for T in array[1..8] complex;"
      "T, T|complex => T for T in array[0..7] U for U in complex_vector|complex_row_vector|complex_matrix;"
      "complex, T => T for T in array[0..7] U for U in complex_vector|complex_row_vector|complex_matrix",
      on_pairs(complex_pow));
  constexpr std::string_view kComparison = "complex, complex|real => int";
  registry.add("logical_eq", kComparison, on_pairs(are_equal));
  registry.add("logical_neq", kComparison,
               on_pairs(+[](Complex a, Complex b) { return logical_not(are_equal(a, b)); }));
}

void add_conversions(Registry& registry) {
  constexpr std::string_view kToReals =
      "array[N] complex => array[N] real for N in 0..7;"
      "array[N] complex_T => array[N] T for T in vector|row_vector|matrix for N in 0..7";
  registry.add("get_real", kToReals, on_elements(+[](Complex z) { return z.re; }));
  registry.add("get_imag", kToReals, on_elements(+[](Complex z) { return z.im; }));
  registry.add("abs", kToReals, on_elements(modulus));
  registry.add("arg", "complex => real", on_elements(argument));
  registry.add("norm", "complex => real", on_elements<Real>(norm));
  registry.add("polar", "real, real => complex",
               on_pairs(+[](Complex a, Complex b) { return polar(a.re, b.re); }));
  registry.add("to_complex", "=> complex", [](const Call&) { return Value::complex(0, 0); });
  registry.add("to_complex", "real => complex", on_elements(+[](Complex z) { return z; }));
  registry.add(
      "to_complex",
      "real, array[N] real => array[N] complex for N in 0..8;"
      "array[N] real, array[N] real|real => array[N] complex for N in 1..8;"
      "real, array[N] T => array[N] complex_T for T in vector|row_vector|matrix for N in 0..7;"
      "array[N] T, array[N] T|real => array[N] complex_T for T in vector|row_vector|matrix for N in 0..7",
      on_pairs(+[](Complex a, Complex b) {
        return Complex{a.re, b.re};
      }));
}

}  // namespace

void add_complex_functions(Registry& registry) {
  add_complex_operators(registry);
  add_conversions(registry);
  registry.add("conj", kToSameType, on_elements<Complex>(conj));
  const auto add = [&](const char* name, Complex (*function)(Complex)) {
    registry.add(name, "complex => complex", on_elements(function));
  };
  add("proj", project);
  add("exp", complex_exp);
  add("log", complex_log);
  add("log10", [](Complex z) { return complex_log(z) / std::numbers::ln10; });
  add("sqrt", complex_sqrt);
  add("sin", complex_sin);
  add("cos", complex_cos);
  add("tan", complex_tan);
  add("sinh", complex_sinh);
  add("cosh", complex_cosh);
  add("tanh", complex_tanh);
  add("asin", complex_asin);
  add("acos", apply<kAcos>);
  add("atan", apply<kAtan>);
  add("asinh", complex_asinh);
  add("acosh", complex_acosh);
  add("atanh", apply<kAtanh>);
}

}  // namespace stanc
