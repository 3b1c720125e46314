#include <cstdlib>
#include <filesystem>

#include <gtest/gtest.h>

#include "cli/command.hpp"
#include "io/file.hpp"

namespace stanc {
namespace {

namespace fs = std::filesystem;

int format(const char* flag, const std::string& path) {
  const char* const arguments[] = {"mini-stanc", "format", flag, path.c_str()};
  return run_command_line(4, arguments);
}

TEST(FormatCommand, RewritesOnlyOnRequestAndOnlyValidPrograms) {
  std::string folder = (fs::temp_directory_path() / "format-XXXXXX").string();
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  const std::string model = folder + "/model.stan";
  const std::string link = folder + "/link.stan";
  const auto permissions = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_read;
  write_file(model, "data{int y[2];}");
  fs::permissions(model, permissions);
  fs::create_symlink(model, link);

  EXPECT_EQ(format("--check", link), 1);
  EXPECT_EQ(read_file(model), "data{int y[2];}");
  EXPECT_EQ(format("--write", link), 0);
  EXPECT_EQ(read_file(model), "data {\n  array[2] int y;\n}\n");
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(fs::status(model).permissions(), permissions);
  EXPECT_EQ(format("--check", link), 0);

  write_file(model, "data{int y[2]");
  EXPECT_EQ(format("--write", model), 1);
  EXPECT_EQ(read_file(model), "data{int y[2]");
  EXPECT_EQ(fs::remove_all(folder), 3U);
}

}  // namespace
}  // namespace stanc
