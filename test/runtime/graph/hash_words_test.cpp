#include "graph/hash_words.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include <gtest/gtest.h>

#include "graph/real.hpp"

namespace stanc {
namespace {

/// Of the tags that a HashIndex takes from 90,000 pairs. Random ones would have about one repeat.
std::size_t count_repeated_tags(const auto& first, const auto& second) {
  std::vector<std::uint32_t> tags;
  for (NodeId i = 0; i < 300; ++i) {
    for (NodeId j = 0; j < 300; ++j)
      tags.push_back(hash_words(1, Reals(std::array<Real, 2>{first(i), second(j)})) >> 32);
  }
  std::sort(tags.begin(), tags.end());
  return tags.end() - std::unique(tags.begin(), tags.end());
}

TEST(HashWords, SpreadsTheOperandsOfACrossedDesign) {
  const auto early = [](NodeId i) { return Real::of_node(i); };
  const auto late = [](NodeId i) { return Real::of_node(300 + 4 * i); };
  const auto whole = [](NodeId i) { return Real(i); };
  EXPECT_LT(count_repeated_tags(early, early), 10U);
  EXPECT_LT(count_repeated_tags(early, late), 10U);
  EXPECT_LT(count_repeated_tags(late, whole), 10U);
  EXPECT_LT(count_repeated_tags(whole, whole), 10U);
}

}  // namespace
}  // namespace stanc
