// Two runs that want one output folder.
#include "shell_test.hpp"

namespace stanc {
namespace {

constexpr const char* kHelpers = R"sh(
echo 'data { real m; } parameters { real x; } model { x ~ normal(m, 1); }' >m.stan
echo '{"m": 0}' >d.json
model="m.stan --data d.json --threads 1"
# Starts a sampler, which its unread progress holds among its draws until finish_drawing.
start_drawing() {
  mkfifo progress
  mini-stanc sample $model --chains 1 --draws 9000 --refresh 1 "$@" >/dev/null 2>progress &
  exec 3<progress
  grep -q 'draw 5 ' <&3
}
finish_drawing() { cat <&3 >/dev/null; wait $!; rm progress; }
# Starts a command, which waits for its data until finish_loading.
start_loading() {
  mkfifo late.json
  mini-stanc "$@" m.stan --data late.json --threads 1 >/dev/null 2>&1 &
  exec 4>late.json
}
finish_loading() { cat d.json >&4; exec 4>&-; wait $!; rm late.json; }
refused() { if mini-stanc "$@" 2>message; then exit 3; fi; grep -q 'another run is still writing to fit' message; }
)sh";

class LiveFolder : public ShellTest {
 protected:
  std::string run(const std::string& script, int expected_code = 0) {
    return ShellTest::run(kHelpers + script, expected_code);
  }
};

TEST_F(LiveFolder, NoCommandReplacesARunningSampler) {
  run(R"sh(
    mini-stanc sample $model -o old --draws 10
    start_drawing
    for command in sample 'sample --chain-id 1' 'sample --resume' optimize laplace pathfinder variational \
        'generate-quantities --fit old'; do
      refused $command $model -o fit --overwrite
    done
    refused sample $model -o fit
    refused sample $model --resume
    finish_drawing)sh");
  EXPECT_EQ(draws("fit").common_rows(), 9000U);
  run("mini-stanc sample $model -o fit --overwrite --draws 7");
  EXPECT_EQ(draws("fit").common_rows(), 7U);
}

TEST_F(LiveFolder, ARunHasItsFolderBeforeItWritesAnything) {
  for (const std::string command : {"sample", "optimize"}) {
    run("rm -rf fit; start_loading " + command + R"sh( -o fit
      refused sample $model -o fit
      refused sample $model -o fit --resume
      refused laplace $model -o ./fit/../fit --overwrite || grep 'another run' message
      finish_loading
      test -s fit/chain-1.csv)sh");
  }
}

TEST_F(LiveFolder, OtherChainsMayJoin) {
  run(R"sh(
    start_drawing -o fit
    mini-stanc sample $model -o fit --chain-id 2 --overwrite
    finish_drawing
    start_loading sample -o fit --chain-id 4 --chains 2
    mini-stanc sample $model -o fit --chain-id 3
    refused sample $model -o fit --chain-id 5 --overwrite
    refused sample $model -o fit --overwrite
    finish_loading)sh");
  EXPECT_EQ(draws("fit").chains.size(), 5U);
}

TEST_F(LiveFolder, AKilledRunLeavesNoClaimAndAFailedOneNoFolder) {
  run(R"sh(
    start_drawing -o fit
    kill -KILL $!; wait $! || true
    mini-stanc sample $model -o fit --overwrite
    mkdir kept
    mini-stanc sample m.stan -o kept/new/fit/ || true
    mini-stanc sample m.stan -o kept || true
    test -d kept; test ! -e kept/new)sh");
}

}  // namespace
}  // namespace stanc
