#include "latent/missing_outcomes.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "eval/bound_program.hpp"
#include "graph/subgraph.hpp"

namespace stanc::latent {
namespace {

Replicator replicator_of(const CompiledModel& joint, const checked::Imputation& imputation) {
  return Replicator(joint, {.observed = {joint.program().globals[imputation.data].name}, .keeps_gaps = true});
}

/// For each gap, its position among the replicator's elements. Nothing if one has none.
std::optional<std::vector<std::size_t>> find_replicates(const Replicator& replicator,
                                                        const checked::Imputation& imputation) {
  const std::vector<factors::DataInput>& inputs = replicator.factors().trace.data;
  const auto data = std::ranges::find(inputs, imputation.data, &factors::DataInput::slot);
  const std::vector<ReplicatedElement>& elements = replicator.elements();
  std::vector<std::size_t> positions;
  for (const std::uint32_t gap : imputation.gaps) {
    const auto found = std::ranges::lower_bound(elements, data->first + gap, {}, &ReplicatedElement::input);
    if (found == elements.end() || found->input != data->first + gap || found->is_censored)
      return std::nullopt;
    positions.push_back(found - elements.begin());
  }
  return positions;
}

double bound_at(const checked::ExpressionPtr& bound, std::size_t cell, double none) {
  if (!bound) return none;
  return std::get<checked::Literal>(std::get<checked::ArrayLiteral>(bound->node).elements[cell].node).value;
}

}  // namespace

bool can_draw_afterwards(const CompiledModel& joint, const checked::Imputation& imputation) try {
  const Replicator replicator = replicator_of(joint, imputation);
  const factors::Factors& factors = replicator.factors();
  const std::optional<std::vector<std::size_t>> replicates = find_replicates(replicator, imputation);
  if (!replicates) return false;
  std::vector<bool> is_gap(factors.trace.graph().input_count()), is_missing(factors.observations.size());
  for (const std::size_t position : *replicates)
    is_gap[replicator.elements()[position].input] = is_missing[replicator.elements()[position].observation] =
        true;

  std::vector<Real> others;
  for (const factors::Factor& factor : factors.factors) {
    if (factor.role != factors::Factor::Role::Likelihood || !is_missing[factor.observation])
      others.push_back(factor.term);
  }
  for (const NodeId input : replicator.given_inputs()) others.push_back(Real::of_node(input));
  const std::vector<bool> is_read = ancestors(factors.trace.graph(), others);
  return std::ranges::none_of(replicator.elements(), [&](const ReplicatedElement& element) {
    return is_missing[element.observation] && (!is_gap[element.input] || is_read[element.input]);
  });
} catch (const factors::Underivable&) {
  return false;
} catch (const std::invalid_argument&) {
  return false;
}

MissingOutcomes::MissingOutcomes(const CompiledModel& joint, const CompiledModel& twin) : twin_(twin) {
  for (const eval::BoundProgram::Output& output : twin.bound().outputs()) {
    if (output.imputation == nullptr || !output.imputation->is_drawn) continue;
    const checked::Imputation& imputation =
        joint.program().imputations[output.imputation - twin.program().imputations.data()];
    Variable& variable = variables_.emplace_back(replicator_of(joint, imputation));
    const std::optional<std::vector<std::size_t>> replicates =
        find_replicates(variable.replicator, imputation);
    const checked::SizedType& type = output.declaration->type;
    for (std::size_t k = 0; k < replicates.value().size(); ++k)
      variable.cells.push_back({(*replicates)[k], *output.first_latent + k,
                                bound_at(type.lower, k, -HUGE_VAL), bound_at(type.upper, k, HUGE_VAL)});
  }
}

MissingOutcomes::Drawer::Drawer(const MissingOutcomes& outcomes) : outcomes_(outcomes) {
  for (const Variable& variable : outcomes.variables_) drawers_.emplace_back(variable.replicator);
}

void MissingOutcomes::Drawer::draw(MutableDoubles point, Rng& rng) {
  constexpr int kMostAttempts = 10'000;
  for (std::size_t k = 0; k < drawers_.size(); ++k) {
    const Variable& variable = outcomes_.variables_[k];
    replicates_.resize(variable.replicator.elements().size());
    std::vector<Cell> open = variable.cells;
    for (int attempt = 0; !open.empty(); ++attempt) {
      if (attempt == kMostAttempts) {
        throw Rejection(fmt::format("{} draws of the missing {} all fell outside its declared bounds",
                                    kMostAttempts, outcomes_.twin_.bound().latent_at(open.front().position)));
      }
      drawers_[k].draw(point, rng, replicates_);
      std::erase_if(open, [&](const Cell& cell) {
        const double value = point[cell.position] = replicates_[cell.replicate];
        return value >= cell.lowest && value <= cell.highest;
      });
    }
  }
}

}  // namespace stanc::latent
