#include "distributions/categorical.hpp"

#include <vector>

#include "algebra/requirements.hpp"
#include "distributions/category_draw.hpp"
#include "distributions/elementwise.hpp"
#include "distributions/random.hpp"
#include "distributions/tail_integrals.hpp"
#include "distributions/terms.hpp"
#include "graph/block.hpp"
#include "registry/registry.hpp"
#include "transforms/transforms.hpp"

namespace stanc {
namespace {

constexpr std::string_view kCutpointsName = "the cutpoints";

/// term(k) for the outcome's category k, which counts from 0.
template <class Term>
Real for_category(Real outcome, std::size_t category_count, const Term& term) {
  check_at_least(outcome, 1.0, kVariateName);
  check_at_most(outcome, static_cast<double>(category_count), kVariateName);
  if (outcome.is_constant()) return term(static_cast<std::size_t>(outcome.constant()) - 1);
  std::vector<Real> terms(category_count);
  for (std::size_t k = 0; k < category_count; ++k) terms[k] = term(k);
  return pick(outcome - 1.0, terms);
}

template <class Term>
Real sum_over_outcomes(const Value& outcomes, std::size_t category_count, const Term& term) {
  std::vector<Real> terms;
  terms.reserve(outcomes.reals().size());
  for (const Real outcome : outcomes.reals()) terms.push_back(for_category(outcome, category_count, term));
  return sum(terms);
}

Reals checked_probabilities(const Value& probabilities) {
  require_simplex(probabilities.reals(), "the probabilities");
  return probabilities.reals();
}

void check_cutpoints(const Value& cutpoints) {
  check_at_least(cutpoints.rows(), 1.0, "the number of cutpoints");
  check(cutpoints.reals(), Domain::Finite, kCutpointsName);
  check_constraint({ConstraintKind::Ordered}, cutpoints, kCutpointsName);
}

/// `size` finds the log odds' total or their largest, which is returned.
Real checked_size(Reals log_odds, Real (*size)(Reals)) {
  check_at_least(static_cast<double>(log_odds.size()), 1.0, "the number of categories");
  check(log_odds, Domain::BelowInfinity, "the log odds");
  const Real result = size(log_odds);
  check(result, Domain::AboveMinusInfinity, "the largest of the log odds");
  return result;
}

/// The noise that an ordinal model adds to its location before cutting it into categories. It is symmetric.
struct LatentNoise {
  Real (*log_above)(Real distance);
  Real (*log_between)(Real lower, Real upper, Real location);
  Sampler sample;
};

// inv_logit(b) - inv_logit(a) = inv_logit(b) inv_logit(-a) (1 - exp(a - b)), whose last factor has no
// location.
constexpr LatentNoise kLogistic{[](Real distance) { return -log1p_exp(distance); },
                                [](Real lower, Real upper, Real location) {
                                  return log1m_exp(lower - upper) - log1p_exp(location - upper) -
                                         log1p_exp(lower - location);
                                },
                                [](const double*, Rng& rng) { return random::logistic(rng); }};

constexpr LatentNoise kNormal{[](Real distance) { return log_Phi(-distance); },
                              [](Real lower, Real upper, Real location) {
                                return log_normal_interval(lower - location, upper - location);
                              },
                              [](const double*, Rng& rng) { return random::normal(rng); }};

Real ordered_lpmf(const LatentNoise& noise, const Value& outcomes, const Value& locations,
                  const Value& cutpoints) {
  const bool share_cutpoints = cutpoints.array_rank() == 0;
  CommonSize extent;
  extent.match(outcomes, kVariateName);
  extent.match(locations, kLocation.name);
  if (!share_cutpoints) extent.match(cutpoints.size(), "the array of cutpoints");
  if (extent.size() == 0) return 0.0;
  check(locations.reals(), Domain::NotNan, kLocation.name);
  check_cutpoints(cutpoints);

  const std::size_t cut_count = cutpoints.rows();
  std::vector<Real> terms(extent.size());
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const Reals cuts = cutpoints.reals().subspan(share_cutpoints ? 0 : i * cut_count, cut_count);
    const Real location = element(locations, i);
    terms[i] = for_category(element(outcomes, i), cut_count + 1, [&](std::size_t k) {
      if (k == 0) return noise.log_above(location - cuts.front());
      if (k == cut_count) return noise.log_above(cuts.back() - location);
      return noise.log_between(cuts[k - 1], cuts[k], location);
    });
  }
  return sum(terms);
}

Value ordered_rng(const LatentNoise& noise, Real location, const Value& cutpoints) {
  check(location, Domain::NotNan, kLocation.name);
  check_cutpoints(cutpoints);
  return Value::integer(category_at(location + draw(noise.sample, Reals()), cutpoints.reals()));
}

}  // namespace

void check_log_odds(Reals log_odds) { checked_size(log_odds, largest_term); }

Real categorical_logit_lpmf(const Value& outcomes, Reals log_odds) {
  const Real log_total = checked_size(log_odds, log_sum_exp);
  std::vector<Real> terms;
  terms.reserve(outcomes.reals().size());
  for (const Real outcome : outcomes.reals())
    terms.push_back(for_category(outcome, log_odds.size(), [&](std::size_t k) { return log_odds[k]; }) -
                    log_total);
  return sum(terms);
}

Real ordered_logistic_lpmf(const Value& outcomes, const Value& locations, const Value& cutpoints) {
  return ordered_lpmf(kLogistic, outcomes, locations, cutpoints);
}

Prepared prepare_categorical_rng(const Value& probabilities) {
  return repeated_category_draw(checked_probabilities(probabilities));
}

Prepared prepare_categorical_logit_rng(const Value& log_odds) {
  check_log_odds(log_odds.reals());
  return repeated_category_draw_by_logs(log_odds.reals());
}

void add_categorical(Registry& registry) {
  registry.add("categorical_lpmf", "ints, vector => real", [](const Call& call) {
    const Reals theta = checked_probabilities(call[1]);
    return sum_over_outcomes(call[0], theta.size(), [&](std::size_t k) { return log(theta[k]); });
  });
  registry.add("categorical_rng", "vector => int", [](const Call& call) {
    return Value::integer(draw_category(checked_probabilities(call[0])));
  });
  registry.add("categorical_logit_lpmf", "ints, vector => real",
               [](const Call& call) { return categorical_logit_lpmf(call[0], call[1].reals()); });
  registry.add("categorical_logit_rng", "vector => int", [](const Call& call) {
    check_log_odds(call[0].reals());
    return Value::integer(draw_category_by_logs(call[0].reals()));
  });

  registry.add("ordered_logistic_lpmf",
               "int, real, vector => real; array[] int, vector, array[0..1] vector => real",
               [](const Call& call) { return ordered_logistic_lpmf(call[0], call[1], call[2]); });
  registry.add("ordered_logistic_rng", "real, vector => int",
               [](const Call& call) { return ordered_rng(kLogistic, call[0].scalar(), call[1]); });
  registry.add("ordered_probit_lpmf",
               "int, real, vector => real; array[] int, real|vector, array[0..1] vector => real",
               [](const Call& call) { return ordered_lpmf(kNormal, call[0], call[1], call[2]); });
  registry.add("ordered_probit_rng", "real, vector => int",
               [](const Call& call) { return ordered_rng(kNormal, call[0].scalar(), call[1]); });
}

}  // namespace stanc
