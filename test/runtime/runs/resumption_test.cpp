#include "runs/resumption.hpp"

#include <filesystem>
#include <sstream>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "expect_has.hpp"
#include "runs/checkpoint.hpp"
#include "runtime/inference/formula_model.hpp"
#include "scratch_folder.hpp"

namespace stanc {
namespace {

namespace fs = std::filesystem;

Real funnel(Reals x) {
  return normal_term(x[0], 0, 3) + normal_term(x[1], 0, exp(x[0])) + normal_term(x[2], x[1], 0.1);
}

/// A file's lines but for its comments.
std::string rows(const std::string& path) {
  std::istringstream lines(read_file(path));
  std::string text;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with('#')) text += line + '\n';
  }
  return text;
}

/// Calls `hook` with the number of iterations so far, and stops if that returns true.
class Hook final : public RunObserver {
 public:
  explicit Hook(std::function<bool(int)> hook = [](int) { return false; }) : hook_(std::move(hook)) {}

  void progress(const Progress& progress) override {
    stop_ = hook_(progress.warmup_done + progress.draws_done);
  }
  bool stop_requested() const override { return stop_; }

 private:
  std::function<bool(int)> hook_;
  bool stop_ = false;
};

class Resumption : public testing::Test {
 protected:
  ChainRun resume(const std::string& name, Hook hook = Hook()) {
    return resume(name, model_, std::move(hook));
  }

  ChainRun resume(const std::string& name, const Model& model, Hook hook = Hook()) {
    fs::create_directory(folder_ / name);
    ChainRun chain{.draws_path = folder_ / (name + "/draws"),
                   .warmup_path = folder_ / (name + "/warmup"),
                   .checkpoint_path = folder_ / (name + "/checkpoint")};
    RunObserver unseen;
    was_inherited_ = !restore_chains(model, settings_, {&chain, 1}, unseen).empty();
    start_chains(model, settings_, {&chain, 1}, hook);
    run_chains(model, settings_, {&chain, 1}, hook);
    EXPECT_EQ(chain.error, "");
    return chain;
  }

  /// The names and lines of a folder's files, but for elapsed times.
  std::string contents(const std::string& name) const {
    std::vector<fs::path> paths(fs::directory_iterator(folder_ / name), {});
    std::ranges::sort(paths);
    std::string text;
    for (const fs::path& path : paths) {
      text += path.filename().string() + '\n';
      std::istringstream lines(read_file(path));
      for (std::string line; std::getline(lines, line);) {
        if (line.find(" seconds (") == std::string::npos) text += line + '\n';
      }
    }
    return text;
  }

  /// Why the folder cannot be resumed. Finding that out must leave it as it is.
  std::string refusal(const std::string& name, const Model& model) {
    const std::string before = contents(name);
    try {
      resume(name, model);
    } catch (const FileError& error) {
      EXPECT_EQ(contents(name), before);
      return error.what();
    }
    return "it was resumed";
  }

  ScratchFolder folder_;
  bool was_inherited_ = false;
  FormulaModel model_{3, funnel};
  RunSettings settings_{.sampler = {.warmup = 90, .draws = 30, .stop_when_settled = false},
                        .seed = 3,
                        .thin = 4,
                        .save_warmup = true,
                        .kept_columns = {0, 8},
                        .origin = ModelOrigin{1, 2}};
};

TEST_F(Resumption, GoesOnAfterStopsAnywhere) {
  for (const MetricKind metric : {MetricKind::Automatic, MetricKind::Dense}) {
    settings_.sampler.metric = metric;
    const std::string whole = "whole" + std::to_string(static_cast<int>(metric));
    const std::string broken = whole + "-broken";
    const ChainRun unbroken = resume(whole);
    ChainRun chain;
    int stops = 0;
    for (; !chain.finished; ++stops) chain = resume(broken, Hook([](int done) { return done % 9 == 0; }));
    EXPECT_EQ(stops, 14);
    EXPECT_FALSE(was_inherited_);
    EXPECT_EQ(contents(broken), contents(whole));
    EXPECT_EQ(chain.kept, unbroken.kept);
  }
}

