// A fit finds its program and its data again, and notices when they are not the same.
#include <gtest/gtest.h>

#include "cli/fitted_model.hpp"
#include "shell_test.hpp"

namespace stanc {
namespace {

class RememberedFit : public ShellTest {
 protected:
  RememberedFit() {
    run(R"sh(
      mkdir project; cd project
      printf 'real twice(real x) { return 2 * x; } // "é" = 100%% + (Default)\r\n' >part.stan
      cat >m.stan <<END
functions {
#include part.stan
}
data { vector[3] y; real scale; }
transformed data { real shift = normal_rng(0, 1); }
parameters { real mu; real<lower=0> sigma; simplex[3] p; }
model { sigma ~ lognormal(0, 1); y ~ normal(twice(mu) + shift, scale * sigma); }
END
      echo '{"y": [1, 2, 4]}' >'a, b.json'; echo '{"y": [1, 2, 4.2]}' >other.json
      mini-stanc sample m.stan --data 'a, b.json' --set scale=2 --seed 5 --chains 2 --draws 50 -o fit)sh");
  }

  /// The largest distance of the loaded model's log density from lp__.
  double error_of(const std::string& fit, const std::map<std::string, std::string>& arguments = {}) {
    FittedModel fitted;
    for (const Option& option : fitted.options()) {
      if (!arguments.contains(option.names)) continue;
      const std::string& given = arguments.at(option.names);
      const std::string value = option.names == "--set" ? given : folder_ / given;
      if (option.names == "--model") {
        *std::get<std::string*>(option.target) = value;
      } else {
        std::get<std::vector<std::string>*>(option.target)->push_back(value);
      }
    }
    FitFiles files(std::vector{folder_ / fit});
    const std::unique_ptr<LogDensity> density = fitted.load(files).log_density(true);
    const PosteriorPoints points = fitted.points(files);
    const std::vector<double> recorded = column(fit, draws(fit).find("log_p__") ? "log_p__" : "lp__");
    EXPECT_EQ(points.size(), recorded.size());
    std::vector<double> gradient(points.dimension);
    double error = 0;
    for (std::size_t k = 0; k < points.size(); ++k)
      error = std::max(error, std::abs(density->gradient(points[k], gradient, nullptr) - recorded[k]));
    return error;
  }

  std::string refusal(const std::string& fit, const std::map<std::string, std::string>& arguments = {}) {
    try {
      error_of(fit, arguments);
    } catch (const std::exception& error) {
      return error.what();
    }
    return "";
  }
};

constexpr double kRounding = 1e-4;

TEST_F(RememberedFit, OutlivesItsProgramAndMovesWithItsData) {
  run(R"sh(
    cd project
    mini-stanc laplace m.stan --data 'a, b.json' --set scale=2 --seed 6 --draws 50 -o ../outside
    rm m.stan part.stan)sh");
  EXPECT_LT(error_of("project/fit"), kRounding);
  EXPECT_LT(error_of("outside"), kRounding);
  run("mv project moved");
  EXPECT_LT(error_of("moved/fit"), kRounding);
  EXPECT_HAS(refusal("outside"), "were in a, b.json, and have moved. Give the fitted data with --data");
  EXPECT_LT(error_of("outside", {{"--data", "moved/a, b.json"}}), kRounding);
}

TEST_F(RememberedFit, RefusesOtherData) {
  EXPECT_HAS(refusal("project/fit", {{"--data", "project/other.json"}}), "these data differ");
  EXPECT_HAS(refusal("project/fit", {{"--set", "scale=3"}}), "these data differ");
  run("cd project; cp other.json 'a, b.json'");
  EXPECT_HAS(refusal("project/fit"), "have changed");
}

TEST_F(RememberedFit, TakesAnotherProgramOnlyWithTheSameDensity) {
  run(R"sh(
    cd project
    sed 's/twice(mu)/mu + mu/' m.stan >same.stan; sed 's/lognormal(0, 1)/lognormal(0, 1.1)/' m.stan >other.stan)sh");
  EXPECT_LT(error_of("project/fit", {{"--model", "project/same.stan"}}), kRounding);
  EXPECT_HAS(refusal("project/fit", {{"--model", "project/other.stan"}}), "did not give the draws");
}

TEST_F(RememberedFit, FilesWithoutHashesAreCheckedByTheirLogDensity) {
  run("grep -v '^# \\(source_\\|data_\\|program_\\|run_\\)' project/fit/chain-1.csv >bare.csv");
  EXPECT_HAS(refusal("bare.csv"), "--model");
  std::map<std::string, std::string> given = {
      {"--model", "project/m.stan"}, {"--data", "project/a, b.json"}, {"--set", "scale=2"}};
  EXPECT_LT(error_of("bare.csv", given), kRounding);
  given["--data"] = "project/other.json";
  EXPECT_HAS(refusal("bare.csv", given), "did not give the draws");
}

TEST_F(RememberedFit, RefusesWhatIsNotTheWholePosteriorOfOneModel) {
  run(R"sh(
    cd project; model="m.stan --data other.json --set scale=2"
    mini-stanc sample $model --draws 20 --chains 1 --save 'mu,p' -o part
    mini-stanc generate-quantities $model --fit fit -o borrowed
    mini-stanc optimize $model --jacobian -o mode
    mini-stanc generate-quantities $model --fit mode -o from_mode
    for id in 1 2; do mini-stanc sample $model --draws 20 --chain-id $id --seed $id -o seeds; done
    mkdir mixed; cp fit/chain-1.csv seeds/chain-2.csv mixed)sh");
  EXPECT_HAS(refusal("project/part"), "no draws of sigma, but every parameter is needed");
  EXPECT_HAS(refusal("project/borrowed"), "Give that fit instead");
  EXPECT_HAS(refusal("project/seeds"), "did not give the draws");
  EXPECT_HAS(refusal("project/mixed"), "different programs or data");
  for (const char* fit : {"project/mode", "project/from_mode"})
    EXPECT_THROW(require_posterior(FitFiles(std::vector{folder_ / fit}), "loo"), std::invalid_argument);
  EXPECT_NO_THROW(require_posterior(FitFiles(std::vector{folder_ / "project/fit"}), "loo"));
}

TEST_F(RememberedFit, AReleasedFitFindsTheFilesThatItNames) {
  std::filesystem::copy("test/stored_fits/0.1.0", folder_ / "old", std::filesystem::copy_options::recursive);
  EXPECT_EQ(refusal("old/finished"), "");
  run("echo '// edited' >>old/model.stan");
  EXPECT_HAS(refusal("old/finished"), "has moved or changed");
  EXPECT_EQ(refusal("old/finished", {{"--model", "old/model.stan"}}), "");
}

}  // namespace
}  // namespace stanc
