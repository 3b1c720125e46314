#include "workflow/priors/statements.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include "factors/known_values.hpp"
#include "factors/terms.hpp"
#include "types/walk.hpp"

namespace stanc::priors {
namespace {

using factors::DensityCall;
using factors::DensityRow;
using factors::Factor;

/// Whether the first piece of source holds the start of the second.
bool encloses(const checked::Program& program, Site outer, Site inner) {
  const Offset start = program.sites[inner].begin;
  return program.sites[outer].begin <= start && start < program.sites[outer].end;
}

class PriorReader {
 public:
  PriorReader(const factors::Factors& factors, const ParameterNodes& parameters)
      : factors_(factors),
        trace_(factors.trace),
        program_(factors.model.program()),
        parameters_(parameters),
        known_(trace_.graph(), trace_.data_values()) {
    for (const DensityCall& call : trace_.calls) called_.insert(call.source->id);
    for (const auto& block : program_.blocks) find_truncations(block);
    for (const checked::Function& function : program_.functions) find_truncations(function.body);
    const Graph& graph = trace_.graph();
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (graph[id].op != Op::LessEqual || graph[id].checks == Domain::Any) continue;
      for (const Real side : graph.operands(id)) {
        if (parameters.is_element(side)) comparisons_.emplace(side.node(), id);
      }
    }
  }

  PriorTerms run() {
    for (const Factor& factor : factors_.factors) {
      if (factor.role == Factor::Role::Jacobian) require_declared(factor);
      if (!is_prior(factor)) continue;
      // A user's density may only pass its arguments on to built-in ones.
      const factors::Term whole{factor.term, factor.weight};
      const DensityRow* const row = trace_.row_at(factor.term);
      if (row == nullptr || !is_opened(*row)) {
        add(whole, factor.site);
        continue;
      }
      const auto opens = [&](NodeId id) {
        const DensityRow* const inner = trace_.row_at(Real::of_node(id));
        return inner == nullptr || is_opened(*inner);
      };
      for (const factors::Term& term : factors::split_terms(trace_, {&whole, 1}, opens))
        add(term, factor.site);
    }
    return std::move(terms_);
  }

 private:
  /// T[,] follows the increment of its density.
  void find_truncations(std::span<const checked::Statement> statements) {
    Site latest = 0;
    checked::walk(statements,
                  [&](const checked::Statement& statement) {
                    if (const auto* increment = std::get_if<checked::TargetIncrement>(&statement.node))
                      latest = increment->value.id;
                    if (std::holds_alternative<checked::TruncationBounds>(statement.node))
                      truncations_.emplace(latest, &statement);
                  },
                  {});
  }

  bool is_opened(const DensityRow& row) const {
    const DensityCall& call = trace_.calls[row.call];
    return call.function != nullptr && call.part == DensityCall::Part::Density &&
           !truncations_.contains(call.source->id);
  }

  void require_declared(const Factor& jacobian) const {
    const auto declares = [&](const checked::Statement& each) {
      return encloses(program_, each.id, jacobian.site);
    };
    if (!jacobian.term.is_constant() &&
        std::ranges::none_of(program_.block(checked::Origin::Parameters), declares)) {
      refuse_prior(
          factors_, jacobian.site,
          "adds a Jacobian of its own, so the prior's normaliser is unknown. Use declared constraints, "
          "and give each parameter itself a distribution");
    }
  }

  bool calls_distribution(Site statement) {
    const auto [entry, is_new] = calling_.try_emplace(statement);
    if (is_new)
      entry->second =
          std::ranges::any_of(called_, [&](Site call) { return encloses(program_, statement, call); });
    return entry->second;
  }

