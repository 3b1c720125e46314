// Draws from priors against their exact marginals, and priors that have none.
#include "compiler/eval/compiled.hpp"
#include "compiler/workflow/distributed.hpp"
#include "workflow/prior_draws.hpp"
#include "workflow/prior_model.hpp"

namespace stanc {
namespace {

/// The likelihood would pull `anchor` to 50.
struct Prior {
  Prior(const std::string& parameters, const std::string& model)
      : whole("data { real y; } parameters {" + parameters + " real anchor; }\nmodel {" + model +
                  " anchor ~ normal(0, 1); y ~ normal(anchor, 0.1); }",
              R"({"y": 50})"),
        factors(factors::find_factors(*whole.model)),
        prior(prior_model(factors)) {}

  Numbers draws(const std::string& column, bool ancestrally = true) {
    Rng rng(3);
    const PriorDraws drawn = draw_from_prior(factors, *prior, 2000, rng);
    EXPECT_EQ(drawn.is_ancestral, ancestrally);
    EXPECT_TRUE(drawn.has_mixed);
    const auto position = std::ranges::find(prior->columns(), column) - prior->columns().begin();
    const std::unique_ptr<OutputWriter> writer = prior->output_writer();
    Numbers values(prior->columns().size()), own;
    for (const Numbers& point : drawn.points) {
      writer->write(point, values, {});
      own.push_back(values.at(position));
    }
    return own;
  }

  Compiled whole;
  factors::Factors factors;
  std::unique_ptr<CompiledModel> prior;
};

std::string refusal(const std::string& parameters, const std::string& model) try {
  const Prior prior(parameters, model);
  return "";
} catch (const factors::Underivable& error) {
  return error.what();
}

const Cdf kStandard = [](double x) { return normal_cdf(x); };
const Cdf kHalfNormal = [](double x) { return 2 * normal_cdf(x) - 1; };

TEST(PriorDraws, LeaveOutTheLikelihoodAndFollowTheirParents) {
  Prior prior("real child; real parent;", "child ~ normal(parent, 4); parent ~ normal(1, 3);");
  EXPECT_TRUE(follows(prior.draws("anchor"), kStandard));
  EXPECT_TRUE(follows(prior.draws("child"), [](double x) { return normal_cdf(x, 1, 5); }));
}

TEST(PriorDraws, KeepToDeclaredBounds) {
  Prior prior(
      "vector<lower=0>[30] half; real<lower=2, upper=6> flat; real<lower=0> scale; vector<lower=0>[30] "
      "local;",
      "target += normal_lpdf(half | 0, 1) - 30 * normal_lccdf(0 | 0, 1); scale ~ exponential(1);"
      "local ~ normal(0, scale);");
  EXPECT_TRUE(follows(prior.draws("half.30"), kHalfNormal));
  EXPECT_TRUE(follows(prior.draws("flat"), [](double x) { return (x - 2) / 4; }));
  EXPECT_TRUE(follows(prior.draws("scale"), [](double x) { return 1 - std::exp(-x); }));
}

// Without a normaliser the bound reweighs the parent, whose density becomes 2 phi(x) Phi(x).
TEST(PriorDraws, LetABoundReweighTheParentUnlessItIsATruncation) {
  const Cdf skewed = [](double x) { return std::pow(normal_cdf(x), 2); };
  const std::string parameters = "real parent; real<lower=0> child;";
  EXPECT_TRUE(follows(Prior(parameters, "parent ~ normal(0, 1); child ~ normal(parent, 1);").draws("parent"),
                      skewed));
  EXPECT_TRUE(follows(
      Prior(parameters, "parent ~ normal(0, 1); child ~ normal(parent, 1) T[0, ];").draws("parent", false),
      kStandard));
  EXPECT_TRUE(follows(Prior("ordered[2] pair;", "pair ~ normal(0, 1);").draws("pair.2"), skewed));
  EXPECT_TRUE(follows(Prior("real x;", "x ~ normal(0, 1) T[0, ];").draws("x"), kHalfNormal));
}

TEST(PriorDraws, OfConstrainedVectorsAndMatricesAreWhole) {
  Prior prior(
      "simplex[3] flat; array[2] simplex[2] leaning; cholesky_factor_corr[2] factor; cov_matrix[2] cov;",
      "leaning ~ dirichlet([2, 1]'); factor ~ lkj_corr_cholesky(2); cov ~ wishart(2, identity_matrix(2));");
  EXPECT_TRUE(follows(prior.draws("flat.2"), [](double x) { return 1 - std::pow(1 - x, 2); }));
  EXPECT_TRUE(follows(prior.draws("leaning.2.1"), [](double x) { return x * x; }));
  EXPECT_TRUE(follows(prior.draws("factor.2.1"), [](double x) { return (2 + 3 * x - x * x * x) / 4; }));
  EXPECT_TRUE(follows(prior.draws("cov.2.2"), [](double x) { return 1 - std::exp(-x / 2); }));
}

TEST(PriorDraws, OfAFormulaComeFromNutsAndTheFormulaIsNamed) {
  Prior prior("real x;", "target += -square(x / 1000) / 2;");
  EXPECT_TRUE(follows(prior.draws("x", false), [](double x) { return normal_cdf(x / 1000); }));
  EXPECT_MENTIONS(describe_prior(prior.factors).back(), "target += -square");
  EXPECT_TRUE(follows(Prior("real x;", "x ~ normal(0, 1); x ~ normal(0, 1);").draws("x", false),
                      [](double x) { return normal_cdf(x * M_SQRT2); }));
}

TEST(PriorModel, RefusesAnImproperPriorByName) {
  EXPECT_MENTIONS(refusal("real a; real<lower=0> s; real<lower=0, upper=1> p;", ""),
                  "the prior of a, s is improper");
  EXPECT_MENTIONS(refusal("real mu; vector[3] x;", "x ~ normal(mu, 1);"), "of mu is improper");
  EXPECT_MENTIONS(refusal("vector[3] x;", "x[2:3] ~ normal(x[1:2], 1);"), "of x is improper");
  EXPECT_MENTIONS(refusal("vector[3] x;", "x[2:3] - x[1:2] ~ normal(0, 1);"), "of x is improper");
  EXPECT_MENTIONS(refusal("vector[3] x;", "target += -dot_self(x[2:3] - x[1:2]);"), "of x is improper");
  EXPECT_MENTIONS(refusal("real<lower=0> s;", "target += -log(s);"), "of s is improper");
  EXPECT_MENTIONS(refusal("real x;", "target += -log1p(abs(x));"), "of x is improper");
  EXPECT_MENTIONS(refusal("ordered[3] x;", ""), "of x is improper");
  EXPECT_EQ(refusal("vector[3] x;", "target += -dot_self(x[2:3] - x[1:2]); sum(x) ~ normal(0, 1);"), "");
  EXPECT_EQ(refusal("real<lower=0> s;", "target += -log1p(square(s));"), "");
}

}  // namespace
}  // namespace stanc
