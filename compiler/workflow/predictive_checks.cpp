#include "workflow/predictive_checks.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>
#include <optional>

#include <fmt/format.h>

#include "analysis/columns.hpp"
#include "eval/bound_program.hpp"
#include "graph/errors.hpp"
#include "io/data_set.hpp"
#include "parallel/threads.hpp"
#include "workflow/censoring.hpp"
#include "workflow/pointwise.hpp"

namespace stanc {
namespace {

using factors::Factors;
using factors::Underivable;

constexpr std::size_t kMostDraws = 4000;
constexpr std::size_t kFewestDraws = 200;
/// Values to draw in all, and observations to keep over all variables.
constexpr std::size_t kMostValues = 30'000'000;
constexpr std::size_t kMostKept = 6000;
constexpr std::uint64_t kSeed = 0x7265706f7274;

constexpr std::string_view kByHand =
    "Write replicates that are censored as the data are in generated quantities, for a variable that holds "
    "all observations";

/// Variables that are compared as one: censored values and exact ones make a fair sample only together.
struct Pool {
  std::vector<std::string> names;
  /// Positions in Replicator::elements().
  std::vector<std::size_t> elements = {};
  std::vector<Outcome> outcomes = {};
  bool has_exact = false, has_weights = false;
};

std::string variable_name(const Factors& factors, const factors::DataInput& data) {
  return factors.model.program().globals[data.slot].name;
}

std::vector<Pool> pool_variables(const Replicator& replicator) {
  const Factors& factors = replicator.factors();
  for (const factors::Factor& factor : factors.factors) {
    if (factor.role != factors::Factor::Role::Likelihood ||
        !factors.observations[factor.observation].elements.empty())
      continue;
    throw Underivable(
        fmt::format("{}\n  These censored observations have no replicates, and the others are not a fair "
                    "sample without them.\n  {}",
                    factors.describe(factor.site), kByHand));
  }
  const std::map<NodeId, Outcome> censored = censored_elements(factors);
  std::map<std::uint32_t, Pool> variables;
  for (std::size_t position = 0; const ReplicatedElement& element : replicator.elements()) {
    Pool& pool = variables[element.variable];
    if (pool.names.empty()) pool.names = {variable_name(factors, factors.trace.data[element.variable])};
    const auto range = element.is_censored ? censored.find(element.input) : censored.end();
    if (element.is_censored && range == censored.end()) {
      throw Underivable(fmt::format("{} is censored, but its limits cannot be read from its term. {}",
                                    factors.observations[element.observation].name, kByHand));
    }
    pool.elements.push_back(position++);
    pool.outcomes.push_back(element.is_censored ? range->second
                                                : Outcome{element.observed, element.observed});
    pool.has_exact |= !element.is_censored;
    pool.has_weights |= element.is_weighted;
  }
  std::vector<Pool> pools;
  for (auto& [variable, pool] : variables) pools.push_back(std::move(pool));
  const auto limits = std::ranges::stable_partition(pools, &Pool::has_exact);
  if (limits.empty()) return pools;
  if (limits.begin() - pools.begin() > 1) {
    throw Underivable(
        fmt::format("{} holds censored values, and it is not clear of which outcome. Name it and that "
                    "outcome with --observed",
                    limits.front().names.front()));
  }
  Pool& whole = pools.front();
  for (const Pool& pool : std::span(pools).subspan(1)) {
    whole.names.push_back(pool.names.front());
    whole.elements.insert(whole.elements.end(), pool.elements.begin(), pool.elements.end());
    whole.outcomes.insert(whole.outcomes.end(), pool.outcomes.begin(), pool.outcomes.end());
    whole.has_weights |= pool.has_weights;
  }
  pools.resize(1);
  return pools;
}

PosteriorPoints points_at(const PosteriorPoints& points, std::span<const std::size_t> draws) {
  PosteriorPoints chosen{1, draws.size(), points.dimension};
  for (const std::size_t draw : draws) std::ranges::copy(points[draw], std::back_inserter(chosen.values));
  return chosen;
}

/// `observation_of` takes a position among the tally's outcomes. Elements that share a term are not
/// independent, so one stands for them all.
void leave_out(ReplicateTally& tally, const Factors& factors, const PosteriorPoints& points, int threads,
               const std::function<std::optional<std::size_t>(std::size_t)>& observation_of) {
  // Replicates are drawn at ints that have seen the observation, which no weight undoes.
  if (factors.observations.size() < 2 || !factors.model.bound().ints().bounds.empty()) return;
  std::map<std::size_t, std::vector<std::size_t>> members;
  for (std::size_t position = 0; position < tally.kept().size(); ++position) {
    if (const auto observation = observation_of(tally.kept()[position]))
      members[*observation].push_back(position);
  }
  std::vector<std::size_t> observations;
  std::vector<std::size_t> positions;
  for (const auto& [observation, own] : members) {
    observations.push_back(observation);
    positions.push_back(own[observation % own.size()]);
  }
  Pointwise(factors, points)
      .for_each_block(observations, points, threads, [&](std::size_t first, const Draws& block) {
        for (std::size_t k = 0; k < block.columns.size(); ++k)
          tally.leave_out(positions[first + k], block.column(k));
      });
}

/// A draw at which an argument is out of range gives NaN, unless all do.
void draw_replicates(const Replicator& replicator, const PosteriorPoints& points,
                     const PredictiveSettings& settings,
                     const std::function<void(std::size_t draw, Doubles replicates)>& visit) {
  std::atomic<std::size_t> next = 0;
  std::atomic<std::size_t> rejected = 0;
  for_each_on_threads(settings.threads, static_cast<std::size_t>(settings.threads), [&](std::size_t) {
    Replicator::Drawer drawer(replicator);
    std::vector<double> replicates(replicator.elements().size());
    for (std::size_t draw = 0; (draw = next++) < points.size();) {
      Rng rng(kSeed, draw);
      try {
        drawer.draw(points[draw], rng, replicates);
      } catch (const Rejection&) {
        if (++rejected == points.size()) throw;
        std::ranges::fill(replicates, NAN);
      }
      visit(draw, replicates);
      if (settings.progress) settings.progress("Replicates", draw + 1, points.size());
    }
  });
}

/// The inputs of the trace that are the named variable's elements, in the order of Stan CSV.
std::vector<NodeId> inputs_of(const Factors& factors, const std::string& name) {
  std::vector<NodeId> inputs;
  for (const factors::DataInput& data : factors.trace.data) {
    if (variable_name(factors, data) != name) continue;
    for (const std::uint32_t index : first_index_fastest(data.value.shape()))
      inputs.push_back(data.first + index);
  }
  return inputs;
}

/// Whether the program censors its replicates as the data are: they reach the limits, and never pass them.
bool censors_replicates(FitFiles& files, const WrittenReplicates& written,
                        std::span<const Outcome> outcomes) {
  constexpr std::size_t kProbes = 50;
  std::vector<std::size_t> probes;
  std::vector<std::size_t> columns;
  for (std::size_t n = 0; n < outcomes.size() && probes.size() < kProbes; ++n) {
    if (outcomes[n].is_exact()) continue;
    probes.push_back(n);
    columns.push_back(written.columns[n]);
  }
  if (probes.empty()) return false;
  const Draws draws = files.read(columns);
  bool reaches = false;
  for (std::size_t k = 0; k < probes.size(); ++k) {
    const double limit = written.values[probes[k]];
    const auto [lower, upper] = outcomes[probes[k]];
    for (const double value : draws.column(k)) {
      // The files round.
      const bool is_at_limit = std::abs(value - limit) <= 1e-5 * std::abs(limit);
      if (!is_at_limit && lower <= value && value <= upper) return false;
      reaches |= is_at_limit;
    }
  }
  return reaches;
}

/// Gives `visit` these columns at evenly spread draws, one after another.
void for_each_thinned(FitFiles& files, std::span<const std::size_t> columns, const ColumnVisitor& visit) {
  std::size_t next = 0;
  std::vector<std::size_t> draws;
  std::vector<double> thinned;
  const auto thin = [&](std::size_t, Doubles values) {
    if (draws.empty()) draws = spread_draws(values.size(), kMostDraws);
    thinned.clear();
    for (const std::size_t draw : draws) thinned.push_back(values[draw]);
    visit(next++, thinned);
  };
  for_each_slab(files, columns, [&](const Draws& slab, std::span<const std::size_t> all) {
    for_each_column(slab, all, 1, [&] { return thin; });
  });
}

}  // namespace

std::vector<PredictiveCheck> check_predictions(const Replicator& replicator, const PosteriorPoints& points,
                                               const PredictiveSettings& settings) {
  const Factors& factors = replicator.factors();
  const std::vector<ReplicatedElement>& elements = replicator.elements();
  const std::vector<Pool> pools = pool_variables(replicator);
  const PosteriorPoints chosen = points_at(
      points,
      spread_draws(points.size(), std::clamp(kMostValues / elements.size(), kFewestDraws, kMostDraws)));
  std::vector<ReplicateTally> tallies;
  for (const Pool& pool : pools) {
    tallies.emplace_back(fmt::format("{}", fmt::join(pool.names, " and ")), pool.outcomes, chosen.size(),
                         std::min(ReplicateTally::kMostKept, 1 + kMostKept / pools.size()));
  }
  draw_replicates(replicator, chosen, settings, [&](std::size_t draw, Doubles replicates) {
    for (std::size_t k = 0; k < pools.size(); ++k) {
      for (std::size_t n = 0; const std::size_t element : pools[k].elements)
        tallies[k].add(draw, n++, replicates[element]);
    }
  });

  std::vector<PredictiveCheck> checks;
  for (std::size_t k = 0; k < pools.size(); ++k) {
    const auto element = [&](std::size_t n) -> const ReplicatedElement& {
      return elements[pools[k].elements[n]];
    };
    const bool should_match = !settings.is_prior && !pools[k].has_weights;
    if (should_match)
      leave_out(tallies[k], factors, chosen, settings.threads,
                [&](std::size_t n) { return element(n).observation; });
    PredictiveCheck& check = checks.emplace_back(tallies[k].finish(
        [&](std::size_t n) { return factors.trace.name_of(factors.model.program(), element(n).input); }));
    check.should_match = should_match;
    std::ranges::copy(replicator.notes(), std::back_inserter(check.notes));
    if (pools[k].has_weights)
      check.notes.emplace_back("The plots ignore the weights, so a difference need not be a misfit.");
  }
  return checks;
}

PredictiveCheck check_written_predictions(FitFiles& files, const WrittenReplicates& written,
                                          const PredictiveSettings& settings) {
  std::vector<Outcome> outcomes;
  for (const double value : written.values) outcomes.push_back({value, value});
  std::vector<NodeId> inputs =
      written.factors != nullptr ? inputs_of(*written.factors, written.observed) : std::vector<NodeId>();
  if (inputs.size() != outcomes.size()) inputs.clear();
  if (!inputs.empty()) {
    const std::map<NodeId, Outcome> censored = censored_elements(*written.factors);
    std::vector<Outcome> ranges = outcomes;
    for (std::size_t n = 0; n < inputs.size(); ++n) {
      if (censored.contains(inputs[n])) ranges[n] = censored.at(inputs[n]);
    }
    if (!censors_replicates(files, written, ranges)) outcomes = std::move(ranges);
  }
  std::optional<ReplicateTally> tally;
  for_each_thinned(files, written.columns, [&](std::size_t n, Doubles replicates) {
    if (!tally) tally.emplace(written.observed, outcomes, replicates.size());
    for (std::size_t draw = 0; draw < replicates.size(); ++draw) tally->add(draw, n, replicates[draw]);
  });
  ReplicateTally& whole = tally.value();

  if (!settings.is_prior && !written.log_likelihood.empty()) {
    std::vector<std::size_t> columns;
    for (const std::size_t n : whole.kept()) columns.push_back(written.log_likelihood[n]);
    for_each_thinned(files, columns,
                     [&](std::size_t position, Doubles terms) { whole.leave_out(position, terms); });
  } else if (!settings.is_prior && !inputs.empty()) {
    std::map<NodeId, std::size_t> owners;
    for (std::size_t k = 0; k < written.factors->observations.size(); ++k) {
      for (const NodeId input : written.factors->observations[k].elements) owners[input] = k;
    }
    leave_out(whole, *written.factors,
              points_at(*written.points, spread_draws(written.points->size(), kMostDraws)), settings.threads,
              [&](std::size_t n) {
                return owners.contains(inputs[n]) ? std::optional(owners.at(inputs[n])) : std::nullopt;
              });
  }
  const auto column = [&](std::size_t n) -> const std::string& {
    return files.columns()[written.columns[n]];
  };
  const std::string variable(variable_of(column(0)));
  PredictiveCheck check = whole.finish(
      [&](std::size_t n) { return written.observed + display_name(column(n)).substr(variable.size()); });
  check.replicated_by = variable;
  check.should_match = !settings.is_prior;
  if (check.censored > 0)
    check.notes.push_back(fmt::format("The values of {} are taken to be those before censoring.", variable));
  return check;
}

}  // namespace stanc
