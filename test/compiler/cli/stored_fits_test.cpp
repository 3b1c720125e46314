// Fits that an earlier release stored, in test/stored_fits. Every later version must open and finish them.
#include <algorithm>

#include "shell_test.hpp"

namespace stanc {
namespace {

constexpr const char* kSample = "mini-stanc sample model.stan --data data.json --digits 4 --threads 1";

/// A chain that was stopped, with the sizes of its files at its checkpoint.
struct StoppedRun {
  std::string folder;
  std::string options;
  int chain;
  std::size_t draws_bytes;
  std::size_t warmup_bytes;
};

const StoppedRun kInSampling{"sampling", "--chains 2 --thin 9", 2, 9025, 5099};
const StoppedRun kInWarmup{"warmup", "--chains 1", 1, 842, 873};
const StoppedRun kInSavedWarmup{"saved_warmup", "--chains 1 --warmup 200 --save-warmup --init init.json", 1,
                                5223, 1682};
const StoppedRun kInDenseSampling{"dense_sampling", "--chains 1 --warmup 100 --metric dense", 1, 7694, 4185};
const StoppedRun kInDiagonalWarmup{"diag_warmup", "--chains 1 --metric diag", 1, 844, 5005};

class StoredFits : public ShellTest {
 protected:
  StoredFits() {
    for (const std::string& copy : {folder_.path(), folder_ / "before"})
      std::filesystem::copy("test/stored_fits/0.1.0", copy, std::filesystem::copy_options::recursive);
  }

  static std::string resume_command(const StoppedRun& stopped) {
    return fmt::format("{} --draws 900 --resume -o {} {}", kSample, stopped.folder, stopped.options);
  }

  void expect_kept(const std::string& file, std::size_t bytes) const {
    EXPECT_EQ(read_file(folder_ / file).substr(0, bytes),
              read_file(folder_ / ("before/" + file)).substr(0, bytes));
  }

  /// Resumes it, and checks that it is then a whole fit which begins with what was stored.
  void finish(const StoppedRun& stopped) {
    SCOPED_TRACE(stopped.folder);
    EXPECT_HAS(run(resume_command(stopped)),
               fmt::format("began chain {}, so the new draws may differ from an unbroken", stopped.chain));
    expect_kept(fmt::format("{}/chain-{}.csv", stopped.folder, stopped.chain), stopped.draws_bytes);
    expect_kept(fmt::format("{}/warmup-{}.csv", stopped.folder, stopped.chain), stopped.warmup_bytes);
    FitFiles files(std::vector{folder_ / stopped.folder});
    const Draws all = files.read_all();
    EXPECT_TRUE(files.warnings().empty());
    for (const Chain& chain : all.chains) {
      EXPECT_EQ(all.rows(chain) * chain.number("thin", 0), 900);
      EXPECT_EQ(chain.settings.at("finished"), "1");
    }
    EXPECT_EQ(run(fmt::format("grep -c 'Step size' {0}/chain-{1}.csv; find {0} -name 'checkpoint*'",
                              stopped.folder, stopped.chain)),
              "1\n");
  }