  void add(const factors::Term& term, Site site) {
    const DensityRow* const row = trace_.row_at(term.node);
    if (row != nullptr && trace_.calls[row->call].part == DensityCall::Part::Density &&
        trace_.calls[row->call].function == nullptr) {
      if (term.weight != 1)
        refuse_prior(factors_, site, "raises a prior to a power, so its normaliser is unknown");
      return terms_.statements.push_back(statement_of(*row, site));
    }
    const ParameterNodes::Contents contents = parameters_(term.node);
    if (contents.has_density || (contents.varies() && !contents.has_tail)) {
      refuse_prior(
          factors_, site,
          "adds a term that is not one built-in distribution of a parameter, so the prior's normaliser "
          "is unknown. Write the prior as such; or if this is a likelihood, name its data with "
          "--observed");
    }
    (contents.has_tail || calls_distribution(site) ? terms_.normalisers : terms_.constants)
        .push_back({term.weight * known_(term.node), site});
  }

  Statement statement_of(const DensityRow& row, Site site) {
    const DensityCall& call = trace_.calls[row.call];
    const std::vector<Value> arguments = trace_.arguments_of(row);
    Statement statement{site, call.family, reals_of({arguments.data(), 1}),
                        reals_of(std::span(arguments).subspan(1))};
    if (!parameters_({arguments.data(), 1}).varies()) {
      refuse_prior(factors_, site,
                   "is a density of data that do not count as observed. Evidence is of all the data, so add "
                   "them to --observed");
    }
    // The fixed elements of a correlation matrix or a factor are no part of its density.
    if (call.family.starts_with("lkj") || call.family.ends_with("wishart_cholesky"))
      std::erase_if(statement.variate, [](Real x) { return x.is_constant(); });
    if (!std::ranges::all_of(statement.variate, [&](Real x) { return parameters_.is_element(x); })) {
      refuse_prior(factors_, site,
                   "has a variate that is not a parameter itself, so the prior's normaliser is unknown. Give "
                   "the distribution to the parameter, as sigma ~ lognormal(m, s) does for log(sigma)");
    }
    for (Real& argument : statement.arguments) argument = known_(argument);
    statement.truncation = truncation_of(statement.variate.front(), call.source->id);
    return statement;
  }

  /// T[,] leaves a checked comparison for each bound.
  Interval truncation_of(Real element, Site call) {
    Interval interval;
    if (!truncations_.contains(call)) return interval;
    const checked::Statement& statement = *truncations_.at(call);
    int found = 0;
    const auto [first, end] = comparisons_.equal_range(element.node());
    for (auto entry = first; entry != end; ++entry) {
      if (trace_.graph()[entry->second].site != statement.id) continue;
      const Reals sides = trace_.graph().operands(entry->second);
      const bool is_upper = sides[0].bits() == element.bits();
      (is_upper ? interval.upper : interval.lower) = known_(sides[is_upper ? 1 : 0]);
      ++found;
    }
    const auto& bounds = std::get<checked::TruncationBounds>(statement.node);
    if (found != int{bounds.lower != nullptr} + int{bounds.upper != nullptr})
      refuse_prior(factors_, statement.id,
                   "repeats a comparison made earlier, so its bounds cannot be told. Remove that one");
    return interval;
  }

  const factors::Factors& factors_;
  const factors::Trace& trace_;
  const checked::Program& program_;
  const ParameterNodes& parameters_;
  factors::KnownValues known_;
  /// By the call of the density.
  std::map<Site, const checked::Statement*> truncations_;
  std::set<Site> called_;
  std::map<Site, bool> calling_;
  /// From an element to the checked comparisons with it.
  std::multimap<NodeId, NodeId> comparisons_;
  PriorTerms terms_;
};

}  // namespace

PriorTerms read_prior(const factors::Factors& factors, const ParameterNodes& parameters) {
  return PriorReader(factors, parameters).run();
}

void refuse_prior(const factors::Factors& factors, Site site, std::string_view reason) {
  throw factors::Underivable(fmt::format("{}\n  {}.", factors.describe(site), reason));
}

}  // namespace stanc::priors
