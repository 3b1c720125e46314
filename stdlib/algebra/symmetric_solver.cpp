#include "algebra/symmetric_solver.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <type_traits>

#include "algebra/pieces.hpp"

namespace stanc {
namespace {

using Pack = simd::WidePack;
constexpr int kLanes = simd::kWideLanes;
constexpr int kMostStepsPerValue = 30;
constexpr int kStripPacks = 4;
/// This many sweeps pass over one strip of the vectors while it is in the cache.
constexpr std::size_t kSweepsAtOnce = 32;

double* elements(Pack* row) { return reinterpret_cast<double*>(row); }

double dot_packs(const Pack* a, const Pack* b, int first, int last) {
  Pack sum = {};
  for (int j = first; j < last; ++j) sum += a[j] * b[j];
  return simd::total(sum);
}

/// Multiplies `count` rows of kPacks packs by I - weight v v'.
template <int kPacks>
void reflect(Pack* rows, int count, const double* v, double weight) {
  Pack amounts[kPacks] = {};
  for (int i = 0; i < count; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < kPacks; ++j) amounts[j] += v[i] * rows[i * kPacks + j];
  }
#pragma GCC unroll 4
  for (int j = 0; j < kPacks; ++j) amounts[j] *= weight;
  for (int i = 0; i < count; ++i) {
    const double direction = v[i];
#pragma GCC unroll 4
    for (int j = 0; j < kPacks; ++j) rows[i * kPacks + j] -= direction * amounts[j];
  }
}

/// Turns `count` successive pairs of rows of kPacks packs.
template <int kPacks>
void rotate(Pack* rows, int count, const auto* rotations) {
  Pack upper[kPacks];
#pragma GCC unroll 4
  for (int j = 0; j < kPacks; ++j) upper[j] = rows[j];
  for (int k = 0; k < count; ++k, rows += kPacks) {
    const auto [cosine, sine] = rotations[k];
#pragma GCC unroll 4
    for (int j = 0; j < kPacks; ++j) {
      const Pack lower = rows[kPacks + j];
      rows[j] = cosine * upper[j] + sine * lower;
      upper[j] = cosine * lower - sine * upper[j];
    }
  }
#pragma GCC unroll 4
  for (int j = 0; j < kPacks; ++j) rows[j] = upper[j];
}

/// The eigenvalue of [a b; b c] that is nearer to c.
double wilkinson_shift(double a, double b, double c) {
  const double half_gap = 0.5 * (a - c);
  if (half_gap == 0) return c - std::abs(b);
  return c - b * b / (half_gap + std::copysign(std::sqrt(half_gap * half_gap + b * b), half_gap));
}

}  // namespace

SymmetricSolver::SymmetricSolver(int size)
    : size_(size),
      width_((size + kLanes - 1) / kLanes),
      matrix_(static_cast<std::size_t>(width_) * width_ * kLanes),
      weights_(size),
      vectors_(static_cast<std::size_t>(width_) * size),
      work_(width_),
      diagonal_(size),
      couplings_(size) {
  rotations_.reserve(kSweepsAtOnce * size);
  sweeps_.reserve(kSweepsAtOnce);
}

/// work_ = weights' matrix_, in the rows and columns from pack `first` on.
inline void SymmetricSolver::combine_rows(const Pack* weights, int first) {
  const std::ptrdiff_t width = width_;
  Pack* const result = work_.data();
  for (int tile = first; tile < width; ++tile) {
    const Pack* const source = row(tile * kLanes);
    const auto* const weight = reinterpret_cast<const double*>(weights + tile);
    for (int j = first; j < width; ++j) {
      Pack sums[2] = {};
#pragma GCC unroll 8
      for (int i = 0; i < kLanes; ++i) sums[i % 2] += weight[i] * source[i * width + j];
      result[j] = tile == first ? sums[0] + sums[1] : result[j] + (sums[0] + sums[1]);
    }
  }
}

