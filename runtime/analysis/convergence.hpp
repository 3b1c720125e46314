// Effective sample sizes and R-hat (Vehtari, Gelman, Simpson, Carpenter and Bürkner 2021).
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "analysis/summary.hpp"

namespace stanc {

/// Copies the halves of equally long chains to `split`, and after them the middle draws of chains of odd
/// length. Returns the halves.
std::span<double> split_chains(std::span<const double> draws, std::size_t chains, std::span<double> split);

/// The ESS of the mean of equally long chains that stand one after another, by Geyer's initial monotone
/// sequence. It centres each chain in place. NaN for a constant, or for chains of fewer than three draws.
double effective_sample_size(std::span<double> draws, std::size_t chains);

/// The ESS of the mean of exp(logs), such as a likelihood, over the number of draws. 1 where there is none.
double relative_efficiency(std::span<const double> logs, std::size_t chains);

/// Interpolates between order statistics, as R does by default.
double quantile_of_sorted(std::span<const double> sorted, double probability);

/// Summarises one variable after another, reusing its buffers and normal scores.
class VariableSummariser {
 public:
  VariableSummariser(std::size_t chains, std::size_t draws_per_chain);

  /// `draws` holds chain after chain.
  VariableSummary summarise(std::span<const double> draws, std::span<const double> probabilities);

 private:
  void sort(double centre, double sd);
  void fold(double median);
  void score_ranks(std::span<const double> sorted, std::span<const std::uint32_t> positions);
  double normal_score(std::size_t twice_rank);
  double quantile_ess(double probability);

  std::size_t chains_;
  std::size_t length_;
  /// How many draws the half chains hold; a chain of odd length loses its middle draw.
  std::size_t split_count_;
  /// The half chains, then the middle draws.
  std::vector<double> split_;
  /// The draws, and their distances from the median, in rising order and with their positions in split_.
  std::vector<double> sorted_, folded_;
  std::vector<std::uint32_t> positions_, folded_positions_;
  std::vector<std::uint64_t> keys_, spare_keys_;
  /// By twice the rank, as ties share a mean rank. NaN until first needed.
  std::vector<double> normal_scores_;
  /// The half chains under the transformation at hand.
  std::vector<double> work_;
};

}  // namespace stanc
