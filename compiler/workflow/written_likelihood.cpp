#include "workflow/written_likelihood.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "analysis/columns.hpp"

namespace stanc {
namespace {

constexpr std::size_t kProbes = 12;

/// Of written terms from derived ones.
struct Difference {
  /// The middle of its range over the draws, and half that range.
  double offset, variation;
};

Difference difference_of(Doubles written, Doubles derived) {
  double least = INFINITY, most = -INFINITY;
  for (std::size_t k = 0; k < written.size(); ++k) {
    const double difference = written[k] - derived[k];
    if (!std::isfinite(difference)) return {0, INFINITY};
    least = std::min(least, difference);
    most = std::max(most, difference);
  }
  return {(least + most) / 2, (most - least) / 2};
}

/// What rounding the parameters and the terms to six digits may do.
double tolerance_of(Doubles written) {
  const auto [least, most] = std::ranges::minmax(written);
  return 2e-3 * (most - least) + 1e-5 * (1 + std::abs(least));
}

std::vector<double> at_probes(Doubles column) {
  std::vector<double> values;
  for (const std::size_t draw : spread_draws(column.size(), kProbes)) values.push_back(column[draw]);
  return values;
}

/// Each entry's terms at the probes.
std::vector<std::vector<double>> probe(const Pointwise& pointwise) {
  const PosteriorPoints& points = pointwise.points();
  const std::vector<std::size_t> draws = spread_draws(points.size(), kProbes);
  PosteriorPoints probes{1, draws.size(), points.dimension};
  for (const std::size_t draw : draws) std::ranges::copy(points[draw], std::back_inserter(probes.values));
  std::vector<std::vector<double>> terms;
  pointwise.for_each_block(pointwise.all(), probes, 1, [&](std::size_t, const Draws& block) {
    for (std::size_t k = 0; k < block.columns.size(); ++k) terms.push_back(block.column(k));
  });
  return terms;
}

/// The entry at the same position, if it fits; otherwise the one that fits best.
std::optional<std::size_t> likeliest(Doubles written, std::size_t position,
                                     std::span<const std::vector<double>> probes) {
  const std::vector<double> probed = at_probes(written);
  const auto variation = [&](const std::vector<double>& derived) {
    return difference_of(probed, derived).variation;
  };
  if (position < probes.size() && variation(probes[position]) <= tolerance_of(probed)) return position;
  const auto best = std::ranges::min_element(probes, {}, variation);
  if (variation(*best) > tolerance_of(written)) return std::nullopt;
  return best - probes.begin();
}

}  // namespace

std::vector<Counterpart> find_counterparts(FitFiles& files, std::span<const std::size_t> columns,
                                           std::span<const std::size_t> positions,
                                           const Pointwise& pointwise) {
  const std::vector<std::vector<double>> probes = probe(pointwise);
  std::vector<std::size_t> chosen;
  for (const std::size_t position : positions) chosen.push_back(columns[position]);
  std::vector<Counterpart> found;
  std::size_t next = 0;
  for_each_slab(files, chosen, [&](const Draws& slab, std::span<const std::size_t> all) {
    for (const std::size_t column : all) {
      const std::size_t position = positions[next++];
      const std::vector<double> written = slab.column(column);
      const std::optional<std::size_t> derived = likeliest(written, position, probes);
      if (!derived) continue;
      const auto [offset, variation] = difference_of(written, pointwise.at_draws(*derived));
      if (variation <= tolerance_of(written)) found.push_back({position, *derived, offset});
    }
  });
  return found;
}

bool are_derived_terms(FitFiles& files, std::span<const std::size_t> columns, const Pointwise& pointwise) {
  if (columns.size() != pointwise.size()) return false;
  const std::vector<std::vector<double>> probes = probe(pointwise);
  bool are_equal = true;
  std::size_t next = 0;
  for_each_slab(files, columns, [&](const Draws& slab, std::span<const std::size_t> all) {
    for (const std::size_t column : all) {
      const std::vector<double> written = slab.column(column);
      const auto [offset, variation] = difference_of(at_probes(written), probes[next++]);
      are_equal &= std::abs(offset) + variation <= tolerance_of(written);
    }
  });
  return are_equal;
}

}  // namespace stanc
