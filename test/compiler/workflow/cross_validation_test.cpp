// Every estimator against the exact predictive densities of a conjugate regression.
#include "workflow/cross_validation.hpp"

#include <cmath>
#include <numbers>

#include <boost/random/gamma_distribution.hpp>
#include <boost/random/normal_distribution.hpp>
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "analysis/pareto_smoothing.hpp"
#include "compiler/eval/compiled.hpp"

namespace stanc {
namespace {

using Entries = std::vector<std::size_t>;

constexpr auto kProgram = R"(
  data { int N; vector[N] x; vector[N] y; }
  parameters { real b; real<lower=0> v; }
  model {
    v ~ inv_gamma(2, 1);
    b ~ normal(0, 3 * sqrt(v));
    y ~ normal(b * x, sqrt(v));
  })";

/// The last is far from the line, and the one before it has nearly all the leverage.
const Numbers kX = {-1, -0.8, -0.5, -0.3, 0.1, 0.2, 0.4, 0.6, 0.9, 1.1, -0.7, 0.5, -0.2, 0.8, 14, 0.3};
const Numbers kY = {-0.7, -1.1, -0.2, -0.6, 0.4, -0.1, 0.7, 0.3, 1.2, 0.8, -0.4, 0.9, 0.1, 0.5, 3, 9};
constexpr std::size_t kLever = 14, kOutlier = 15;

/// The posterior, which is normal and inverse gamma, without some observations.
struct Conjugate {
  explicit Conjugate(const Entries& left_out = {}) {
    double products = 0, squares = 0, count = 0;
    for (std::size_t n = 0; n < kX.size(); ++n) {
      if (std::ranges::count(left_out, n) > 0) continue;
      precision += kX[n] * kX[n];
      products += kX[n] * kY[n];
      squares += kY[n] * kY[n];
      ++count;
    }
    mean = products / precision;
    shape = 2 + count / 2;
    scale = 1 + (squares - products * mean) / 2;
    log_evidence = std::lgamma(shape) - shape * std::log(scale) - std::log(precision) / 2 -
                   count / 2 * std::log(2 * std::numbers::pi);
  }

