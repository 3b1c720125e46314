#include "analysis/convergence.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <complex>
#include <limits>
#include <numbers>
#include <numeric>

#include <Eigen/Core>
#include <boost/math/special_functions/erf.hpp>
#include <unsupported/Eigen/FFT>

namespace stanc {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

Eigen::Map<Eigen::VectorXd> as_vector(std::span<double> values) {
  return {values.data(), static_cast<Eigen::Index>(values.size())};
}

bool is_constant(std::span<const double> values) {
  return std::ranges::adjacent_find(values, std::ranges::not_equal_to()) == values.end();
}

/// The autocovariances of chains, averaged over them, and the variance of their means.
class Autocovariance {
 public:
  /// Centres each chain in place.
  Autocovariance(std::span<double> draws, std::size_t chains)
      : draws_(draws), length_(draws.size() / chains) {
    Eigen::VectorXd means(chains);
    for (std::size_t c = 0; c < chains; ++c) {
      auto chain = as_vector(draws.subspan(c * length_, length_));
      // Eigen sums a plain map in an order that depends on its address, but not an expression.
      means[c] = chain[0] + (chain.array() - chain[0]).mean();
      chain.array() -= means[c];
    }
    if (chains > 1) between_ = (means.array() - means.mean()).square().sum() / (chains - 1.0);
    variance_ = at(0);
  }

  /// The mean of the chains' unbiased variances.
  double within() const { return variance_ * length_ / (length_ - 1.0); }
  /// The estimate of the posterior variance that allows for chains that disagree.
  double pooled() const { return variance_ + between_; }

  double at(std::size_t lag) {
    // Most sums stop within a few lags; only past this many is it cheaper to transform for all of them.
    constexpr std::size_t kDirectLags = 256;
    if (lag >= kDirectLags) {
      if (all_lags_.empty()) transform();
      return all_lags_[lag] / draws_.size();
    }
    double sum = 0;
    for (std::size_t start = 0; start < draws_.size(); start += length_) {
      sum += as_vector(draws_.subspan(start, length_ - lag))
                 .dot(as_vector(draws_.subspan(start + lag, length_ - lag)));
    }
    return sum / draws_.size();
  }

 private:
  void transform() {
    thread_local Eigen::FFT<double> fft;
    std::vector<double> padded(std::bit_ceil(2 * length_));
    std::vector<std::complex<double>> spectrum;
    std::vector<std::complex<double>> power(padded.size());
    for (std::size_t start = 0; start < draws_.size(); start += length_) {
      std::copy_n(&draws_[start], length_, padded.begin());
      fft.fwd(spectrum, padded);
      for (std::size_t k = 0; k < power.size(); ++k) power[k] += std::norm(spectrum[k]);
    }
    fft.inv(all_lags_, power);
  }

  std::span<double> draws_;
  std::size_t length_;
  double between_ = 0;
  double variance_ = 0;
  std::vector<double> all_lags_;
};

double potential_scale_reduction(std::span<double> draws, std::size_t chains) {
  if (draws.size() < 2 * chains || is_constant(draws)) return kNaN;
  const Autocovariance covariance(draws, chains);
  return std::sqrt(covariance.pooled() / covariance.within());
}

}  // namespace

std::span<double> split_chains(std::span<const double> draws, std::size_t chains, std::span<double> split) {
  const std::size_t length = draws.size() / chains;
  const std::size_t half = length / 2;
  for (std::size_t c = 0; c < chains; ++c) {
    const auto chain = draws.subspan(c * length, length);
    std::ranges::copy(chain.first(half), split.begin() + 2 * c * half);
    std::ranges::copy(chain.last(half), split.begin() + (2 * c + 1) * half);
    if (length % 2 == 1) split[2 * chains * half + c] = chain[half];
  }
  return split.first(2 * chains * half);
}

double effective_sample_size(std::span<double> draws, std::size_t chains) {
  const std::size_t length = draws.size() / chains;
  if (length < 3 || is_constant(draws)) return kNaN;
  Autocovariance covariance(draws, chains);
  const auto correlation = [&](std::size_t lag) {
    return 1 - (covariance.within() - covariance.at(lag)) / covariance.pooled();
  };
  // Add pairs of correlations while they are positive, holding each pair down to the one before.
  double even = 1;
  double pair = even + correlation(1);
  if (std::isnan(pair)) return kNaN;
  double ceiling = pair;
  double sum = 0;
  std::size_t lag = 0;
  while (lag + 5 < length && pair > 0) {
    ceiling = std::min(ceiling, pair);
    sum += ceiling;
    lag += 2;
    even = correlation(lag);
    pair = even + correlation(lag + 1);
  }
  // Without a whole pair, posterior counts lag zero alone.
  if (lag == 0) sum = 1;
  const double time = -1 + 2 * sum + (even > 0 || pair >= 0 ? even : 0);
  const auto count = static_cast<double>(draws.size());
  return count / std::max(time, 1 / std::log10(count));
}

