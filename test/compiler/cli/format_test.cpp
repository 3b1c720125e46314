#include "shell_test.hpp"

namespace stanc {
namespace {

namespace fs = std::filesystem;

using FormatCommand = ShellTest;

TEST_F(FormatCommand, RewritesOnlyOnRequestAndOnlyValidPrograms) {
  const std::string model = folder_.write("model.stan", "data{int y[2];}");
  run("chmod 640 model.stan; ln -s model.stan link.stan");
  run("mini-stanc format --check link.stan", 1);
  EXPECT_EQ(read_file(model), "data{int y[2];}");
  run("mini-stanc format --write link.stan; mini-stanc format --check link.stan");
  EXPECT_EQ(read_file(model), "data {\n  array[2] int y;\n}\n");
  EXPECT_TRUE(fs::is_symlink(folder_ / "link.stan"));
  EXPECT_EQ(fs::status(model).permissions(), fs::perms{0640});
  EXPECT_HAS(run("mini-stanc format model.stan > /dev/full", 1), "cannot write");

  write_file(model, "data{int y[2]");
  run("mini-stanc format --write model.stan", 1);
  EXPECT_EQ(read_file(model), "data{int y[2]");
  EXPECT_EQ(run("echo *.stan*"), "link.stan model.stan\n");
}

}  // namespace
}  // namespace stanc
