// Where one chain's draws are: in a Stan CSV file, or held in memory.
#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "io/draws.hpp"

namespace stanc {

/// What the file would hold, in full precision. Rows of comment, such as the metric's, are the setting
/// "inverse_metric".
struct HeldChain {
  std::vector<std::string> columns = {};
  Chain chain = {};
};

struct ChainPlace {
  template <std::convertible_to<std::string> Path>
  ChainPlace(Path&& path, std::shared_ptr<HeldChain> held = nullptr)
      : path(std::forward<Path>(path)), held(std::move(held)) {}

  /// Of a chain that is held, what messages call it.
  std::string path;
  std::shared_ptr<HeldChain> held;
};

}  // namespace stanc
