#include "factors/marginal.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <boost/pending/disjoint_sets.hpp>
#include <fmt/format.h>

#include "discrete/elimination.hpp"
#include "discrete/summed_density.hpp"
#include "factors/dependence.hpp"
#include "factors/int_errors.hpp"
#include "factors/weighted.hpp"

namespace stanc::factors {
namespace {

using discrete::Clause;

/// The joint density at the data, in clauses that each belong to the prior or to observations.
class OwnedClauses {
 public:
  struct Owned {
    Clause clause;
    /// A check may read several.
    std::vector<std::size_t> observations;
  };

  explicit OwnedClauses(const Factors& factors)
      : ints(factors.model.bound().ints()),
        graph(factors.trace.dimension),
        eliminator(graph, ints),
        components_(ints.bounds.size()) {
    const Trace& trace = factors.trace;
    std::vector<Real> inputs = graph.inputs();
    std::ranges::copy(trace.data_values(), std::back_inserter(inputs));
    const Subgraph copies = copy_marked(trace, inputs, std::vector(trace.graph().size(), true));
    std::vector<std::vector<discrete::Summand>> terms(factors.observations.size() + 1);
    for (const Factor& factor : factors.factors)
      terms[factor.role == Factor::Role::Likelihood ? factor.observation : terms.size() - 1].push_back(
          {copies(factor.term), factor.weight});
    for (std::size_t k = 0; k < terms.size(); ++k) {
      eliminator.add_terms(terms[k], fresh_);
      keep_fresh(k < factors.observations.size() ? std::vector{k} : std::vector<std::size_t>());
    }
    add_checks(factors, copies);
  }

  /// Nothing for a clause that reads no int.
  std::optional<std::size_t> component_of(const Clause& clause) {
    const discrete::Scope& scope = eliminator.scopes().members(clause.node);
    return scope.empty() ? std::nullopt : std::optional(components_.find_set(scope.front()));
  }

  const discrete::Ints& ints;
  Graph graph;
  discrete::Eliminator eliminator;
  std::vector<Owned> all;

 private:
  void add_checks(const Factors& factors, const Subgraph& copies) {
    const Graph& traced = factors.trace.graph();
    std::map<NodeId, std::size_t> owners;
    for (std::size_t k = 0; k < factors.observations.size(); ++k) {
      for (const NodeId element : factors.observations[k].elements) owners[element] = k;
    }
    const DataReads reads(factors.trace, std::vector(factors.trace.data.size(), true));
    for (const Real root : roots_of(traced, {})) {
      const Real copy = copies(root);
      const Reads read = reads(root);
      if (copy.is_constant() || std::ranges::binary_search(factors.gaps, read.lowest)) continue;
      eliminator.add_check(copy, traced[root.node()].checks, fresh_);
      if (graph.holds(copy, Op::Block)) eliminator.add_block(copy.node(), fresh_);
      std::erase_if(fresh_, [](const Clause& clause) { return clause.kind == Clause::Kind::Error; });
      std::vector<std::size_t> observations;
      for (const NodeId element : {read.lowest, read.highest}) {
        if (read.any() && owners.contains(element)) observations.push_back(owners.at(element));
      }
      keep_fresh(observations);
    }
  }

  void keep_fresh(const std::vector<std::size_t>& observations) {
    for (const Clause& clause : fresh_) {
      const discrete::Scope& scope = eliminator.scopes().members(clause.node);
      for (const discrete::Int each : scope)
        components_.union_set(std::size_t{scope.front()}, std::size_t{each});
      all.push_back({clause, observations});
    }
    fresh_.clear();
  }

  boost::disjoint_sets_with_storage<> components_;
  std::vector<Clause> fresh_;
};

class MarginalTerms {
 public:
  explicit MarginalTerms(const Factors& factors) : clauses_(factors), own_(factors.observations.size()) {
    for (const OwnedClauses::Owned& owned : clauses_.all) {
      if (const auto component = clauses_.component_of(owned.clause))
        components_[*component].clauses.push_back(&owned);
      for (const std::size_t observation : owned.observations) own_[observation].push_back(&owned.clause);
    }
  }

