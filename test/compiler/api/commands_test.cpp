// Commands in this process, on inputs and draws in memory.
#include <cmath>
#include <numeric>

#include <gtest/gtest.h>
#include <mini_stanc_commands.hpp>

namespace mini_stanc {
namespace {

constexpr const char* kProgram =
    "data { vector[3] y; } parameters { real mu; } model { mu ~ normal(0, 1); y ~ normal(mu, 1); }";

const Arrays kData = {{"y", {.shape = {3}, .values = {1, 2, 5}}}};

Request sampling(std::vector<std::string> options) {
  options.insert(options.begin(), {"sample", "m.stan", "--data", "mine", "--seed", "1"});
  return {.arguments = options, .programs = {{"m.stan", kProgram}}, .data = {{"mine", kData}}};
}

TEST(Job, SamplesAsTheModelDoes) {
  const Draws draws = Job(sampling({})).take_result().draws;
  const Fit fit = Model::from_arrays(Program::from_text(kProgram), kData).sample({.seed = 1});
  EXPECT_EQ(draws.columns, fit.columns);
  ASSERT_EQ(draws.chains.size(), 4U);
  EXPECT_EQ(draws.chains[2].values, fit.chains[2]);

  std::vector<double> mu(4000);
  draws.copy(variables_of(draws.columns).back().columns, mu);
  EXPECT_NEAR(std::reduce(mu.begin(), mu.end()) / 4000, 2, 0.03);
  const Result terms =
      Job({.arguments = {"loo", "fit", "--pointwise", "terms"}, .fits = {{"fit", {draws, kData}}}})
          .take_result();
  EXPECT_EQ(terms.draws.columns, (std::vector<std::string>{"y.1", "y.2", "y.3"}));
  EXPECT_NEAR(terms.draws.chains[1].values[2], -0.5 * std::pow(5 - mu[1000], 2) - 0.9189385332, 1e-9);
}

TEST(Job, ShowsProgressAndStops) {
  Job job(sampling({"--draws", "1000000000", "--thin", "1000000"}));
  while (job.progress().empty()) ASSERT_FALSE(job.wait(std::chrono::milliseconds(20)));
  EXPECT_TRUE(job.progress().starts_with("Iterations ["));
  job.stop();
  EXPECT_THROW(job.take_result(), Error);
}

TEST(Job, RefusesMalformedInputs) {
  for (const Array& y :
       {Array{.shape = {3}, .values = {1}}, Array{.shape = {1}, .values = {2}, .labels = {"a"}},
        Array{.shape = {2}, .fields = {{.values = {1}}}}}) {
    Request request = sampling({});
    request.data["mine"]["y"] = y;
    EXPECT_THROW(Job(request).take_result(), Error);
  }
  for (const Draws& draws : {Draws{}, Draws{{"a", "b"}, {{{1, 2, 3}}}}})
    EXPECT_THROW(Job({.arguments = {"summary", "fit"}, .fits = {{"fit", {draws}}}}).take_result(), Error);
}

TEST(Variables, FollowTheIndicesOfTheirColumns) {
  const std::vector<std::string> columns = {"m.1.1", "m.1.2", "m.2.1",      "m.2.2",     "y.3",
                                            "y.7",   "t.1:1", "t.1:2.real", "t.1:2.imag"};
  const std::vector<Variable> variables = variables_of(columns);
  ASSERT_EQ(variables.size(), 4U);
  EXPECT_EQ(variables[0].columns, (std::vector<std::size_t>{0, 2, 1, 3}));
  EXPECT_TRUE(variables[0].is_plain);
  EXPECT_EQ(variables[1].axes.at(0).labels, (std::vector<std::string>{"3", "7"}));
  EXPECT_EQ(variables[3].name, "t:2");
  EXPECT_EQ(variables[3].number, Number::Complex);
  EXPECT_FALSE(variables[1].is_plain || variables[2].is_plain);
}

}  // namespace
}  // namespace mini_stanc
