#include <cmath>
#include <numbers>
#include <thread>

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <mini_stanc.hpp>

#include "scratch_folder.hpp"

namespace mini_stanc {
namespace {

using Names = std::vector<std::string>;
using Numbers = std::vector<double>;

/// With u = log(s), the log density is -x² exp(u) / 2 - rate exp(u) + u.
Model funnel() {
  return Model::from_text(R"(data { real rate; }
      parameters { real x; real<lower=0> s; }
      model { target += -square(x) * s / 2 - rate * s; })",
                          Data::from_json(R"({"rate": 3})"));
}

TEST(Library, DerivativesAreThoseOfTheFormula) {
  const Model model = funnel();
  const Numbers point = {0.5, std::numbers::ln2};
  Numbers gradient(2), hessian(4), product(2);
  EXPECT_NEAR(model.log_density(point, gradient), -6.25 + std::numbers::ln2, 1e-14);
  EXPECT_NEAR(gradient[0], -1, 1e-14);
  EXPECT_NEAR(gradient[1], -5.25, 1e-14);
  EXPECT_NEAR(model.log_density(point, {}, Jacobian::Exclude), -6.25, 1e-14);
  model.hessian(point, hessian);
  const Numbers exact = {-2, -1, -1, -6.25};
  for (std::size_t i = 0; i < exact.size(); ++i) EXPECT_NEAR(hessian[i], exact[i], 1e-8);
  EXPECT_EQ(hessian[1], hessian[2]);
  for (const double scale : {1.0, 1e-12, 1e12, 0.0}) {
    model.hessian_times(point, Numbers{scale, -4 * scale}, product);
    EXPECT_NEAR(product[0], 2 * scale, 1e-8 * scale);
    EXPECT_NEAR(product[1], 24 * scale, 1e-8 * scale);
  }
}

TEST(Library, ThreadsShareAModel) {
  const Model model = funnel();
  std::vector<std::jthread> threads;
  for (int id = 0; id < 4; ++id) {
    threads.emplace_back([&model, x = 1.0 + id] {
      Numbers gradient(2);
      for (int i = 0; i < 20'000; ++i) {
        model.log_density(Numbers{x, 0}, gradient);
        ASSERT_DOUBLE_EQ(gradient[0], -x);
        ASSERT_EQ(model.constrain(Numbers{x, 0}), (Numbers{x, 1}));
      }
    });
  }
}

TEST(Library, TellsRejectionFromZeroDensityAndFromMistakes) {
  const Model model =
      Model::from_text("parameters { real s; } model { s ~ uniform(-5, 5); 1 ~ normal(0, s); }");
  Numbers gradient(1);
  EXPECT_THROW(model.log_density(Numbers{-1}), Rejection);
  EXPECT_EQ(model.log_density(Numbers{6}, gradient), -INFINITY);
  EXPECT_TRUE(std::isnan(gradient[0]));
  EXPECT_TRUE(std::isfinite(model.log_density(Numbers{1})));
  EXPECT_THROW(model.log_density(Numbers{1, 2}), Error);
  EXPECT_THROW(model.sample({.chains = 0}), Error);
  EXPECT_THROW(model.sample({.init = {.values = Data::from_json(R"({"s": -1})")}}), Error);
  EXPECT_THROW(Model::from_file("absent.stan"), Error);
  EXPECT_THROW(Model::from_text("data { int n; }"), Error);
  EXPECT_THROW(Model::from_text("data { int n; }", Data::from_json("{")), Error);
}

TEST(Library, ConstrainRunsOnlyTheBlocksAskedFor) {
  std::string printed;
  const Model model = Model::from_text(R"(parameters { real x; }
      transformed parameters { real<lower=0> t = 2 * x; }
      generated quantities { real g = normal_rng(t, 1); print("t = ", t); })",
                                       {}, {.print = [&](std::string_view lines) { printed += lines; }});
  EXPECT_EQ(model.constrain(Numbers{-1}), Numbers{-1});
  EXPECT_THROW(model.constrain(Numbers{-1}, Block::TransformedParameters), Rejection);
  EXPECT_EQ(model.constrain(Numbers{1}, Block::TransformedParameters), (Numbers{1, 2}));
  EXPECT_THROW(model.constrain(Numbers{1}, Block::GeneratedQuantities), Error);
  EXPECT_EQ(printed, "");
  Random first(1), second(1);
  const Numbers draw = model.constrain(Numbers{1}, Block::GeneratedQuantities, &first);
  EXPECT_EQ(printed, "t = 2\n");
  EXPECT_EQ(model.constrain(Numbers{1}, Block::GeneratedQuantities, &second), draw);
  EXPECT_NE(model.constrain(Numbers{1}, Block::GeneratedQuantities, &first), draw);
}

