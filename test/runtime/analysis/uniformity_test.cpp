#include "analysis/uniformity.hpp"

#include <random>

#include <gtest/gtest.h>

namespace stanc {
namespace {

bool leaves(const UniformityTest::Band& band, const std::vector<std::size_t>& counts) {
  for (std::size_t cut = 0; cut < counts.size(); ++cut) {
    if (counts[cut] < band.lowest[cut] || counts[cut] > band.highest[cut]) return true;
  }
  return false;
}

std::vector<std::size_t> uniform_ranks(std::size_t count, std::size_t max_rank, std::mt19937& random) {
  std::vector<std::size_t> ranks(count);
  for (std::size_t& rank : ranks) rank = random() % (max_rank + 1);
  return ranks;
}

TEST(Uniformity, TheBandHoldsUniformRanksAsOftenAsItSays) {
  std::mt19937 random(1);
  for (const std::size_t max_rank : {19, 249}) {
    const UniformityTest test(100, max_rank);
    const UniformityTest::Band band = test.band(0.9);
    int outside = 0;
    for (int trial = 0; trial < 4000; ++trial) {
      const std::vector<std::size_t> ranks = uniform_ranks(100, max_rank, random);
      const bool is_outside = leaves(band, test.counts_below(ranks));
      outside += is_outside;
      if (trial >= 40) continue;
      EXPECT_EQ(test.p_value(ranks) < 0.1, is_outside);
    }
    EXPECT_NEAR(outside / 4000.0, 0.1, 0.02);
  }
}

TEST(Uniformity, TwoRanksGiveTheBinomialTest) {
  const std::vector<std::size_t> ranks = {0, 1, 1, 1, 1, 1, 1, 1, 1, 1};
  EXPECT_NEAR(UniformityTest(10, 1).p_value(ranks), 22.0 / 1024, 1e-12);
  EXPECT_LT(UniformityTest(500, 99).p_value(std::vector<std::size_t>(500, 99)), 1e-100);
  EXPECT_EQ(UniformityTest(0, 9).p_value({}), 1);
  EXPECT_THROW(UniformityTest(10, 0).counts_below(ranks), std::invalid_argument);
}

}  // namespace
}  // namespace stanc
