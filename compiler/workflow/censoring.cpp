#include "workflow/censoring.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

namespace stanc {
namespace {

using factors::DensityRow;
using factors::Trace;
using Part = factors::DensityCall::Part;

/// The rows that a term is made of, without those in other rows' arguments. A user's density is opened.
/// Nothing if the term is too large to be a matter of tails.
std::vector<const DensityRow*> rows_in(const Trace& trace, Real term) {
  constexpr std::size_t kMostNodes = 100;
  std::vector<const DensityRow*> rows;
  std::set<NodeId> seen;
  for (std::vector<Real> pending = {term}; !pending.empty();) {
    const Real x = pending.back();
    pending.pop_back();
    if (x.is_constant() || !seen.insert(x.node()).second) continue;
    if (seen.size() > kMostNodes) return {};
    const DensityRow* row = trace.row_at(x);
    if (row != nullptr &&
        (trace.calls[row->call].function == nullptr || trace.calls[row->call].part != Part::Density)) {
      rows.push_back(row);
    } else {
      std::ranges::copy(trace.graph().operands(x.node()), std::back_inserter(pending));
    }
  }
  return rows;
}

/// A tail's variate, or what that is the log of.
struct Limit {
  Real value;
  Part part;
};

std::optional<Limit> limit_of(const Trace& trace, const DensityRow& row) {
  const Part part = trace.calls[row.call].part;
  if (part != Part::LowerTail && part != Part::UpperTail) return std::nullopt;
  const Value variate = trace.arguments_of(row).front();
  if (variate.reals().size() != 1) return std::nullopt;
  const Real x = variate.reals().front();
  const bool is_log = !x.is_constant() && trace.graph()[x.node()].op == Op::Log;
  return Limit{is_log ? trace.graph().operands(x.node())[0] : x, part};
}

}  // namespace

std::map<NodeId, Outcome> censored_elements(const factors::Factors& factors) {
  const Trace& trace = factors.trace;
  std::map<NodeId, Outcome> censored;
  if (std::ranges::count(trace.calls, Part::Density, &factors::DensityCall::part) == std::ssize(trace.calls))
    return censored;
  const std::vector<double> data = trace.data_values();
  const auto value_of = [&](Real x) {
    if (x.is_constant()) return x.constant();
    return x.node() >= trace.dimension && x.node() < trace.graph().input_count()
               ? data[x.node() - trace.dimension]
               : NAN;
  };
  const auto just_above = [](double value) { return std::nextafter(value, INFINITY); };
  for (const factors::Factor& factor : factors.factors) {
    if (factor.role != factors::Factor::Role::Likelihood || factor.weight <= 0) continue;
    const std::vector<const DensityRow*> rows = rows_in(trace, factor.term);
    std::vector<Limit> limits;
    for (const DensityRow* row : rows) {
      if (const auto limit = limit_of(trace, *row); limit && !std::isnan(value_of(limit->value)))
        limits.push_back(*limit);
    }
    if (limits.empty() || limits.size() != rows.size()) continue;
    // A mixture has one tail for each component, all at the same limit.
    const auto [low, high] =
        std::ranges::minmax(limits, {}, [&](const Limit& limit) { return value_of(limit.value); });
    if (std::ranges::count(limits, low.part, &Limit::part) != std::ssize(limits)) continue;
    Outcome outcome{just_above(value_of(low.value)), value_of(high.value)};
    if (value_of(low.value) == outcome.upper) {
      if (low.part == Part::UpperTail) outcome.upper = INFINITY;
      if (low.part == Part::LowerTail) outcome.lower = -INFINITY;
    }
    for (const NodeId element : factors.observations[factor.observation].elements) {
      const auto is_at_element = [&](const Limit& limit) {
        return !limit.value.is_constant() && limit.value.node() == element;
      };
      if (std::ranges::any_of(limits, is_at_element)) censored[element] = outcome;
    }
  }
  return censored;
}

}  // namespace stanc
