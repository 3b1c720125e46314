// What a report derives from the model block, and what it says where it cannot.
#include <regex>

#include "shell_test.hpp"

namespace stanc {
namespace {

class Report : public ShellTest {
 protected:
  /// The numbers and texts of the page.
  std::string report(const std::string& options = "") {
    run("mini-stanc report fit " + options);
    const std::string page = read_file(folder_ / "report.html");
    const std::size_t start = page.find("id=\"data\">");
    return page.substr(start, page.find("</script>", start) - start);
  }
  void fit(const std::string& program, const std::string& options = "") {
    folder_.write("program.stan", program);
    run("mini-stanc sample program.stan --seed 1 --draws 500 -o fit --overwrite " + options);
  }
};

constexpr const char* kLine = R"(
  data { vector[6] x, y; vector[3] grid; }
  parameters { real a; real<lower=0> sigma; }
  model { sigma ~ exponential(1); y ~ normal(a * x, sigma); }
  generated quantities { vector[3] line = a * grid; array[6] real y_rep = normal_rng(a * x, sigma); })";
constexpr const char* kLineData =
    R"({"x": [1, 2, 3, 4, 5, 6], "y": [1.2, 1.7, 3.4, 3.8, 5.3, 5.9], "grid": [0, 4, 8]})";

TEST_F(Report, FindsMisfitOfCountsAndNoneOfTheRightModel) {
  const std::string data =
      "transformed data { array[300] int y = neg_binomial_2_rng(rep_vector(4, 300), 1); }";
  fit(data + "parameters { real<lower=0> mu; } model { y ~ poisson(mu); }");
  const std::string wrong = report();
  for (const char* part : {"The model does not reproduce y", "most predictions are too narrow",
                           "share of zeros (", "Every Pareto k is below"})
    EXPECT_HAS(wrong, part);
  EXPECT_EQ(wrong, report("--threads 1"));
  fit(data +
      "parameters { real<lower=0> mu, phi; } model { phi ~ exponential(1); y ~ neg_binomial_2(mu, phi); }");
  EXPECT_HAS(report(), "The predictive checks of y show no misfit");
}

TEST_F(Report, CensoredValuesAreRanges) {
  const std::string program = R"(
    transformed data {
      vector[400] y = to_vector(normal_rng(rep_vector(0, 400), 1)), top = y;
      array[400] int kind;
      for (n in 1:400) {
        kind[n] = y[n] > 0.5 ? 1 : y[n] < -1 ? 2 : n % 3 == 0 && y[n] > 0 ? 3 : 0;
        if (kind[n] > 0) y[n] = [0.5, -1, 0][kind[n]];
        top[n] = 0.5;
      }
    }
    parameters { real mu; real<lower=0> sigma; }
    model {
      for (n in 1:400) {
        if (kind[n] == 0) y[n] ~ normal(mu, SCALE);
        if (kind[n] == 1) target += normal_lccdf(y[n] | mu, SCALE);
        if (kind[n] == 2) target += normal_lcdf(y[n] | mu, SCALE);
        if (kind[n] == 3) target += log_diff_exp(normal_lcdf(top[n] | mu, SCALE), normal_lcdf(y[n] | mu, SCALE));
      }
      sigma ~ exponential(1);
    }
    generated quantities { array[400] real y_rep = normal_rng(rep_vector(mu, 400), SCALE); })";
  fit(std::regex_replace(program, std::regex("SCALE"), "sigma"));
  for (const char* options : {"", "--observed y --predictive y_rep"}) {
    const std::string page = report(options);
    EXPECT_HAS(page, "The predictive checks of y show no misfit");
    EXPECT_HAS(page, "\"statistics\":[]");
    EXPECT_HAS(page, "\"pit\":{");
  }
  fit(std::regex_replace(program, std::regex("SCALE"), "3"));
  EXPECT_HAS(report(), "The model does not reproduce y");
}

TEST_F(Report, ExactValuesAreNotComparedWithoutTheCensoredOnes) {
  const std::string start = R"(
    data { vector[9] seen; vector[6] cut; } parameters { real<lower=0> rate; } model { seen ~ exponential(rate); )";
  const std::string data = "--set 'seen=[0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8,0.05]' --set 'cut=[1,1,1,1,1,1]'";
  fit(start + "target += exponential_lccdf(cut | rate); }", data);
  EXPECT_HAS(report(), "The predictive checks of seen and cut show no misfit");
  fit(start + "target += 6 * exponential_lccdf(1 | rate); }", data);
  const std::string page = report();
  EXPECT_HAS(page, "\"checks\":[]");
  EXPECT_HAS(page, "program.stan:2:");
}

TEST_F(Report, ReplicatesThatTheProgramCensorsAreComparedAsTheyAre) {
  fit(R"(
    transformed data { vector[200] y = fmin(to_vector(exponential_rng(rep_vector(1, 200))), 0.5); }
    parameters { real<lower=0> rate; }
    model { for (n in 1:200) target += y[n] < 0.5 ? exponential_lpdf(y[n] | rate) : exponential_lccdf(y[n] | rate); }
    generated quantities { vector[200] y_rep = fmin(to_vector(exponential_rng(rep_vector(rate, 200))), 0.5); })");
  const std::string page = report("--observed y --predictive y_rep");
  EXPECT_HAS(page, "The predictive checks of y show no misfit");
  EXPECT_HAS(page, "\"censored\":0");
}

TEST_F(Report, LooPitWithManyHighParetoKRaisesNoAlarm) {
  fit(R"(
    transformed data { vector[300] y = to_vector(normal_rng(rep_vector(0, 300), sqrt(10))); }
    parameters { vector[300] z; }
    model { z ~ normal(0, 3); y ~ normal(z, 1); })");
  EXPECT_HAS(report(), "show no misfit, but too many Pareto k are high");
}

TEST_F(Report, IsWrittenWhenTheDataHaveMovedAndSaysWhatToDo) {
  folder_.write("data.json", kLineData);
  fit(kLine, "--data data.json");
  EXPECT_HAS(report("--observed y --predictive y_rep"), "\"replicatedBy\":\"y_rep\"");
  run("mv data.json moved.json; rm program.stan");
  for (const char* options : {"", "--observed y --predictive y_rep --ribbon line --against grid"}) {
    const std::string page = report(options);
    for (const char* part : {"have moved. Give the fitted data with --data", "\"title\":\"program\"",
                             "y ~ normal(a * x", "\"checks\":[]"})
      EXPECT_HAS(page, part);
  }
  const std::string page = report("--data moved.json");
  for (const char* part : {"\"omissions\":[]", "\"loo\":{", "\"pit\":{"}) EXPECT_HAS(page, part);
}

TEST_F(Report, TheRibbonsPointsNeedTheirOwnPlaces) {
  folder_.write("data.json", kLineData);
  fit(kLine, "--data data.json");
  EXPECT_HAS(report("--observed y --ribbon line --against grid"), "along y with --observed-against");
  EXPECT_HAS(report("--observed y --ribbon line --against grid --observed-against x"),
             R"("places":{"name":"x","size":6)");
  EXPECT_HAS(run("mini-stanc report fit --observed y --ribbon line --observed-against grid", 1),
             "y has 6 elements, but grid has 3");
  EXPECT_HAS(run("mini-stanc report fit --observed why", 1), "why");
  EXPECT_HAS(run("mini-stanc report fit --predictive y_rep", 1), "--predictive needs --observed");
  EXPECT_HAS(run("mini-stanc report fit --output program.stan", 1), "is not a report");
}

}  // namespace
}  // namespace stanc
