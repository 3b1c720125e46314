// Keeps a program that prints at every gradient from flooding the terminal.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace stanc {

struct PrintLimit {
  /// 0 is no limit.
  int most_lines = 100;
  std::int64_t lines_shown = 0;
  /// Any thread may ask.
  std::atomic<bool> is_passed = false;

  /// The whole lines at the front that are still to be shown. One thread at a time may call it.
  std::string_view admit(std::string_view lines) {
    std::size_t shown = 0;
    for (; shown < lines.size() && (most_lines == 0 || lines_shown < most_lines); ++lines_shown)
      shown = std::min(lines.find('\n', shown), lines.size() - 1) + 1;
    if (shown < lines.size()) is_passed = true;
    return lines.substr(0, shown);
  }
};

}  // namespace stanc