double relative_efficiency(std::span<const double> logs, std::size_t chains) {
  const double largest = std::ranges::max(logs);
  std::vector<double> values;
  for (const double value : logs) values.push_back(std::exp(value - largest));
  std::vector<double> halves(values.size());
  const double ess = effective_sample_size(split_chains(values, chains, halves), 2 * chains);
  return std::isnan(ess) ? 1 : ess / values.size();
}

double quantile_of_sorted(std::span<const double> sorted, double probability) {
  // Counting from 1 rounds as R does, which matters when the result is compared with the draws.
  const double position = 1 + (sorted.size() - 1) * probability;
  const double below = sorted[static_cast<std::size_t>(std::floor(position)) - 1];
  const double above = sorted[static_cast<std::size_t>(std::ceil(position)) - 1];
  const double weight = position - std::floor(position);
  return below == above ? below : (1 - weight) * below + weight * above;
}

VariableSummariser::VariableSummariser(std::size_t chains, std::size_t draws_per_chain)
    : chains_(chains),
      length_(draws_per_chain),
      split_count_(chains * (length_ - length_ % 2)),
      split_(chains * length_),
      sorted_(split_.size()),
      folded_(split_.size()),
      positions_(split_.size()),
      folded_positions_(split_.size()),
      keys_(split_.size()),
      spare_keys_(split_.size()),
      normal_scores_(2 * split_count_ + 1, kNaN),
      work_(split_count_) {}

VariableSummary VariableSummariser::summarise(std::span<const double> draws,
                                              std::span<const double> probabilities) {
  VariableSummary summary{{},   kNaN, kNaN, kNaN, std::vector(probabilities.size(), kNaN),
                          kNaN, kNaN, kNaN, kNaN};
  if (draws.empty()) return summary;
  split_chains(draws, chains_, split_);
  const auto all = as_vector(split_);
  // Measuring from a draw keeps the mean of a constant exact.
  const double origin = std::isfinite(draws[0]) ? draws[0] : 0;
  summary.mean = origin + (all.array() - origin).mean();
  summary.sd = std::sqrt((all.array() - summary.mean).square().sum() / (draws.size() - 1.0));
  const bool finite = std::isfinite(summary.mean);
  if (!finite && all.hasNaN()) return summary;

  sort(finite ? summary.mean : 0, summary.sd > 1e-290 && summary.sd < 1e290 ? summary.sd : 1);
  for (std::size_t k = 0; k < probabilities.size(); ++k) {
    summary.quantiles[k] = quantile_of_sorted(sorted_, probabilities[k]);
  }
  if (finite) summary.mad = 0;
  if (!finite || sorted_.front() == sorted_.back()) return summary;

  const std::size_t halves = 2 * chains_;
  std::copy_n(split_.begin(), split_count_, work_.begin());
  summary.mcse = summary.sd / std::sqrt(effective_sample_size(work_, halves));
  const double lower_tail = quantile_ess(0.05);
  const double upper_tail = quantile_ess(0.95);
  summary.ess_tail = std::isnan(upper_tail) ? kNaN : std::min(lower_tail, upper_tail);

  score_ranks(sorted_, positions_);
  std::copy(work_.begin(), work_.end(), folded_.begin());
  const double bulk_rhat = potential_scale_reduction(std::span(folded_).first(split_count_), halves);
  summary.ess_bulk = effective_sample_size(work_, halves);
  fold(quantile_of_sorted(sorted_, 0.5));
  summary.mad = 1.4826 * quantile_of_sorted(folded_, 0.5);
  score_ranks(folded_, folded_positions_);
  summary.rhat = std::fmax(bulk_rhat, potential_scale_reduction(work_, halves));
  return summary;
}