/// A copy of the folder is what a kill would leave, and its files are then cut or extended as by a torn
/// write.
TEST_F(Resumption, GoesOnFromWhatAKillLeaves) {
  settings_.checkpoint_every = 35;
  const std::vector<int> moments = {1, 34, 36, 90, 91, 106, 120};
  const ChainRun unbroken = resume("whole", Hook([&](int done) {
                                     if (std::ranges::count(moments, done) > 0)
                                       fs::copy(folder_ / "whole", folder_ / std::to_string(done));
                                     return false;
                                   }));
  for (const int done : moments) {
    const std::string name = std::to_string(done);
    for (const char* file : {"/draws", "/warmup", "/checkpoint.tmp"})
      File(folder_ / (name + file), "ab").write("-1.5,0.");
    const ChainRun chain = resume(name);
    EXPECT_EQ(chain.bookmark.has_value(), done > 35);
    EXPECT_EQ(contents(name), contents("whole")) << done;
    EXPECT_EQ(chain.kept, unbroken.kept);
  }
}

TEST_F(Resumption, GoesOnFromAFileCutAnywhere) {
  const ChainRun unbroken = resume("whole");
  const std::string draws = read_file(unbroken.draws_path);
  for (std::size_t lost = 0; lost < draws.size(); lost += 1 + lost / 3) {
    fs::copy(folder_ / "whole", folder_ / "cut",
             fs::copy_options::overwrite_existing | fs::copy_options::recursive);
    folder_.write("cut/draws", draws.substr(0, draws.size() - lost));
    const ChainRun chain = resume("cut");
    EXPECT_EQ(chain.state.has_value(), lost > 0);
    ASSERT_EQ(contents("cut"), contents("whole")) << lost;
    EXPECT_EQ(chain.kept, unbroken.kept);
    EXPECT_EQ(chain.outcome->acceptance_goal, unbroken.outcome->acceptance_goal);
  }
}

TEST_F(Resumption, RefusesWhatItCannotTrust) {
  const ChainRun chain = resume("fit", Hook([](int done) { return done == 100; }));
  const auto refusal_with = [&](const std::string& path, const std::function<void(std::string&)>& change) {
    const std::string original = read_file(path);
    std::string changed = original;
    change(changed);
    write_file(path, changed);
    std::string reason = refusal("fit", model_);
    write_file(path, original);
    return reason;
  };
  const std::string& checkpoint = chain.checkpoint_path;
  EXPECT_HAS(refusal_with(checkpoint, [](std::string& bytes) { bytes[bytes.size() / 2] ^= 1; }),
             "is damaged");
  EXPECT_HAS(refusal_with(checkpoint, [](std::string& bytes) { bytes.pop_back(); }), "is damaged");
  EXPECT_HAS(refusal_with(checkpoint, [](std::string& bytes) { bytes.clear(); }), "is damaged");
  EXPECT_HAS(refusal_with(checkpoint, [](std::string& bytes) { ++bytes[kCheckpointMagic.size()]; }),
             "its format has version " + std::to_string(kCheckpointVersion + 1));
  EXPECT_HAS(refusal_with(chain.warmup_path, [](std::string& text) { text.pop_back(); }), "has been lost");
  EXPECT_HAS(refusal_with(chain.draws_path, [](std::string& text) { text.insert(0, "# a note\n"); }),
             "has been changed");
  EXPECT_HAS(refusal("fit", FormulaModel(3, [](Reals x) { return funnel(x) + 1; })),
             "different distributions");
  EXPECT_HAS(refusal("fit", FormulaModel(3, [](Reals x) { return funnel(x) + log(-exp(x[0])); })),
             "no log density");

  ++settings_.seed;
  const ChainRun other = resume("other", Hook([](int) { return true; }));
  --settings_.seed;
  EXPECT_HAS(refusal_with(checkpoint, [&](std::string& bytes) { bytes = read_file(other.checkpoint_path); }),
             "belongs to another run");
  EXPECT_TRUE(resume("fit").finished);
}

