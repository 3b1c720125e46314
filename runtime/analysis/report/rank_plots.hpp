// One self-contained HTML page about a simulation-based calibration.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "analysis/diagnostics.hpp"

namespace stanc {

struct RankedQuantity {
  std::string name;
  /// For each simulation, how many draws lay below the true value.
  std::vector<std::size_t> ranks;
  /// Such quantities are marked, and come first.
  bool is_problem = false;
  /// A few words to show with its plots.
  std::string remark = {};
};

struct RankPlots {
  std::string title;
  /// One sentence. It shows as a warning if a finding or a quantity is a problem.
  std::string verdict;
  std::vector<Finding> findings = {};
  /// Ranks run from 0 to this, inclusive.
  std::size_t max_rank = 0;
  std::vector<RankedQuantity> quantities = {};
  /// The chance that the ECDF of one quantity's uniform ranks stays wholly within its band.
  double band_probability = 0.95;
};

/// A histogram and an ECDF difference for each quantity, with the band of analysis/uniformity.hpp.
/// check_place_for_page() knows the page. Throws std::invalid_argument for a rank above the maximum.
std::string render_rank_plots(const RankPlots& plots);

}  // namespace stanc
