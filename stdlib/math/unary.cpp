// The built-in functions of one real, with Stan's argument checks.
#include <climits>

#include "graph/checks.hpp"
#include "math/elementwise.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

constexpr std::string_view kVectorised =
    "array[N] int => array[N] real for N in 0..7;"
    "T => T for T in array[0..7] U for U in real|vector|row_vector|matrix";
constexpr std::string_view kArgument = "the argument";

template <Real (*kFunction)(Real), Domain kDomain>
Real within(Reals x) {
  check(x[0], kDomain, kArgument);
  return kFunction(x[0]);
}

Real checked_acosh(Real x) {
  reject_if(x < 1, kArgument, x, "at least 1");
  return acosh(x);
}

Real checked_atanh(Real x) {
  reject_if(abs(x) > 1, kArgument, x, "between -1 and 1");
  return atanh(x);
}

Real checked_log1p(Real x) {
  reject_if(x < -1, kArgument, x, "at least -1");
  return log1p(x);
}

Real checked_log1m(Real x) {
  reject_if(x > 1, kArgument, x, "at most 1");
  return log1m(x);
}

Real checked_tgamma(Real x) {
  reject_if(logical_and(x <= 0, equal(x, floor(x))), kArgument, x, "neither 0 nor a negative whole number");
  return tgamma(x);
}

Real checked_inv_erfc(Real x) {
  reject_if(logical_or(x < 0, 2 < x), kArgument, x, "between 0 and 2");
  return inv_erfc(x);
}

Real std_normal_log_qf(Real log_p) {
  reject_if(logical_not(log_p <= 0), "the log probability", log_p, "at most 0");
  return inv_log_Phi(log_p);
}

constexpr double kLambertBranchPoint = -1 / std::numbers::e;

Real checked_lambert_w0(Real x) {
  reject_if(x < kLambertBranchPoint, kArgument, x, "at least -1/e");
  return lambert_w0(x);
}

Real checked_lambert_wm1(Real x) {
  reject_if(logical_or(x < kLambertBranchPoint, 0 < x), kArgument, x, "between -1/e and 0");
  return lambert_wm1(x);
}

Real to_int(Real x) {
  reject_if(logical_not(logical_and(x > INT_MIN - 1.0, x < INT_MAX + 1.0)), kArgument, x,
            "within the range of an int");
  return trunc(x) + 0.0;
}

Real Phi_approx(Real x) { return inv_logit(x * (0.07056 * square(x) + 1.5976)); }

struct NamedFunction {
  const char* name;
  ScalarFunction function;
};

constexpr NamedFunction kVectorisedFunctions[] = {
    {"floor", unary<floor>},
    {"ceil", unary<ceil>},
    {"round", unary<round>},
    {"trunc", unary<trunc>},

    {"square", unary<square>},
    {"sqrt", unary<sqrt>},
    {"cbrt", unary<cbrt>},
    {"inv", [](Reals x) { return 1 / x[0]; }},
    {"inv_sqrt", [](Reals x) { return 1 / sqrt(x[0]); }},
    {"inv_square", [](Reals x) { return 1 / square(x[0]); }},

    {"exp", unary<exp>},
    {"exp2", [](Reals x) { return pow(2, x[0]); }},
    {"expm1", unary<expm1>},
    {"log", unary<log>},
    {"log2", unary<log2>},
    {"log10", unary<log10>},
    {"log1p", unary<checked_log1p>},
    {"log1m", unary<checked_log1m>},
    {"log1p_exp", unary<log1p_exp>},
    {"log1m_exp", unary<log1m_exp>},

    {"sin", unary<sin>},
    {"cos", unary<cos>},
    {"tan", unary<tan>},
    {"asin", unary<asin>},
    {"acos", unary<acos>},
    {"atan", unary<atan>},
    {"sinh", unary<sinh>},
    {"cosh", unary<cosh>},
    {"tanh", unary<tanh>},
    {"asinh", unary<asinh>},
    {"acosh", unary<checked_acosh>},
    {"atanh", unary<checked_atanh>},

    {"logit", unary<logit>},
    {"inv_logit", unary<inv_logit>},
    {"log_inv_logit", unary<log_inv_logit>},
    {"log1m_inv_logit", unary<log1m_inv_logit>},
    {"inv_cloglog", [](Reals x) { return -expm1(-exp(x[0])); }},

    {"erf", unary<erf>},
    {"erfc", unary<erfc>},
    {"inv_erfc", unary<checked_inv_erfc>},
    {"Phi", within<Phi, Domain::NotNan>},
    {"Phi_approx", unary<Phi_approx>},
    {"inv_Phi", within<inv_Phi, Domain::Probability>},
    {"std_normal_qf", within<inv_Phi, Domain::Probability>},
    {"std_normal_log_qf", unary<std_normal_log_qf>},

    {"tgamma", unary<checked_tgamma>},
    {"lgamma", unary<lgamma>},
    {"digamma", unary<digamma>},
    {"trigamma", unary<trigamma>},
    {"lambert_w0", unary<checked_lambert_w0>},
    {"lambert_wm1", unary<checked_lambert_wm1>},
};

}  // namespace

void add_unary_functions(Registry& registry) {
  for (const auto& [name, function] : kVectorisedFunctions)
    add_elementwise(registry, name, kVectorised, function);
  add_elementwise(registry, "abs", "T => T for T in array[0..7] U for U in int|real|vector|row_vector|matrix",
                  unary<abs>);
  add_elementwise(registry, "to_int", "array[N] int|array[N] real => array[N] int for N in 0..7",
                  unary<to_int>);
  add_elementwise(registry, "is_nan", "real => int", unary<is_nan>);
  add_elementwise(registry, "is_inf", "real => int", unary<is_inf>);
  add_elementwise(registry, "int_step", "int|real => int", [](Reals x) { return x[0] > 0; });
  add_elementwise(registry, "step", "real => real", [](Reals x) { return logical_not(x[0] < 0); });
}

}  // namespace stanc