TEST_F(Resumption, AnotherBuildKeepsTheRowsAndFinishes) {
  const FormulaModel rounds_differently(3, [](Reals x) { return funnel(x) * (1 + 1e-14); });
  for (const MetricKind metric : {MetricKind::Automatic, MetricKind::Dense}) {
    settings_.sampler.metric = metric;
    for (const int stop : {1, 45, 89, 90, 91, 119}) {
      const std::string name = fmt::format("{}-{}", static_cast<int>(metric), stop);
      SCOPED_TRACE(name);
      const ChainRun stopped = resume(name, Hook([&](int done) { return done == stop; }));
      const std::string draws = rows(stopped.draws_path);
      const std::string warmup = rows(stopped.warmup_path);
      EXPECT_TRUE(resume(name, rounds_differently).finished);
      EXPECT_TRUE(was_inherited_);
      EXPECT_TRUE(rows(stopped.draws_path).starts_with(draws));
      EXPECT_TRUE(rows(stopped.warmup_path).starts_with(warmup));
      EXPECT_EQ(std::ranges::count(rows(stopped.draws_path), '\n'),
                1 + settings_.rows_for(90) + settings_.rows_for(30));
      EXPECT_EQ(std::ranges::count(rows(stopped.warmup_path), '\n'), 1 + 90);
    }
  }
}

TEST_F(Resumption, SaysWhenAnotherBuildBeganAChain) {
  const ChainRun chain = resume("fit", Hook([](int done) { return done == 100; }));
  std::string text = read_file(chain.draws_path);
  text[text.find("mini-stanc ") + 11] = '9';
  write_file(chain.draws_path, text);
  EXPECT_TRUE(resume("fit").finished);
  EXPECT_TRUE(was_inherited_);
}

/// One density, whose two members other builds find in another order, in part or not at all. Their stored
/// tuning differs, so it would not do for the wrong one.
TEST_F(Resumption, AnotherBuildMayFindAnotherHierarchy) {
  const auto model_with = [](const std::vector<int>& members) {
    return FormulaModel(3, [&](Reals x) {
      for (const int k : members) note_location_scale(x[k], 0, exp(x[0]));
      return -0.5 * (square(x[0] / 0.7) + (square(x[1]) + square(x[2])) * exp(-2 * x[0])) - 2 * x[0] -
             0.5 * square(x[2] / 2);
    });
  };
  settings_ = {
      .sampler = {.warmup = 300, .draws = 2000}, .seed = 3, .kept_columns = {7}, .origin = ModelOrigin{1, 2}};
  const auto stop_at_a_draw = [](int done) { return done == 301; };
  const ChainRun stopped = resume("stopped", model_with({1, 2}), Hook(stop_at_a_draw));
  ASSERT_EQ(stopped.state->walker.centring.members.size(), 2U);
  for (const std::vector<int>& members : {std::vector{2, 1}, {2}, {}}) {
    fs::remove_all(folder_ / "fit");
    fs::copy(folder_ / "stopped", folder_ / "fit");
    const ChainRun chain = resume("fit", model_with(members));
    EXPECT_TRUE(was_inherited_);
    EXPECT_NE(chain.state->walker.step_size, stopped.state->walker.step_size);
    EXPECT_EQ(chain.outcome->automatic->warmup_iterations, stopped.state->warmup_done);
    ASSERT_EQ(chain.kept.size(), 2000U);
    EXPECT_TRUE(std::ranges::equal(stopped.kept, Doubles(chain.kept).first(stopped.kept.size())));
    Moments log_scale;
    for (const double value : chain.kept) log_scale.add(value);
    // By quadrature.
    EXPECT_NEAR(log_scale.mean(), -0.111, 0.2);
  }
}

TEST_F(Resumption, LeavesARunningChainAlone) {
  std::string reason;
  resume("fit", Hook([&](int done) {
           if (done == 50) reason = refusal("fit", model_);
           return false;
         }));
  EXPECT_HAS(reason, "another process is still writing it");
}

TEST(Chains, GiveTheSameDrawsOnAnyNumberOfThreads) {
  const FormulaModel model(3, funnel);
  const auto run = [&](int threads) {
    const RunSettings settings{
        .sampler = {.draws = 50}, .seed = 7, .kept_columns = {0, 8}, .threads = threads};
    std::vector<ChainRun> chains = {{.id = 1}, {.id = 2}, {.id = 3}};
    RunObserver observer;
    start_chains(model, settings, chains, observer);
    run_chains(model, settings, chains, observer);
    return std::vector{chains[0].kept, chains[1].kept, chains[2].kept};
  };
  const auto alone = run(1);
  EXPECT_EQ(alone[0].size(), 100U);
  EXPECT_NE(alone[0], alone[1]);
  EXPECT_EQ(alone, run(3));
}

}  // namespace
}  // namespace stanc
