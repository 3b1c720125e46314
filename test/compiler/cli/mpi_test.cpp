// The built program under mpirun, with real ranks on this machine.
#include <filesystem>

#include "shell_test.hpp"

namespace stanc {
namespace {

constexpr const char* kHelpers = R"sh(
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
export OMPI_MCA_plm=isolated OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader
# Only whole stacks show that a leak in one of Open MPI's unloaded plugins is its own.
export ASAN_OPTIONS="$ASAN_OPTIONS:fast_unwind_on_malloc=0"
on_ranks() { count=$1; shift; timeout 300 mpirun -n "$count" mini-stanc sample "$@" </dev/null; }
seed_of() { sed -n 's/^# seed = //p' "$1/chain-1.csv"; }
)sh";

/// Large enough to be split. Its data come from the seed, and it rejects some points.
constexpr const char* kRegression = R"(
  transformed data {
    int N = 6000;
    matrix[N, 3] x;
    array[N] int group;
    array[N] int y;
    for (n in 1:N) {
      for (k in 1:3) x[n, k] = normal_rng(0, 1);
      group[n] = 1 + n % 5;
      y[n] = bernoulli_logit_rng(x[n, 1] + 0.1 * group[n]);
    }
    print("data made");
  }
  parameters { vector[3] b; vector[5] u; }
  model {
    if (b[2] > 0.1) reject("b[2] is too large");
    u ~ std_normal();
    y ~ bernoulli_logit(x * b + u[group]);
  })";

class Mpi : public ShellTest {
 protected:
  void SetUp() override {
    if (!exists(std::filesystem::canonical(folder_ / "mini-stanc").replace_filename("libmini-stanc-mpi.so")))
      GTEST_SKIP() << "this build has no MPI";
    folder_.write("model.stan", kRegression);
  }
  std::string run(const std::string& script, int expected_code = 0) {
    return ShellTest::run(kHelpers + (kCompareFits + script), expected_code);
  }
};

TEST_F(Mpi, AnyNumberOfRanksAndThreadsGivesTheSameFilesAndSummary) {
  EXPECT_HAS(run("mini-stanc explain model.stan"), " parts");
  const std::string printed = run(R"sh(
    options="model.stan --chains 3 --warmup 40 --draws 20 --digits 17 --quiet"
    on_ranks 2 $options >fit.out
    options="$options --seed $(seed_of fit)"
    mini-stanc sample $options --threads 1 -o alone >alone.out 2>/dev/null
    mini-stanc sample $options --threads 4 -o threads >threads.out 2>/dev/null
    on_ranks 5 $options -o teams >teams.out 2>/dev/null
    for other in fit threads teams; do compare alone $other; done)sh");
  EXPECT_HAS(printed, "data made");
  EXPECT_EQ(printed.find("data made"), printed.rfind("data made"));
}

TEST_F(Mpi, ATeamSharesRolledLoopsWithoutChangingADigit) {
  folder_.write("rolled.stan", R"(
    transformed data {
      int N = 500000;
      vector[N] x = sin(linspaced_vector(N, 1, N));
      array[N] int y;
      array[N] int group;
      for (n in 1:N) { y[n] = x[n] > cos(3.0 * n); group[n] = 1 + n % 3; }
    }
    parameters { vector[3] a; real b; }
    model { a ~ std_normal(); y ~ bernoulli_logit(a[group] + b * x); })");
  EXPECT_HAS(run("mini-stanc explain rolled.stan"), "1 x  rolled.stan:10");
  run(R"sh(
    options="rolled.stan --chains 1 --warmup 5 --draws 5 --max-treedepth 3 --digits 17 --quiet --seed 1"
    mini-stanc sample $options --threads 1 -o alone >alone.out 2>/dev/null
    on_ranks 3 $options -o team >team.out 2>/dev/null
    compare alone team)sh");
}

