// Vectors padded with zeros to whole SIMD registers. With a handful of parameters, the remainder loops and
// alignment tests of a general library would cost more than the arithmetic.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "graph/block.hpp"
#include "graph/simd.hpp"

namespace stanc {

using simd::Pack;

constexpr std::size_t pack_count(std::size_t size) { return (size + simd::kWidth - 1) / simd::kWidth; }

class PaddedVector {
 public:
  explicit PaddedVector(std::size_t size = 0) : packs_(pack_count(size)), size_(size) {}
  explicit PaddedVector(Doubles values) : PaddedVector(values.size()) { std::ranges::copy(values, data()); }

  /// For vectors of one size.
  friend void swap(PaddedVector& a, PaddedVector& b) { a.packs_.swap(b.packs_); }

  std::size_t size() const { return size_; }
  double* data() { return reinterpret_cast<double*>(packs_.data()); }
  const double* data() const { return reinterpret_cast<const double*>(packs_.data()); }
  MutableDoubles values() { return {data(), size_}; }
  Doubles values() const { return {data(), size_}; }
  Pack* packs() { return packs_.data(); }
  const Pack* packs() const { return packs_.data(); }

 private:
  std::vector<Pack> packs_;
  std::size_t size_;
};

}  // namespace stanc
