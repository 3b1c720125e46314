#include <cstdlib>
#include <filesystem>

#include <gtest/gtest.h>

#include "cli/command.hpp"
#include "io/file.hpp"

namespace stanc {
namespace {

namespace fs = std::filesystem;

class CheckCommand : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { fs::remove_all(folder_); }

  std::string file(const std::string& name, const std::string& text) const {
    write_file(folder_ + "/" + name, text);
    return folder_ + "/" + name;
  }

  int check(const std::vector<std::string>& arguments) {
    std::vector<const char*> words = {"mini-stanc", "check"};
    for (const std::string& argument : arguments) words.push_back(argument.c_str());
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
    const int status = run_command_line(static_cast<int>(words.size()), words.data());
    out_ = testing::internal::GetCapturedStdout();
    err_ = testing::internal::GetCapturedStderr();
    return status;
  }

  std::string folder_ = (fs::temp_directory_path() / "check-XXXXXX").string();
  std::string out_, err_;
};

TEST_F(CheckCommand, GoesOnPastABadProgramAndFailsOnlyForErrors) {
  const std::string bad = file("bad.stan", "model { print(x); }");
  const std::string idle = file("idle.stan", "parameters { real p; }");
  EXPECT_EQ(check({idle}), 0);
  EXPECT_EQ(check({bad, idle}), 1);
  EXPECT_NE(err_.find("bad.stan:1:15: error"), std::string::npos) << err_;
  EXPECT_NE(err_.find("idle.stan:1:19: warning"), std::string::npos) << err_;

  EXPECT_EQ(check({"--json", bad, file("empty.stan", "model {}")}), 1);
  EXPECT_TRUE(out_.starts_with(R"([{"severity":"error")") && out_.ends_with("}]\n[]\n")) << out_;
  EXPECT_EQ(err_, "");
}

TEST_F(CheckCommand, FindsWhatTheDataMakesWrong) {
  const std::string model = file("model.stan",
                                 "data { int<lower=0> group; }\n"
                                 "parameters { vector[2] mu; }\n"
                                 "model { mu[group] ~ normal(0, 1); }");
  EXPECT_EQ(check({model, "--data", file("data.json", R"({"group": 2})")}), 0) << err_;
  EXPECT_EQ(check({model, "--set", "group=-1"}), 1);
  EXPECT_NE(err_.find("group"), std::string::npos) << err_;
  EXPECT_EQ(check({model, "--set", "group=3", "--json"}), 1);
  EXPECT_NE(out_.find("model.stan:3:"), std::string::npos) << out_;
}

}  // namespace
}  // namespace stanc
