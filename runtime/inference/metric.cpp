#include "inference/metric.hpp"

#include <algorithm>

namespace stanc {
namespace {

// Nanoseconds for one multiply-add of Packs, and for the sum that ends a dot product.
constexpr double kMultiplyAddCost = 0.3;
constexpr double kReductionCost = 2;

double dense_cost(std::size_t dimension) { return kMultiplyAddCost * dimension * pack_count(dimension); }

double low_rank_cost(std::size_t dimension, std::size_t rank) {
  return rank * (2 * kMultiplyAddCost * pack_count(dimension) + kReductionCost);
}

/// Sets kWidth packs of `result` to start + the sum of factors[j] times column j, which stays in registers.
template <std::size_t kWidth>
void combine(const Pack* columns, std::size_t stride, Doubles factors, const Pack* start, Pack* result) {
  Pack sums[kWidth];
#pragma GCC unroll 8
  for (std::size_t i = 0; i < kWidth; ++i) sums[i] = start[i];
  for (const double factor : factors) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kWidth; ++i) sums[i] += factor * columns[i];
    columns += stride;
  }
#pragma GCC unroll 8
  for (std::size_t i = 0; i < kWidth; ++i) result[i] = sums[i];
}

void add_columns(const Pack* columns, std::size_t packs, Doubles factors, const Pack* start, Pack* result) {
  std::size_t i = 0;
  for (; i + 8 <= packs; i += 8) combine<8>(columns + i, packs, factors, start + i, result + i);
  if (i + 4 <= packs) {
    combine<4>(columns + i, packs, factors, start + i, result + i);
    i += 4;
  }
  if (i + 2 <= packs) {
    combine<2>(columns + i, packs, factors, start + i, result + i);
    i += 2;
  }
  if (i < packs) combine<1>(columns + i, packs, factors, start + i, result + i);
}

/// The dot products of `vector` with kCount columns.
template <std::size_t kCount>
void project(const Pack* columns, std::size_t packs, const Pack* vector, double* products) {
  Pack sums[kCount] = {};
  for (std::size_t i = 0; i < packs; ++i) {
#pragma GCC unroll 4
    for (std::size_t j = 0; j < kCount; ++j) sums[j] += columns[j * packs + i] * vector[i];
  }
#pragma GCC unroll 4
  for (std::size_t j = 0; j < kCount; ++j) products[j] = simd::total(sums[j]);
}

}  // namespace

double Metric::covariance(std::size_t row, std::size_t column) const {
  double element = row == column ? 1 : 0;
  for (std::size_t j = 0; j < rank(); ++j) {
    const double* direction = &directions[j * dimension()];
    element += (stretches[j] * stretches[j] - 1) * direction[row] * direction[column];
  }
  return scales[row] * element * scales[column];
}

Stretcher::Stretcher(const Metric& metric)
    : dimension_(metric.dimension()),
      packs_(pack_count(dimension_)),
      dense_(dense_cost(dimension_) < low_rank_cost(dimension_, metric.rank())),
      columns_(packs_ * metric.rank()),
      projections_(metric.rank()) {
  for (std::size_t j = 0; j < metric.rank(); ++j) {
    std::copy_n(&metric.directions[j * dimension_], dimension_,
                reinterpret_cast<double*>(&columns_[j * packs_]));
    weights_.push_back(metric.stretches[j] - 1);
  }
  if (!dense_) return;
  std::vector<Pack> matrix(packs_ * dimension_);
  for (std::size_t column = 0; column < dimension_; ++column) {
    for (std::size_t j = 0; j < metric.rank(); ++j) {
      projections_[j] = weights_[j] * metric.directions[j * dimension_ + column];
    }
    Pack* target = &matrix[column * packs_];
    add_columns(columns_.data(), packs_, projections_, target, target);
  }
  columns_ = std::move(matrix);
}

double Stretcher::cost(std::size_t dimension, std::size_t rank) {
  return std::min(dense_cost(dimension), low_rank_cost(dimension, rank));
}

void Stretcher::apply(const Pack* vector, Pack* result) {
  if (dense_) {
    add_columns(columns_.data(), packs_, {reinterpret_cast<const double*>(vector), dimension_}, vector,
                result);
  } else {
    apply_low_rank(vector, result);
  }
}

void Stretcher::apply_low_rank(const Pack* vector, Pack* result) {
  const std::size_t rank = weights_.size();
  std::size_t j = 0;
  for (; j + 4 <= rank; j += 4) project<4>(&columns_[j * packs_], packs_, vector, &projections_[j]);
  for (; j < rank; ++j) project<1>(&columns_[j * packs_], packs_, vector, &projections_[j]);
  for (j = 0; j < rank; ++j) projections_[j] *= weights_[j];
  add_columns(columns_.data(), packs_, projections_, vector, result);
}

}  // namespace stanc