/// Two passes of a radix sort order the draws by their cell in a fine grid, and leave few to sort by value.
void VariableSummariser::sort(double centre, double sd) {
  constexpr int kBits = 11;
  constexpr std::uint64_t kMask = (1 << kBits) - 1;
  constexpr double kHalfGrid = 1 << (2 * kBits - 1);
  constexpr double kSdsCovered = 8;
  const double cells_per_unit = kHalfGrid / kSdsCovered / sd;
  const std::size_t count = split_.size();
  std::array<std::uint32_t, kMask + 1> low_starts{};
  std::array<std::uint32_t, kMask + 1> high_starts{};
  for (std::size_t k = 0; k < count; ++k) {
    const double cell =
        std::min(std::max((split_[k] - centre) * cells_per_unit + kHalfGrid, 0.0), 2 * kHalfGrid - 1);
    const std::uint64_t key = static_cast<std::int32_t>(cell);
    keys_[k] = key << 32 | k;
    ++low_starts[key & kMask];
    ++high_starts[key >> kBits];
  }
  std::exclusive_scan(low_starts.begin(), low_starts.end(), low_starts.begin(), 0U);
  std::exclusive_scan(high_starts.begin(), high_starts.end(), high_starts.begin(), 0U);
  for (const std::uint64_t key : keys_) spare_keys_[low_starts[key >> 32 & kMask]++] = key;
  for (const std::uint64_t key : spare_keys_) keys_[high_starts[key >> (32 + kBits)]++] = key;

  const auto value_of = [&](std::uint64_t key) { return split_[static_cast<std::uint32_t>(key)]; };
  for (std::size_t k = 1; k < count; ++k) {
    if (value_of(keys_[k - 1]) <= value_of(keys_[k])) continue;
    const auto in_run = [&](std::size_t other) { return keys_[other] >> 32 == keys_[k] >> 32; };
    std::size_t first = k - 1;
    std::size_t last = k + 1;
    while (first > 0 && in_run(first - 1)) --first;
    while (last < count && in_run(last)) ++last;
    std::ranges::sort(keys_.begin() + first, keys_.begin() + last, {}, value_of);
    k = last;
  }
  for (std::size_t k = 0; k < count; ++k) {
    positions_[k] = static_cast<std::uint32_t>(keys_[k]);
    sorted_[k] = split_[positions_[k]];
  }
}

/// The draw furthest from the median is at one end of those that remain, so no second sort is needed.
void VariableSummariser::fold(double median) {
  std::size_t low = 0;
  std::size_t high = sorted_.size() - 1;
  for (std::size_t k = sorted_.size(); k-- > 0;) {
    const double below = median - sorted_[low];
    const double above = sorted_[high] - median;
    const std::size_t take_low = below > above;
    folded_[k] = std::max(below, above);
    folded_positions_[k] = positions_[high - take_low * (high - low)];
    low += take_low;
    high -= 1 - take_low;
  }
}

/// Fills work_ with the normal scores of the ranks.
void VariableSummariser::score_ranks(std::span<const double> sorted,
                                     std::span<const std::uint32_t> positions) {
  std::size_t ranked = 0;
  for (std::size_t first = 0, last = 0; first < sorted.size(); first = last) {
    std::size_t ties = 0;
    do {
      ties += positions[last++] < split_count_;
    } while (last < sorted.size() && sorted[last] == sorted[first]);
    if (ties == 0) continue;
    const double score = normal_score(2 * ranked + ties + 1);
    for (std::size_t k = first; k < last; ++k) {
      if (positions[k] < split_count_) work_[positions[k]] = score;
    }
    ranked += ties;
  }
}

inline double VariableSummariser::normal_score(std::size_t twice_rank) {
  double& score = normal_scores_[twice_rank];
  if (std::isnan(score)) [[unlikely]] {
    using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
    const double probability = (0.5 * twice_rank - 0.375) / (split_count_ + 0.25);  // Blom's offset
    score = -std::numbers::sqrt2 * boost::math::erfc_inv(2 * probability, InDoubles());
    normal_scores_[2 * (split_count_ + 1) - twice_rank] = -score;
  }
  return score;
}

double VariableSummariser::quantile_ess(double probability) {
  const double quantile = quantile_of_sorted(sorted_, probability);
  // An indicator and its complement have the same ESS, so mark whichever side is short.
  const auto boundary =
      static_cast<std::size_t>(std::ranges::upper_bound(sorted_, quantile) - sorted_.begin());
  const std::span<const std::uint32_t> all(positions_);
  as_vector(work_).setZero();
  for (const std::uint32_t position : probability < 0.5 ? all.first(boundary) : all.subspan(boundary)) {
    if (position < split_count_) work_[position] = 1;
  }
  return effective_sample_size(work_, 2 * chains_);
}

}  // namespace stanc
