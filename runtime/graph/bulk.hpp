// Loops over many constants, shaped so that compilers turn them into vector instructions.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>

namespace stanc::bulk {

/// Fewer elements than this gain nothing.
inline constexpr std::size_t kRun = 32;

/// `test` should have no branches.
template <class Element, class Test>
bool all_of(std::span<const Element> values, Test test) {
  for (; values.size() >= kRun; values = values.subspan(kRun)) {
    std::int64_t failures = 0;
    for (std::size_t k = 0; k < kRun; ++k) failures += test(values[k]) ? 0 : 1;
    if (failures != 0) return false;
  }
  return std::ranges::all_of(values, test);
}

/// Combines term(x) over the values, in an order that depends only on their number.
template <class Combine, class Term = std::identity>
double fold(std::span<const double> values, double identity, Combine combine, Term term = {}) {
  double result = identity;
  if (values.size() >= kRun) {
    std::array<double, kRun> lanes;
    lanes.fill(identity);
    for (; values.size() >= kRun; values = values.subspan(kRun)) {
#pragma GCC unroll 32
      for (std::size_t k = 0; k < kRun; ++k) lanes[k] = combine(term(values[k]), lanes[k]);
    }
    constexpr std::size_t kQuarter = kRun / 4;
    for (std::size_t k = 0; k < kQuarter; ++k) {
      lanes[k] = combine(combine(lanes[k], lanes[k + kQuarter]),
                         combine(lanes[k + 2 * kQuarter], lanes[k + 3 * kQuarter]));
    }
    for (std::size_t k = 0; k < kQuarter; ++k) result = combine(lanes[k], result);
  }
  for (const double value : values) result = combine(term(value), result);
  return result;
}

/// It rounds unlike a program's own sum, which adds from the left.
inline double regrouped_sum(std::span<const double> values) { return fold(values, 0, std::plus()); }

/// Ignores NaN, and is minus infinity if there is nothing else.
inline double largest(std::span<const double> values) {
  return fold(values, -std::numeric_limits<double>::infinity(),
              [](double a, double b) { return a > b ? a : b; });
}
inline double smallest(std::span<const double> values) {
  return fold(values, std::numeric_limits<double>::infinity(),
              [](double a, double b) { return a < b ? a : b; });
}

}  // namespace stanc::bulk
