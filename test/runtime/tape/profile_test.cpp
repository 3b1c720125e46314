#include "tape/profile.hpp"

#include <array>

#include <gtest/gtest.h>

#include "graph/primitive.hpp"

namespace stanc {
namespace {

// It takes thousands of times as long as an addition, so no noise in the clock can hide it.
double crawl(const double* x) {
  double y = x[0];
  for (int step = 0; step < 20'000; ++step) y = 1 / (1 + y * y);
  return y;
}
constexpr Primitive kCrawl{"crawl", crawl, [](std::size_t, Reals, Real) { return Real(0); }};

TEST(Profile, ASlowFunctionGetsTheTimeOfTheStepThatItShares) {
  constexpr Site kSlowSite = 9;
  for (const int lanes : {1, 12}) {
    const Formula formula = [lanes](Reals x) {
      std::vector<Real> terms;
      for (int i = 0; i < lanes; ++i) {
        Real y = x[0] + i;
        for (current_site = 1; current_site < kSlowSite; ++current_site) y = square(y) / 50.0;
        terms.push_back(call(kCrawl, {y}));
      }
      return std::vector{sum(terms)};
    };
    std::string log;
    const Tape tape(record(1, formula), TapeMode::LogDensity, {.splitting = Splitting::Never, .log = &log});
    std::map<Site, double> times = profile_sites(tape, std::array{0.5});
    for (Site site = 0; site < kSlowSite; ++site) EXPECT_LT(20 * times[site], times[kSlowSite]) << site;
  }
}

}  // namespace
}  // namespace stanc