  double precision = 1.0 / 9, mean, shape, scale;
  /// Up to a constant.
  double log_evidence;
};

/// Of the observations `predicted`, which are among those left out.
double exact_elpd(const Entries& predicted, Entries left_out) {
  const double without = Conjugate(left_out).log_evidence;
  std::erase_if(left_out, [&](std::size_t n) { return std::ranges::count(predicted, n) > 0; });
  return Conjugate(left_out).log_evidence - without;
}

PosteriorPoints exact_draws(std::size_t per_chain) {
  const Conjugate posterior;
  PosteriorPoints points{4, per_chain, 2};
  Rng rng(1);
  for (std::size_t k = 0; k < points.size(); ++k) {
    const double v = posterior.scale / boost::random::gamma_distribution<>(posterior.shape)(rng);
    boost::random::normal_distribution<> slope(posterior.mean, std::sqrt(v / posterior.precision));
    points.values.insert(points.values.end(), {slope(rng), std::log(v)});
  }
  return points;
}

class CrossValidation : public testing::Test {
 protected:
  Compiled compiled_{
      kProgram, fmt::format(R"({{"N": 16, "x": [{}], "y": [{}]}})", fmt::join(kX, ","), fmt::join(kY, ","))};
  factors::Factors factors_ = factors::find_factors(*compiled_.model);
  PosteriorPoints points_ = exact_draws(1000);
  Pointwise pointwise_{factors_, points_};
};

TEST_F(CrossValidation, MomentMatchingAndRefitsMendWhatImportanceSamplingGetsWrong) {
  const Loo plain = cross_validate(pointwise_, {.matching = Matching::Never});
  EXPECT_EQ(plain.unreliable(), (Entries{kLever, kOutlier}));
  EXPECT_GT(plain.elpd[kOutlier], exact_elpd({kOutlier}, {kOutlier}) + 2);

  const Loo matched = cross_validate(pointwise_, {});
  const Loo refitted = cross_validate(pointwise_, {.matching = Matching::Never, .refits = true});
  for (const auto& [loo, estimator] :
       {std::pair(matched, Estimator::MomentMatching), std::pair(refitted, Estimator::Refit)}) {
    EXPECT_TRUE(estimate_problems(loo).empty());
    EXPECT_EQ(loo.pareto_k, plain.pareto_k);
    for (std::size_t n = 0; n < loo.size(); ++n) {
      EXPECT_EQ(loo.estimators[n], n < kLever ? Estimator::ImportanceSampling : estimator);
      EXPECT_NEAR(loo.elpd[n], exact_elpd({n}, {n}), 4 * loo.mcse[n]) << n;
      EXPECT_LT(loo.mcse[n], n == kOutlier ? 0.25 : 0.05) << n;
    }
  }
}

TEST_F(CrossValidation, GroupsAreScoredJointly) {
  Grouping grouping{"site"};
  for (std::size_t n = 0; n < kX.size(); ++n) grouping.labels.push_back(static_cast<double>(3 - n % 4));
  const Loo loo = cross_validate(Pointwise(factors_, points_, grouping), {.refits = true});
  ASSERT_EQ(loo.size(), 4);
  EXPECT_EQ(loo.names[3], "site = 3");
  for (std::size_t n = 0; n < 4; ++n) {
    const Entries members = {3 - n, 7 - n, 11 - n, 15 - n};
    EXPECT_NEAR(loo.elpd[n], exact_elpd(members, members), 4 * loo.mcse[n]) << n;
    EXPECT_LT(loo.mcse[n], 0.25);
  }
}

TEST_F(CrossValidation, FoldsFollowTheSeedAndNotTheThreads) {
  const Loo loo = cross_validate_in_folds(pointwise_, 4, {});
  for (std::size_t n = 0; n < kLever; ++n) {
    Entries fold;
    for (std::size_t k = 0; k < loo.size(); ++k) {
      if (loo.folds[k] == loo.folds[n]) fold.push_back(k);
    }
    EXPECT_EQ(fold.size(), 4);
    EXPECT_NEAR(loo.elpd[n], exact_elpd({n}, fold), 4 * loo.mcse[n]) << n;
  }
  // Hardly a draw of their refits comes near the last two.
  ASSERT_EQ(estimate_problems(loo).size(), 1);
  EXPECT_MENTIONS(estimate_problems(loo)[0].observation, "predict 2 observations: y[16], y[15]");

  EXPECT_EQ(cross_validate_in_folds(pointwise_, 4, {.threads = 3}).elpd, loo.elpd);
  EXPECT_NE(cross_validate_in_folds(pointwise_, 4, {.refit = {.seed = 2}}).folds, loo.folds);
  EXPECT_EQ(cross_validate(pointwise_, {.threads = 3}).elpd, cross_validate(pointwise_, {}).elpd);
}

TEST_F(CrossValidation, EachBlockComesWithItsWeights) {
  // So many draws that the observations do not fit in one block.
  const PosteriorPoints many = exact_draws(70'000);
  const Pointwise pointwise(factors_, many);
  Numbers elpd;
  int blocks = 0;
  const auto visit = [&](std::size_t first, std::size_t count, Doubles log_weights) {
    ++blocks;
    for (std::size_t k = 0; k < count; ++k) {
      Numbers terms = pointwise.at_draws(first + k);
      for (std::size_t draw = 0; draw < terms.size(); ++draw)
        terms[draw] += log_weights[k * terms.size() + draw];
      elpd.push_back(log_total(terms));
    }
  };
  EXPECT_EQ(cross_validate(pointwise, {.matching = Matching::Never, .threads = 2}, visit).elpd, elpd);
  EXPECT_EQ(blocks, 2);
}

TEST_F(CrossValidation, FactorsThatMissATermAreRefused) {
  factors_.factors.pop_back();
  EXPECT_MENTIONS(complaint<factors::Underivable>([&] { Pointwise(factors_, points_); }),
                  "the terms derived from it sum to");
}

TEST(HeldOut, AnObservationHasNoDensityAtDrawsThatItRulesOut) {
  const Compiled compiled(R"(
    transformed data { vector[4] y = [1, 1.3, 2, 3]'; }
    parameters { real<lower=0, upper=2> least; }
    model { y ~ pareto(least, 1); })");
  const factors::Factors factors = factors::find_factors(*compiled.model);
  // With n observations, the posterior is proportional to least^n up to the smallest of them.
  const auto mass = [](double n, double smallest) { return std::pow(smallest, n + 1) / (n + 1); };
  PosteriorPoints points{4, 2000, 1};
  Rng rng(1);
  for (std::size_t k = 0; k < points.size(); ++k) {
    const double least = std::pow(rng.uniform(), 0.2);
    points.values.push_back(std::log(least / (2 - least)));
  }
  const Pointwise pointwise(factors, points);
  EXPECT_NEAR(refit_without(pointwise, Entries{0}, {}).densities[0].elpd, std::log(mass(4, 1) / mass(3, 1.3)),
              0.15);
  const std::vector<HeldOutDensity> both = refit_without(pointwise, Entries{0, 3}, {}).densities;
  EXPECT_NEAR(both[0].elpd, std::log(mass(3, 1) / mass(2, 1.3)), 0.15);
  EXPECT_NEAR(both[1].elpd, std::log(mass(3, 1.3) / mass(2, 1.3) / 9), 0.05);
}

}  // namespace
}  // namespace stanc
