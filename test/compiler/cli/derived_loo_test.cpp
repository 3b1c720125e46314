// loo and compare with the terms of the model block, as a user runs them.
#include <fmt/format.h>

#include "shell_test.hpp"

namespace stanc {
namespace {

class DerivedLoo : public ShellTest {
 protected:
  DerivedLoo() {
    folder_.write("d.json", R"({"N": 12, "site": [1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3], "pair": [1, 1, 2, 2],
      "y": [1.2, 0.7, 1.9, 1.1, 0.8, 1.5, 0.6, 1.3, 1.0, 2.1, 0.9, 1.4],
      "odd": [1.2, 0.7, 1.9, 1.1, 0.8, 1.5, 0.6, 1.3, 1.0, 2.1, 0.9, 8]})");
  }

  /// Samples into the folder `name`. The model's statements are on line 5.
  void fit(const std::string& name, const std::string& model, const std::string& term = "",
           const std::string& parameters = "", const std::string& options = "") {
    const std::string generated =
        term.empty() ? "" : "vector[N] log_lik; for (n in 1:N) log_lik[n] = " + term + ";";
    folder_.write(name + ".stan", fmt::format(R"(data {{ int N; vector[N] y; vector[N] odd; }}
      transformed data {{ vector[N] log_y = log(y); matrix[4, 3] table = to_matrix(y, 4, 3); }}
      parameters {{ real a; real<lower=0> s; {} }}
      model {{ a ~ normal(0, 3); s ~ lognormal(0, 1);
        {} }}
      generated quantities {{ {} }})",
                                              parameters, model, generated));
    run(fmt::format(
        "mini-stanc sample {0}.stan --data d.json --output {0} --overwrite --seed 1 --max-treedepth 5 {1}",
        name, options));
  }

  double elpd(const std::string& arguments) {
    return std::stod(
        run("mini-stanc loo " + arguments + " --format json 2>warnings | head -1 | cut -d' ' -f2"));
  }
};

TEST_F(DerivedLoo, EqualsTheWrittenTermsAndMendsThoseToo) {
  fit("bare", "odd ~ normal(a, s);");
  fit("written", "odd ~ normal(a, s);", "normal_lpdf(odd[n] | a, s)");
  fit("shifted", "odd ~ normal(a, s);", "normal_lpdf(odd[N + 1 - n] | a, s) - 1");
  fit("wrong", "odd ~ normal(a, s);", "normal_lpdf(odd[n] | a, 1.1 * s)");
  const std::string printed = run("mini-stanc loo bare; mini-stanc loo written");
  for (const char* part : {"12 observations: odd (12), derived from the model block",
                           "12 observations in log_lik", "moment matching for 1 observation"})
    EXPECT_HAS(printed, part);
  for (const std::string options : {"", " --no-moment-match", " --no-moment-match --refit"}) {
    const double derived = elpd("bare" + options);
    EXPECT_NEAR(elpd("written" + options), derived, 1e-3);
    EXPECT_NEAR(elpd("shifted" + options), derived - 12, 1e-3);
    EXPECT_EQ(elpd("wrong --observed odd" + options), derived);
  }
  EXPECT_EQ(elpd("wrong --refit"), elpd("wrong --no-moment-match"));
  EXPECT_HAS(run("cat warnings; mini-stanc loo wrong --format json"),
             "whose log_lik is not a term of the model block");
  EXPECT_HAS(run("mini-stanc loo bare --format json"), R"("psis", "moment_matching"])");

  // A log_lik needs no data, unless the user asks for refits.
  EXPECT_HAS(run("mv d.json moved.json; mini-stanc loo written"), "--data");
  EXPECT_HAS(run("mini-stanc loo written --refit", 1), "--data");
  EXPECT_HAS(run("mini-stanc loo written --data moved.json"), "estimates are reliable");
}

