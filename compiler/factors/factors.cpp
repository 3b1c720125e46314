#include "factors/factors.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "eval/bound_program.hpp"
#include "eval/messages.hpp"
#include "eval/usage.hpp"
#include "factors/attribution.hpp"
#include "factors/marginal.hpp"
#include "factors/variates.hpp"

namespace stanc::factors {

using checked::Origin;
using checked::Slot;

namespace {

/// Each takes about a kilobyte while the factors are found.
constexpr std::size_t kMostElements = 2'000'000;

constexpr std::string_view kByHand =
    "Write log_lik and any replicates by hand in generated quantities, as in log_lik[n] = normal_lpdf(y[n] | "
    "mu[n], sigma)";

bool has(std::span<const Slot> slots, Slot slot) { return std::ranges::find(slots, slot) != slots.end(); }

Slot slot_named(const checked::Program& program, const std::string& name, const Variates& variates) {
  std::vector<std::string_view> names;
  for (const Slot slot : variates.all) names.push_back(program.globals[slot].name);
  const std::string others =
      names.empty() ? "" : fmt::format("; the variates are {}", fmt::join(names, ", "));
  const auto found = std::ranges::find_if(program.globals, [&](const checked::Variable& variable) {
    return variable.name == name && variable.origin <= Origin::TransformedData &&
           holds_numbers(variable.type);
  });
  if (found == program.globals.end())
    throw std::invalid_argument(
        fmt::format("the data and transformed data have no ints or reals named {}{}", name, others));
  const auto slot = static_cast<Slot>(found - program.globals.begin());
  const auto reads_it = [&](Origin block) {
    return std::ranges::count(eval::usage_of(program, program.block(block)).accesses, slot,
                              &eval::Access::slot) > 0;
  };
  if (!reads_it(Origin::Model) && !reads_it(Origin::TransformedParameters))
    throw std::invalid_argument(fmt::format("the model does not read {}{}", name, others));
  return slot;
}

/// A scalar that one call takes again and again is a device, as in `one ~ bernoulli(p[n])`.
std::set<NodeId> repeated_scalars(const Trace& trace) {
  std::set<std::pair<const checked::Expression*, NodeId>> seen;
  std::set<NodeId> repeated;
  for (const DensityRow& row : trace.rows) {
    const DensityCall& call = trace.calls[row.call];
    const Real x = call.arguments.front().scalar();
    if (call.part != DensityCall::Part::Density || !call.arguments.front().is_scalar() || x.is_constant() ||
        x.node() < trace.dimension || x.node() >= trace.graph().input_count())
      continue;
    if (trace.data_at(x.node()).value.is_scalar() && !seen.emplace(call.source, x.node()).second)
      repeated.insert(x.node());
  }
  return repeated;
}

Choice choose(const Trace& trace, const Variates& variates, std::span<const Slot> named) {
  const std::set<NodeId> devices = repeated_scalars(trace);
  Choice choice{.is_outcome = {}, .may_be_observed = {}, .is_named = !named.empty()};
  for (const DataInput& input : trace.data) {
    const bool is_device = input.value.is_scalar() && devices.contains(input.first);
    const bool is_chosen = named.empty() ? !is_device : has(named, input.slot);
    choice.may_be_observed.push_back(is_chosen);
    choice.is_outcome.push_back(is_chosen &&
                                (has(variates.of_densities, input.slot) || !has(variates.all, input.slot)));
  }
  return choice;
}

std::string_view reason(Unattributable::Cause cause) {
  using enum Unattributable::Cause;
  switch (cause) {
    case Residual:
      return "its variate mixes data with parameters, so it may be a likelihood or a prior. Say which data "
             "are "
             "observed with --observed, or let them stand alone as the variate";
    case PriorAndObservation:
      return "one term holds the densities of both an observation and a parameter";
    case SeveralObservations:
      return "one term reads several observations, and is not a distribution's function of them";
    case AmongObservations:
      return "a term stands among observations, and it is not clear whose it is. Add it in one statement "
             "with its "
             "observation's density, or if it is a prior, write it apart as a distribution";
    case FixedVariate:
      return "its variate is a fixed number, so it may be a likelihood or a prior. Say which data are "
             "observed "
             "with --observed";
    case Normaliser:
      break;
  }
  return "a term may be the normaliser of several observations. Write it with each one's density or as T[,], "
         "or "
         "if it is a prior, as a distribution";
}

/// A block of one variable's elements is given by its ranges.
std::string name_of(const Factors& factors, std::span<const NodeId> elements) {
  const Trace& trace = factors.trace;
  const checked::Program& program = factors.model.program();
  const std::string first = trace.name_of(program, elements.front());
  if (elements.size() == 1) return first;
  const DataInput& variable = trace.data_at(elements.front());
  if (&variable == &trace.data_at(elements.back())) {
    const std::vector<int> from = trace.indices_of(elements.front()), to = trace.indices_of(elements.back());
    std::vector<std::string> ranges;
    std::int64_t count = 1;
    for (std::size_t axis = 0; axis < from.size(); ++axis) {
      count *= std::max(0, to[axis] - from[axis] + 1);
      ranges.push_back(from[axis] == to[axis] ? std::to_string(to[axis])
                                              : fmt::format("{}:{}", from[axis], to[axis]));
    }
    if (std::cmp_equal(count, elements.size()))
      return fmt::format("{}[{}]", program.globals[variable.slot].name, fmt::join(ranges, ","));
  }
  if (elements.size() == 2) return first + " and " + trace.name_of(program, elements.back());
  return fmt::format("{} and {} more", first, elements.size() - 1);
}

Site site_of(const Trace& trace, const Term& term) {
  if (const DensityRow* row = trace.row_at(term.node); row != nullptr && term.enclosing == nullptr) {
    const std::uint32_t scope = trace.scopes[trace.scope_of(row->node)].parent;
    if (scope != TraceScope::kNone) return trace.scopes[scope].site;
  }
  const std::uint32_t scope = trace.scope_of(term.parent);
  return scope != TraceScope::kNone ? trace.scopes[scope].site : trace.graph()[term.parent].site;
}

void list_factors(const Attribution& attribution, Factors& factors) {
  const Trace& trace = factors.trace;
  std::unordered_map<Units::Id, std::uint32_t> positions;
  std::set<std::size_t> observed;
  for (const auto& [element, unit] : attribution.elements) {
    const auto [entry, is_new] = positions.try_emplace(unit, factors.observations.size());
    if (is_new) factors.observations.emplace_back();
    factors.observations[entry->second].elements.push_back(element);
    observed.insert(&trace.data_at(element) - trace.data.data());
  }
  factors.observed.assign(observed.begin(), observed.end());
  for (Observation& observation : factors.observations)
    observation.name = name_of(factors, observation.elements);

  const std::size_t named = factors.observations.size();
  for (const auto& [term, role, unit, copies] : attribution.terms) {
    std::uint32_t first = 0;
    if (role == Factor::Role::Likelihood) {
      const auto [entry, is_new] = positions.try_emplace(unit, factors.observations.size());
      for (std::uint32_t k = 0; is_new && k < copies; ++k)
        factors.observations.push_back(
            {fmt::format("censored[{}]", factors.observations.size() - named + 1), {}});
      first = entry->second;
    }
    for (std::uint32_t k = 0; k < copies; ++k)
      factors.factors.push_back({term.node, term.weight / copies, role, first + k, site_of(trace, term)});
  }
}

/// `position_of` gives each observation's new position, or nothing to leave it out with its factors.
void renumber(Factors& factors, const std::vector<std::optional<std::uint32_t>>& position_of) {
  std::vector<Observation> observations;
  for (std::size_t k = 0; k < position_of.size(); ++k) {
    if (!position_of[k]) continue;
    if (*position_of[k] == observations.size()) observations.push_back({factors.observations[k].name, {}});
    std::ranges::copy(factors.observations[k].elements,
                      std::back_inserter(observations[*position_of[k]].elements));
  }
  for (Observation& observation : observations) {
    std::ranges::sort(observation.elements);
    if (!observation.elements.empty()) observation.name = name_of(factors, observation.elements);
  }
  factors.observations = std::move(observations);
  const auto is_likelihood = [](const Factor& factor) { return factor.role == Factor::Role::Likelihood; };
  std::erase_if(factors.factors, [&](const Factor& factor) {
    return is_likelihood(factor) && !position_of[factor.observation];
  });
  for (Factor& factor : factors.factors | std::views::filter(is_likelihood))
    factor.observation = *position_of[factor.observation];
}

void leave_out_gaps(Factors& factors) {
  for (const checked::Imputation& imputation : factors.model.program().imputations) {
    const auto data = std::ranges::find(factors.trace.data, imputation.data, &DataInput::slot);
    if (!imputation.is_drawn || data == factors.trace.data.end()) continue;
    for (const std::uint32_t gap : imputation.gaps) factors.gaps.push_back(data->first + gap);
  }
  if (factors.gaps.empty()) return;
  std::ranges::sort(factors.gaps);
  std::vector<std::optional<std::uint32_t>> positions;
  for (std::uint32_t next = 0; const Observation& observation : factors.observations) {
    const bool is_gap = !observation.elements.empty() &&
                        std::ranges::binary_search(factors.gaps, observation.elements.front());
    positions.push_back(is_gap ? std::nullopt : std::optional(next++));
  }
  renumber(factors, positions);
}

void join_sites(Factors& factors) {
  const std::vector<std::uint32_t> sites = find_sites(factors);
  std::vector<std::size_t> sizes(sites.size());
  for (const std::uint32_t site : sites) ++sizes[site];
  if (!sites.empty() && 2 * std::ranges::max(sizes) <= sites.size())
    renumber(factors, {sites.begin(), sites.end()});
}

std::vector<Slot> inputs_for(const CompiledModel& model, const Variates& variates,
                             std::span<const Slot> named) {
  std::set<Slot> slots(variates.all.begin(), variates.all.end());
  slots.insert(named.begin(), named.end());
  std::erase_if(slots, [&](Slot slot) {
    return !holds_numbers(model.program().globals[slot].type) ||
           model.bound().constants()[slot].reals().empty();
  });
  std::size_t count = 0;
  for (const Slot slot : slots) count += model.bound().constants()[slot].reals().size();
  if (count > kMostElements)
    throw Underivable(
        fmt::format("the variates have {} elements, but the limit is {}. {}", count, kMostElements, kByHand));
  return {slots.begin(), slots.end()};
}

}  // namespace

std::string describe_site(const checked::Program& program, Site site) {
  return fmt::format("{}: {}", program.sources->describe(program.sites[site]),
                     eval::excerpt(program, program.sites[site]));
}

std::string Factors::describe(Site site) const { return describe_site(model.program(), site); }

std::string Factors::describe_observed() const {
  std::map<std::size_t, std::size_t> counts;
  for (const Observation& observation : observations)
    ++counts[observation.elements.empty() ? SIZE_MAX
                                          : &trace.data_at(observation.elements.front()) - trace.data.data()];
  std::vector<std::string> parts;
  for (const auto& [variable, count] : counts) {
    parts.push_back(fmt::format(
        "{} ({})",
        variable == SIZE_MAX ? "censored" : model.program().globals[trace.data[variable].slot].name, count));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

Factors find_factors(const CompiledModel& model, const FactorOptions& options) {
  const checked::Program& program = model.program();
  const Variates variates = find_variates(program);
  std::vector<Slot> named;
  for (const std::string& name : options.observed) named.push_back(slot_named(program, name, variates));
  // Only as observations can the missing outcomes be left out.
  for (const checked::Imputation& imputation : program.imputations) {
    if (imputation.is_drawn && !named.empty() && !options.keeps_gaps && !has(named, imputation.data))
      throw std::invalid_argument(fmt::format("{} is an imputed outcome, so --observed must name it too",
                                              program.globals[imputation.data].name));
  }
  Factors factors{model, trace_model(model, inputs_for(model, variates, named), options.branches)};
  try {
    list_factors(attribute(factors.trace, choose(factors.trace, variates, named)), factors);
  } catch (const Unattributable& failure) {
    throw Underivable(fmt::format("{}\n  cannot be attributed: {}.\n  {}",
                                  factors.describe(site_of(factors.trace, failure.term)),
                                  reason(failure.cause), kByHand));
  }
  if (!options.keeps_gaps) leave_out_gaps(factors);
  if (options.joins_sites && !model.bound().ints().bounds.empty()) join_sites(factors);
  if (factors.observations.empty() && options.needs_observations) {
    const auto written =
        std::ranges::find(factors.factors | std::views::reverse, Factor::Role::WrittenPrior, &Factor::role);
    const std::string place =
        written.base() == factors.factors.begin() || !named.empty()
            ? ""
            : fmt::format(
                  " If the likelihood is written out at\n  {}\n  then name its outcome with --observed.",
                  factors.describe(written->site));
    throw Underivable(fmt::format(
        "nothing is observed: no {} stand as the variate of a distribution.{}\n  {}",
        named.empty() ? "data" : fmt::format("elements of {}", fmt::join(options.observed, " or ")), place,
        kByHand));
  }
  return factors;
}

}  // namespace stanc::factors