void SymmetricSolver::load(const double* packed, double scale) {
  std::ranges::fill(matrix_, Pack{});
  const double inverse = 1 / scale;
  for (int i = 0; i < size_; ++i) {
    for (int j = i; j < size_; ++j) {
      elements(row(i))[j] = elements(row(j))[i] = *packed++ * inverse;
    }
  }
}

void SymmetricSolver::tridiagonalise() {
  Pack* w = work_.data();
  for (int k = 0; k + 1 < size_; ++k) {
    Pack* v = row(k);
    const int first = (k + 1) / kLanes;
    const Pack position = simd::lane_numbers() + static_cast<double>(first * kLanes - (k + 1));
    diagonal_[k] = elements(v)[k];
    const double head = couplings_[k] = elements(v)[k + 1];
    v[first] = position > 0 ? v[first] : Pack{};
    const double tail = dot_packs(v, v, first, width_);
    weights_[k] = 0;
    if (tail <= DBL_MIN) continue;

    const double image = couplings_[k] = (head >= 0 ? -1 : 1) * std::sqrt(head * head + tail);
    const double weight = weights_[k] = (image - head) / image;
    const double inverse = 1 / (head - image);
    for (int j = first; j < width_; ++j) v[j] *= inverse;
    v[first] = position == 0 ? Pack{} + 1 : v[first];

    // The rest of the matrix becomes A - v w' - w v'.
    combine_rows(v, first);
    for (int j = first; j < width_; ++j) w[j] *= weight;
    w[first] = position >= 0 ? w[first] : Pack{};
    const double overlap = 0.5 * weight * dot_packs(w, v, first, width_);
    for (int j = first; j < width_; ++j) w[j] -= overlap * v[j];
    const std::ptrdiff_t width = width_;
    for (int top = first * kLanes; top < size_; top += kLanes) {
      // Earlier rows, which hold reflections, take a multiple of zero.
      Pack* const rows = row(top);
      for (int j = first; j < width; ++j) {
        const Pack v_j = v[j], w_j = w[j];
#pragma GCC unroll 8
        for (int i = 0; i < kLanes; ++i)
          rows[i * width + j] -= elements(v)[top + i] * w_j + elements(w)[top + i] * v_j;
      }
    }
  }
  diagonal_.back() = elements(row(size_ - 1))[size_ - 1];
}

/// Calls visit(strip, first, packs) for each strip of the vectors, with its width as a constant.
void SymmetricSolver::for_each_strip(double multiplications_per_pack, const auto& visit) {
  share_multiplications(0, width_, kStripPacks, multiplications_per_pack, [&](int first, int last) {
    Pack* const strip = vectors_.data() + static_cast<std::size_t>(first) * size_;
    if (last - first == 1) visit(strip, first, std::integral_constant<int, 1>());
    if (last - first == 2) visit(strip, first, std::integral_constant<int, 2>());
    if (last - first == 3) visit(strip, first, std::integral_constant<int, 3>());
    if (last - first == 4) visit(strip, first, std::integral_constant<int, 4>());
  });
}

void SymmetricSolver::accumulate_reflections() {
  std::ranges::fill(vectors_, Pack{});
  for_each_strip(1.0 * kLanes * size_ * size_, [&](Pack* strip, int first, auto packs) {
    for (int i = first * kLanes; i < std::min(size_, (first + packs) * kLanes); ++i)
      elements(strip + i * packs)[i - first * kLanes] = 1;
    for (int k = 0; k + 1 < size_; ++k) {
      reflect<packs>(strip + (k + 1) * packs, size_ - k - 1, elements(row(k)) + k + 1, weights_[k]);
    }
  });
}

