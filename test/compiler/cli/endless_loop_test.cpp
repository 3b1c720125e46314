// One signal ends the built program, wherever a loop has caught it.
#include "shell_test.hpp"

namespace stanc {
namespace {

/// With `place` from 1 to 3, it never gets past transformed data, a gradient at x > `edge`, or the generated
/// quantities of one draw in 200.
constexpr const char* kProgram = R"(
  functions {
    real spin(real x) {
      real total = x;
      while (total != 5) {
        for (i in 1:2000000000) for (j in 1:2000000000) total = cos(total);
      }
      return total;
    }
  }
  data { int place; real edge; }
  transformed data { if (place == 1) print(spin(0)); }
  parameters { real x; }
  model {
    x ~ std_normal();
    if (place == 2) target += spin(x > edge ? 0 : 5);
  }
  generated quantities {
    real y = 0;
    if (place == 3) y = spin(uniform_rng(0, 1) < 0.005 ? 0 : 5);
  })";

/// Only a loop takes a second of the processor's time here.
constexpr const char* kHelpers = R"sh(
interrupt() {
  signal=$1; shift
  env --default-signal=INT prlimit --cpu=60 "$@" &
  while [ "$(cut -d ' ' -f 14 /proc/$!/stat)" -lt "$(getconf CLK_TCK)" ]; do sleep 0.05; done
  kill "-$signal" $!
  wait $! || echo "exit $?"
}
)sh";

class EndlessLoop : public ShellTest {
 protected:
  EndlessLoop() { folder_.write("model.stan", kProgram); }

  std::string run(const std::string& script) { return ShellTest::run(kHelpers + script); }

  void expect_whole_rows(const std::string& file) {
    EXPECT_TRUE(read_file(folder_ / file).ends_with('\n'));
    EXPECT_GT(draws(file).common_rows(), 0U);
  }
};

TEST_F(EndlessLoop, EndsInTransformedData) {
  EXPECT_HAS(run("interrupt INT mini-stanc sample model.stan --set place=1 --set edge=0 -o fit; test ! -e "
                 "fit/chain-1.csv"),
             "interrupted\nexit 130");
}

TEST_F(EndlessLoop, EndsInTheFirstGradient) {
  for (const std::string command : {"sample", "optimize"}) {
    const std::string printed =
        run("interrupt TERM mini-stanc " + command + " model.stan --set place=2 --set edge=-100");
    EXPECT_HAS(printed, "interrupted\n");
    EXPECT_HAS(printed, "exit 143");
  }
}

TEST_F(EndlessLoop, EndsInALaterGradientAndKeepsEveryDraw) {
  const std::string printed = run(R"sh(
    interrupt INT mini-stanc sample model.stan --set place=2 --set edge=3 -o fit --seed 1 --chains 1 \
      --init 0 --warmup 0 --draws 100000 --checkpoint-every 1 --refresh 1
    echo fit/*)sh");
  EXPECT_HAS(printed, "is a loop endless?");
  EXPECT_HAS(printed, "exit 130\nfit/chain-1.csv fit/checkpoint-1.bin fit/warmup-1.txt\n");
  expect_whole_rows("fit/chain-1.csv");
}

TEST_F(EndlessLoop, EndsInGeneratedQuantitiesAndWritesTheRowsThatWaited) {
  const std::string printed = run(R"sh(
    interrupt TERM mini-stanc sample model.stan --set place=3 --set edge=0 -o fit --seed 1 --chains 2 \
      --threads 2 --draws 100000 --refresh 1 2>&1 | grep -v warmup)sh");
  EXPECT_HAS(printed, "is a loop endless?");
  EXPECT_HAS(printed, "exit 143");
  expect_whole_rows("fit/chain-1.csv");
  const std::size_t rows = draws("fit/chain-1.csv").common_rows();
  EXPECT_HAS(printed, fmt::format("chain 1: draw {} ", rows));
  EXPECT_EQ(printed.find(fmt::format("chain 1: draw {} ", rows + 1)), std::string::npos);
}

TEST_F(EndlessLoop, EndsInTheExecutableThatStandsForCmdStans) {
  const std::string printed = run(R"sh(
    mini-stanc cmdstan-home home >/dev/null
    make -s -C home "$PWD/model"
    echo '{"place": 3, "edge": 0}' >data.json
    interrupt INT ./model sample num_samples=100000 data file=data.json random seed=1 output refresh=0)sh");
  EXPECT_HAS(printed, "interrupted\nexit 130");
  expect_whole_rows("output.csv");
}

}  // namespace
}  // namespace stanc
