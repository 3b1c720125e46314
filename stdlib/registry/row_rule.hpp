// Which built-ins can be applied to the rows of their arguments one at a time, so that a call on long
// containers can be a loop.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "registry/registry.hpp"

namespace stanc {

struct RowRule {
  enum class Result : std::uint8_t {
    None,
    /// The results for the rows, one after another.
    Rows,
    /// The same, of random draws.
    Draws,
    /// The sum of the results for the rows, in their order.
    Sum,
  };
  Result result = Result::None;
  /// For each argument, whether it is cut along its first dimension into containers of one row. There is at
  /// least one such, and they must be of one length.
  std::vector<bool> is_cut = {};
};

RowRule row_rule(std::string_view name, const Overload& overload);

}  // namespace stanc
