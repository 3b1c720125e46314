// The marginal against formulas and finite differences, and draws against their moments.
#include <cmath>

#include <gtest/gtest.h>

#include "algebra/operations.hpp"
#include "graph/checks.hpp"
#include "stdlib/built_in.hpp"
#include "tape/tape.hpp"

namespace stanc {
namespace {

using Arguments = std::span<const Value>;
using Results = std::vector<Real>;
/// Of theta and one parameter.
using LogLikelihood = std::function<Real(Reals theta, Real parameter)>;

constexpr int kSize = 6;
const Numbers kObserved{0.7, -1.2, 0, 2.5, 3, 0.4};
/// The likelihood's parameter, and the covariance's scale, length and nugget.
const Numbers kPoint{0.8, 1.3, 1.7, 0.2};
const Results kConstants(kPoint.begin(), kPoint.end());

Value vector(Results reals) { return Value::vector(std::move(reals)); }

RealMatrix covariance(Reals p) {
  return tabulate_symmetric(
      kSize, [&](int i, int j) { return p[0] * exp(-square((i - j) / p[1])) + (i == j ? p[2] : Real(0.0)); });
}

Value run(const std::string& name, std::vector<Callback> callbacks, std::vector<Value> arguments, Reals p,
          const std::vector<Value>& options = {}) {
  callbacks.emplace_back([](Arguments x) { return covariance(x[0].reals()).as(); });
  arguments.insert(arguments.end(), {whole(1), Value::tuple({vector({p[1], p[2], p[3]})})});
  if (!options.empty()) arguments.push_back(Value::tuple(options));
  return (*standard_library().higher_order(name))({arguments, Type{}, callbacks});
}

Value run(const std::string& name, const LogLikelihood& likelihood, Reals p,
          const std::vector<Value>& options = {}) {
  const Callback callback = [=](Arguments x) -> Value { return likelihood(x[0].reals(), x[1].scalar()); };
  return run(name, {callback}, {Value::tuple({p[0]})}, p, options);
}

Formula marginal(const LogLikelihood& likelihood) {
  return [=](Reals p) { return Results{run("laplace_marginal", likelihood, p).scalar()}; };
}

Numbers value_and_gradient(const Formula& formula, const Numbers& point) {
  Workspace workspace(Tape(record(point.size(), formula), TapeMode::Pullback));
  Numbers all(1 + point.size());
  EXPECT_TRUE(workspace.forward(point, std::span(all).first(1)));
  workspace.reverse(Numbers{1}, std::span(all).subspan(1));
  return all;
}

void expect_same(const Formula& formula, const Formula& other, const Numbers& point = kPoint,
                 double tolerance = 1e-8) {
  const Numbers found = value_and_gradient(formula, point), expected = value_and_gradient(other, point);
  for (std::size_t k = 0; k < found.size(); ++k)
    EXPECT_NEAR(found[k], expected[k], tolerance * (1 + std::abs(expected[k]))) << "element " << k;
}

Real gaussian(Reals theta, Real sigma) {
  return sum_over(kSize,
                  [&](int i) { return -0.5 * square((kObserved[i] - theta[i]) / sigma) - log(sigma); });
}

Results exact_gaussian(Reals p) {
  const RealMatrix factor = cholesky_factor(covariance(p.subspan(1)) + square(p[0]) * identity(kSize), "K");
  const RealMatrix z = solve_lower(factor, {kSize, 1, Results(kObserved.begin(), kObserved.end())});
  return {-0.5 * (sum_of_squares(z.reals()) + log_determinant_from_factor(factor))};
}

Real counts(Reals theta, Real shift) {
  return sum_over(kSize, [&](int i) { return 40.0 * i * (theta[i] + shift) - exp(theta[i] + shift); });
}

/// Not log concave.
Real heavy_tailed(Reals theta, Real scale) {
  return sum_over(kSize, [&](int i) { return -2.0 * log1p(square((2 * kObserved[i] - theta[i]) / scale)); });
}

/// Its Hessian is dense, whatever the block size says.
Real coupled(Reals theta, Real weight) { return gaussian(theta, 2.0) - 5.0 * weight * log_sum_exp(theta); }

TEST(LaplaceMarginal, IsExactForAGaussianLikelihood) {
  expect_same(marginal(gaussian), exact_gaussian);
  expect_same(marginal(gaussian), exact_gaussian, {1e-7, 1.3, 1.7, 0.2}, 1e-7);
  expect_same(marginal(gaussian), exact_gaussian, {1e6, 1.3, 1.7, 0.2});
}

TEST(LaplaceMarginal, AllowsASingularCovariance) {
  expect_same(marginal(gaussian), exact_gaussian, {0.8, 1.3, 1e9, 0});
  expect_same(marginal(gaussian), exact_gaussian, {0.8, 0, 1, 0});
}

TEST(LaplaceMarginal, UsesTheWholeHessian) {
  // A rotation of the residuals changes nothing but the form of the recording.
  const auto rotated = [](Reals theta, Real sigma) {
    const Real u = kObserved[0] - theta[0], v = kObserved[5] - theta[5];
    return gaussian(theta, sigma) - 0.25 * (square(u + v) + square(u - v) - 2.0 * (u * u + v * v));
  };
  expect_same(marginal(rotated), exact_gaussian);
  // One observation of the sum has the variance 1' K 1 + sigma^2.
  expect_same(marginal([](Reals theta, Real sigma) { return -0.5 * square((3.0 - sum(theta)) / sigma); }),
              [](Reals p) {
                const Real variance = sum(covariance(p.subspan(1)).reals()) + square(p[0]);
                return Results{-4.5 / variance - 0.5 * log(variance) + log(p[0])};
              });
}

TEST(LaplaceMarginal, KeepsTheCurvatureInABranchWhereAResidualIsZero) {
  const auto branching = [](Reals theta, Real sigma) {
    return select(sigma > 0.0, gaussian(theta, sigma), 0.0);
  };
  expect_same(marginal(branching), exact_gaussian, {0.8, 0, 1, 0.5});
}

TEST(LaplaceMarginal, HasTheGradientOfItsValue) {
  constexpr double kStep = 1e-4;
  for (const auto likelihood : {counts, heavy_tailed, coupled}) {
    const Formula formula = marginal(likelihood);
    const Numbers found = value_and_gradient(formula, kPoint);
    for (std::size_t k = 0; k < kPoint.size(); ++k) {
      Results above = kConstants, below = kConstants;
      above[k] += kStep;
      below[k] -= kStep;
      const double slope = (formula(above)[0] - formula(below)[0]).constant() / (2 * kStep);
      EXPECT_NEAR(found[1 + k], slope, 1e-5 * (1 + std::abs(slope))) << "parameter " << k;
    }
  }
}

TEST(LaplaceMarginal, FollowsControlFlowOnTheLatentVector) {
  const auto deciding = [](Reals theta, Real shift) {
    return decide(theta[4] > 1.0) != 0 ? counts(theta, shift)
                                       : counts(theta, shift) - pow(1.0 - theta[4], 4.0);
  };
  expect_same(marginal(deciding), marginal(counts));
}

TEST(LaplaceMarginal, BuiltInLikelihoodsHaveATermForEachObservation) {
  const Results y{1, 0, 1, 1, 0}, groups{2, 2, 6, 1, 2};
  for (const std::string name : {"poisson_log", "bernoulli_logit", "neg_binomial_2_log"}) {
    const bool has_dispersion = name.starts_with("neg");
    const auto ready_made = [&](Reals p) {
      std::vector<Value> arguments{ints(y), ints(groups), vector({p[0], 0.5, 9.0, 9.0, 9.0, -p[0]})};
      if (has_dispersion) arguments.insert(arguments.begin() + 2, vector({3.0 * p[0]}));
      return Results{run("laplace_marginal_" + name + "_lpmf", {}, arguments, p).scalar()};
    };
    expect_same(
        ready_made, marginal([&](Reals theta, Real x) {
          const Real second = theta[1] + 0.5;
          std::vector<Value> arguments{ints(y), vector({second, second, theta[5] - x, theta[0] + x, second})};
          if (has_dispersion) arguments.emplace_back(3.0 * x);
          return built_in(name + "_lpmf", arguments).scalar();
        }));
  }
}

std::vector<Value> options_with(std::size_t field, const Value& value) {
  std::vector<Value> options = built_in("generate_laplace_options", {whole(kSize)}).fields();
  options[field] = value;
  return options;
}

TEST(LaplaceMarginal, DoesNotDependOnTheGuessOrATightTolerance) {
  for (const auto& options : {options_with(0, vector({60.0, -9.0, 2.0, 0.0, 1.0, 5.0})),
                              options_with(1, real(0)), options_with(3, whole(3))}) {
    expect_same([&](Reals p) { return Results{run("laplace_marginal_tol", counts, p, options).scalar()}; },
                marginal(counts));
  }
}

TEST(LaplaceMarginal, SaysWhyItFails) {
  const auto with_option = [](std::size_t field, const Value& value) {
    return [=] { run("laplace_marginal_tol", counts, kConstants, options_with(field, value)); };
  };
  expect_complaint("size of the initial guess", with_option(0, vector({0.0})));
  expect_complaint("the tolerance is -1", with_option(1, real(-1)));
  expect_complaint("no mode was found in 2 steps", with_option(2, whole(2)));
  expect_complaint("the solver is 4", with_option(3, whole(4)));
  expect_complaint("positive semi-definite", [] { marginal(counts)(Results{0.8, 1.3, 1.7, -1.0}); });
  expect_complaint("not at a maximum", [] {
    marginal([](Reals theta, Real) { return 9.0 * sum_of_squares(theta); })(kConstants);
  });
  expect_complaint("the rate is 0", [] {
    marginal([](Reals theta, Real) {
      check(theta[0], Domain::Positive, "the rate");
      return log(theta[0]);
    })(kConstants);
  });
  expect_complaint("y_index[1] is 7", [] {
    run("laplace_marginal_poisson_log_lpmf", {}, {ints({1}), ints({7}), vector(Results(kSize))}, kConstants);
  });
}

TEST(LaplaceLatent, DrawsHaveTheMomentsOfAGaussianPosterior) {
  constexpr int kDraws = 4000;
  const auto drawn = [](Reals p) { return concatenated(run("laplace_latent_rng", gaussian, p).reals(), {}); };
  Workspace workspace(Tape(record(kPoint.size(), drawn), TapeMode::Values));
  const RealMatrix prior = covariance(Reals(kConstants).subspan(1));
  const double noise = kPoint[0] * kPoint[0];
  const RealMatrix gain = solve_general(prior + noise * identity(kSize), prior);
  const RealMatrix mean = gain * RealMatrix(kSize, 1, Results(kObserved.begin(), kObserved.end()));

  Rng rng(1, 0);
  Numbers theta(kSize), sums(kSize), products(std::size_t{kSize} * kSize);
  for (int draw = 0; draw < kDraws; ++draw) {
    ASSERT_TRUE(workspace.forward(kPoint, theta, {&rng}));
    for (int i = 0; i < kSize; ++i) sums[i] += theta[i] -= mean[i].constant();
    for (std::size_t k = 0; k < products.size(); ++k) products[k] += theta[k / kSize] * theta[k % kSize];
  }
  for (const double total : sums) EXPECT_NEAR(total / kDraws, 0, 0.04);
  for (std::size_t k = 0; k < products.size(); ++k)
    EXPECT_NEAR(products[k] / kDraws, noise * gain[k].constant(), 0.035) << "element " << k;
}

}  // namespace
}  // namespace stanc
