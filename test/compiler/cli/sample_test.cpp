// The sample command, as a user runs it.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>

#include <gtest/gtest.h>

#include "cli/command.hpp"
#include "io/file.hpp"
#include "io/stan_csv.hpp"

namespace stanc {
namespace {

namespace fs = std::filesystem;

constexpr const char* kNormal =
    "parameters { real mu; real<lower=0> sigma; } model { mu ~ normal(3, 1); sigma ~ exponential(1); }";

class SampleCommand : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { fs::remove_all(folder_); }

  std::string path(const std::string& name) const { return folder_ + "/" + name; }
  std::string file(const std::string& name, const std::string& text) const {
    write_file(path(name), text);
    return path(name);
  }

  /// Returns the exit code, and keeps what was printed.
  int sample_file(const std::string& model, std::vector<std::string> options) {
    options.insert(options.begin(), {"mini-stanc", "sample", model, "--output", path("fit"), "--seed", "1"});
    std::vector<const char*> arguments;
    for (const std::string& option : options) arguments.push_back(option.c_str());
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
    const int code = run_command_line(static_cast<int>(arguments.size()), arguments.data());
    out_ = testing::internal::GetCapturedStdout();
    err_ = testing::internal::GetCapturedStderr();
    return code;
  }
  int sample(const std::string& program, std::vector<std::string> options = {}) {
    return sample_file(file("model.stan", program), std::move(options));
  }

  Draws draws(const std::string& name = "fit") const { return FitFiles(std::vector{path(name)}).read_all(); }
  std::vector<double> column(const std::string& name) const {
    const Draws all = draws();
    return all.column(all.find(name).value());
  }
  static int count(const std::string& text, const std::string& words) {
    int found = 0;
    for (std::size_t at = text.find(words); at != std::string::npos; at = text.find(words, at + 1)) ++found;
    return found;
  }

  std::string folder_ = (fs::temp_directory_path() / "sample-XXXXXX").string();
  std::string out_;
  std::string err_;
};

TEST_F(SampleCommand, RunsEveryExampleCleanly) {
  int examples = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator("models")) {
    const fs::path& example = entry.path();
    if (!fs::exists(example / "data.json")) continue;
    ++examples;
    ASSERT_EQ(sample_file(example / "model.stan", {"--data", example / "data.json", "--overwrite"}), 0)
        << err_;
    EXPECT_EQ(count(err_, "warning"), 0) << example << err_;
    EXPECT_LE(std::ranges::count(column("divergent__"), 1), 4) << example;
    // Whether its effects are worth moving together is a matter of measured cost.
    if (example.filename() == "hierarchical_non_centred") continue;
    EXPECT_EQ(count(out_, "It non-centred"),
              example.filename() == "eight_schools" || example.filename() == "hierarchical_centred")
        << out_;
  }
  EXPECT_GE(examples, 6);
}

TEST_F(SampleCommand, ThinningAndSplittingChainsKeepTheDraws) {
  ASSERT_EQ(sample(kNormal, {"--chains", "2", "--draws", "10"}), 0);
  const std::vector<double> all = column("mu");
  ASSERT_EQ(sample(kNormal, {"--chain-id", "2", "--draws", "10", "--thin", "4", "--overwrite"}), 0);
  EXPECT_EQ(draws("fit/chain-2.csv").column(7), (std::vector{all[10], all[14], all[18]}));
  EXPECT_EQ(draws("fit/chain-1.csv").common_rows(), 10U);
}

TEST_F(SampleCommand, SavesWarmup) {
  ASSERT_EQ(sample(kNormal, {"--chains", "1", "--draws", "5", "--warmup", "40", "--save-warmup"}), 0);
  const Draws saved = FitFiles(std::vector{path("fit")}).read(std::vector<std::size_t>{0}, true);
  EXPECT_EQ(saved.chains[0].warmup.size(), 40U);
  EXPECT_EQ(saved.chains[0].values.size(), 5U);
  EXPECT_EQ(draws("fit/warmup-1.txt").common_rows(), 40U);
}

