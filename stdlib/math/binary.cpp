// The built-in functions of two or three reals, with Stan's argument checks.
#include "graph/checks.hpp"
#include "math/elementwise.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

constexpr std::string_view kIntsOrReals =
    "int|real, int|real => real;"
    "array[N] T, array[N] T|int|real => array[N] real for T in int|real for N in 1..8;"
    "int|real, array[N] int|array[N] real => array[N] real for N in 1..8;"
    "T, T|int|real => T for T in array[0..7] U for U in vector|row_vector|matrix;"
    "int|real, T => T for T in array[0..7] U for U in vector|row_vector|matrix";

constexpr std::string_view kRealsOnly =
    "real, real => real;"
    "T, T|real => T for T in array[1..8] real|array[0..7] vector|array[0..7] row_vector|array[0..7] matrix;"
    "real, T => T for T in array[1..8] real|array[0..7] vector|array[0..7] row_vector|array[0..7] matrix";

/// The ints are one for all the elements, or an array with one for each.
constexpr std::string_view kIntThenReal =
    "int, T => T for T in array[0..8] real|array[0..7] vector|array[0..7] row_vector|array[0..7] matrix;"
    "array[N] int, real => array[N] real for N in 1..7;"
    "array[N] int, array[N] real => array[N] real for N in 1..8;"
    "array[N] array[] int, array[N] T => array[N] T for T in vector|row_vector for N in 0..7;"
    "array[N] array[,] int, array[N] matrix => array[N] matrix for N in 0..7";

constexpr std::string_view kIntsOnly =
    "int, int => int; T, T|int => T for T in array[1..7] int; int, T => T for T in array[1..7] int";

constexpr std::string_view kFirst = "the first argument";
constexpr std::string_view kSecond = "the second argument";

/// Registers a function of a real and an int, whose signatures mirror kIntThenReal.
void add_real_then_int(Registry& registry, const char* name, ScalarFunction function) {
  const SignatureSource mirrored = [] {
    std::vector<Signature> signatures = expand_signatures(kIntThenReal);
    for (Signature& signature : signatures) std::swap(signature.arguments[0], signature.arguments[1]);
    return signatures;
  };
  registry.add(name, mirrored, Elementwise{function}, function);
}

template <Real (*kFunction)(Real, Real), Domain kFirstDomain, Domain kSecondDomain>
Real within(Reals x) {
  if (kFirstDomain != Domain::Any) check(x[0], kFirstDomain, kFirst);
  if (kSecondDomain != Domain::Any) check(x[1], kSecondDomain, kSecond);
  return kFunction(x[0], x[1]);
}

template <Real (*kFunction)(Real, Real)>
Real of_positive_first(Reals x) {
  reject_if(x[0] <= 0, kFirst, x[0], "positive");
  return kFunction(x[0], x[1]);
}

template <Real (*kFunction)(Real, Real)>
Real of_non_negative_second(Real a, Real x) {
  reject_if(x < 0, kSecond, x, "non-negative");
  return kFunction(a, x);
}

Real fdim(Real x, Real y) { return select(x <= y, 0, x - y); }

/// Unlike lmultiply(), this stays NaN for a negative y where x is the constant 0.
Real strict_lmultiply(Real x, Real y) {
  return x.is(0) ? select(equal(y, 0), 0, x * log(y)) : lmultiply(x, y);
}

Real checked_lbeta(Real a, Real b) {
  reject_if(a < 0, kFirst, a, "non-negative");
  return of_non_negative_second<lbeta>(a, b);
}

Real checked_lchoose(Real n, Real k) {
  reject_if(n < -1, kFirst, n, "at least -1");
  reject_if(logical_or(k < -1, n + 1 < k), kSecond, k, "between -1 and the first argument plus 1");
  return lchoose(n, k);
}

Real choose(Real n, Real k) { return checked_int(round(exp(lchoose(n, k)))); }

Real falling_factorial(Real x, Real n) { return rising_factorial(x - (n - 1), n); }

template <Real (*kFactorial)(Real, Real)>
void add_factorial(Registry& registry, const char* name) {
  constexpr ScalarFunction kOnReals = within<kFactorial, Domain::NotNan, Domain::NonNegative>;
  add_real_then_int(registry, name, kOnReals);
  add_elementwise(registry, name, kIntsOnly, [](Reals x) { return checked_int(kOnReals(x)); });
}

