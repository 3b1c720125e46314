// Distributions of proportions, and of counts that share out a total.
#include "algebra/requirements.hpp"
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
    return lgamma(sum(alpha)) + sum_over(x.size(), [&](int i) {
             return times_exponent(alpha[i] - 1.0, log(x[i])) - lgamma(alpha[i]);
           });
  });
}

std::vector<Real> draw_dirichlet(Reals alpha) {
  std::vector<Real> log_weights;
  for (const Real shape : checked_concentrations(alpha)) log_weights.push_back(draw_log_gamma(shape));
  return softmax(log_weights);
}

/// Checks the counts, and returns the log of their multinomial coefficient.
Real log_arrangements(Reals counts, std::size_t categories) {
  require_size(counts.size(), "the size of the counts", categories, "the size of the parameter");
  check(counts, Domain::NonNegative, "the counts");
  return lgamma(sum(counts) + 1.0) - sum_over(counts.size(), [&](int i) { return lgamma(counts[i] + 1.0); });
}

Real multinomial_log_mass(Reals counts, Reals log_probabilities) {
  const Real arrangements = log_arrangements(counts, log_probabilities.size());
  return arrangements +
         sum_over(counts.size(), [&](int i) { return times_count(counts[i], log_probabilities[i]); });
}

Value dirichlet_multinomial_log_mass(const Call& call) {
  const Reals counts = call[0].reals();
  const Reals alpha = checked_concentrations(call[1].reals());
  const Real arrangements = log_arrangements(counts, alpha.size());
  const auto rising = [](Real x, Real count) {
    return count.is(0) ? Real(0.0) : log_rising_factorial(x, count);
  };
  return arrangements - rising(sum(alpha), sum(counts)) +
         sum_over(counts.size(), [&](int i) { return rising(alpha[i], counts[i]); });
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
  check(value.reals(), Domain::Finite, "the log odds");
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
    return multinomial_log_mass(call[0].reals(), logs);
  });
  registry.add("multinomial_rng", kDraw,
               [](const Call& call) { return draw_multinomial(call[0].reals(), call[1].scalar()); });
  registry.add("multinomial_logit_lpmf", kMass, [](const Call& call) -> Value {
    return multinomial_log_mass(call[0].reals(), log_softmax(checked_log_odds(call[1])));
  });
  registry.add("multinomial_logit_rng", kDraw, [](const Call& call) {
    return draw_multinomial(softmax(checked_log_odds(call[0])), call[1].scalar());
  });
}

}  // namespace stanc
