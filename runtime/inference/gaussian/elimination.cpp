#include "inference/gaussian/elimination.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>

#include "graph/recorder.hpp"

namespace stanc::gaussian {
namespace {

/// Nodes of one site run as vectors.
enum Step : Site { kEntry = 1, kPivot, kSlope, kUpdate, kMean, kValue };

std::unordered_map<Index, int> positions_in(std::span<const Index> effects) {
  std::unordered_map<Index, int> positions;
  for (const Index effect : effects) positions.emplace(effect, positions.size());
  positions.emplace(kOne, positions.size());
  return positions;
}

}  // namespace

std::vector<Index> choose_order(const QuadraticForm& form, std::span<const Index> effects) {
  const std::unordered_map<Index, int> positions = positions_in(effects);
  const auto size = static_cast<int>(effects.size());
  std::vector<Eigen::Triplet<float>> cells;
  for (int k = 0; k < size; ++k) cells.emplace_back(k, k, 1);
  for (const QuadraticForm::Cell& cell : form.cells()) {
    if (cell.row != kOne) cells.emplace_back(positions.at(cell.row), positions.at(cell.column), 1);
  }
  Eigen::SparseMatrix<float> pattern(size, size);
  pattern.setFromTriplets(cells.begin(), cells.end());
  Eigen::AMDOrdering<int>::PermutationType permutation;
  Eigen::AMDOrdering<int>()(pattern, permutation);
  std::vector<Index> order;
  for (const int position : permutation.indices()) order.push_back(effects[position]);
  return order;
}

Conditionals::Conditionals(const QuadraticForm& form, std::span<const Index> order) {
  // Any positive pivots give a one-to-one map, so the posterior stays exact where the form is not definite.
  constexpr double kLeastShare = 1e-14, kLeastPivot = 1e-200;
  const std::unordered_map<Index, int> positions = positions_in(order);
  std::vector<std::map<int, Total>> columns(order.size());
  for (const auto& [row, column, coefficient] : form.cells()) {
    const auto [earlier, later] = std::minmax(positions.at(row), positions.at(column));
    columns[earlier][later].add(coefficient);
  }
  current_site = kEntry;
  std::vector<Real> floors;
  for (int k = 0; k < std::ssize(order); ++k) {
    const Real diagonal = columns[k][k].value();
    // An effect that nothing holds keeps its scale.
    floors.push_back(
        diagonal.is_constant() && diagonal.constant() == 0 ? 1.0 : kLeastShare * abs(diagonal) + kLeastPivot);
  }

  for (int k = 0; k < std::ssize(order); ++k) {
    std::map<int, Total> column = std::move(columns[k]);
    current_site = kPivot;
    Conditional& own = all_.emplace_back(order[k], 1.0 / fmax(column.extract(k).mapped().value(), floors[k]));
    std::vector<std::pair<int, Monomial>> entries;
    for (const auto& [row, total] : column) {
      current_site = kEntry;
      const Monomial entry = total.as_monomial();
      if (entry.constant == 0) continue;
      entries.emplace_back(row, entry);
      current_site = kSlope;
      own.slopes.push_back({row < std::ssize(order) ? order[row] : kOne, entry * Monomial::of(own.variance)});
    }
    current_site = kUpdate;
    current_recorder->spend(entries.size() * entries.size() / 16);
    for (std::size_t j = 0; j < entries.size() && own.slopes[j].index != kOne; ++j) {
      for (const auto& [row, entry] : std::span(entries).subspan(j))
        columns[entries[j].first][row].add(Monomial{-1} * own.slopes[j].coefficient * entry);
    }
  }
}

Real Conditionals::Conditional::mean(Reals point) const {
  current_site = kMean;
  Total total;
  for (const auto& [index, slope] : slopes)
    total.add(Monomial{-1} * slope * Monomial::of(index == kOne ? 1.0 : point[index]));
  return total.value();
}

Real Conditionals::colour(std::span<Real> point) const {
  Total log_jacobian;
  for (const Conditional& each : all_ | std::views::reverse) {
    const Real mean = each.mean(point);
    current_site = kValue;
    point[each.effect] = mean + sqrt(each.variance) * point[each.effect];
    log_jacobian.add(Monomial{0.5} * Monomial::of(log(each.variance)));
  }
  return log_jacobian.value();
}

void Conditionals::whiten(std::span<Real> point) const {
  for (const Conditional& each : all_) {
    const Real mean = each.mean(point);
    current_site = kValue;
    point[each.effect] = (point[each.effect] - mean) / sqrt(each.variance);
  }
}

}  // namespace stanc::gaussian
