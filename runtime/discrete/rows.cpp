#include "discrete/rows.hpp"

#include <algorithm>

#include "discrete/summands.hpp"
#include "graph/recorder.hpp"

namespace stanc::discrete {
namespace {

/// A run of so many values is taken value by value.
constexpr std::uint32_t kShortRun = 4;

Real satisfies(Real x, Domain domain) {
  if (x.is_constant()) return contains(domain, x.constant()) ? 1.0 : 0.0;
  Real holds = demands(domain, Domain::NonNegative)          ? x >= 0.0
               : demands(domain, Domain::AboveMinusInfinity) ? x > -HUGE_VAL
                                                             : equal(x, x);
  if (demands(domain, Domain::BelowInfinity))
    holds = logical_and(holds, demands(domain, Domain::AtMostOne) ? x <= 1.0 : x < HUGE_VAL);
  return demands(domain, Domain::NonZero) ? logical_and(holds, x) : holds;
}

}  // namespace

/// Opens the sums that values have made linear, so that entries share their terms.
void RowMaker::add_term(RowSums& sums, Real term, double weight, Run run, int depth) {
  constexpr int kDeepest = 6;
  const bool opens =
      !term.is_constant() && depth < kDeepest &&
      (term.node() >= own_nodes_ || (graph_.holds(term, Op::Linear) && graph_.is_plain_sum(term.node())));
  const auto parts = opens ? linear_parts(graph_, term.node()) : std::nullopt;
  if (!parts) return sums.add(term, weight, run);
  for (const Summand& part : *parts) add_term(sums, part.node, weight * part.weight, run, depth + 1);
}

void RowMaker::add_clause(Draft& draft, const Clause& clause, Real value, Run run) {
  current_site = graph_[clause.node.node()].site;
  if (clause.kind == Clause::Kind::Term) return add_term(draft.terms, value, clause.weight, run, 0);
  if (clause.kind == Clause::Kind::Condition)
    return draft.violations.add(logical_not(satisfies(value, clause.domain)), 1, run);
  if (!value.is_constant()) return open_errors_.push_back(value);
  if (value.is(0)) return;
  for (std::uint32_t k = run.first; k <= run.last; ++k) {
    draft.entries[k].error = {draft.which, ints_.bounds[draft.which].lowest + static_cast<int>(k),
                              current_site};
  }
}

void RowMaker::add_run(Draft& draft, std::span<const Clause> clauses, Run run) {
  if (clauses.empty()) return;
  if (run.first < run.last && run.last - run.first < kShortRun) {
    for (std::uint32_t k = run.first; k <= run.last; ++k) add_run(draft, clauses, {k, k});
    return;
  }
  current_recorder->spend(clauses.size() / 8);
  const int lowest = ints_.bounds[draft.which].lowest;
  specialiser_.assign(draft.which, lowest + static_cast<int>(run.first), lowest + static_cast<int>(run.last));
  std::vector<Clause> varying;
  for (const Clause& clause : clauses) {
    const std::optional<Real> value = specialiser_(clause.node);
    value ? add_clause(draft, clause, *value, run) : varying.push_back(clause);
  }
  const std::uint32_t middle = (run.first + run.last) / 2;
  add_run(draft, varying, {run.first, middle});
  add_run(draft, varying, {middle + 1, run.last});
}

Row RowMaker::make(Int which, std::span<const Clause> clauses, std::span<const std::vector<Entry>> others,
                   NanTerms nan) {
  const Site site = current_site;
  const std::size_t size = ints_.bounds[which].size();
  Draft draft{which, RowSums(size), RowSums(size), std::vector<Entry>(size)};
  add_run(draft, clauses, {0, static_cast<std::uint32_t>(size - 1)});
  current_site = site;

  const std::vector<double> constants = draft.terms.constants(), failures = draft.violations.constants();
  std::vector<bool> is_possible(size);
  for (std::size_t k = 0; k < size; ++k) {
    is_possible[k] =
        constants[k] > -HUGE_VAL && failures[k] == 0 &&
        std::ranges::none_of(others, [&](const auto& other) { return other[k].is_impossible(); });
  }
  const std::vector<Real> violations = draft.violations.sums(is_possible, nullptr);
  const bool is_masked = nan == NanTerms::Impossible || !all_constant(violations);
  Row row{.entries = std::move(draft.entries)};
  const std::vector<Real> own = draft.terms.sums(is_possible, is_masked ? nullptr : &row.shared);

  std::vector<Real> parts;
  for (std::size_t k = 0; k < size; ++k) {
    Entry& entry = row.entries[k];
    if (!is_possible[k]) {
      entry = {-HUGE_VAL};
      continue;
    }
    parts.clear();
    for (const std::vector<Entry>& other : others) {
      if (!other[k].log_weight.is(0)) parts.push_back(other[k].log_weight);
      if (other[k].error) entry.error = other[k].error;
    }
    const Real number =
        nan == NanTerms::Impossible ? select(equal(own[k], own[k]), own[k], -HUGE_VAL) : own[k];
    if (const Real masked = select(violations[k], -HUGE_VAL, number); !masked.is(0)) parts.push_back(masked);
    entry.log_weight = parts.size() == 2 ? parts[0] + parts[1] : sum(parts);
  }
  return row;
}

}  // namespace stanc::discrete
