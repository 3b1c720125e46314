#include "stdlib/registry/arguments.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "math/complex.hpp"

namespace stanc {
namespace {

struct Range {
  double low;
  double high;
};
constexpr std::array<Range, 4> kRanges = {{{0.35, 0.9}, {1.2, 2.8}, {0.05, 0.2}, {-0.3, -0.05}}};

/// Replaces each of `count` lines of a matrix by adjust(element, the line's total of measure(element)).
void normalise(std::span<Real> x, int count, int line_stride, int step, Real (*measure)(Real),
               Real (*adjust)(Real element, Real total, int length)) {
  const int length = static_cast<int>(x.size()) / count;
  for (int line = 0; line < count; ++line) {
    Real total = 0;
    for (int i = 0; i < length; ++i) total += measure(x[line * line_stride + i * step]);
    for (int i = 0; i < length; ++i) {
      Real& element = x[line * line_stride + i * step];
      element = adjust(element, total, length);
    }
  }
}

Real itself(Real x) { return x; }
Real share(Real x, Real total, int /*length*/) { return x / total; }
Real centred(Real x, Real total, int length) { return x - total / length; }
Real unit(Real x, Real total, int /*length*/) { return x / sqrt(total); }

void multiply_by_transpose(std::span<Real> x, int size) {
  const std::vector<Real> factor(x.begin(), x.end());
  const auto row = [&](int i) { return Reals(factor).subspan(i * size, size); };
  for (int i = 0; i < size; ++i)
    for (int j = 0; j <= i; ++j) x[i * size + j] = x[j * size + i] = dot(row(i), row(j));
}

void make_hermitian(std::span<Real> parts, int size) {
  for (int i = 0; i < size; ++i) {
    parts[2 * (i * size + i) + 1] = 0;
    for (int j = 0; j < i; ++j) set_complex(parts, j * size + i, conj(complex_at(parts, i * size + j)));
  }
}

}  // namespace

ArgumentRecipe::ArgumentRecipe(const Type& type, int size, double variety, Rng& rng) : kind_(type.kind) {
  const auto departs = [&] { return rng.uniform() < variety; };
  const auto below = [&](std::size_t count) { return static_cast<int>(rng() % count); };
  const int rank = type.array_rank + rank_of(kind_);
  const int length = !departs() ? size : departs() ? 1 + below(4) : size;
  for (int axis = 0; axis < rank; ++axis) shape_.push_back(axis < rank - 3 ? 1 : length);

  free_values_.resize(shape_.count() * (is_complex(kind_) ? 2 : 1));
  if (is_int()) {
    const int start = departs() ? below(6) : rank == 0 ? size : 1;
    std::iota(free_values_.begin(), free_values_.end(), start);
    if (departs()) std::ranges::fill(free_values_, start);
    return;
  }
  const Range range = kRanges[departs() ? below(kRanges.size()) : 0];
  for (double& value : free_values_) value = range.low + (range.high - range.low) * rng.uniform();
  if (rank == 0 || length < 2 || !departs()) return;
  if (rank_of(kind_) == 2 && below(2) == 0) {
    structure_ = is_complex(kind_) ? Structure::Hermitian : Structure::Correlation;
  } else if (!is_complex(kind_)) {
    structure_ = static_cast<Structure>(below(static_cast<std::size_t>(Structure::Correlation)));
  }
}

Value ArgumentRecipe::build(Reals free) const {
  std::vector<Real> reals(free.begin(), free.end());
  if (structure_ != Structure::None) {
    const int cols = shape_[shape_.rank() - 1];
    const int rows = rank_of(kind_) == 2 ? cols : 1;
    const int count = rows * cols * (is_complex(kind_) ? 2 : 1);
    for (std::span<Real> rest = reals; !rest.empty(); rest = rest.subspan(count))
      impose_structure(rest.first(count), rows, cols);
  }
  return {kind_, shape_, reals};
}

void ArgumentRecipe::impose_structure(std::span<Real> element, int rows, int cols) const {
  if (structure_ == Structure::Increasing) {
    std::partial_sum(element.begin(), element.end(), element.begin());
  } else if (structure_ == Structure::RowsSumToOne) {
    normalise(element, rows, cols, 1, itself, share);
  } else if (structure_ == Structure::ColumnsSumToOne && rows > 1) {
    normalise(element, cols, 1, cols, itself, share);
  } else if (structure_ == Structure::SumsToZero) {
    normalise(element, rows, cols, 1, itself, centred);
    if (rows > 1) normalise(element, cols, 1, cols, itself, centred);
  } else if (structure_ == Structure::UnitRows) {
    normalise(element, rows, cols, 1, square, unit);
  } else if (structure_ == Structure::Hermitian) {
    make_hermitian(element, rows);
  } else if (rows > 1) {
    for (int row = 0; row < rows; ++row)
      std::ranges::fill(element.subspan(row * cols, cols).subspan(row + 1), 0.0);
    normalise(element, rows, cols, 1, square, unit);
    if (structure_ == Structure::Correlation) multiply_by_transpose(element, rows);
  }
}

}  // namespace stanc