TEST_F(Mpi, AKilledRankEndsTheRunAndItResumesOnOtherRanks) {
  for (const std::string rank : {"0", "1"}) {
    const std::string printed = run(R"sh(
      rm -rf fit whole progress; mkfifo progress
      options="model.stan --chains 1 --warmup 40 --draws 1000 --digits 17 --seed 1 --checkpoint-every 20"
      timeout 300 mpirun -n 2 sh -c 'echo $$ >pid$OMPI_COMM_WORLD_RANK; exec "$@"' sh \
        mini-stanc sample $options --refresh 10 </dev/null >/dev/null 2>progress &
      exec 3<progress
      grep -q 'draw 30 ' <&3
      kill -KILL "$(cat pid)sh" + rank +
                                    R"sh()"
      cat <&3 >/dev/null
      wait $! || echo "exit $?"
      on_ranks 3 $options --resume --refresh 0 >fit.out
      mini-stanc sample $options -o whole >whole.out
      compare fit whole)sh");
    EXPECT_HAS(printed, "exit 137");
    EXPECT_HAS(printed, "from a checkpoint: 1;");
  }
}

TEST_F(Mpi, AnInterruptionEndsRanksInAnEndlessLoopAndKeepsTheirRows) {
  folder_.write("endless.stan", R"(
    parameters { real x; }
    model { x ~ std_normal(); }
    generated quantities {
      real y = uniform_rng(0, 1) < 0.005 ? 0 : 5;
      while (y != 5) {
        for (i in 1:2000000000) for (j in 1:2000000000) y = cos(y);
      }
    })");
  const std::string printed = run(R"sh(
    mpirun -n 2 sh -c 'echo $$ >pid$OMPI_COMM_WORLD_RANK; exec prlimit --cpu=60 "$@"' sh \
      mini-stanc sample endless.stan --chains 2 --draws 100000 --seed 1 -o fit </dev/null &
    ticks() { cut -d ' ' -f 14 "/proc/$(cat pid0)/stat"; }
    until [ -s fit/chain-1.csv ] && [ "$(ticks)" -ge $((2 * $(getconf CLK_TCK))) ]; do
      kill -0 $!
      sleep 0.05
    done
    kill -TERM $!
    wait $! || echo ended)sh");
  EXPECT_HAS(printed, "is a loop endless?");
  EXPECT_GT(draws("fit").common_rows(), 0U);
}

TEST_F(Mpi, AMistakeIsReportedOnceAndWritesNothing) {
  folder_.write("needy.stan", "data { real m; } parameters { real x; } model { x ~ normal(m, 1); }");
  const std::string missing = run("on_ranks 3 needy.stan", 1);
  EXPECT_HAS(missing, "error: needy.stan:1:");
  EXPECT_EQ(missing.find("error:"), missing.rfind("error:"));
  EXPECT_HAS(run("on_ranks 1 needy.stan --set m=1 : -n 1 mini-stanc sample needy.stan --set m=2", 1),
             "on rank 1: the program, data, options or build differ");
  run("test ! -e fit");
}

TEST_F(Mpi, AChainThatFailsOnOneRankLeavesTheOthersDraws) {
  folder_.write("bad.json", R"({"b": [0, 5, 0]})");
  const std::string printed =
      run("on_ranks 4 model.stan --chains 2 --warmup 40 --draws 20 --init 0 --init bad.json", 1);
  EXPECT_HAS(printed, "chain 2 failed");
  EXPECT_HAS(printed, "20 draws each from 1 of the 2 chains");
}

class NoMpi : public ShellTest {};

TEST_F(NoMpi, RefusesToRunAsOneOfSeveralRanks) {
  EXPECT_HAS(
      run("cp mini-stanc copy; OMPI_COMM_WORLD_SIZE=2 ./copy sample models/eight_schools/model.stan", 1),
      "build mini-stanc where Open MPI is installed");
}

}  // namespace
}  // namespace stanc
