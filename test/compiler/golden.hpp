// Files of programs, each with the text that it should produce.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "io/file.hpp"

namespace stanc {

struct Golden {
  std::string title, program, expected;
};

/// Each case is "=== title", a program, "---", and the text expected.
inline std::vector<Golden> golden_cases(const std::string& path) {
  const std::string text = read_file(path);
  std::vector<Golden> cases;
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t program = text.find('\n', begin) + 1;
    const std::size_t divider = text.find("---\n", program);
    const std::size_t end = std::min(text.find("=== ", divider), text.size());
    cases.push_back({text.substr(begin, program - begin), text.substr(program, divider - program),
                     text.substr(divider + 4, end - divider - 4)});
    begin = end;
  }
  EXPECT_FALSE(cases.empty());
  return cases;
}

}  // namespace stanc