TEST_F(DerivedLoo, WritesItsTermsButOverNoFile) {
  fit("fit", "y ~ normal(a, s); odd ~ cauchy(a, s);", "normal_lpdf(y[n] | a, s)");
  EXPECT_HAS(run("mini-stanc loo fit --pointwise both.csv"), "24 observations: y (12), odd (12)");
  EXPECT_HAS(run("mini-stanc loo fit --observed y --pointwise y.csv; head -1 y.csv; wc -l <y.csv"),
             "\"y[12]\"\n4001\n");
  EXPECT_NEAR(std::stod(run("tail -1 y.csv | cut -d, -f3")), column("fit", "log_lik.3").back(), 1e-6);
  EXPECT_HAS(run("mini-stanc loo fit --pointwise d.json", 1), "d.json exists");
  EXPECT_HAS(run("cat d.json"), "site");
}

TEST_F(DerivedLoo, ComparesOnlyDensitiesOfTheSameValues) {
  fit("plain", "y ~ lognormal(a, s);");
  for (const char* model : {"log(y) ~ normal(a, s);", "log_y ~ normal(a, s);", "odd ~ normal(a, s);"}) {
    fit("other", model);
    EXPECT_HAS(run("mini-stanc compare plain other", 1), "different observations");
  }
  fit("written", "log_y ~ normal(a, s);", "normal_lpdf(log_y[n] | a, s)");
  EXPECT_HAS(run("mini-stanc compare plain written", 1), "different observations");
  fit("adjusted", "log_y ~ normal(a, s);", "normal_lpdf(log_y[n] | a, s) - log_y[n]");
  EXPECT_HAS(run("mini-stanc compare plain adjusted"), "log_lik of adjusted could not be matched");
  fit("jacobian", "log(y) ~ normal(a, s); target += -log(y);");
  EXPECT_HAS(run("mini-stanc compare plain jacobian --kfold 3 --group site"), "predict about equally well");
}

TEST_F(DerivedLoo, GroupsGoByRowsAndMistakesAreNamed) {
  fit("fit", "to_vector(table) ~ normal(a, s);");
  EXPECT_HAS(run("mini-stanc loo fit --group pair"), "2 groups by pair: table (12)");
  for (const auto& [options, message] : std::vector<std::pair<std::string, std::string>>{
           {"--group N", "an array with one index"},
           {"--group town", "the data have only N, odd, pair, site, y"},
           {"--group pair --kfold 3", "2 groups cannot be dealt into 3 folds"},
           {"--kfold 3 --refit", "neither --refit"}})
    EXPECT_HAS(run("mini-stanc loo fit " + options, 1), message);
  fit("flat", "y ~ normal(a, s);");
  EXPECT_HAS(run("mini-stanc loo flat --group pair", 1), "each observation of y (12), but pair has 4");

  EXPECT_HAS(run("mini-stanc optimize flat.stan --data d.json --output mode; mini-stanc loo mode", 1),
             "an optimum");

  fit("joint", "y ~ multi_normal(rep_vector(a, N), diag_matrix(rep_vector(s, N)));");
  const std::string printed = run("mini-stanc loo joint", 1);
  for (const char* part : {"joint.stan:5:", "one term for all of y[1:12]", "write a vector log_lik"})
    EXPECT_HAS(printed, part);
}

TEST_F(DerivedLoo, ARefitThatDoesNotConvergeIsNamedAndWinsNothing) {
  // Without y[1], nothing holds `own`. Non-centred, it may run off until the refit fails outright.
  fit("fit", "y[1] ~ student_t(4, own, s); y[2:] ~ normal(a, s);", "", "real own;", "--keep-centred");
  fit("plain", "y ~ normal(a, s);");
  const std::string printed = run(R"sh(
    mini-stanc loo fit --no-moment-match --refit; mini-stanc loo fit --no-moment-match --refit --format json
    mini-stanc compare fit plain --kfold 2)sh");
  for (const char* part :
       {"did not converge in 1 of 1 refit. Without y[1]", R"("method": ["unconverged_refit")",
        R"("converged": false, "trusted": false)", "A refit of fit has not converged"})
    EXPECT_HAS(printed, part);
}

}  // namespace
}  // namespace stanc
