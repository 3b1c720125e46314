// What a run says of itself, and that every command says the same.
#include <cmath>

#include "shell_test.hpp"

namespace stanc {
namespace {

class Verdict : public ShellTest {
 protected:
  /// With each run of white space as one blank, since messages are wrapped.
  std::string words_of(const std::string& command) {
    return run("{ " + command + " || true; } 2>&1 | tr -s ' \\n' ' '");
  }
  static bool has(const std::string& text, const std::string& words) {
    return text.find(words) != std::string::npos;
  }
};

TEST_F(Verdict, OnARivalModeIsInTheFilesAndEveryCommandWarns) {
  folder_.write("two.stan", R"(
    parameters { real plain; real torn; }
    model {
      plain ~ std_normal();
      target += log_mix(0.5, normal_lpdf(torn | -1, 0.02), normal_lpdf(torn | 1, 0.02));
    })");
  // One chain has no other to disagree with.
  const std::string command = "mini-stanc sample two.stan --chains 1 --seed 1 --output fit";
  for (const std::string& each : {command, command + " --resume", std::string("mini-stanc diagnose fit")})
    EXPECT_HAS(words_of(each), "found another mode in warmup, and never went there. It differs most in torn");
  run("mini-stanc diagnose fit", 2);
  run("mini-stanc generate-quantities two.stan --fit fit --output again; mini-stanc diagnose again", 2);
  run("mini-stanc report fit --output fit.html; grep -q 'several modes' fit.html");
  EXPECT_NEAR(draws("fit").chains[0].number("rival_mode_log_odds", NAN), 0, 1.5);
}

TEST_F(Verdict, OnRivalModesDescribesTheOneThatMayBeHeaviest) {
  folder_.write("plain.stan", "parameters { real a; real b; real c; } model { [a, b, c] ~ std_normal(); }");
  run("mini-stanc sample plain.stan --seed 1 --output fit");
  const auto with_rival = [&](int chain, const std::string& parameter, const std::string& log_odds) {
    run("printf '# rival_mode_parameter = " + parameter + "\\n# rival_mode_log_odds = " + log_odds +
        "\\n' >>fit/chain-" + std::to_string(chain) + ".csv");
    return words_of("mini-stanc diagnose fit");
  };
  EXPECT_HAS(with_rival(1, "a", "-6"), "in a, and may hold a small part");
  EXPECT_HAS(with_rival(2, "b", "1.1"), "in b, and may hold about 75%");
  EXPECT_HAS(with_rival(3, "c", "nan"), "in c, and may hold much");
}

TEST_F(Verdict, OnDivergencesNamesParametersAndGivesAdviceNotYetTaken) {
  folder_.write("funnel.stan", R"(
    parameters { real<lower=0> tau; vector[6] effect; }
    model { tau ~ normal(0, 1); effect ~ normal(0, tau); }
    generated quantities { real derived = log(tau) - 10 * dot_self(effect); })");
  const auto warning = [](const std::string& text) {
    const std::size_t start = text.find("ended in a divergence");
    return text.substr(start, text.find("density needs", start) - start);
  };
  const std::string centred = warning(words_of(
      "mini-stanc sample funnel.stan --metric diag --adapt-delta 0.7 --draws 5000 --seed 1 --output fit"));
  EXPECT_EQ(centred, warning(words_of("mini-stanc diagnose fit")));
  EXPECT_HAS(centred, "tau is low");
  EXPECT_HAS(centred, "non-centred form");
  EXPECT_FALSE(has(centred, "derived"));

  // As if warmup had non-centred, and one chain had gone to a high goal.
  run("printf '# non_centred_coordinates = 6\\n# acceptance_goal = 0.975\\n' >>fit/chain-3.csv");
  const std::string changed = warning(words_of("mini-stanc diagnose fit"));
  EXPECT_HAS(changed, "--adapt-delta 0.99");
  EXPECT_FALSE(has(changed, "non-centred"));
}

TEST_F(Verdict, IsSilentAboutRejectionsThatEndWithWarmup) {
  folder_.write("far.stan", R"(
    parameters { real x; }
    model { x ~ normal(0, 0.001); if (abs(x) > 0.05) reject("far"); })");
  const std::string printed =
      words_of("mini-stanc sample far.stan --init 0 --metric diag --seed 1 --output fit");
  EXPECT_FALSE(has(printed, "rejected")) << printed;
  EXPECT_NE(run("grep -h warmup_rejections fit/chain-*.csv | sort -u"), "# warmup_rejections = 0\n");
}

TEST_F(Verdict, ALargeCovarianceMatrixLeavesItsStart) {
  folder_.write("wide.stan", R"(
    parameters { cov_matrix[40] Sigma; }
    model { Sigma ~ inv_wishart(141, diag_matrix(rep_vector(300, 40))); })");
  run("mini-stanc sample wide.stan --chains 2 --warmup 100 --draws 100 --max-treedepth 6 --seed 1 --output "
      "fit");
  // The mean is 300 / (141 - 40 - 1).
  EXPECT_NEAR(summary("fit", "Sigma.40.40").mean, 3, 0.3);
}

}  // namespace
}  // namespace stanc
