// Distributions of proportions, and of counts that share out a total.
#include <algorithm>
#include <vector>

#include "algebra/requirements.hpp"
#include "distributions/categorical.hpp"
#include "distributions/counts.hpp"
#include "distributions/random.hpp"
#include "distributions/terms.hpp"
#include "graph/block.hpp"
#include "multivariate/arguments.hpp"
#include "multivariate/multivariate.hpp"
#include "registry/registry.hpp"

namespace stanc {
namespace {

constexpr std::string_view kProbabilities = "the probabilities";

Reals checked_concentrations(Reals alpha) {
  check(alpha, Domain::PositiveFinite, "the prior sample sizes");
  return alpha;
}

Value dirichlet_log_density(const Call& call) {
  const Vectors variates(call[0]);
  const Vectors concentrations(call[1]);
  checked_concentrations(concentrations.reals());
  return sum_over(count_pairs(variates, concentrations), [&](int k) {
    const Reals x = variates[k];
    const Reals alpha = concentrations[k];
    require_simplex(x, kProbabilities);
    const Real total = sum(alpha);
    // The careful form is that of gamma variates, given their total. It has no value at a share of 0.
    const Real size = std::ranges::any_of(x, [](Real p) { return p.is(0); }) ? 0.0 : total;
    const Real plain = lgamma(total) + sum_over(x.size(), [&](int i) {
                         return times_exponent(alpha[i] - 1.0, log(x[i])) - lgamma(alpha[i]);
                       });
    if (is_moderate(size)) return plain;
    const Real weight = plain_weight(size);
    return weighted(weight, plain) - large_gamma_kernel(size, total) + sum_over(x.size(), [&](int i) {
             return large_share_kernel(size, alpha[i], x[i]) - (1.0 - weight) * log(x[i]);
           });
  });
}

std::vector<Real> draw_dirichlet(Reals alpha) {
  std::vector<Real> log_weights;
  for (const Real shape : checked_concentrations(alpha)) log_weights.push_back(draw_log_gamma(shape));
  return softmax(log_weights);
}

Reals checked_counts(const Value& counts, const Value& parameter) {
  require_size(counts.size(), "the size of the counts", parameter.size(), "the size of the parameter");
  check(counts.reals(), Domain::NonNegative, "the counts");
  return counts.reals();
}

/// Each count is beta-binomial, given the total of it and those before it.
Real dirichlet_multinomial_of_large_counts(Reals counts, Reals alpha) {
  Real trials = counts.front();
  Real earlier_shapes = alpha.front();
  return sum_over(counts.size() - 1, [&](int i) {
    const Real term =
        beta_binomial_log_mass(counts[i + 1], trials += counts[i + 1], alpha[i + 1], earlier_shapes);
    earlier_shapes += alpha[i + 1];
    return term;
  });
}

Value dirichlet_multinomial_log_mass(const Call& call) {
  const Reals alpha = checked_concentrations(call[1].reals());
  const Reals counts = checked_counts(call[0], call[1]);
  const auto multiset = [](Real x, Real count) { return count.is(0) ? Real(0.0) : log_multiset(x, count); };
  const auto plain = [&] {
    return sum_over(counts.size(), [&](int i) { return multiset(alpha[i], counts[i]); }) -
           multiset(sum(alpha), sum(counts));
  };
  return by_count(sum(counts), plain, [&] { return dirichlet_multinomial_of_large_counts(counts, alpha); });
}

/// Each count is binomial, given those before it.
Value draw_multinomial(Reals probabilities, Real trials) {
  check(trials, Domain::NonNegative, "the number of trials");
  require_simplex(probabilities, kProbabilities);
  std::vector<Real> counts(probabilities.size());
  std::vector<Real> mass_left(probabilities.size() + 1);
  for (std::size_t i = counts.size(); i-- > 0;) mass_left[i] = mass_left[i + 1] + probabilities[i];
  for (std::size_t i = 0; i < counts.size(); ++i) {
    counts[i] =
        draw([](const double* x, Rng& rng) { return x[0] == 0 ? 0 : random::binomial(rng, x[0], x[1]); },
             {trials, probabilities[i] / mass_left[i]});
    trials -= counts[i];
  }
  const Shape shape{static_cast<int>(counts.size())};
  return {Kind::Int, shape, std::move(counts)};
}

Reals checked_log_odds(const Value& value) {
  if (value.size() > 0) check_log_odds(value.reals());
  return value.reals();
}

}  // namespace

void add_composition_distributions(Registry& registry) {
  constexpr std::string_view kMass = "array[] int, vector => real";
  constexpr std::string_view kDraw = "vector, int => array[] int";
  registry.add("dirichlet_lpdf", "vectors, vectors => real", dirichlet_log_density);
  registry.add("dirichlet_rng", "vector => vector",
               [](const Call& call) { return Value::vector(draw_dirichlet(call[0].reals())); });
  registry.add("dirichlet_multinomial_lpmf", kMass, dirichlet_multinomial_log_mass);
  registry.add("dirichlet_multinomial_rng", kDraw, [](const Call& call) {
    return draw_multinomial(draw_dirichlet(call[0].reals()), call[1].scalar());
  });
  registry.add("multinomial_lpmf", kMass, [](const Call& call) -> Value {
    require_simplex(call[1].reals(), kProbabilities);
    std::vector<Real> logs;
    for (const Real probability : call[1].reals()) logs.push_back(log(probability));
    return multinomial_log_mass(checked_counts(call[0], call[1]), logs);
  });
  registry.add("multinomial_rng", kDraw,
               [](const Call& call) { return draw_multinomial(call[0].reals(), call[1].scalar()); });
  registry.add("multinomial_logit_lpmf", kMass, [](const Call& call) -> Value {
    return multinomial_log_mass(checked_counts(call[0], call[1]), log_softmax(checked_log_odds(call[1])));
  });
  registry.add("multinomial_logit_rng", kDraw, [](const Call& call) {
    return draw_multinomial(softmax(checked_log_odds(call[0])), call[1].scalar());
  });
}

}  // namespace stanc