  Recording record(std::span<const std::vector<std::size_t>> sets) {
    std::vector<Real> totals;
    for (const std::vector<std::size_t>& set : sets) totals.push_back(density_of({set.begin(), set.end()}));
    return discrete::continuous_part(clauses_.graph, clauses_.ints, totals);
  }

 private:
  struct Component {
    std::vector<const OwnedClauses::Owned*> clauses;
    std::optional<Real> whole;
  };

  Real density_of(const std::set<std::size_t>& set) {
    std::vector<Real> terms;
    std::set<std::size_t> touched;
    for (const std::size_t observation : set) {
      for (const Clause* clause : own_[observation]) {
        const std::optional<std::size_t> component = clauses_.component_of(*clause);
        component ? void(touched.insert(*component)) : terms.push_back(clause->weight * clause->node);
      }
    }
    for (const std::size_t position : touched) {
      Component& component = components_.at(position);
      if (!component.whole) component.whole = sum_without(component, {});
      terms.push_back(*component.whole - sum_without(component, set));
    }
    return sum(terms);
  }

  Real sum_without(const Component& component, const std::set<std::size_t>& set) {
    std::vector<Clause> kept;
    std::set<discrete::Int> ints;
    for (const OwnedClauses::Owned* owned : component.clauses) {
      const discrete::Scope& scope = clauses_.eliminator.scopes().members(owned->clause.node);
      ints.insert(scope.begin(), scope.end());
      if (std::ranges::none_of(owned->observations, [&](std::size_t each) { return set.contains(each); }))
        kept.push_back(owned->clause);
    }
    return clauses_.eliminator.sum_out(kept, {ints.begin(), ints.end()});
  }

  OwnedClauses clauses_;
  /// Of each observation.
  std::vector<std::vector<const Clause*>> own_;
  std::map<std::size_t, Component> components_;
};

}  // namespace

std::vector<std::uint32_t> find_sites(const Factors& factors) {
  return naming_ints(factors.model.bound(), [&] {
    OwnedClauses clauses(factors);
    const std::size_t count = factors.observations.size();
    boost::disjoint_sets_with_storage<> sites(count + clauses.ints.bounds.size());
    for (const auto& [clause, observations] : clauses.all) {
      const std::optional<std::size_t> component = clauses.component_of(clause);
      if (component && !observations.empty()) sites.union_set(observations.front(), count + *component);
    }
    std::map<std::size_t, std::uint32_t> numbers;
    std::vector<std::uint32_t> found;
    for (std::size_t k = 0; k < count; ++k)
      found.push_back(numbers.try_emplace(sites.find_set(k), numbers.size()).first->second);
    return found;
  });
}

std::vector<bool> find_shared_ints(const Factors& factors) {
  return naming_ints(factors.model.bound(), [&] {
    OwnedClauses clauses(factors);
    std::vector<std::set<std::size_t>> readers(clauses.ints.bounds.size());
    for (const auto& [clause, observations] : clauses.all) {
      for (const discrete::Int each : clauses.eliminator.scopes().members(clause.node))
        readers[each].insert(observations.begin(), observations.end());
    }
    std::vector<bool> is_shared;
    for (const std::set<std::size_t>& own : readers)
      is_shared.push_back(own.size() > 1 && 2 * own.size() > factors.observations.size());
    return is_shared;
  });
}

Tape marginal_likelihood_tape(const Factors& factors, std::span<const std::vector<std::size_t>> sets) try {
  Recording recording = MarginalTerms(factors).record(sets);
  return {std::move(recording), TapeMode::Values};
} catch (const discrete::TooManyValues& failure) {
  throw Underivable(
      fmt::format("{}\n  ints tie so many observations together that leaving out each in turn is too much "
                  "work. Leave out "
                  "whole groups with --group",
                  factors.describe(failure.site)));
}

}  // namespace stanc::factors
