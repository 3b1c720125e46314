#include "algebra/sparse_rows.hpp"

#include <algorithm>
#include <array>

#include "algebra/wide_pack.hpp"

namespace stanc {
namespace {

using simd::kWideLanes;
using simd::WidePack;

}  // namespace

bool is_sparse_data(const RealMatrix& a) {
  if (!a.is_constant()) return false;
  const auto zeros = std::ranges::count_if(a.reals(), [](Real x) { return x.is(0); });
  return 5 * zeros >= 3 * std::ssize(a.reals());
}

SparseRows::SparseRows(const RealMatrix& a) {
  for (int i = 0; i < a.rows(); ++i) {
    for (int j = 0; j < a.cols(); ++j) {
      if (a(i, j).is(0)) continue;
      values_.push_back(a(i, j).constant());
      columns_.push_back(j);
    }
    ends_.push_back(values_.size());
  }
}

/// `count` columns as kPacks wide packs and a last vector, which may overlap the columns before it.
template <int kPacks, class Last>
void SparseRows::multiply_panel(const double* right, std::ptrdiff_t step, int count, double* result,
                                std::ptrdiff_t cols) const {
  struct Sums {
    std::array<WidePack, kPacks> packs = {};
    Last last = {};
  };
  const int last = count - simd::kLanesOf<Last>;
  const double* const values = values_.data();
  const int* const columns = columns_.data();
  std::size_t k = 0;
  const auto add_next = [&](Sums& sums) {
    const double* row = right + columns[k] * step;
    const WidePack value = values[k++] - WidePack{};
#pragma GCC unroll 3
    for (int j = 0; j < kPacks; ++j) sums.packs[j] += value * packs::load<WidePack>(row + j * kWideLanes);
    sums.last += packs::load<Last>(&value) * packs::load<Last>(row + last);
  };
  for (const std::size_t end : ends_) {
    // Two sets of sums hide the latency of each addition.
    Sums even, odd;
    while (k + 2 <= end) {
      add_next(even);
      add_next(odd);
    }
    if (k < end) add_next(even);
#pragma GCC unroll 3
    for (int j = 0; j < kPacks; ++j) packs::store(result + j * kWideLanes, even.packs[j] + odd.packs[j]);
    packs::store(result + last, even.last + odd.last);
    result += cols;
  }
}

template <int kPacks>
void SparseRows::multiply_packs(const double* right, std::ptrdiff_t step, int count, double* result,
                                std::ptrdiff_t cols) const {
  const int rest = count - kPacks * kWideLanes;
  if (rest <= 2) return multiply_panel<kPacks, simd::Pair>(right, step, count, result, cols);
  if (rest <= 4) return multiply_panel<kPacks, simd::Pack>(right, step, count, result, cols);
  multiply_panel<kPacks, WidePack>(right, step, count, result, cols);
}

void SparseRows::multiply(const double* right, std::ptrdiff_t step, int cols, double* result) const {
  if (cols < kWideLanes) {
    // Two narrow vectors, which may overlap, cover each row.
    const int count = cols >= 4 ? 4 : 2;
    const auto panel =
        cols >= 4 ? &SparseRows::multiply_panel<0, simd::Pack> : &SparseRows::multiply_panel<0, simd::Pair>;
    (this->*panel)(right, step, count, result, cols);
    if (cols > count) (this->*panel)(right, step, cols, result, cols);
    return;
  }
  constexpr std::array kPanels{&SparseRows::multiply_packs<0>, &SparseRows::multiply_packs<1>,
                               &SparseRows::multiply_packs<2>, &SparseRows::multiply_packs<3>};
  constexpr int kPanelCols = kPanels.size() * kWideLanes;
  for (int first = 0; first < cols; first += kPanelCols) {
    const int count = std::min(cols - first, kPanelCols);
    (this->*kPanels[(count - 1) / kWideLanes])(right + first, step, count, result + first, cols);
  }
}

}  // namespace stanc
