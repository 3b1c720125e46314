#include "distributions/glm.hpp"

#include <string>
#include <utility>
#include <vector>

#include "distributions/categorical.hpp"
#include "distributions/elementwise.hpp"
#include "registry/registry.hpp"

namespace stanc {
namespace {

constexpr std::string_view kRowsName = "each column of the predictors";
constexpr std::string_view kInterceptName = "the intercept";

void match_weights(const Value& predictors, const Value& weights) {
  CommonSize columns;
  columns.match(predictors.cols(), "each row of the predictors");
  columns.match(weights.rows(),
                weights.kind() == Kind::Matrix ? "each column of the weights" : "the weight vector");
}

Reals row_of(const Value& matrix, std::size_t row) {
  const std::size_t columns = matrix.cols();
  return matrix.reals().subspan(row * columns, columns);
}

/// intercept + predictors * weights. A row vector of predictors serves every observation.
Value linear_predictor(const Value& predictors, const Value& intercept, const Value& weights) {
  match_weights(predictors, weights);
  const bool has_rows = predictors.kind() == Kind::Matrix;
  CommonSize extent;
  if (has_rows) extent.match(predictors.rows(), kRowsName);
  extent.match(intercept, kInterceptName);
  const Real shared = has_rows ? 0.0 : dot(predictors.reals(), weights.reals());
  std::vector<Real> eta(extent.size());
  for (std::size_t i = 0; i < eta.size(); ++i)
    eta[i] = element(intercept, i) + (has_rows ? dot(row_of(predictors, i), weights.reals()) : shared);
  return extent.has_container() ? Value::vector(std::move(eta)) : Value(eta[0]);
}

/// The GLM has predictors, an intercept and weights from argument `position` on, where `family` has one
/// parameter.
Implementation glm(std::string_view family, Aspect aspect, std::size_t position) {
  return [&distribution = distribution_named(family), aspect, position](const Call& call) {
    std::vector<Value> arguments(call.arguments.begin(), call.arguments.begin() + position);
    arguments.push_back(linear_predictor(call[position], call[position + 1], call[position + 2]));
    arguments.insert(arguments.end(), call.arguments.begin() + position + 3, call.arguments.end());
    return evaluate(distribution, aspect, arguments);
  };
}

Real categorical_logit_glm(const Value& outcomes, const Value& predictors, const Value& intercepts,
                           const Value& weights) {
  match_weights(predictors, weights);
  CommonSize categories;
  categories.match(intercepts, kInterceptName);
  categories.match(weights.cols(), "each row of the weights");
  std::vector<std::vector<Real>> weights_by_category(categories.size());
  for (int category = 0; category < weights.cols(); ++category)
    for (int k = 0; k < weights.rows(); ++k) weights_by_category[category].push_back(weights(k, category));

  std::vector<Real> log_odds(categories.size());
  const auto log_mass = [&](const Value& observed, Reals row) {
    for (std::size_t category = 0; category < log_odds.size(); ++category)
      log_odds[category] = element(intercepts, category) + dot(row, weights_by_category[category]);
    return categorical_logit_lpmf(observed, log_odds);
  };
  if (predictors.kind() != Kind::Matrix) return log_mass(outcomes, predictors.reals());

  CommonSize observations;
  observations.match(outcomes, kVariateName);
  observations.match(predictors.rows(), kRowsName);
  std::vector<Real> terms(observations.size());
  for (std::size_t i = 0; i < terms.size(); ++i)
    terms[i] = log_mass(element(outcomes, i), row_of(predictors, i));
  return sum(terms);
}

}  // namespace

void add_glms(Registry& registry) {
  constexpr std::string_view kOfCounts =
      "ints, matrix, real|vector, vector => real; array[] int, row_vector, real|vector, vector => real";
  registry.add("bernoulli_logit_glm_lpmf", kOfCounts, glm("bernoulli_logit", Aspect::LogDensity, 1));
  registry.add("poisson_log_glm_lpmf", kOfCounts, glm("poisson_log", Aspect::LogDensity, 1));
  registry.add("bernoulli_logit_glm_rng", "matrix|row_vector, vector, vector => array[] int",
               glm("bernoulli_logit", Aspect::Draw, 0));
  registry.add("binomial_logit_glm_lpmf",
               "ints, ints, matrix, real, vector => real; T, T, matrix, vector, vector => real for T in ints;"
               "array[] int, array[] int, row_vector, real|vector, vector => real",
               glm("binomial_logit", Aspect::LogDensity, 2));
  registry.add("neg_binomial_2_log_glm_lpmf",
               "ints, matrix, real|vector, vector, real => real;"
               "array[] int, row_vector, real|vector, vector, real => real",
               glm("neg_binomial_2_log", Aspect::LogDensity, 1));
  registry.add("normal_id_glm_lpdf",
               "real|vector, matrix, real|vector, vector, real|vector => real;"
               "vector, row_vector, real|vector, vector, real|vector => real",
               glm("normal", Aspect::LogDensity, 1));
  registry.add("categorical_logit_glm_lpmf", "ints, matrix|row_vector, vector, matrix => real",
               [](const Call& call) { return categorical_logit_glm(call[0], call[1], call[2], call[3]); });
  registry.add(
      "ordered_logistic_glm_lpmf", "ints, matrix|row_vector, vector, vector => real", [](const Call& call) {
        return ordered_logistic_lpmf(call[0], linear_predictor(call[1], Real(0.0), call[2]), call[3]);
      });
}

}  // namespace stanc