TEST(Library, ACoordinateHasTheNameOfTheElementThatItSets) {
  const Model model = Model::from_text(R"(parameters {
      array[2, 3] matrix[2, 2] m; complex_vector[2] z; array[2] tuple(real, array[2] vector[2]) t; })");
  Numbers point(model.dimension());
  for (std::size_t i = 0; i < point.size(); ++i) point[i] = static_cast<double>(i);
  const Numbers values = model.constrain(point);
  const Names coordinates = model.coordinate_names();
  ASSERT_EQ(coordinates.size(), values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    EXPECT_EQ(coordinates[static_cast<std::size_t>(values[i])], model.names()[i]);
  }
  EXPECT_EQ(model.unconstrain(values), point);
  EXPECT_EQ(Model::from_text(
                "parameters { array[2] simplex[2] s; cov_matrix[2] c; row_stochastic_matrix[2, 2] r; }")
                .coordinate_names(),
            (Names{"s.1.1", "s.2.1", "c.1", "c.2", "c.3", "r.1.1", "r.2.1"}));
}

TEST(Library, UnconstrainingNeedsEveryParameterAndAStartDoesNot) {
  const Model model = funnel();
  const Data partial = Data::from_json(R"({"s": 1})");
  EXPECT_EQ(model.unconstrain(Data::from_json(R"({"x": 4, "s": 1})")), (Numbers{4, 0}));
  EXPECT_THROW(model.unconstrain(partial), Error);
  EXPECT_THROW(model.unconstrain(Numbers{0, -1}), Error);
  Random random(1);
  const Numbers start = model.initial_point(random, {.values = partial, .radius = 0.1});
  EXPECT_TRUE(start[0] != 0 && std::abs(start[0]) < 0.1);
  EXPECT_EQ(start[1], 0);
}

TEST(Library, SamplesThePosteriorAndReportsProblems) {
  const Model model = Model::from_text("parameters { real x; } model { x ~ normal(3, 1); }");
  const Fit fit = model.sample({.seed = 2, .threads = 2});
  double total = 0;
  for (const double x : fit.column("x")) total += x;
  EXPECT_NEAR(total / 4000, 3, 0.1);
  EXPECT_EQ(fit.problems, Names{});
  EXPECT_EQ(model.sample({.seed = 2, .threads = 1}).chains, fit.chains);
  EXPECT_FALSE(model.sample({.draws = 20}).problems.empty());
  EXPECT_EQ(
      Model::from_text("generated quantities { int k = 4; }").sample({.chains = 1, .draws = 2}).column("k"),
      (Numbers{4, 4}));
}

TEST(Library, DrawsEqualThoseOfTheCommand) {
  const stanc::ScratchFolder folder;
  setenv("FIT", folder.path().c_str(), 1);
  ASSERT_EQ(
      std::system(R"(cd models/eight_schools && "$MINI_STANC" sample model.stan --data data.json --seed 5 \
      --digits 17 --output "$FIT" --quiet > /dev/null)"),
      0);
  const Fit fit =
      Model::from_file("models/eight_schools/model.stan", Data::from_file("models/eight_schools/data.json"))
          .sample({.seed = 5});
  EXPECT_NE(stanc::read_file(folder / "chain-4.csv").find(fmt::format(",{:.17g},", fit.column("mu").back())),
            std::string::npos);
}

}  // namespace
}  // namespace mini_stanc
