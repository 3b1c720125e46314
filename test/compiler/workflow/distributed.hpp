// Draws against exact distribution functions.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include <gtest/gtest.h>

namespace stanc {

using Cdf = std::function<double(double)>;

inline double normal_cdf(double x, double mean = 0, double sd = 1) {
  return std::erfc((mean - x) / sd / M_SQRT2) / 2;
}

/// By the inequality of Dvoretzky, Kiefer and Wolfowitz, right draws stray further with a chance below 1e-4.
inline testing::AssertionResult follows(std::vector<double> draws, const Cdf& cdf) {
  const double limit = std::sqrt(std::log(2e4) / 2 / static_cast<double>(draws.size()));
  std::ranges::sort(draws);
  for (std::size_t k = 0; k < draws.size(); ++k) {
    if (k + 1 < draws.size() && draws[k + 1] == draws[k]) continue;
    const double share = static_cast<double>(k + 1) / static_cast<double>(draws.size());
    if (!(std::abs(share - cdf(draws[k])) < limit))
      return testing::AssertionFailure() << share << " are up to " << draws[k] << ", not " << cdf(draws[k]);
  }
  return testing::AssertionSuccess();
}

}  // namespace stanc