void SymmetricSolver::apply_rotations() {
  for_each_strip(4.0 * kLanes * static_cast<double>(rotations_.size()), [&](Pack* strip, int, auto packs) {
    const Rotation* rotations = rotations_.data();
    for (const auto [first_row, last_row] : sweeps_) {
      rotate<packs>(strip + first_row * packs, last_row - first_row, rotations);
      rotations += last_row - first_row;
    }
  });
  rotations_.clear();
  sweeps_.clear();
}

// Each rotation turns (x, bulge) into (radius, 0). It waits for the one before, so the recurrence is written
// on x and the bulge themselves, which lets the division and the square root run side by side.
void SymmetricSolver::chase_bulge(int first, int last) {
  double* d = diagonal_.data();
  double* e = couplings_.data();
  double x = d[first] - wilkinson_shift(d[last - 1], e[last - 1], d[last]);
  double bulge = e[first];
  double coupling = e[first];
  double moved = 0;
  int k = first;
  for (; k < last && bulge != 0; ++k) {
    double unit = 1;
    if (x * x + bulge * bulge < 1e-200) {
      unit = 0x1p-600;
      x /= unit;
      bulge /= unit;
    }
    const double square = x * x + bulge * bulge;
    const double inverse = 1 / square;
    const double radius = std::sqrt(square);
    const double cosine = x * inverse * radius;
    const double sine = bulge * inverse * radius;
    if (k > first) e[k - 1] = radius * unit;

    const double top = d[k] - moved;
    const double mixed = ((d[k + 1] - top) * bulge + 2 * coupling * x) * inverse;
    moved = bulge * mixed;
    d[k] = top + moved;
    x = x * mixed - coupling;
    bulge = sine * e[k + 1];
    coupling = cosine * e[k + 1];
    rotations_.push_back({cosine, sine});
  }
  sweeps_.push_back({first, k});
  d[k] -= moved;
  e[k - 1] = x;
  if (k < last) e[k] = coupling;
}

bool SymmetricSolver::diagonalise() {
  // The largest element of the matrix is 1. A coupling that is kept has a square that does not underflow.
  const auto splits_after = [&](int k) {
    const double bound = DBL_EPSILON * DBL_EPSILON * (std::abs(diagonal_[k]) + std::abs(diagonal_[k + 1]));
    if (couplings_[k] * couplings_[k] > bound + DBL_MIN) return false;
    couplings_[k] = 0;
    return true;
  };
  int last = size_ - 1;
  for (int step = 0; step <= kMostStepsPerValue * size_; ++step) {
    while (last > 0 && splits_after(last - 1)) --last;
    if (last == 0) return true;
    int first = last - 1;
    while (first > 0 && !splits_after(first - 1)) --first;
    chase_bulge(first, last);
    // Short rows are turned while the next sweep waits for its divisions.
    if (width_ <= 8 || sweeps_.size() == kSweepsAtOnce) apply_rotations();
  }
  return false;
}

bool SymmetricSolver::solve(const double* packed, double* values, double* vectors) {
  double scale = DBL_MIN;
  for (std::size_t k = 0; k < size_ * (size_ + std::size_t{1}) / 2; ++k) {
    scale = std::max(scale, std::abs(packed[k]));
  }
  load(packed, scale);
  tridiagonalise();
  accumulate_reflections();
  const bool converged = diagonalise();
  apply_rotations();
  if (!converged) return false;

  for (int k = 0; k < size_; ++k) {
    // Counting has no branches to mispredict.
    std::size_t rank = 0;
    for (int other = 0; other < k; ++other) rank += diagonal_[other] <= diagonal_[k] ? 1 : 0;
    for (int other = k + 1; other < size_; ++other) rank += diagonal_[other] < diagonal_[k] ? 1 : 0;
    values[rank] = scale * diagonal_[k];
    for_each_strip(0, [&](Pack* strip, int first, auto packs) {
      std::copy_n(elements(strip + k * packs), std::min(packs * kLanes, size_ - first * kLanes),
                  vectors + rank * size_ + first * kLanes);
    });
  }
  return true;
}

}  // namespace stanc
