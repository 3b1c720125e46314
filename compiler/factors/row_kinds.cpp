#include "factors/row_kinds.hpp"

#include <functional>

namespace stanc::factors {

RowKinds::RowKinds(const Trace& trace, const Choice& choice, const std::vector<bool>& varies)
    : trace_(trace),
      varies_(varies),
      outcomes_(trace, choice.is_outcome),
      data_(trace, std::vector<bool>(trace.data.size(), true)) {
  std::vector<bool> has_density(trace.graph().input_count());
  for (const DensityRow& row : trace.rows) {
    if (trace.calls[row.call].part != DensityCall::Part::Density || !is_pure(row)) continue;
    for (const NodeId element : elements_of(row)) has_density[element] = true;
  }
  auto next = trace.rows.begin();
  beneath_ = propagate<std::uint8_t>(
      trace.graph(), std::bit_or<std::uint8_t>{}, [&](NodeId id, std::uint8_t operands) {
        return next != trace.rows.end() && next->node == id ? kind_of(*next++, has_density) : operands;
      });
}

Value RowKinds::variate_of(const DensityRow& row) const {
  const DensityCall& call = trace_.calls[row.call];
  return call.is_cut[0] ? call.arguments[0][static_cast<int>(row.row)] : call.arguments[0];
}

bool RowKinds::is_pure(const DensityRow& row) const {
  std::vector<Real> reals;
  variate_of(row).flatten_into(reals);
  return std::ranges::none_of(reals, [&](Real x) { return !x.is_constant() && varies_[x.node()]; });
}

std::vector<NodeId> RowKinds::elements_of(const DensityRow& row) const {
  const Value variate = variate_of(row);
  const DataReads& reads_of = outcomes_(variate.reals()).any() ? outcomes_ : data_;
  std::vector<NodeId> elements;
  for (const Real x : variate.reals()) {
    const Reads reads = reads_of(x);
    if (reads.lowest <= reads.highest) elements.push_back(reads.lowest);
    if (reads.lowest < reads.highest) elements.push_back(reads.highest);
  }
  return elements;
}

std::uint8_t RowKinds::kind_of(const DensityRow& row, const std::vector<bool>& has_density) const {
  const Value variate = variate_of(row);
  const Reads outcomes = outcomes_(variate.reals());
  const Reads data = data_(variate.reals());
  const bool has_outcome = outcomes.lowest <= outcomes.highest;
  const bool has_data = data.lowest <= data.highest;
  if (trace_.calls[row.call].part != DensityCall::Part::Density)
    return has_data && is_pure(row) ? kTail | kTailAtData : kTail;
  if (is_pure(row)) {
    if (has_outcome) return kOutcome;
    return has_data && !trace_.data_at(data.lowest).value.is_scalar() ? kOtherData : kFixed;
  }
  // An outcome with a density of its own is only a predictor here.
  if (!has_outcome || has_density[outcomes.highest] || trace_.data_at(outcomes.highest).value.is_scalar())
    return kParameter;
  const bool has_lone_parameter = std::ranges::any_of(
      variate.reals(), [&](Real x) { return !x.is_constant() && varies_[x.node()] && !outcomes_(x).any(); });
  return kOutcome | (has_lone_parameter ? kParameter : kResidual);
}

}  // namespace stanc::factors
