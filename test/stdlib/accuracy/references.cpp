#include "stdlib/accuracy/references.hpp"

#include <map>

#include "stdlib/accuracy/precise.hpp"

namespace stanc {
namespace {

using namespace precise;
using X = const Number*;
using Definition = Number (*)(X);

Number z_of(X x) { return (x[0] - x[1]) / x[2]; }
Number logistic(N x) { return power_of_e(-softplus(-x)); }

Number gamma_density(N y, N a, N rate) { return a * ln(rate * y) - rate * y - ln_gamma(a) - ln(y); }
Number inv_gamma_density(N y, N a, N scale) { return gamma_density(1 / y, a, scale) - 2 * ln(y); }
Number beta_density(N y, N a, N b) { return (a - 1) * ln(y) + (b - 1) * ln1p(-y) - ln_beta(a, b); }

Number binomial(N n, N trials, N ln_p, N ln_q) {
  return ln_choose(trials, n) + n * ln_p + (trials - n) * ln_q;
}
Number neg_binomial(N n, N shape, N ln_odds) {
  return ln_choose(n + shape - 1, n) - n * softplus(-ln_odds) - shape * softplus(ln_odds);
}
Number beta_binomial(N n, N trials, N a, N b) {
  return ln_choose(trials, n) + ln_beta(n + a, trials - n + b) - ln_beta(a, b);
}
Number beta_neg_binomial(N n, N r, N a, N b) {
  return ln_choose(n + r - 1, n) + ln_beta(a + r, b + n) - ln_beta(a, b);
}

/// The log odds of the masses from 0 to n, where ratio(k) is the mass at k + 1 over that at k.
Number summed_odds(N n, N ln_first, const std::function<Number(int)>& ratio) {
  Number term = 1;
  Number total = 1;
  for (int k = 0; k < rounded(n); ++k) total += term *= ratio(k);
  const Number ln_lower = ln_first + ln(total);
  return rounded(ln_lower) < -1e-12 ? log_odds(ln_lower) : kNoAnswer;
}

Number beta_binomial_odds(N n, N trials, N a, N b) {
  const Number odds = summed_odds(n, beta_binomial(0, trials, a, b), [&](int k) {
    return (trials - k) * (a + k) / ((k + 1) * (trials - k - 1 + b));
  });
  const bool can_reflect = std::isnan(rounded(odds)) && rounded(trials) < 2000;
  return can_reflect ? -beta_binomial_odds(trials - n - 1, trials, b, a) : odds;
}

/// From the log of the lower tail at -|z|.
Number symmetric_odds(N z, N ln_smaller) { return z < 0 ? log_odds(ln_smaller) : -log_odds(ln_smaller); }
/// Where the upper tail is exp(-exp(ln_hazard)).
Number hazard_odds(N ln_hazard) {
  return rounded(ln_hazard) < -200 ? ln_hazard : -log_odds(-power_of_e(ln_hazard));
}

Number skew_normal_odds(N z, N shape) {
  if (z > 0) return -skew_normal_odds(-z, -shape);
  const Number light = kLn2 + ln_owen(z, abs(shape), kEndless);
  if (shape > 0) return log_odds(light);
  const Number twice = kLn2 + ln_Phi(z);
  return twice + ln_complement(light - twice) - ln_sum(ln_complement(twice), light);
}

/// The log density of a standard normal plus an exponential, over the rate.
Number exp_mod_normal(N z, N rate) {
  return z < rate ? ln_normal_density(z) + ln_mills(rate - z) : rate * (rate / 2 - z) + ln_Phi(z - rate);
}

Number exp_mod_normal_odds(N z, N rate) {
  const Number upper = ln_sum(ln_Phi(-z), exp_mod_normal(z, rate));
  return rounded(upper) < -1 ? -log_odds(upper)
                             : ln_Phi(z) + ln_complement(ln_mills(rate - z) - ln_mills(-z)) - upper;
}

/// The log of the integral of exp(kappa cos(t)), a half turn at a time.
Number von_mises_arc(N from, N to, N kappa) {
  Number total = -kEndless;
  for (Number turn = floor(from / kPi); turn * kPi < to; turn += 1) {
    const Number start = std::max(from, turn * kPi);
    const Number stop = std::min(to, (turn + 1) * kPi);
    const bool falls = std::fmod(rounded(turn), 2) == 0;
    total = ln_sum(
        ln_integral([&](N t) { return kappa * cos(t); }, falls ? start : stop, falls ? 1 : -1, stop - start),
        total);
  }
  return total;
}

/// The log odds of each lower tail.
const std::map<std::string, Definition> kTails = {
    {"normal", [](X x) { return normal_odds(z_of(x)); }},
    {"std_normal", [](X x) { return normal_odds(x[0]); }},
    {"student_t",
     [](X x) {
       const Number t = (x[0] - x[2]) / x[3];
       const Number odds = beta_odds(x[1] / 2, 0.5, x[1] / (x[1] + t * t), t * t / (x[1] + t * t));
       return symmetric_odds(t, -softplus(-odds) - kLn2);
     }},
    {"cauchy", [](X x) { return symmetric_odds(z_of(x), ln(atan(1 / abs(z_of(x))) / kPi)); }},
    {"double_exponential", [](X x) { return symmetric_odds(z_of(x), -abs(z_of(x)) - kLn2); }},
    {"logistic", z_of},
    {"gumbel", [](X x) { return -hazard_odds(-z_of(x)); }},
    {"skew_normal", [](X x) { return skew_normal_odds(z_of(x), x[3]); }},
    {"exp_mod_normal", [](X x) { return exp_mod_normal_odds(z_of(x), x[2] * x[3]); }},
    {"skew_double_exponential",
     [](X x) {
       const Number z = z_of(x);
       return z < 0 ? log_odds(ln(x[3]) + 2 * (1 - x[3]) * z) : -log_odds(ln1p(-x[3]) - 2 * x[3] * z);
     }},
    {"exponential", [](X x) { return -log_odds(-x[0] * x[1]); }},
    {"gamma", [](X x) { return gamma_odds(x[1], x[0] * x[2]); }},
    {"chi_square", [](X x) { return gamma_odds(x[1] / 2, x[0] / 2); }},
    {"inv_gamma", [](X x) { return -gamma_odds(x[1], x[2] / x[0]); }},
    {"inv_chi_square", [](X x) { return -gamma_odds(x[1] / 2, 0.5 / x[0]); }},
    {"scaled_inv_chi_square", [](X x) { return -gamma_odds(x[1] / 2, x[1] * x[2] * x[2] / (2 * x[0])); }},
    {"lognormal", [](X x) { return normal_odds((ln(x[0]) - x[1]) / x[2]); }},
    {"weibull", [](X x) { return hazard_odds(x[1] * ln(x[0] / x[2])); }},
    {"frechet", [](X x) { return -hazard_odds(-x[1] * ln(x[0] / x[2])); }},
    {"rayleigh", [](X x) { return -log_odds(-squared(x[0] / x[1]) / 2); }},
    {"loglogistic", [](X x) { return x[2] * ln(x[0] / x[1]); }},
    {"pareto", [](X x) { return -log_odds(x[2] * ln(x[1] / x[0])); }},
    {"pareto_type_2", [](X x) { return -log_odds(-x[3] * ln1p(z_of(x))); }},
    {"uniform", [](X x) { return ln((x[0] - x[1]) / (x[2] - x[0])); }},
    {"beta", [](X x) { return beta_odds(x[1], x[2], x[0], 1 - x[0]); }},
    {"beta_proportion", [](X x) { return beta_odds(x[1] * x[2], (1 - x[1]) * x[2], x[0], 1 - x[0]); }},
    {"von_mises",
     [](X x) {
       return von_mises_arc(-kPi - x[1], x[0] - x[1], x[2]) - von_mises_arc(x[0] - x[1], kPi - x[1], x[2]);
     }},
    {"bernoulli", [](X x) { return x[0] == 0 ? ln((1 - x[1]) / x[1]) : kEndless; }},
    {"binomial",
     [](X x) { return x[0] < x[1] ? beta_odds(x[1] - x[0], x[0] + 1, 1 - x[2], x[2]) : kEndless; }},
    {"beta_binomial",
     [](X x) { return x[0] < x[1] ? beta_binomial_odds(x[0], x[1], x[2], x[3]) : kEndless; }},
    {"discrete_range", [](X x) { return ln((x[0] - x[1] + 1) / (x[2] - x[0])); }},
    {"poisson", [](X x) { return -gamma_odds(x[0] + 1, x[1]); }},
    {"neg_binomial", [](X x) { return beta_odds(x[1], x[0] + 1, x[2] / (1 + x[2]), 1 / (1 + x[2])); }},
    {"neg_binomial_2",
     [](X x) { return beta_odds(x[2], x[0] + 1, x[2] / (x[1] + x[2]), x[1] / (x[1] + x[2])); }},
    {"beta_neg_binomial",
     [](X x) {
       return summed_odds(x[0], beta_neg_binomial(0, x[1], x[2], x[3]), [&](int k) {
         return (x[1] + k) * (x[3] + k) / ((k + 1) * (x[1] + x[2] + x[3] + k));
       });
     }},
    {"yule_simon", [](X x) { return -log_odds(ln(x[0]) + ln_beta(x[0], x[1] + 1)); }},
};

Number total_of(X x) { return x[0] + x[1] + x[2]; }
Number ln_beta_of(N a, N b, N c) { return ln_beta(a, b) + ln_beta(a + b, c); }
Number ln_arrangements(X n) { return ln_choose(total_of(n), n[0]) + ln_choose(n[1] + n[2], n[1]); }
Number log_softmax_at(X x, int k) { return x[k] - ln_sum(x[0], ln_sum(x[1], x[2])); }

/// The outcome, the location and two cutpoints, for a symmetric noise.
Number ordered(X x, Number (*ln_cdf)(N)) {
  const Number low = x[2] - x[1];
  const Number high = x[3] - x[1];
  if (x[0] != 2) return x[0] == 1 ? ln_cdf(low) : ln_cdf(-high);
  const Number with = ln_cdf(low > 0 ? -low : high);
  return with + ln_complement(ln_cdf(low > 0 ? -high : low) - with);
}

/// A symmetric matrix of size 2.
struct Symmetric {
  Number a, b, c;

