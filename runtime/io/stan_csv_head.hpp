// The settings in a Stan CSV file's comments, and what they say of its rows.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>

namespace stanc {

/// Adds the setting that a line of comment holds, if it holds one whose key is new.
void add_setting(std::string_view comment, std::map<std::string, std::string>& settings);

struct RowCounts {
  /// Saved warmup, or the mean that variational inference puts first.
  std::size_t before_draws = 0;
  /// 0 if the settings do not say.
  std::size_t draws = 0;
};

RowCounts promised_rows(const std::map<std::string, std::string>& settings);

std::string_view strip(std::string_view text, std::string_view characters);

}  // namespace stanc
