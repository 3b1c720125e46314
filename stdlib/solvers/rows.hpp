// An integrator's state is a matrix with a row for each variable: its value, and then its sensitivities. Rows
// are padded with zeros to whole registers, so that every column takes the same instructions at once.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "graph/block.hpp"
#include "graph/packs.hpp"

namespace stanc::solvers {

inline constexpr std::size_t kLanes = packs::kWidth;
using Lanes = packs::Pack;
/// The rows, one after another.
using Rows = std::vector<Lanes>;

inline MutableDoubles doubles_of(Rows& rows) {
  return {reinterpret_cast<double*>(rows.data()), rows.size() * kLanes};
}
inline Doubles doubles_of(const Rows& rows) {
  return {reinterpret_cast<const double*>(rows.data()), rows.size() * kLanes};
}

/// The largest magnitude that it was shown, or NaN if it was shown one.
class Largest {
 public:
  void show(Lanes x) {
    // As integers, magnitudes keep their order, and NaN comes after infinity.
    const auto bits = reinterpret_cast<packs::Mask>(packs::abs(x));
    bits_ = bits > bits_ ? bits : bits_;
  }
  double value() const {
    std::int64_t largest = 0;
    for (std::size_t lane = 0; lane < kLanes; ++lane) largest = std::max<std::int64_t>(largest, bits_[lane]);
    return std::bit_cast<double>(largest);
  }

 private:
  packs::Mask bits_ = {};
};

/// factors[factor] × the row of this index
struct RowTerm {
  std::uint32_t factor;
  std::uint32_t row;
};

/// A stretch of a row that is held in registers.
template <class Part, std::size_t kParts>
class Strip {
 public:
  static constexpr std::size_t kLength = kParts * sizeof(Part) / sizeof(double);

  Strip() = default;
  explicit Strip(const double* from) {
    each([&](Part& part, std::size_t at) { part = load(from + at); });
  }

  void add(double factor, const double* from) {
    each([&](Part& part, std::size_t at) { part += factor * load(from + at); });
  }
  /// `rows` points to this strip's place in the first row.
  void add(std::span<const RowTerm> terms, const double* factors, const double* rows, std::size_t width) {
    for (const RowTerm& term : terms) add(factors[term.factor], rows + term.row * width);
  }
  void add_at(std::size_t place, double x) { add(x, &kUnit[kLength - place]); }
  void set_first(double x) {
    if constexpr (kLength == 1) {
      parts_[0] = x;
    } else {
      parts_[0] = packs::Mask{-1} ? x - Lanes{} : parts_[0];
    }
  }
  void scale(double factor) {
    each([&](Part& part, std::size_t) { part *= factor; });
  }
  void store(double* to) {
    each([&](Part& part, std::size_t at) { std::memcpy(to + at, &part, sizeof part); });
  }

 private:
  static Part load(const double* from) {
    Part part;
    std::memcpy(&part, from, sizeof part);
    return part;
  }

  static constexpr auto kUnit = [] {
    std::array<double, 2 * kLength> unit = {};
    unit[kLength] = 1;
    return unit;
  }();

  [[gnu::always_inline]] void each(const auto& work) {
#pragma GCC unroll 4
    for (std::size_t k = 0; k < kParts; ++k) work(parts_[k], k * (kLength / kParts));
  }

  Part parts_[kParts] = {};
};

/// The length of a padded row: a whole number of equal strips. Values alone need no padding.
constexpr std::size_t width_for(std::size_t columns) {
  const auto groups = [](std::size_t count, std::size_t size) { return (count + size - 1) / size; };
  const std::size_t registers = groups(columns, kLanes), strips = groups(registers, 4);
  return columns == 1 ? 1 : strips * groups(registers, strips) * kLanes;
}

/// Calls work(strip) with an empty one of the longest kind that divides the width.
[[gnu::always_inline]] inline void with_strip_for(std::size_t width, const auto& work) {
  if (width == kLanes) return work(Strip<Lanes, 1>());
  if (width == 1) return work(Strip<double, 1>());
  if (width == 2 * kLanes) return work(Strip<Lanes, 2>());
  width % (4 * kLanes) == 0 ? work(Strip<Lanes, 4>()) : work(Strip<Lanes, 3>());
}

}  // namespace stanc::solvers