Real binary_log_loss(Real outcome, Real p) { return -select(outcome, log(p), log1m(p)); }

Real checked_inc_beta(Real a, Real b, Real x) {
  check(a, Domain::NonNegative, kFirst);
  check(b, Domain::NonNegative, kSecond);
  check(x, Domain::Probability, "the third argument");
  return inc_beta(a, b, x);
}

Real checked_inv_inc_beta(Real a, Real b, Real p) {
  check(a, Domain::Positive, kFirst);
  check(b, Domain::Positive, kSecond);
  check(p, Domain::Probability, "the probability");
  return inv_inc_beta(a, b, p);
}

Real checked_log_mix(Real theta, Real a, Real b) {
  check(theta, Domain::Probability, "the mixing proportion");
  check(a, Domain::NotNan, "the first log density");
  check(b, Domain::NotNan, "the second log density");
  return log_mix(theta, a, b);
}

void add_on_ints_or_reals(Registry& registry) {
  const auto add = [&](const char* name, ScalarFunction function) {
    add_elementwise(registry, name, kIntsOrReals, function);
  };
  add("pow", binary<power>);
  add("fmin", binary<fmin>);
  add("fmax", binary<fmax>);
  add("fdim", binary<fdim>);
  add("fmod", binary<fmod>);
  add("hypot", binary<hypot>);
  add("atan2", binary<atan2>);
  add("lmultiply", binary<strict_lmultiply>);
  add("log_sum_exp", binary<log_sum_exp>);
  add("log_diff_exp", binary<log_diff_exp>);
  add("log_inv_logit_diff", binary<log_inv_logit_diff>);
  add("beta", [](Reals x) { return exp(lbeta(x[0], x[1])); });
  add("lbeta", binary<checked_lbeta>);
  add("lchoose", binary<checked_lchoose>);
  add("log_rising_factorial", of_positive_first<log_rising_factorial>);
  add("log_falling_factorial", of_positive_first<log_falling_factorial>);
  add("log_modified_bessel_first_kind",
      within<log_modified_bessel_first_kind, Domain::NonNegative, Domain::NonNegative>);
}

void add_on_int_then_real(Registry& registry) {
  const auto add = [&](const char* name, ScalarFunction function) {
    add_elementwise(registry, name, kIntThenReal, function);
  };
  add("bessel_first_kind", within<bessel_first_kind, Domain::Any, Domain::NotNan>);
  add("bessel_second_kind", binary<of_non_negative_second<bessel_second_kind>>);
  add("modified_bessel_first_kind", within<modified_bessel_first_kind, Domain::Any, Domain::NotNan>);
  add("modified_bessel_second_kind", binary<of_non_negative_second<modified_bessel_second_kind>>);
  add("binary_log_loss", binary<binary_log_loss>);
  add("lmgamma", [](Reals x) { return lmgamma(decide_int(x[0]), x[1]); });
}

}  // namespace

void add_binary_functions(Registry& registry) {
  add_on_ints_or_reals(registry);
  add_on_int_then_real(registry);
  add_elementwise(registry, "gamma_p", kRealsOnly, of_positive_first<of_non_negative_second<gamma_p>>);
  add_elementwise(registry, "gamma_q", kRealsOnly, of_positive_first<of_non_negative_second<gamma_q>>);
  add_elementwise(registry, "owens_t", kRealsOnly, binary<owens_t>);
  add_real_then_int(registry, "ldexp", binary<ldexp>);
  add_factorial<rising_factorial>(registry, "rising_factorial");
  add_factorial<falling_factorial>(registry, "falling_factorial");
  add_elementwise(registry, "choose", kIntsOnly, within<choose, Domain::NonNegative, Domain::NonNegative>);
  add_elementwise(registry, "min", "int, int => int", binary<fmin>);
  add_elementwise(registry, "max", "int, int => int", binary<fmax>);
  add_elementwise(registry, "squared_distance", "real, real => real",
                  [](Reals x) { return square(x[0] - x[1]); });
  add_elementwise(registry, "inc_beta", "real, real, real => real", ternary<checked_inc_beta>);
  add_elementwise(registry, "inv_inc_beta", "real, real, real => real", ternary<checked_inv_inc_beta>);
  add_elementwise(registry, "log_mix", "real, real, real => real", ternary<checked_log_mix>);
}

}  // namespace stanc
