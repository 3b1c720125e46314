// Far in a tail a formula may overflow and underflow at once, as x^4 exp(-x) does. Such samples are *lost*.
// They count as zero only if the integrands have died away at the edge of the stretch that is lost.
#include "solvers/double_exponential.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include <fmt/core.h>

#include "graph/errors.hpp"

namespace stanc::solvers {
namespace {

constexpr int kFirstLook = 3;
constexpr int kLookAtOpaque = 4;
/// A half must see all that the whole saw.
constexpr int kLevelOfHalves = 5;
constexpr int kLevelToSplit = 7;
constexpr int kFinestLevel = 9;
constexpr int kMostSplits = 200;

// The rules sum over equal steps in u. These are at level 0; the ends are as far as doubles reach.
constexpr double kStep = 0.75;
constexpr int kStride = 1 << kFinestLevel;
constexpr int kFiniteReach = 8 * kStride;
constexpr int kInfiniteReach = 9 * kStride;
/// Within these, points are no nearer to an end than 1e-14 of the piece, and no farther out than 1e30.
constexpr int kCore = 4 * kStride;
constexpr int kWideCore = 6 * kStride;

/// A share of an integral that cannot show in a double.
constexpr double kNothing = 1e-18;
/// The derivative in a parameter that moves a root's branch point is singular there, and xc cannot help.
constexpr double kMostBlurOfDerivative = 1e-6;

/// With size = exp(π/2 sinh u): the distance from an end, and its slope in u.
struct Growth {
  /// size: exp-sinh.
  double distance, weight;
  /// In a piece of length 2, it is 2 size² / (1 + size²): tanh-sinh.
  double finite_distance, finite_weight;
};

Growth growth(double index) {
  const double u = index * kStep / kStride;
  const double size = std::exp(std::numbers::pi / 2 * std::sinh(u)),
               rate = std::numbers::pi / 2 * std::cosh(u);
  const double share = size * size / (1 + size * size);
  return {size, size * rate, 2 * share, 4 * share * rate * (1 - share)};
}

[[gnu::always_inline]] inline Growth growth(int index) {
  constexpr int kSpacing = kStride >> kLevelToSplit;
  static const std::vector<Growth> table = [] {
    std::vector<Growth> all;
    for (int k = -kInfiniteReach; k <= kInfiniteReach; k += kSpacing) all.push_back(growth(1.0 * k));
    return all;
  }();
  return index % kSpacing == 0 ? table[(index + kInfiniteReach) / kSpacing] : growth(1.0 * index);
}

/// A switch is located to one unit in the last place, so two are safely past it.
double least_offset(double end) { return 2 * std::numeric_limits<double>::epsilon() * std::abs(end); }

double spacing(int level) { return kStep / (1 << level); }

/// Zeroes what is not finite, and returns the first such.
std::optional<std::size_t> zero_lost(MutableDoubles values) {
  std::optional<std::size_t> lost;
  for (std::size_t k = values.size(); k-- > 0;) {
    if (std::isfinite(values[k])) continue;
    // Where the function has underflowed, its derivative may be 0 times infinity.
    if (k == 0 || values[0] != 0) lost = k;
    values[k] = 0;
  }
  return lost;
}

const char* subject(std::size_t which) { return which == 0 ? "the integrand" : "the integrand's derivative"; }

}  // namespace

template <class Index>
[[gnu::always_inline]] inline DoubleExponential::Node DoubleExponential::node(const Piece& piece,
                                                                              Index index) {
  const bool is_finite = std::isfinite(piece.a) && std::isfinite(piece.b);
  const bool is_from_b = is_finite ? index > 0 : std::isinf(piece.a);
  const double half = piece.b / 2 - piece.a / 2;
  const Growth grown = growth(is_from_b ? -index : index);
  const double distance = is_finite ? half * grown.finite_distance : grown.distance;
  const double weight = is_finite ? half * grown.finite_weight : grown.weight;
  const double end = is_from_b ? piece.b : piece.a;
  const double inside = std::max(distance, std::min(least_offset(end), half));
  return {is_from_b ? Abscissa{end - inside, end, -distance} : Abscissa{end + inside, end, distance}, weight};
}

void DoubleExponential::begin(Integrands& integrands, std::size_t count, double tolerance) {
  integrands_ = &integrands;
  tolerance_ = tolerance;
  pieces_.clear();
  terms_.clear();
  values_.resize(count);
  magnitudes_.assign(count, 0);
}

std::optional<std::size_t> DoubleExponential::evaluate(const Abscissa& at) {
  integrands_->evaluate({&at, 1}, values_);
  return zero_lost(values_);
}

void DoubleExponential::refine(Piece& piece) {
  const int stride = kStride >> ++piece.level;
  const int first = piece.first + (piece.level == 0 ? 0 : stride), step = (piece.level == 0 ? 1 : 2) * stride;
  const std::size_t count = first > piece.last ? 0 : (piece.last - first) / step + 1;
  const std::size_t first_term = terms_.size(), first_sample = piece.samples.size();
  points_.resize(count);
  weights_.resize(count);
  terms_.resize(first_term + count * values_.size());
  piece.samples.resize(first_sample + count);
  for (std::size_t k = 0; k < count; ++k) {
    Sample& sample = piece.samples[first_sample + k];
    sample.index = first + static_cast<int>(k) * step;
    sample.first_term = first_term + k * values_.size();
    const auto [at, weight] = node(piece, sample.index);
    points_[k] = {at.x, at.end, at.offset};
    weights_[k] = weight;
  }
  integrands_->evaluate(points_, MutableDoubles(terms_).subspan(first_term));
  const bool are_finite = std::all_of(terms_.begin() + static_cast<std::ptrdiff_t>(first_term), terms_.end(),
                                      [](double x) { return std::isfinite(x); });
  for (std::size_t k = 0; k < count; ++k) {
    Sample& sample = piece.samples[first_sample + k];
    const MutableDoubles terms(&terms_[sample.first_term], values_.size());
    if (!are_finite) sample.lost = zero_lost(terms);
    for (double& term : terms) term *= weights_[k];
  }
  for (std::size_t k = 0; k < values_.size(); ++k) {
    double value = 0, magnitude = 0;
    for (std::size_t term = first_term + k; term < terms_.size(); term += values_.size()) {
      value += terms_[term];
      magnitude += std::abs(terms_[term]);
    }
    Sums& sums = piece.sums[k];
    const double change = spacing(piece.level) * value - sums.value / 2;
    sums = {sums.value + change, sums.magnitude / 2 + spacing(piece.level) * magnitude, std::abs(change),
            sums.blur};
  }
}

/// Leaves out the far points from now on, where they add nothing.
void DoubleExponential::trim(Piece& piece) const {
  if (piece.sums[0].magnitude + magnitudes_[0] == 0) return;
  // Towards infinity, points are too far apart to judge by until the first look is over.
  const auto core = [&](double end) {
    return std::isinf(end) && piece.level < kFirstLook ? kWideCore : kCore;
  };
  int first = -core(piece.a), last = core(piece.b);
  const int stride = kStride >> piece.level;
  for (const Sample& sample : piece.samples) {
    if (sample.index - stride >= first && sample.index + stride <= last) continue;
    for (std::size_t k = 0; k < values_.size(); ++k) {
      if (std::abs(terms_[sample.first_term + k]) <= kNothing * (piece.sums[k].magnitude + magnitudes_[k]))
        continue;
      first = std::min(first, sample.index - stride);
      last = std::max(last, sample.index + stride);
    }
  }
  piece.first = std::max(piece.first, first);
  piece.last = std::min(piece.last, last);
}

/// Estimates the mass beyond the last point, or nearer to an end than x can come. `side` is -1 or 1.
void DoubleExponential::measure_blur(Piece& piece, int side) {
  const double end = side < 0 ? piece.a : piece.b;
  if (end == 0 || std::isinf(end)) {
    // Level 0 comes first, and covers the whole reach.
    const int reach = -piece.samples.front().index;
    const Sample& last = piece.samples[side < 0 ? 0 : 2 * reach / kStride];
    // The tail of a power that is anywhere near negligible there is under a tenth of this term.
    for (std::size_t k = 0; k < values_.size(); ++k)
      piece.sums[k].blur += std::abs(terms_[last.first_term + k]) / 10;
    return;
  }
  const double offset = -side * least_offset(end);
  if (std::abs(offset) > piece.b / 4 - piece.a / 4 || evaluate({end + offset, end, offset})) return;
  const std::vector<double> nearest = values_;
  if (evaluate({end + 2 * offset, end, offset})) return;
  // For 1 / sqrt(distance), this is what lies above the value at the nearest x.
  for (std::size_t k = 0; k < values_.size(); ++k)
    piece.sums[k].blur += 3.5 * std::abs((nearest[k] - values_[k]) * offset);
}

DoubleExponential::Piece DoubleExponential::make_piece(double a, double b, int level) {
  const int reach = std::isinf(a) || std::isinf(b) ? kInfiniteReach : kFiniteReach;
  Piece piece{a, b, -1, -reach, reach};
  piece.sums.resize(values_.size());
  piece.samples.reserve(static_cast<std::size_t>(20) << kFirstLook);
  while (piece.level < level) {
    refine(piece);
    if (piece.level == 1 || piece.level == kFirstLook) trim(piece);
  }
  for (const int side : {-1, 1}) measure_blur(piece, side);
  return piece;
}

bool DoubleExponential::add_piece(double a, double b, bool is_opaque) {
  const Piece& piece = pieces_.emplace_back(make_piece(a, b, is_opaque ? kLookAtOpaque : kFirstLook));
  for (std::size_t k = 0; k < values_.size(); ++k) magnitudes_[k] += piece.sums[k].magnitude;
  return piece.sums[0].magnitude > tolerance_ / 1000 * magnitudes_[0];
}

void DoubleExponential::look_closer(int level) {
  for (Piece& piece : pieces_) {
    while (piece.level < std::min(level, kFinestLevel)) refine(piece);
  }
  tally();
}

void DoubleExponential::tally() {
  std::ranges::fill(magnitudes_, 0);
  for (const Piece& piece : pieces_) {
    for (std::size_t k = 0; k < values_.size(); ++k) magnitudes_[k] += piece.sums[k].magnitude;
  }
}

/// Splits at the largest term, which is where most of the mass lies on the rule's own scale.
void DoubleExponential::split(std::size_t which) {
  Piece& piece = pieces_[which];
  check_lost_samples(piece);
  const Sample largest = std::ranges::max(
      piece.samples, {}, [&](const Sample& sample) { return std::abs(terms_[sample.first_term]); });
  const double a = piece.a, b = piece.b, x = node(piece, largest.index).at.x;
  if (!(a < x && x < b)) return;
  piece = make_piece(a, x, kLevelOfHalves);
  pieces_.push_back(make_piece(x, b, kLevelOfHalves));
}

bool DoubleExponential::is_negligible(const Piece& piece, double index, Doubles values) const {
  // In the middle of a piece, a function that only falls as it leaves its domain must not pass for one that
  // underflows.
  const double share = std::abs(index) > 3 * kStride ? tolerance_ / 10 : kNothing;
  const double reach = std::abs(node(piece, index).at.offset);
  for (std::size_t k = 0; k < values.size(); ++k) {
    if (!(std::abs(values[k]) * reach <= share * magnitudes_[k])) return false;
  }
  return !is_zero();
}

/// Between the two samples the function may have died away, or may have risen until it overflowed.
void DoubleExponential::check_edge(const Piece& piece, const Sample& kept, const Sample& lost) {
  constexpr int kHalvings = 16;
  double inside = kept.index, outside = lost.index;
  for (int halving = 0; halving < kHalvings; ++halving) {
    const double middle = std::midpoint(inside, outside);
    (evaluate(node(piece, middle).at) ? outside : inside) = middle;
  }
  evaluate(node(piece, inside).at);
  if (!is_negligible(piece, inside, values_)) integrands_->refuse(node(piece, lost.index).at, *lost.lost);
}

void DoubleExponential::check_lost_samples(Piece& piece) {
  const auto is_lost = [](const Sample& sample) { return sample.lost.has_value(); };
  if (std::ranges::none_of(piece.samples, is_lost)) return;
  std::ranges::sort(piece.samples, {}, &Sample::index);
  for (std::size_t k = 1; k < piece.samples.size(); ++k) {
    const Sample &left = piece.samples[k - 1], &right = piece.samples[k];
    if (is_lost(left) == is_lost(right)) continue;
    const Sample &kept = is_lost(left) ? right : left, &lost = is_lost(left) ? left : right;
    // Beyond the trimmed ends, the samples have shown already that nothing is left.
    if (kept.index >= piece.first && kept.index <= piece.last) check_edge(piece, kept, lost);
  }
}

/// A piece with no finite sample of the function must continue a lost tail, and not begin one.
void DoubleExponential::check_lost_pieces() {
  std::ranges::sort(pieces_, {}, &Piece::a);
  const auto is_lost = [](const Sample& sample) { return sample.lost.has_value(); };
  const auto is_all_lost = [&](const Piece& piece) { return std::ranges::all_of(piece.samples, is_lost); };
  for (std::size_t k = 0; k < pieces_.size(); ++k) {
    if (!is_all_lost(pieces_[k])) continue;
    // Pieces with lost samples have them in order.
    const bool continues = (k == 0 || is_lost(pieces_[k - 1].samples.back())) &&
                           (k + 1 == pieces_.size() || is_lost(pieces_[k + 1].samples.front()));
    if (continues && !std::ranges::all_of(pieces_, is_all_lost)) continue;
    const Sample& middle = pieces_[k].samples[pieces_[k].samples.size() / 2];
    integrands_->refuse(node(pieces_[k], middle.index).at, *middle.lost);
  }
}

void DoubleExponential::refuse_error(std::size_t which, double error, const char* advice) const {
  throw Rejection(
      fmt::format("the integral of {} has a relative error of {:.2g}, above the tolerance of {:.2g}{}",
                  subject(which), error / magnitudes_[which], tolerance_, advice));
}

void DoubleExponential::finish(MutableDoubles totals) {
  const auto total = [&](const auto& part) {
    return std::accumulate(pieces_.begin(), pieces_.end(), 0.0,
                           [&](double sum, const Piece& piece) { return sum + part(piece); });
  };
  for (std::size_t k = 0, splits = 0; k < totals.size();) {
    if (!std::isfinite(magnitudes_[k]))
      throw Rejection(fmt::format("the integral of {} is infinite", subject(k)));
    const auto error = [k](const Piece& piece) {
      return std::max(piece.sums[k].error - piece.sums[k].blur, 0.0);
    };
    const double allowed = tolerance_ * magnitudes_[k] + std::numeric_limits<double>::min();
    const double blur = total([k](const Piece& piece) { return piece.sums[k].blur; });
    const double found = total(error);
    if (found <= allowed) {
      if (blur > (k == 0 ? allowed : std::max(allowed, kMostBlurOfDerivative * magnitudes_[k])))
        refuse_error(k, blur, "; it may diverge, or need xc near a singular limit");
      ++k;
      continue;
    }
    // All that are nearly the worst go together, so that many pieces take few rounds.
    const double worst = error(*std::ranges::max_element(pieces_, {}, error));
    for (std::size_t which = 0, count = pieces_.size(); which < count; ++which) {
      if (error(pieces_[which]) < worst / 4) continue;
      if (pieces_[which].level < kLevelToSplit) {
        refine(pieces_[which]);
      } else {
        if (++splits > kMostSplits) refuse_error(k, found, "");
        split(which);
      }
    }
    tally();
    k = 0;
  }
  for (Piece& piece : pieces_) check_lost_samples(piece);
  check_lost_pieces();
  for (std::size_t k = 0; k < totals.size(); ++k)
    totals[k] += total([k](const Piece& piece) { return piece.sums[k].value; });
}

}  // namespace stanc::solvers
