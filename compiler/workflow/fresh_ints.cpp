#include "workflow/fresh_ints.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "eval/bound_program.hpp"
#include "eval/sizes.hpp"
#include "factors/int_errors.hpp"
#include "factors/marginal.hpp"
#include "factors/weighted.hpp"

namespace stanc {
namespace {

std::set<std::string> shared_variables(const CompiledModel& fitted,
                                       const std::vector<std::string>& observed) {
  const std::vector<bool> is_shared = factors::find_shared_ints(factors::find_factors(fitted, {observed}));
  std::set<std::string> names;
  for (std::size_t k = 0; k < is_shared.size(); ++k) {
    if (is_shared[k]) names.insert(fitted.bound().parameter_at(fitted.dimension() + k));
  }
  return names;
}

/// Input k of the result is input order[k] of `density`.
Recording reordered(const Recording& density, std::span<const std::size_t> order) {
  return record(order.size(), [&](Reals inputs) {
    std::vector<Real> own(order.size());
    for (std::size_t k = 0; k < order.size(); ++k) own[order[k]] = inputs[k];
    Subgraph copies(*density.graph, own);
    copies.copy_with_checks(std::vector(density.graph->size(), true));
    return copies(density.outputs);
  });
}

}  // namespace

FreshInts::FreshInts(const CompiledModel& fitted, const CompiledModel& changed,
                     const std::vector<std::string>& observed) {
  const std::set<std::string> shared = shared_variables(fitted, observed);
  const eval::BoundProgram& bound = changed.bound();
  const auto bounds_at = [&](std::size_t position) {
    return bound.ints().bounds[position - bound.ints().first];
  };
  std::vector<bool> is_fresh(bound.dimension());
  for (const eval::BoundProgram::Output& output : bound.outputs()) {
    if (output.variable->origin != checked::Origin::Parameters) break;
    if (!output.first_latent || shared.contains(output.variable->name)) {
      output.append_column_names(kept_columns_);
      stand_ins_.resize(stand_ins_.size() + eval::count_reals(output.sizes));
      continue;
    }
    variables_.push_back(output.variable->name);
    for (const std::uint32_t element : first_index_fastest(output.sizes.shape)) {
      is_fresh[*output.first_latent + element] = true;
      stand_ins_.emplace_back(bounds_at(*output.first_latent + element).lowest);
    }
  }
  for (std::size_t position = 0; position < is_fresh.size(); ++position)
    (is_fresh[position] ? fresh_ : given_).push_back(position);

  discrete::Ints ints{static_cast<NodeId>(given_.size())};
  std::ranges::transform(fresh_, std::back_inserter(ints.bounds), bounds_at);
  std::vector<std::size_t> order = given_;
  order.append_range(fresh_);
  const factors::Factors factors =
      factors::find_factors(changed, {observed, factors::DataBranches::Recorded});
  const Recording prior =
      factors::weighted_density(factors, {std::vector(factors.observations.size(), 0.0)}, true);
  factors::naming_ints(bound, [&] {
    sampler_.emplace(discrete::SummedDensity(reordered(prior, order), ints), TapeOptions());
  });
}

std::vector<double> FreshInts::all_columns(Doubles kept) const {
  std::vector<double> columns;
  for (auto next = kept.begin(); const std::optional<double>& stand_in : stand_ins_)
    columns.push_back(stand_in ? *stand_in : *next++);
  return columns;
}

void FreshInts::redraw(MutableDoubles point, Rng& rng) {
  std::vector<double> given, values(fresh_.size());
  for (const std::size_t position : given_) given.push_back(point[position]);
  if (!sampler_->draw(given, rng, values))
    throw Rejection("at a draw of the fit, no values of the int parameters suit the new data");
  for (const auto [position, value] : std::views::zip(fresh_, values)) point[position] = value;
}

}  // namespace stanc
