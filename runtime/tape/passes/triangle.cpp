#include "tape/passes/triangle.hpp"

#include <algorithm>
#include <cmath>

#include "graph/simd.hpp"

namespace stanc {
namespace {

using namespace simd;

/// The rows that wait beneath a full triangle.
constexpr std::size_t kBlock = 32;
/// Where columns repeat, each reflection leaves rounding errors of the last one's, until their squares lose
/// digits to underflow.
constexpr double kNegligibleSquares = 1e-280;

/// Σ weight × row, over one pack of columns. Two sums run side by side.
Pack combine_rows(std::span<const double> weights, const double* rows, std::size_t stride) {
  Pack even = {};
  Pack odd = {};
  std::size_t i = 0;
  for (; i + 1 < weights.size(); i += 2) {
    even += weights[i] * load(rows + i * stride);
    odd += weights[i + 1] * load(rows + (i + 1) * stride);
  }
  if (i < weights.size()) even += weights[i] * load(rows + i * stride);
  return even + odd;
}

}  // namespace

Triangle::Triangle(std::size_t width) : width_(width), stride_((width + kWidth - 1) / kWidth * kWidth) {}

void Triangle::expect_rows(std::size_t count) {
  entries_.reserve(std::min(count, width_ + kBlock) * stride_);
}

void Triangle::prefetch_next_row() const {
  constexpr std::size_t kCacheLine = 8;
  const std::size_t end = std::min(entries_.size() + stride_, entries_.capacity());
  for (std::size_t k = entries_.size(); k < end; k += kCacheLine) __builtin_prefetch(entries_.data() + k, 1);
}

double* Triangle::add_row() {
  if (entries_.size() >= (width_ + kBlock) * stride_) compress();
  entries_.resize(entries_.size() + stride_);
  return &entries_[entries_.size() - stride_];
}

// Householder reflections, which skip the zeros below the diagonal of the rows already reduced.
void Triangle::compress() {
  const std::size_t count = rows();
  const std::size_t stride = stride_;
  std::vector<double> column(count);
  for (std::size_t k = 0; k < std::min(count, width_); ++k) {
    const std::size_t first_below = std::max(k + 1, reduced_);
    double* const pivot = &entries_[k * stride];
    double* const below = entries_.data() + first_below * stride;
    const std::span<double> tail = std::span(column).first(count - first_below);
    double squares = 0;
    for (std::size_t i = 0; i < tail.size(); ++i) {
      tail[i] = below[i * stride + k];
      squares += tail[i] * tail[i];
    }
    if (squares > kNegligibleSquares) {
      const double diagonal = -std::copysign(std::sqrt(pivot[k] * pivot[k] + squares), pivot[k]);
      const double head = pivot[k] - diagonal;
      const double gain = 1 / (diagonal * head);
      // The first pack may begin before column k, where these rows hold zeros.
      for (std::size_t j = (k + 1) / kWidth * kWidth; j < stride; j += kWidth) {
        const Pack change = gain * (head * load(pivot + j) + combine_rows(tail, below + j, stride));
        store(pivot + j, load(pivot + j) + head * change);
        for (std::size_t i = 0; i < tail.size(); ++i) {
          double* const entries = below + i * stride + j;
          store(entries, load(entries) + tail[i] * change);
        }
      }
      pivot[k] = diagonal;
    }
    for (std::size_t i = 0; i < tail.size(); ++i) below[i * stride + k] = 0;
  }
  reduced_ = std::min(count, width_);
  entries_.resize(reduced_ * stride);
}

}  // namespace stanc