  static Symmetric whole(X x) { return {x[0], x[1], x[2]}; }
  static Symmetric factored(X x) { return {x[0] * x[0], x[0] * x[1], x[1] * x[1] + x[2] * x[2]}; }
  Number determinant() const { return a * c - b * b; }
  Symmetric inverse() const { return {c / determinant(), -b / determinant(), a / determinant()}; }
  Number dot(const Symmetric& other) const { return a * other.a + 2 * b * other.b + c * other.c; }
};

Number distance(X y, X mu, const Symmetric& scale) {
  return scale.inverse().dot({squared(y[0] - mu[0]), (y[0] - mu[0]) * (y[1] - mu[1]), squared(y[1] - mu[1])});
}
Number multi_normal(X x, const Symmetric& scale) {
  return -distance(x, x + 2, scale) / 2 - ln(scale.determinant()) / 2 - 2 * kLnRootTwoPi;
}
Number multi_student_t(X x, const Symmetric& scale) {
  const Number nu = x[2];
  return ln_gamma(nu / 2 + 1) - ln_gamma(nu / 2) - ln(nu * kPi) - ln(scale.determinant()) / 2 -
         (nu / 2 + 1) * ln1p(distance(x, x + 3, scale) / nu);
}
Number wishart(const Symmetric& w, N nu, const Symmetric& scale) {
  return (nu - 3) / 2 * ln(w.determinant()) - scale.inverse().dot(w) / 2 - nu * kLn2 -
         nu / 2 * ln(scale.determinant()) - kLnPi / 2 - ln_gamma(nu / 2) - ln_gamma((nu - 1) / 2);
}
Number inv_wishart(const Symmetric& w, N nu, const Symmetric& scale) {
  return wishart(w.inverse(), nu, scale.inverse()) - 3 * ln(w.determinant());
}
Number factor_jacobian(X x) { return ln(4 * x[0] * x[0] * x[2]); }

/// For size 3, from the beta distributions of the partial correlations.
Number lkj_normaliser(N eta) {
  return -(6 * eta - 1) * kLn2 - 2 * ln_beta(eta + 0.5, eta + 0.5) - ln_beta(eta, eta);
}

const std::map<std::string, Definition> kFunctions = {
    {"normal_lpdf", [](X x) { return ln_normal_density(z_of(x)) - ln(x[2]); }},
    {"std_normal_lpdf", [](X x) { return ln_normal_density(x[0]); }},
    {"student_t_lpdf",
     [](X x) {
       return -ln_beta(x[1] / 2, 0.5) - ln(x[1]) / 2 - ln(x[3]) -
              (x[1] + 1) / 2 * ln1p(squared((x[0] - x[2]) / x[3]) / x[1]);
     }},
    {"cauchy_lpdf", [](X x) { return -ln(kPi * x[2] * (1 + squared(z_of(x)))); }},
    {"double_exponential_lpdf", [](X x) { return -abs(z_of(x)) - ln(2 * x[2]); }},
    {"logistic_lpdf", [](X x) { return -softplus(z_of(x)) - softplus(-z_of(x)) - ln(x[2]); }},
    {"gumbel_lpdf", [](X x) { return -z_of(x) - power_of_e(-z_of(x)) - ln(x[2]); }},
    {"skew_normal_lpdf",
     [](X x) { return ln(2 / x[2]) + ln_normal_density(z_of(x)) + ln_Phi(x[3] * z_of(x)); }},
    {"exp_mod_normal_lpdf", [](X x) { return ln(x[3]) + exp_mod_normal(z_of(x), x[2] * x[3]); }},
    {"skew_double_exponential_lpdf",
     [](X x) { return ln(2 * x[3] * (1 - x[3]) / x[2]) - 2 * z_of(x) * (x[0] < x[1] ? x[3] - 1 : x[3]); }},
    {"exponential_lpdf", [](X x) { return ln(x[1]) - x[0] * x[1]; }},
    {"gamma_lpdf", [](X x) { return gamma_density(x[0], x[1], x[2]); }},
    {"chi_square_lpdf", [](X x) { return gamma_density(x[0], x[1] / 2, 0.5); }},
    {"inv_gamma_lpdf", [](X x) { return inv_gamma_density(x[0], x[1], x[2]); }},
    {"inv_chi_square_lpdf", [](X x) { return inv_gamma_density(x[0], x[1] / 2, 0.5); }},
    {"scaled_inv_chi_square_lpdf",
     [](X x) { return inv_gamma_density(x[0], x[1] / 2, x[1] * x[2] * x[2] / 2); }},
    {"lognormal_lpdf", [](X x) { return ln_normal_density((ln(x[0]) - x[1]) / x[2]) - ln(x[0] * x[2]); }},
    {"weibull_lpdf",
     [](X x) { return ln(x[1] / x[2]) + (x[1] - 1) * ln(x[0] / x[2]) - power_of_e(x[1] * ln(x[0] / x[2])); }},
    {"frechet_lpdf",
     [](X x) {
       return ln(x[1] / x[2]) - (x[1] + 1) * ln(x[0] / x[2]) - power_of_e(-x[1] * ln(x[0] / x[2]));
     }},
    {"rayleigh_lpdf", [](X x) { return ln(x[0] / (x[1] * x[1])) - squared(x[0] / x[1]) / 2; }},
    {"loglogistic_lpdf",
     [](X x) {
       return ln(x[2] / x[1]) + (x[2] - 1) * ln(x[0] / x[1]) - 2 * softplus(x[2] * ln(x[0] / x[1]));
     }},
    {"pareto_lpdf", [](X x) { return ln(x[2] / x[0]) + x[2] * ln(x[1] / x[0]); }},
    {"pareto_type_2_lpdf", [](X x) { return ln(x[3] / x[2]) - (x[3] + 1) * ln1p(z_of(x)); }},
    {"uniform_lpdf", [](X x) { return -ln(x[2] - x[1]); }},
    {"beta_lpdf", [](X x) { return beta_density(x[0], x[1], x[2]); }},
    {"beta_proportion_lpdf", [](X x) { return beta_density(x[0], x[1] * x[2], (1 - x[1]) * x[2]); }},
    {"von_mises_lpdf", [](X x) { return x[2] * cos(x[0] - x[1]) - kLn2 - von_mises_arc(0, kPi, x[2]); }},
    {"bernoulli_lpmf", [](X x) { return ln(x[0] == 1 ? x[1] : 1 - x[1]); }},
    {"bernoulli_logit_lpmf", [](X x) { return -softplus(x[0] == 1 ? -x[1] : x[1]); }},
    {"binomial_lpmf", [](X x) { return binomial(x[0], x[1], ln(x[2]), ln1p(-x[2])); }},
    {"binomial_logit_lpmf", [](X x) { return binomial(x[0], x[1], -softplus(-x[2]), -softplus(x[2])); }},
    {"beta_binomial_lpmf", [](X x) { return beta_binomial(x[0], x[1], x[2], x[3]); }},
    {"hypergeometric_lpmf",
     [](X x) { return ln_choose(x[2], x[0]) + ln_choose(x[3], x[1] - x[0]) - ln_choose(x[2] + x[3], x[1]); }},
    {"discrete_range_lpmf", [](X x) { return -ln(x[2] - x[1] + 1); }},
    {"poisson_lpmf", [](X x) { return x[0] * ln(x[1]) - x[1] - ln_gamma(x[0] + 1); }},
    {"poisson_log_lpmf", [](X x) { return x[0] * x[1] - power_of_e(x[1]) - ln_gamma(x[0] + 1); }},
    {"neg_binomial_lpmf", [](X x) { return neg_binomial(x[0], x[1], -ln(x[2])); }},
    {"neg_binomial_2_lpmf", [](X x) { return neg_binomial(x[0], x[2], ln(x[1] / x[2])); }},
    {"neg_binomial_2_log_lpmf", [](X x) { return neg_binomial(x[0], x[2], x[1] - ln(x[2])); }},
    {"beta_neg_binomial_lpmf", [](X x) { return beta_neg_binomial(x[0], x[1], x[2], x[3]); }},
    {"yule_simon_lpmf", [](X x) { return ln(x[1]) + ln_beta(x[0], x[1] + 1); }},

    {"categorical_lpmf", [](X x) { return ln(x[x[0].convert_to<int>()] / total_of(x + 1)); }},
    {"categorical_logit_lpmf", [](X x) { return log_softmax_at(x + 1, x[0].convert_to<int>() - 1); }},
    {"ordered_logistic_lpmf", [](X x) { return ordered(x, [](N z) { return -softplus(-z); }); }},
    {"ordered_probit_lpmf", [](X x) { return ordered(x, ln_Phi); }},
    {"dirichlet_lpdf",
     [](X x) {
       Number total = -ln_beta_of(x[3], x[4], x[5]);
       for (int k = 0; k < 3; ++k) total += (x[3 + k] - 1) * ln(x[k] / total_of(x));
       return total;
     }},
    {"multinomial_lpmf",
     [](X x) {
       Number total = ln_arrangements(x);
       for (int k = 0; k < 3; ++k) total += x[k] * ln(x[3 + k] / total_of(x + 3));
       return total;
     }},
    {"multinomial_logit_lpmf",
     [](X x) {
       Number total = ln_arrangements(x);
       for (int k = 0; k < 3; ++k) total += x[k] * log_softmax_at(x + 3, k);
       return total;
     }},
    {"dirichlet_multinomial_lpmf",
     [](X x) {
       return ln_arrangements(x) + ln_beta_of(x[0] + x[3], x[1] + x[4], x[2] + x[5]) -
              ln_beta_of(x[3], x[4], x[5]);
     }},
    {"multi_normal_lpdf", [](X x) { return multi_normal(x, Symmetric::whole(x + 4)); }},
    {"multi_normal_prec_lpdf", [](X x) { return multi_normal(x, Symmetric::whole(x + 4).inverse()); }},
    {"multi_normal_cholesky_lpdf", [](X x) { return multi_normal(x, Symmetric::factored(x + 4)); }},
    {"multi_student_t_lpdf", [](X x) { return multi_student_t(x, Symmetric::whole(x + 5)); }},
    {"multi_student_t_cholesky_lpdf", [](X x) { return multi_student_t(x, Symmetric::factored(x + 5)); }},
    {"wishart_lpdf", [](X x) { return wishart(Symmetric::whole(x), x[3], Symmetric::whole(x + 4)); }},
    {"inv_wishart_lpdf", [](X x) { return inv_wishart(Symmetric::whole(x), x[3], Symmetric::whole(x + 4)); }},
    {"wishart_cholesky_lpdf",
     [](X x) {
       return wishart(Symmetric::factored(x), x[3], Symmetric::factored(x + 4)) + factor_jacobian(x);
     }},
    {"inv_wishart_cholesky_lpdf",
     [](X x) {
       return inv_wishart(Symmetric::factored(x), x[3], Symmetric::factored(x + 4)) + factor_jacobian(x);
     }},
    {"lkj_corr_lpdf",
     [](X x) {
       const Number determinant = x[5] * Symmetric::whole(x).determinant() - x[2] * x[3] * x[3] -
                                  x[0] * x[4] * x[4] + 2 * x[1] * x[3] * x[4];
       return lkj_normaliser(x[6]) + (x[6] - 1) * ln(determinant);
     }},
    {"lkj_corr_cholesky_lpdf",
     [](X x) { return lkj_normaliser(x[6]) + (2 * x[6] - 2) * ln(x[2] * x[5]) + ln(x[2]); }},

    {"lgamma", [](X x) { return ln_gamma(x[0]); }},
    {"lbeta", [](X x) { return ln_beta(x[0], x[1]); }},
    {"lchoose", [](X x) { return ln_choose(x[0], x[1]); }},
    {"log_rising_factorial", [](X x) { return ln_gamma(x[0] + x[1]) - ln_gamma(x[0]); }},
    {"log_falling_factorial", [](X x) { return ln_gamma(x[0] + 1) - ln_gamma(x[0] - x[1] + 1); }},
    {"gamma_p", [](X x) { return logistic(gamma_odds(x[0], x[1])); }},
    {"gamma_q", [](X x) { return logistic(-gamma_odds(x[0], x[1])); }},
    {"inc_beta", [](X x) { return logistic(beta_odds(x[0], x[1], x[2], 1 - x[2])); }},
    {"log_modified_bessel_first_kind", [](X x) { return ln_bessel_i(x[0], x[1]); }},
    {"modified_bessel_first_kind", [](X x) { return power_of_e(ln_bessel_i(x[0], x[1])); }},
    {"owens_t", [](X x) { return (x[1] < 0 ? -1 : 1) * power_of_e(ln_owen(x[0], 0, abs(x[1]))); }},
    {"Phi", [](X x) { return logistic(normal_odds(x[0])); }},
    {"erfc", [](X x) { return 2 * logistic(normal_odds(-x[0] * sqrt(Number(2)))); }},
    {"inv_logit", [](X x) { return logistic(x[0]); }},
    {"log_inv_logit", [](X x) { return -softplus(-x[0]); }},
    {"log1p_exp", [](X x) { return softplus(x[0]); }},
    {"log1m_exp", [](X x) { return ln_complement(x[0]); }},
    {"log_sum_exp", [](X x) { return ln_sum(x[0], x[1]); }},
    {"log_diff_exp", [](X x) { return x[0] + ln_complement(x[1] - x[0]); }},
    {"log_inv_logit_diff", [](X x) { return ln_complement(x[1] - x[0]) - softplus(-x[0]) - softplus(x[1]); }},
    // What Lambert's function inverts.
    {"times_exp", [](X x) { return x[0] * power_of_e(x[0]); }},
};

/// Empty if there is none.
std::function<Number(X)> definition_of(const std::string& name) {
  if (kFunctions.contains(name)) return kFunctions.at(name);
  const std::size_t cut = name.rfind('_');
  if (cut == std::string::npos || !kTails.contains(name.substr(0, cut))) return {};
  const Definition odds = kTails.at(name.substr(0, cut));
  if (name.ends_with("_lcdf")) return [odds](X x) { return -softplus(-odds(x)); };
  if (name.ends_with("_lccdf")) return [odds](X x) { return -softplus(odds(x)); };
  if (name.ends_with("_cdf")) return [odds](X x) { return logistic(odds(x)); };
  return {};
}

}  // namespace

bool has_reference(const std::string& name) { return definition_of(name) != nullptr; }

std::optional<Reference> reference(const std::string& name, const std::vector<double>& point,
                                   const std::vector<bool>& is_real) {
  const Number step = 1e-20;
  const std::function<Number(X)> definition = definition_of(name);
  std::vector<Number> x(point.begin(), point.end());
  const Number centre = definition(x.data());
  Reference result{rounded(centre), std::vector<double>(x.size()), std::vector<double>(x.size())};
  if (!std::isfinite(result.value)) return std::nullopt;
  for (std::size_t k = 0; k < x.size(); ++k) {
    if (!is_real[k]) continue;
    const auto moved = [&](int steps) {
      x[k] = point[k] * (1 + steps * step);
      return definition(x.data());
    };
    const Number above = moved(1);
    const Number below = moved(-1);
    x[k] = point[k];
    result.gradient[k] = rounded((above - below) / (2 * step));
    result.curvature[k] = rounded((above - 2 * centre + below) / (step * step));
    if (!std::isfinite(result.curvature[k])) return std::nullopt;
  }
  return result;
}

}  // namespace stanc