  /// The means are by quadrature.
  void expect_posterior(const std::string& fit) const {
    EXPECT_NEAR(summary(fit, "level").mean, 0.436, 0.25) << fit;
    EXPECT_NEAR(summary(fit, "spread").mean, 0.734, 0.2) << fit;
  }
};

TEST_F(StoredFits, EveryCommandReadsThem) {
  run("mini-stanc cmdstan-home home");
  for (const std::string fit : {"finished", "sampling", "dense_sampling"}) {
    const std::string printed = run(fmt::format(R"sh(
        mini-stanc summary {0}
        mini-stanc diagnose {0} || test $? = 2
        mini-stanc report {0}
        mini-stanc loo {0}
        mini-stanc compare {0} finished
        mini-stanc generate-quantities model.stan --data data.json --fit {0} -o {0}-again
        home/bin/stansummary {0}/chain-*.csv)sh",
                                                fit));
    for (const char* part : {"\neffect[4] ", "Checked 12 variables", "elpd_loo", "elpd_diff", "MCSE"})
      EXPECT_HAS(printed, part) << fit;
    EXPECT_EQ(column(fit + "-again", "spread"), column(fit, "spread"));
  }
  EXPECT_EQ(draws("finished").common_rows(), 50U);
  EXPECT_HAS(run("mini-stanc report finished; grep -o '\"warmup\": *[0-9]*' report.html"), "126");
}

TEST_F(StoredFits, AFinishedRunIsOnlySummarised) {
  const std::string printed =
      run(fmt::format("{} --chains 2 --draws 50 --resume -o finished\n"
                      "diff -r finished before/finished",
                      kSample));
  EXPECT_HAS(printed, "Warmup took 126 iterations");
  EXPECT_HAS(printed, "It non-centred effect");
  EXPECT_EQ(printed.find("may differ"), std::string::npos);
}

TEST_F(StoredFits, SamplingGoesOnWithItsTuning) {
  for (const StoppedRun& stopped : {kInSampling, kInDenseSampling}) {
    finish(stopped);
    const std::vector<double> steps =
        column(fmt::format("{}/chain-{}.csv", stopped.folder, stopped.chain), "stepsize__");
    EXPECT_EQ(steps.back(), steps.front());
  }
  run("cmp sampling/chain-1.csv before/sampling/chain-1.csv");
  EXPECT_EQ(draws("sampling").chains[1].settings.at("non_centred_parameters"), "effect");
  expect_posterior("sampling");
}

TEST_F(StoredFits, WarmupGoesOnToThePromisedLength) {
  for (const StoppedRun& stopped : {kInWarmup, kInSavedWarmup, kInDiagonalWarmup}) finish(stopped);
  expect_posterior("warmup");
  expect_posterior("saved_warmup");
  EXPECT_EQ(draws("warmup/warmup-1.csv").common_rows(),
            draws("warmup").chains[0].number("warmup_iterations", 0));
  EXPECT_EQ(draws("saved_warmup/warmup-1.csv").common_rows(), 200U);
  EXPECT_EQ(draws("diag_warmup/warmup-1.csv").common_rows(), 1000U);
}

TEST_F(StoredFits, ASimulationGoesOnWithItsRandomNumbers) {
  run("mini-stanc sample simulation.stan --chains 1 --draws 900 --resume -o simulation");
  expect_kept("simulation/chain-1.csv", 1346);
  std::vector<double> values = column("simulation", "u");
  EXPECT_EQ(values.size(), 900U);
  std::ranges::sort(values);
  EXPECT_EQ(std::ranges::adjacent_find(values), values.end());
}

TEST_F(StoredFits, ASecondInterruptionChangesNoDraw) {
  for (const StoppedRun& stopped : {kInSampling, kInWarmup}) {
    EXPECT_HAS(run(fmt::format(R"sh({2}
        {0} --checkpoint-every 9 >{1}.out
        rm -rf once; mv {1} once; mv {1}.out once.out; cp -r before/{1} {1}
        (ulimit -f 21; {0} --checkpoint-every 9 2>&1) | grep failed
        if cmp -s {1}/checkpoint-*.bin before/{1}/checkpoint-*.bin; then exit 3; fi
        {0} >{1}.out
        compare once {1})sh",
                               resume_command(stopped), stopped.folder, kCompareFits)),
               "File too large");
  }
}

TEST_F(StoredFits, AnotherRunIsStillRefused) {
  const std::string resume = resume_command(kInSampling);
  EXPECT_HAS(run(resume + " --seed 8", 1), "--seed (7 then, 8 now)");
  EXPECT_HAS(run(resume + " --set extra=1", 1), "in the data.");
  EXPECT_HAS(run("cp warmup/checkpoint-1.bin sampling/checkpoint-2.bin; " + resume, 1), "another run");
  EXPECT_HAS(run("echo 'level ~ normal(1, 1);' >priors.stan; " + resume, 1), "in the program.");
  run("cmp sampling/chain-2.csv before/sampling/chain-2.csv");
}

}  // namespace
}  // namespace stanc
