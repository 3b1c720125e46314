// A fixture that runs the built program as a user does, from a shell in a scratch folder.
#pragma once

#include <filesystem>

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include "analysis/summary.hpp"
#include "expect_has.hpp"
#include "io/stan_csv.hpp"
#include "scratch_folder.hpp"

namespace stanc {

/// A shell function that prints nothing if two folders, and their reports in FOLDER.out, differ only in
/// times.
inline constexpr const char* kCompareFits = R"sh(
compare() {
  for fit in "$1" "$2"; do
    { ls "$fit"; cat "$fit"/* "$fit.out"; } | grep -v -e ' seconds (' -e '^Draws are in' >"$fit.all"
  done
  cmp "$1.all" "$2.all"
}
)sh";

class ShellTest : public testing::Test {
 protected:
  ShellTest() {
    namespace fs = std::filesystem;
    const char* program = std::getenv("MINI_STANC");
    fs::create_symlink(fs::absolute(program != nullptr ? program : "build/mini-stanc"),
                       folder_ / "mini-stanc");
    fs::create_symlink(fs::absolute("models"), folder_ / "models");
  }

  /// Runs a shell script in the scratch folder, and returns all that it printed.
  std::string run(const std::string& script, int expected_code = 0) {
    const std::string path =
        folder_.write("script.sh", "cd \"$(dirname \"$0\")\"\nPATH=$PWD:$PATH\n" + script);
    const int status = std::system(fmt::format("sh -e '{0}' >'{0}.log' 2>&1", path).c_str());
    std::string printed = read_file(path + ".log");
    EXPECT_EQ(WEXITSTATUS(status), expected_code) << script << '\n' << printed.substr(0, 5000);
    return printed;
  }

  Draws draws(const std::string& fit) const { return FitFiles(std::vector{folder_ / fit}).read_all(); }
  std::vector<double> column(const std::string& fit, const std::string& name) const {
    const Draws all = draws(fit);
    return all.column(all.find(name).value());
  }
  VariableSummary summary(const std::string& fit, const std::string& name) const {
    const Draws all = draws(fit);
    return summarise(all, std::vector{all.find(name).value()}).variables[0];
  }

  ScratchFolder folder_;
};

}  // namespace stanc
