#include "workflow/pointwise.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <stdexcept>

#include <fmt/format.h>

#include "factors/weighted.hpp"
#include "parallel/threads.hpp"

namespace stanc {
namespace {

using factors::Factor;
using factors::Factors;
using factors::Underivable;

constexpr std::size_t kBlockBytes = std::size_t{32} << 20;

void require_several_observations(const Factors& factors) {
  if (factors.observations.size() > 1) return;
  const auto joint = std::ranges::find(factors.factors, Factor::Role::Likelihood, &Factor::role);
  if (joint == factors.factors.end()) throw Underivable("the model has no likelihood to cross-validate");
  throw Underivable(fmt::format(
      "{}\n  is one term for all of {}, but cross-validation needs two or more observations. In generated "
      "quantities, write a vector log_lik with the log density of each observation given the parameters and "
      "the other observations",
      factors.describe(joint->site), factors.observations.front().name));
}

void require_whole_density(const Factors& factors, const PosteriorPoints& points) {
  constexpr std::size_t kDraws = 5;
  constexpr double kTolerance = 1e-7;
  const Tape tape = factors::sums_tape(factors, 2, [](const Factor& factor) -> std::size_t {
    return factor.role == Factor::Role::Likelihood ? 0 : 1;
  });
  Workspace workspace(tape);
  const std::unique_ptr<LogDensity> density = factors.model.log_density(true);
  std::vector<double> gradient(points.dimension);
  for (const std::size_t draw : spread_draws(points.size(), kDraws)) {
    const double whole = density->gradient(points[draw], gradient, nullptr);
    std::array<double, 2> parts{};
    const double sum = workspace.forward(points[draw], parts) ? parts[0] + parts[1] : NAN;
    if (std::abs(sum - whole) <= kTolerance * (1 + std::abs(parts[0]) + std::abs(parts[1]))) continue;
    throw Underivable(
        fmt::format("at draw {} the model's log density is {:.10g}, but the terms derived from it sum to "
                    "{:.10g}. Compute "
                    "each observation's log likelihood in generated quantities, as log_lik",
                    draw + 1, whole, sum));
  }
}

/// Labels go by the first index of the observed variables, which also serves where only some of their
/// elements are observations, or each row has several. Failing that, there is one for each observation.
std::vector<double> labels_of_observations(const Factors& factors, const Grouping& grouping) {
  const std::vector<double>& labels = grouping.labels;
  const bool goes_by_rows = std::ranges::all_of(factors.observations, [&](const factors::Observation& each) {
    return !each.elements.empty() && std::ranges::all_of(each.elements, [&](NodeId element) {
      const Shape& shape = factors.trace.data_at(element).value.shape();
      return shape.rank() > 0 && static_cast<std::size_t>(shape[0]) == labels.size();
    });
  });
  if (!goes_by_rows) {
    if (labels.size() == factors.observations.size()) return labels;
    throw std::invalid_argument(
        fmt::format("--group needs an entry for each observation of {}, but {} has {}",
                    factors.describe_observed(), grouping.name, labels.size()));
  }
  const auto label_of = [&](NodeId element) { return labels[factors.trace.indices_of(element).front() - 1]; };
  std::vector<double> chosen;
  for (const factors::Observation& each : factors.observations) {
    chosen.push_back(label_of(each.elements.front()));
    if (std::ranges::all_of(each.elements,
                            [&](NodeId element) { return label_of(element) == chosen.back(); }))
      continue;
    throw std::invalid_argument(fmt::format(
        "{} puts the elements of {} in different groups, but they share a term", grouping.name, each.name));
  }
  return chosen;
}

}  // namespace

Pointwise::Pointwise(const Factors& factors, const PosteriorPoints& points, const Grouping& grouping)
    : factors_(factors), points_(points), group_(grouping.name) {
  require_several_observations(factors);
  if (points.dimension == factors.trace.dimension) require_whole_density(factors, points);
  if (group_.empty()) return;
  std::map<double, std::vector<std::size_t>> members;
  for (std::size_t n = 0; const double label : labels_of_observations(factors, grouping))
    members[label].push_back(n++);
  for (auto& [label, observations] : members)
    groups_.push_back({fmt::format("{} = {}", group_,
                                   grouping.texts.empty() ? fmt::to_string(label)
                                                          : grouping.texts[static_cast<std::size_t>(label)]),
                       std::move(observations)});
  if (groups_.size() < 2)
    throw std::invalid_argument(fmt::format("{} makes one group, but --group needs two or more", group_));
}

std::vector<std::size_t> Pointwise::all() const {
  std::vector<std::size_t> entries(size());
  std::iota(entries.begin(), entries.end(), 0);
  return entries;
}

const std::string& Pointwise::name(std::size_t entry) const {
  return group_.empty() ? factors_.observations[entry].name : groups_[entry].name;
}

std::vector<std::size_t> Pointwise::observations_of(std::span<const std::size_t> entries) const {
  if (group_.empty()) return {entries.begin(), entries.end()};
  std::vector<std::size_t> observations;
  for (const std::size_t entry : entries)
    std::ranges::copy(groups_[entry].observations, std::back_inserter(observations));
  return observations;
}

Tape Pointwise::tape(std::span<const std::size_t> entries) const {
  std::vector<std::vector<std::size_t>> sets;
  for (const std::size_t& entry : entries) sets.push_back(observations_of({&entry, 1}));
  return factors::likelihood_tape(factors_, sets);
}

std::vector<double> Pointwise::at_draws(std::size_t entry) const {
  std::vector<double> terms;
  for_each_block({&entry, 1}, points_, 1, [&](std::size_t, const Draws& block) { terms = block.column(0); });
  return terms;
}

void Pointwise::for_each_block(std::span<const std::size_t> entries, const PosteriorPoints& points,
                               int threads, const BlockVisitor& visit) const {
  const std::size_t most = std::max<std::size_t>(kBlockBytes / (sizeof(double) * points.size()), 1);
  Draws block{{}, std::vector<Chain>(points.chains)};
  for (std::size_t first = 0; first < entries.size(); first += most) {
    const auto run = entries.subspan(first, std::min(most, entries.size() - first));
    block.columns.clear();
    for (const std::size_t entry : run) block.columns.push_back(name(entry));
    for (Chain& chain : block.chains) chain.values.resize(points.draws_per_chain * run.size());
    const Tape terms = tape(run);
    const auto shares = static_cast<std::size_t>(threads);
    for_each_on_threads(threads, shares, [&](std::size_t share) {
      Workspace workspace(terms);
      const std::size_t end = points.size() * (share + 1) / shares;
      for (std::size_t draw = points.size() * share / shares; draw < end; ++draw) {
        const auto row = MutableDoubles(block.chains[draw / points.draws_per_chain].values)
                             .subspan(draw % points.draws_per_chain * run.size(), run.size());
        if (!workspace.forward(points[draw], row)) std::ranges::fill(row, NAN);
      }
    });
    visit(first, block);
  }
}

std::vector<std::size_t> spread_draws(std::size_t draws, std::size_t count) {
  std::vector<std::size_t> positions(std::min(draws, count));
  for (std::size_t k = 0; k < positions.size(); ++k) positions[k] = k * draws / positions.size();
  return positions;
}

}  // namespace stanc
