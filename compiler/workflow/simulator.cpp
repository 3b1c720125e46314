#include "workflow/simulator.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "eval/bound_program.hpp"
#include "eval/messages.hpp"
#include "eval/sizes.hpp"
#include "factors/dependence.hpp"
#include "graph/errors.hpp"
#include "workflow/placeholders.hpp"

namespace stanc {

using checked::Origin;
using checked::Slot;

namespace {

factors::DataReads reads_of(const factors::Trace& trace, const Slots& slots) {
  std::vector<bool> counts;
  for (const factors::DataInput& input : trace.data) counts.push_back(slots.contains(input.slot));
  return {trace, counts};
}

bool overlap(const Slots& a, const Slots& b) {
  return std::ranges::any_of(a, [&](Slot slot) { return b.contains(slot); });
}

}  // namespace

Simulator::Simulator(std::shared_ptr<const checked::Program> program, DataSet data,
                     const SimulatorOptions& options)
    : program_(std::move(program)),
      data_(options.fitted != nullptr ? without_stale_outcomes(*program_, std::move(data), *options.fitted)
                                      : std::move(data)),
      seed_(options.seed),
      placeholders_(add_placeholders(*program_, data_)),
      past_(options.past.value_or(placeholders_.empty() ? Past::Observed : Past::Drawn)),
      has_new_data_(options.fitted != nullptr) {
  if (options.fitted != nullptr)
    summaries_ = find_summaries(*model_of(*options.fitted), *options.fitted, data_, seed_);
  model_ = model_of(data_);
  replicator_.emplace(*model_, ReplicateOptions{options.observed, past_, true});
  const factors::Factors& factors = replicator_->factors();
  for (const std::size_t variable : factors.observed) {
    observed_.insert(factors.trace.data[variable].slot);
    sources_.merge(sources_of(*program_, factors.trace.data[variable].slot));
  }
  SummaryReplay replay(summaries_);
  DataFlow flow = trace_data(*program_, data_, seed_, sources_, &replay);
  find_outcomes(flow);
  find_dependents(flow);
  check_placeholders();
  for (const Slot slot : dependents_) {
    if (past_ == Past::Observed || model_->bound().constants()[slot].is_scalar() || observed_.contains(slot))
      continue;
    refuse(slot,
           "is computed from the outcomes before they are drawn. Index the outcomes themselves in the model "
           "block");
  }
}

std::unique_ptr<CompiledModel> Simulator::model_of(const DataSet& data) const {
  SummaryReplay replay(summaries_);
  std::unique_ptr<CompiledModel> model =
      compile(program_, data, {.seed = seed_, .observer = summaries_.values.empty() ? nullptr : &replay});
  replay.finish(*program_);
  return model;
}

void Simulator::refuse(Slot variable, std::string_view message) const {
  throw factors::Underivable(
      fmt::format("{}\n  {} {}", factors::describe_site(*program_, declaration_of(*program_, variable).id),
                  name_of(variable), message));
}

void Simulator::find_outcomes(DataFlow& flow) {
  const factors::Trace& trace = replicator_->factors().trace;
  for (std::size_t replicate = 0; const ReplicatedElement& element : replicator_->elements()) {
    const factors::DataInput& variable = trace.data[element.variable];
    outcomes_.try_emplace(variable.slot, Outcome{variable.value})
        .first->second.parts.push_back({element.index, replicate++});
  }
  // Only now is it known which of the possible sources are real ones.
  const factors::DataReads reads = reads_of(flow.trace, sources_);
  Slots sources;
  for (const Slot slot : observed_) {
    const bool is_data = program_->globals[slot].origin == Origin::Data;
    if (is_data || add_source(flow, slot)) continue;
    if (!flow.variables[slot].is_constant() || reads(flow.trace.recording.decisions).any())
      sources.merge(sources_of(*program_, slot));
    obstacle_ = fmt::format("{}\n  the data cannot be recovered from draws of {}. Give {} itself as data",
                            factors::describe_site(*program_, declaration_of(*program_, slot).id),
                            name_of(slot), name_of(slot));
  }
  for (auto& [slot, outcome] : outcomes_) {
    if (program_->globals[slot].origin == Origin::Data) sources.insert(slot);
    if (overlap(sources_of(*program_, slot), placeholders_))
      std::ranges::fill(outcome.given.mutable_reals(), NAN);
    for (const checked::Imputation& imputation : program_->imputations) {
      for (const std::uint32_t gap : imputation.data == slot ? imputation.gaps : std::vector<std::uint32_t>())
        outcome.given.mutable_reals()[gap] = NAN;
    }
  }
  sources_ = std::move(sources);
}

bool Simulator::add_source(DataFlow& flow, Slot transformed) {
  const factors::DataReads reads = reads_of(flow.trace, sources_);
  if (reads(flow.trace.recording.decisions).any()) return false;
  laws::TermAlgebra terms(flow.trace);
  std::map<Slot, Outcome> found;
  std::set<NodeId> taken;
  for (const Outcome::Part& part : outcomes_.at(transformed).parts) {
    const Real variate = flow.variables[transformed].reals()[part.index];
    const factors::Reads read = reads(variate);
    if (read.lowest != read.highest || !taken.insert(read.lowest).second) return false;
    const std::optional<laws::VariateMap> map = laws::find_variate_map(terms, variate, read.lowest);
    const factors::DataInput& source = flow.trace.data_at(read.lowest);
    if (!map || !map->shift.is_constant() || !map->scale.is_constant() || outcomes_.contains(source.slot))
      return false;
    found.try_emplace(source.slot, Outcome{source.value})
        .first->second.parts.push_back({read.lowest - source.first, part.replicate, *map});
  }
  outcomes_.merge(found);
  return true;
}

void Simulator::find_dependents(const DataFlow& flow) {
  const factors::DataReads reads = reads_of(flow.trace, sources_);
  const bool is_steered = reads(flow.trace.recording.decisions).any();
  const Slots in_declarations = values_read_by(*program_, Origin::Parameters);
  for (const Slot slot : values_read_by_density(*program_)) {
    if (observed_.contains(slot) && !in_declarations.contains(slot)) continue;
    std::vector<Real> elements;
    flow.variables[slot].flatten_into(elements);
    if (reads(elements).any() || (is_steered && overlap(sources_of(*program_, slot), sources_)))
      dependents_.insert(slot);
  }
}

void Simulator::check_placeholders() const {
  const auto is_placeholder = [&](Slot slot) { return overlap(sources_of(*program_, slot), placeholders_); };
  for (const Slot slot : placeholders_) {
    if (!sources_.contains(slot))
      refuse(slot, "is missing from the data, and is not an outcome that can be drawn");
  }
  for (const Slot slot : dependents_) {
    if (is_placeholder(slot))
      refuse(slot,
             "takes its value from outcomes that the data lack, and the model depends on it. Give them in "
             "the data");
  }
  const factors::Trace& trace = replicator_->factors().trace;
  for (const NodeId input : replicator_->given_inputs()) {
    if (!is_placeholder(trace.data_at(input).slot)) continue;
    refuse(trace.data_at(input).slot,
           fmt::format("must be in the data, since the draws depend on the value of {}",
                       trace.name_of(*program_, input)));
  }
}

/// Those that have the first size of an observed variable.
std::vector<std::string_view> Simulator::parameters_by_row() const {
  const auto sizes_of = [&](const checked::Statement& statement) {
    std::vector<std::string> sizes;
    for (const checked::Expression& size : std::get<checked::Declaration>(statement.node).type.sizes)
      sizes.push_back(eval::excerpt(*program_, size.span));
    return sizes;
  };
  std::set<std::string> rows;
  for (const Slot slot : observed_) {
    if (const std::vector<std::string> sizes = sizes_of(declaration_of(*program_, slot)); !sizes.empty())
      rows.insert(sizes.front());
  }
  std::vector<std::string_view> names;
  for (const checked::Statement& statement : program_->block(Origin::Parameters)) {
    if (program_->globals[*checked::declared_by(statement)].type.kind == Kind::Int) continue;
    if (std::ranges::any_of(sizes_of(statement),
                            [&](const std::string& size) { return rows.contains(size); }))
      names.push_back(name_of(*checked::declared_by(statement)));
  }
  return names;
}

std::vector<std::string> Simulator::notes() const {
  std::vector<std::string> notes = replicator_->notes();
  for (const auto& [site, values] : summaries_.values)
    notes.push_back(fmt::format("This keeps its value from the fitted data:\n  {}",
                                factors::describe_site(*program_, site)));
  for (const Slot slot : past_ == Past::Drawn ? dependents_ : Slots())
    notes.push_back(
        fmt::format("The model takes {} from the given outcomes, and not from the draws.", name_of(slot)));
  if (const std::vector<std::string_view> names = parameters_by_row(); has_new_data_ && !names.empty()) {
    notes.push_back(
        fmt::format("Each new row takes the fitted values of {} from the old row with its number.",
                    fmt::join(names, ", ")));
  }
  return notes;
}

std::vector<std::string> Simulator::columns() const {
  std::vector<std::string> names;
  for (const auto& [slot, outcome] : outcomes_)
    eval::append_column_names(name_of(slot), eval::sizes_of(outcome.given), names);
  return names;
}

Value Simulator::drawn_value(const Outcome& outcome, Doubles replicates) const {
  Value value = outcome.given;
  const std::span<Real> elements = value.mutable_reals();
  for (const auto& [index, replicate, map] : outcome.parts)
    elements[index] = map.invert_link((replicates[replicate] - map.shift.constant()) / map.scale.constant());
  return value;
}

std::vector<double> Simulator::column_values(Doubles replicates) const {
  std::vector<Real> columns;
  for (const auto& [slot, outcome] : outcomes_)
    eval::append_columns(drawn_value(outcome, replicates), columns);
  return {as_doubles(columns).begin(), as_doubles(columns).end()};
}

void Simulator::require_whole_observations() const {
  const factors::Factors& factors = replicator_->factors();
  const auto refuse_observation = [&](std::size_t observation, std::string_view reason) {
    const auto factor = std::ranges::find_if(factors.factors, [&](const factors::Factor& own) {
      return own.role == factors::Factor::Role::Likelihood && own.observation == observation;
    });
    throw factors::Underivable(
        fmt::format("{}\n  {} is {}, so the program does not say how such data arise.\n  Simulate them by "
                    "hand in generated quantities",
                    factors.describe(factor->site), factors.observations[observation].name, reason));
  };
  for (std::size_t k = 0; k < factors.observations.size(); ++k) {
    if (factors.observations[k].elements.empty()) refuse_observation(k, "censored");
  }
  for (const ReplicatedElement& element : replicator_->elements()) {
    if (element.is_censored || element.is_weighted)
      refuse_observation(element.observation, element.is_censored ? "censored" : "weighted");
  }
  for (const auto& [slot, outcome] : outcomes_) {
    if (placeholders_.contains(slot) && outcome.parts.size() < outcome.given.reals().size())
      refuse(slot, "must be in the data, since some of its elements have no distribution");
    for (const Slot other : observed_) {
      if (observed_.contains(slot) && other < slot &&
          overlap(sources_of(*program_, slot), sources_of(*program_, other)) && obstacle_)
        refuse(slot, fmt::format("and {} are computed from the same data, so their draws need not agree",
                                 name_of(other)));
    }
  }
}

void Simulator::require_fixed_prior() const {
  constexpr std::string_view kAdvice =
      "so each simulated data set would be fitted with another model than gave it. Put a constant or other "
      "data in its place";
  require_whole_observations();
  if (!dependents_.empty())
    refuse(*dependents_.begin(),
           fmt::format("brings the outcomes into the prior or the arguments, {}", kAdvice));
  const factors::Factors& factors = replicator_->factors();
  const factors::DataReads reads = reads_of(factors.trace, observed_);
  for (const factors::Factor& factor : factors.factors) {
    if (factor.role != factors::Factor::Role::Likelihood && reads(factor.term).any())
      throw factors::Underivable(fmt::format("{}\n  this prior depends on the outcomes, {}",
                                             factors.describe(factor.site), kAdvice));
  }
}

DataSet Simulator::data_set(Doubles replicates) const {
  DataSet data;
  for (const auto& [slot, outcome] : outcomes_) {
    const Value value = drawn_value(outcome, replicates);
    if (program_->globals[slot].origin == Origin::Data)
      data.add(name_of(slot), {value.reshaped(Kind::Real, value.shape()), "the simulated data", {}, {}});
  }
  for (const std::string& name : data_.names()) {
    if (!data.contains(name)) data.add(name, *data_.find(name));
  }
  return data;
}

}  // namespace stanc