TEST_F(SampleCommand, LosesNoEarlierDrawsUnasked) {
  ASSERT_EQ(sample(kNormal, {"--draws", "5"}), 0);
  const std::string before = read_file(path("fit/chain-4.csv"));
  const std::string notes = file("fit/chain-notes.csv", "mine");
  EXPECT_EQ(sample(kNormal), 1);
  EXPECT_EQ(count(err_, "--overwrite"), 1);
  EXPECT_EQ(sample("parameters { real x; } model { reject(\"never\"); }", {"--overwrite"}), 1);
  EXPECT_EQ(read_file(path("fit/chain-4.csv")), before);
  EXPECT_EQ(sample(kNormal, {"--overwrite", "--chains", "2"}), 0);
  EXPECT_FALSE(fs::exists(path("fit/chain-4.csv")));
  EXPECT_TRUE(fs::exists(notes));
}

TEST_F(SampleCommand, TakesPartialInitsAndKeepsTheChainsThatStart) {
  const char* two_modes =
      "parameters { real x; real<lower=0> y; } model { abs(x) ~ normal(50, 0.1); y ~ exponential(1); }";
  EXPECT_EQ(
      sample(two_modes, {"--chains", "3", "--init", file("low.json", R"({"x": -50, "z": 1})"), "--init",
                         file("bad.json", R"({"y": -1})"), "--init", file("high.json", R"({"x": 50})")}),
      1);
  EXPECT_EQ(count(err_, "'z' is not a parameter"), 1) << err_;
  EXPECT_EQ(count(err_, "chain 2 failed"), 1) << err_;
  EXPECT_NEAR(column("x").front(), -50, 1);
  EXPECT_NEAR(column("x").back(), 50, 1);
  EXPECT_GE(count(out_, "R-hat"), 1) << out_;
}

TEST_F(SampleCommand, SaysWhyNoChainStarts) {
  EXPECT_EQ(sample("parameters { real x; }\nmodel {\n  x ~ normal(0, -1 - square(x));\n}"), 1);
  EXPECT_EQ(count(err_, "model.stan:3:"), 1) << err_;
  EXPECT_FALSE(fs::exists(path("fit")));
}

TEST_F(SampleCommand, ReportsRejectionsOnceAndCapsPrinting) {
  ASSERT_EQ(
      sample(
          R"(parameters { real x; } model { print("at ", x); if (x > 1) reject("too big"); x ~ std_normal(); })"),
      0);
  EXPECT_EQ(count(err_, ": too big"), 1) << err_;
  EXPECT_EQ(count("\n" + err_, "\nat "), 100);
  EXPECT_EQ(count(err_, "--print-limit"), 1);
}

TEST_F(SampleCommand, KeepsParametersWhenGeneratedQuantitiesAreRejected) {
  ASSERT_EQ(sample("parameters { real x; } model { x ~ std_normal(); } generated quantities { real y = "
                   "normal_rng(0, x); }"),
            0);
  const std::vector<double> x = column("x");
  const std::vector<double> y = column("y");
  for (std::size_t i = 0; i < x.size(); ++i) ASSERT_EQ(std::isnan(y[i]), x[i] < 0);
  EXPECT_EQ(count(err_, "written as NaN"), 1);
}

TEST_F(SampleCommand, SimulatesAModelWithNoParameters) {
  ASSERT_EQ(sample("generated quantities { int heads = bernoulli_rng(0.25); }"), 0) << err_;
  EXPECT_NEAR(std::ranges::count(column("heads"), 1), 1000, 110);
}

TEST_F(SampleCommand, RefusesBadOptionsBeforeWritingAnything) {
  const std::vector<std::vector<std::string>> mistakes = {{"--chains", "0"},
                                                          {"--draws", "1e3"},
                                                          {"--adapt-delta", "1"},
                                                          {"--metric", "full"},
                                                          {"--init", "-1"},
                                                          {"--init", "1", "--init", "2"},
                                                          {"--max-rank", "1", "--metric", "diag"},
                                                          {"--max-treedepth", "31"}};
  for (const std::vector<std::string>& options : mistakes) {
    EXPECT_EQ(sample(kNormal, options), 1);
    EXPECT_GE(count(err_, options[0]), 1) << err_;
  }
  EXPECT_EQ(sample(kNormal, {"--vars", "nu"}), 1);
  EXPECT_FALSE(fs::exists(path("fit")));
}

}  // namespace
}  // namespace stanc
