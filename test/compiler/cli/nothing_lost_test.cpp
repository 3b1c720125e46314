// Signals, full disks and --resume, done to the built program.
#include "shell_test.hpp"

namespace stanc {
namespace {

constexpr const char* kHelpers = R"sh(
# Sends a signal when a line of progress appears. The unread progress that follows keeps the run from ending first.
signal_at() {
  signal=$1 line=$2; shift 2
  rm -f progress; mkfifo progress
  mini-stanc sample "$@" --refresh 1 2>progress &
  exec 3<progress
  grep -q "$line" <&3
  kill "-$signal" $!
  grep -v '^chain' <&3 || true
  wait $! || echo "exit $?"
}
# The limit is in blocks of 512 bytes. It does not apply to the pipe.
limited() { (ulimit -f "$1"; shift; "$@" 2>&1 || echo "exit $?") | cat; }
schools="models/eight_schools/model.stan --data models/eight_schools/data.json"
)sh";

class NothingLost : public ShellTest {
 protected:
  std::string run(const std::string& script, int expected_code = 0) {
    return ShellTest::run(kHelpers + (kCompareFits + script), expected_code);
  }
};

TEST_F(NothingLost, AKilledRunResumesToTheSameFilesAndSummary) {
  folder_.write("model.stan", R"(
    transformed data { real centre = normal_rng(0, 1); }
    parameters { real<lower=0> tau; vector[3] x; }
    model { tau ~ lognormal(0, 1); x ~ normal(centre, tau); }
    generated quantities {
      real y = normal_rng(0, x[1] + 5);
      while (y < 0) y = normal_rng(0, 1);
    })");
  const std::string printed = run(R"sh(
    options="model.stan --chains 2 --draws 20000 --thin 7 --digits 4 --checkpoint-every 1500 --resume"
    signal_at KILL 'chain 1: draw 2000 ' $options --threads 1
    signal_at KILL 'chain 2: draw 2000 ' $options --threads 1
    mini-stanc summary fit --vars tau
    mini-stanc sample $options --threads 2 >fit.out
    mini-stanc sample $options --seed "$(sed -n 's/^# seed = //p' fit/chain-2.csv)" -o whole >whole.out
    compare fit whole
    mini-stanc sample $options -o fit >fit.out
    compare fit whole
    echo fit/*)sh");
  EXPECT_HAS(printed, "exit 137");
  EXPECT_HAS(printed, "fit/chain-2.csv is truncated");
  EXPECT_HAS(printed, "finished: 1; from a checkpoint: 1;");
  EXPECT_HAS(printed, "finished: 2;");
  EXPECT_HAS(printed, "\nfit/chain-1.csv fit/chain-2.csv fit/warmup-1.txt fit/warmup-2.txt\n");
}

/// A difference in rounding would fade as the chain goes on, so every draw is compared.
TEST_F(NothingLost, AModelWithDynamicControlFlowResumesToTheSameFiles) {
  folder_.write("model.stan", R"(
    parameters { vector[9] x; }
    model {
      real left = 2 + abs(x[1]);
      while (left > 0) { target += -sum(exp(x / (3 + left))); left -= 1; }
      x ~ std_normal();
    })");
  EXPECT_HAS(run(R"sh(
    options="model.stan --chains 1 --draws 20000 --save x.1 --digits 17 --checkpoint-every 500 --seed 1 --resume"
    limited 3000 mini-stanc sample $options -o fit
    mini-stanc sample $options -o fit >fit.out
    mini-stanc sample $options -o whole >whole.out
    compare fit whole)sh"),
             "from a checkpoint: 1;");
}

TEST_F(NothingLost, AnInterruptedRunLeavesValidFilesAndASummary) {
  for (const std::string signal : {"INT", "TERM"}) {
    const std::string printed = run(R"sh(
      rm -rf fit whole
      options="$schools --chains 2 --draws 20000 --thin 10 --seed 1 --threads 1"
      signal_at )sh" + signal + R"sh( 'chain 1: draw 500 ' $options -o fit
      tail -qn 1 fit/chain-*.csv
      mini-stanc summary fit --vars tau
      mini-stanc sample $options -o fit --resume >fit.out
      mini-stanc sample $options -o whole >whole.out
      compare fit whole)sh");
    EXPECT_HAS(printed, "\ntheta[8] ");
    EXPECT_HAS(printed, "draws each from 1 of the 2 chains");
    EXPECT_HAS(printed, "--resume continues it\nexit 1\n# finished = 0\n# finished = 0\n");
    EXPECT_HAS(printed, "from a checkpoint: 1; from the start: 1");
  }
}

TEST_F(NothingLost, ResumingNamesWhatDiffersAndTouchesNothing) {
  folder_.write("model.stan",
                "data { real m; } parameters { real x; real y; } model {\n#include prior.stan\n}");
  folder_.write("prior.stan", "x ~ normal(m, 1); y ~ normal(0, 1);");
  folder_.write("init.json", R"({"x": 1})");
  run("mini-stanc sample model.stan --set m=1 -o fit --init init.json; rm fit/*-1.csv; cp -r fit before");
  const auto refusal = [&](const std::string& options) {
    std::string printed = run("mini-stanc sample model.stan -o fit --resume --overwrite " + options, 1);
    run("diff -r before fit");
    return printed;
  };
  EXPECT_HAS(refusal("--init init.json --set m=2"), "in the data.");
  EXPECT_HAS(refusal("--set m=1"), "in --init.");
  for (const std::string option :
       {"--seed 4000000000", "--draws 5", "--warmup 1000", "--thin 2", "--digits 9", "--save x",
        "--adapt-delta 0.8", "--max-treedepth 9", "--metric diag", "--max-rank 1", "--keep-centred",
        "--save-warmup", "--chains 3"}) {
    EXPECT_HAS(refusal("--init init.json --set m=1 " + option), " " + option.substr(0, option.find(' ')));
  }
  folder_.write("init.json", R"({"x": 2})");
  folder_.write("prior.stan", "x ~ normal(m, 2); y ~ normal(0, 1);");
  EXPECT_HAS(refusal("--init init.json --set m=1"), "in the program and --init.");
}

TEST_F(NothingLost, ChainsThatRunApartResumeApart) {
  EXPECT_HAS(run(R"sh(
    options="$schools --seed 1 --checkpoint-every 200"
    limited 100 mini-stanc sample $options -o fit --chain-id 1 --resume
    mini-stanc sample $options -o fit --chain-id 2 --resume
    test -e fit/checkpoint-1.bin
    cp -r fit whole
    mini-stanc sample $options -o fit --chains 2 --resume >fit.out
    mini-stanc sample $options -o whole --chains 2 --overwrite >whole.out
    compare fit whole)sh"),
             "finished: 1; from a checkpoint: 1;");
}

TEST_F(NothingLost, AFullDiskLeavesWholeRowsAndCanBeResumed) {
  const std::string printed = run(R"sh(
    options="$schools --seed 1 --chains 2"
    limited 101 mini-stanc sample $options -o fit
    test -z "$(tail -c 1 fit/chain-1.csv)"
    mini-stanc summary fit
    mini-stanc sample $options -o fit --resume >fit.out
    mini-stanc sample $options -o whole >whole.out
    compare fit whole)sh");
  EXPECT_HAS(printed, "chain 2 failed: cannot write fit/chain-2.csv: File too large");
  EXPECT_HAS(printed, "exit 1");
  EXPECT_HAS(printed, "fit/chain-1.csv is truncated");
}

TEST_F(NothingLost, EveryCommandSaysThatItCannotWrite) {
  run("mini-stanc sample $schools -o fit --draws 50 -q");
  for (const std::string command :
       {"sample $schools", "optimize $normal", "laplace $normal", "pathfinder $schools",
        "variational $schools", "generate-quantities $schools --fit fit", "report fit"}) {
    const std::string start =
        "echo 'parameters { vector[50] x; } model { x ~ normal(0.123456, 1); }' >normal.stan; "
        "normal=normal.stan\n"
        "rm -rf out\n";
    EXPECT_HAS(run(start + "limited 1 mini-stanc " + command + " -o out"), "File too large\n") << command;
    EXPECT_HAS(run(start + "mini-stanc " + command + " -o normal.stan/out", 1), "Not a directory") << command;
    EXPECT_HAS(run(start + "mini-stanc " + command + " -o out >/dev/full", 1),
               "cannot write to standard output: No space left on device")
        << command;
  }
  for (const std::string command : {"summary fit", "diagnose fit", "functions", "manual", "explain $schools",
                                    "format models/eight_schools/model.stan", "--version"}) {
    EXPECT_HAS(run("mini-stanc " + command + " >/dev/full", 1), "standard output: No space left on device")
        << command;
  }
}

TEST_F(NothingLost, AFullLogDoesNotEndARun) {
  EXPECT_HAS(run("mini-stanc sample $schools --refresh 1 2>/dev/full"), "theta[8]");
}

TEST_F(NothingLost, OneChainsFailureKeepsTheOthersDraws) {
  folder_.write("model.stan", R"(
    parameters { real x; }
    model { abs(x) ~ normal(50, 0.1); }
    generated quantities { if (x < -50.2) fatal_error("too low"); })");
  const std::string printed = run(R"sh(
    echo '{"x": -50}' >low.json; echo '{"x": 50}' >high.json
    mini-stanc sample model.stan -o fit --seed 1 --chains 2 --init low.json --init high.json)sh",
                                  1);
  EXPECT_HAS(printed, "chain 1 failed: ");
  EXPECT_HAS(printed, "1000 draws each from 1 of the 2 chains");
  EXPECT_EQ(draws("fit/chain-2.csv").common_rows(), 1000U);
  EXPECT_GT(draws("fit/chain-1.csv").common_rows(), 0U);
}

}  // namespace
}  // namespace stanc
