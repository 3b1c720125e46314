// Terms with densities go by their variates. Every other term goes by its company, or is refused.
#include "factors/attribution.hpp"

#include <cmath>
#include <functional>
#include <set>

#include <boost/unordered_map.hpp>

#include "factors/normalisers.hpp"

namespace stanc::factors {
namespace {

using Role = Factor::Role;
using Cause = Unattributable::Cause;
using Calls = std::set<const checked::Expression*>;

class Attributor {
 public:
  Attributor(const Trace& trace, const Choice& choice, const RowKinds& kinds, const std::vector<bool>& varies,
             std::vector<Term> terms)
      : trace_(trace),
        choice_(choice),
        kinds_(kinds),
        varies_(varies),
        terms_(std::move(terms)),
        roles_(terms_.size()),
        copies_(terms_.size(), 1),
        units_(trace.graph().input_count(), terms_.size()),
        is_observed_(trace.graph().input_count()),
        reads_(&kinds.outcomes()) {}

  Attribution run() {
    for_each_open_term([&](std::size_t term) { by_variate(term); });
    index_owners();
    take_censoring();
    const DataReads reads(trace_, observed_variables());
    reads_ = &reads;
    index_owners();
    take_normalisers();
    for_each_open_term([&](std::size_t term) { by_company(term) || by_reading(term) || by_pass(term); });
    index_owners();
    for_each_open_term([&](std::size_t term) { by_company(term); });
    join_increments_with_open_terms();
    take_the_rest();
    return result();
  }

 private:
  void for_each_open_term(const auto& work) {
    for (std::size_t term = 0; term < terms_.size(); ++term) {
      if (!roles_[term]) work(term);
    }
  }

  [[noreturn]] void refuse(Cause cause, std::size_t term) const { throw Unattributable{cause, terms_[term]}; }
  bool varies(Real x) const { return !x.is_constant() && varies_[x.node()]; }
  bool is_tail(std::size_t term) const { return kinds_.is_any(terms_[term].node, kTail); }
  const DensityCall& call_of(const DensityRow* row) const { return trace_.calls[row->call]; }

  bool give(std::size_t term, std::optional<Units::Id> unit) {
    if (!unit) return false;
    roles_[term] = Role::Likelihood;
    units_.join(units_.of_term(term), *unit);
    return true;
  }

  void observe(std::size_t term, std::span<const NodeId> elements) {
    roles_[term] = Role::Likelihood;
    for (const NodeId element : elements) {
      is_observed_[element] = true;
      units_.join(units_.of_term(term), units_.of_input(element));
    }
  }

  /// Terms that share a part with such rows become one unit, and only the first gets that part's rows.
  std::vector<const DensityRow*> claim_rows(std::size_t term, int kinds) {
    if (const DensityRow* row = trace_.row_at(terms_[term].node)) return {row};
    std::vector<const DensityRow*> rows;
    for (std::vector<Real> pending = {terms_[term].node}; !pending.empty();) {
      const Real x = pending.back();
      pending.pop_back();
      if (!kinds_.is_any(x, kinds)) continue;
      if (const auto [claim, is_new] = claims_.try_emplace({kinds, x.node()}, term); !is_new) {
        if ((kinds & kParameter) == 0) units_.join(units_.of_term(term), units_.of_term(claim->second));
      } else if (const DensityRow* row = trace_.row_at(x)) {
        rows.push_back(row);
      } else {
        std::ranges::copy(trace_.graph().operands(x.node()), std::back_inserter(pending));
      }
    }
    return rows;
  }

  const DensityRow* first_tail(Real x) const {
    while (trace_.row_at(x) == nullptr) {
      x = *std::ranges::find_if(trace_.graph().operands(x.node()),
                                [&](Real part) { return kinds_.is_any(part, kTail); });
    }
    return trace_.row_at(x);
  }

  void by_variate(std::size_t term) {
    const Real node = terms_[term].node;
    if (terms_[term].is_jacobian) {
      roles_[term] = Role::Jacobian;
    } else if (kinds_.is_any(node, kOutcome)) {
      if (kinds_.is_any(node, kParameter)) refuse(Cause::PriorAndObservation, term);
      if (kinds_.is_any(node, kResidual) && !choice_.is_named) refuse(Cause::Residual, term);
      has_written_likelihood_ |= kinds_.is_any(node, kResidual);
      observe(term, {});
      for (const DensityRow* row : claim_rows(term, kOutcome)) {
        observe(term, kinds_.elements_of(*row));
        families_.insert(call_of(row).family);
        observed_rows_.push_back({row, term});
      }
    } else if (kinds_.is_any(node, kParameter | kOtherData)) {
      roles_[term] = Role::Prior;
      for (const DensityRow* row : claim_rows(term, kParameter | kOtherData))
        prior_rows_.push_back({row, term});
    }
  }

  /// An added tail is a censored observation.
  void take_censoring() {
    struct Censored {
      std::size_t term;
      std::vector<const DensityRow*> rows;
      std::set<NodeId> limits = {};
    };
    std::vector<Censored> others;
    std::unordered_map<NodeId, int> uses;
    for_each_open_term([&](std::size_t term) {
      if (!is_tail(term) || terms_[term].weight < 0) return;
      Censored censored{term, claim_rows(term, kTailAtData)};
      if (!kinds_.is_any(terms_[term].node, kTailAtData)) censored.rows = {first_tail(terms_[term].node)};
      if (!std::ranges::all_of(censored.rows, [&](const DensityRow* row) { return kinds_.is_pure(*row); }))
        return;
      for (const DensityRow* row : censored.rows) {
        for (const NodeId element : kinds_.elements_of(*row)) {
          is_in(choice_.is_outcome, element) ? observe(term, {&element, 1})
                                             : void(censored.limits.insert(element));
        }
      }
      if (roles_[term] || by_company(term)) return hold(term, censored.rows);
      for (const NodeId limit : censored.limits) ++uses[limit];
      others.push_back(std::move(censored));
    });
    for (const auto& [term, rows, limits] : others) {
      std::vector<NodeId> own;
      bool is_censored =
          !choice_.is_named && !rows.empty() && families_.contains(call_of(rows.front()).family);
      for (const NodeId limit : limits) {
        if (!is_in(choice_.may_be_observed, limit) ||
            (trace_.data_at(limit).value.is_scalar() && !choice_.is_named))
          continue;
        is_censored = true;
        if (uses[limit] == 1 && !trace_.data_at(limit).value.is_scalar()) own.push_back(limit);
      }
      if (!is_censored) continue;
      observe(term, own);
      hold(term, rows);
      if (own.empty()) count_copies(term);
    }
    // The pieces of one expression, such as a log_sum_exp, go together.
    std::set<Units::Id> observed;
    for (const HeldRow& held : observed_rows_) observed.insert(units_.of_term(held.term));
    for_each_open_term([&](std::size_t term) {
      if (observed.contains(units_.of_term(term))) observe(term, {});
    });
  }

  void hold(std::size_t term, std::span<const DensityRow* const> rows) {
    for (const DensityRow* row : rows) observed_rows_.push_back({row, term});
  }

  bool is_in(const std::vector<bool>& variables, NodeId element) const {
    return variables[&trace_.data_at(element) - trace_.data.data()];
  }

  /// As in `N_censored * normal_lccdf(limit | mu, sigma)`.
  void count_copies(std::size_t term) {
    constexpr double kMostCopies = 1e7;
    const double weight = terms_[term].weight;
    if (weight == std::floor(weight) && weight <= kMostCopies)
      copies_[term] = static_cast<std::uint32_t>(weight);
  }

  std::vector<bool> observed_variables() const {
    std::vector<bool> variables = choice_.is_outcome;
    for (NodeId input = 0; input < is_observed_.size(); ++input) {
      if (is_observed_[input]) variables[&trace_.data_at(input) - trace_.data.data()] = true;
    }
    return variables;
  }

  void index_owners() {
    owners_.emplace(trace_);
    const auto add = [&](std::size_t term, NodeId node) {
      if (roles_[term] == Role::Likelihood) owners_->add(terms_[term], node, units_.of_term(term));
      if (roles_[term] == Role::Prior) owners_->add(terms_[term], node, std::nullopt);
    };
    for (std::size_t term = 0; term < terms_.size(); ++term) add(term, terms_[term].parent);
    for (const HeldRow& held : observed_rows_) add(held.term, held.row->node);
    owners_->finish();
  }

  /// A subtracted tail goes with the density that it truncates.
  void take_normalisers() {
    std::vector<HeldRow> tails;
    for_each_open_term([&](std::size_t term) {
      if (!is_tail(term) || terms_[term].weight > 0) return;
      const std::optional<Units::Id> sole = owners_->of_increment(terms_[term]).sole();
      if (!give(term, sole)) tails.push_back({first_tail(terms_[term].node), term});
    });
    std::vector<HeldRow> densities = observed_rows_;
    densities.insert(densities.end(), prior_rows_.begin(), prior_rows_.end());
    const NormaliserPairs pairs(trace_, densities, tails);
    const auto is_prior = [&](const HeldRow& held) { return roles_[held.term] == Role::Prior; };
    for (const auto& [row, term] : tails) {
      const auto [candidates, is_alone] = pairs.match(*row);
      if (candidates.empty()) continue;
      if (candidates.size() > 1 && by_company(term)) continue;
      if (std::ranges::all_of(candidates, is_prior)) {
        roles_[term] = Role::Prior;
        continue;
      }
      double weight = terms_[term].weight;
      for (const HeldRow& held : candidates) weight += terms_[held.term].weight;
      if (!is_alone || std::abs(weight) > 1e-9 * std::abs(terms_[term].weight))
        refuse(Cause::Normaliser, term);
      roles_[term] = Role::Likelihood;
      for (const HeldRow& held : candidates) shares_.emplace(term, held.term);
    }
  }

  /// The one observation that a node reads, if there is one.
  std::optional<NodeId> sole_element(Reals nodes) {
    const Reads reads = (*reads_)(nodes);
    if (!reads.any() || reads.is_hidden || units_.of_input(reads.lowest) != units_.of_input(reads.highest))
      return std::nullopt;
    return reads.lowest;
  }

  /// By the one observation in its increment or its statement, or the one that chose its branch.
  bool by_company(std::size_t position) {
    const Term& term = terms_[position];
    if (give(position, owners_->of_increment(term).sole())) return true;
    std::uint32_t scope = trace_.scope_of(term.parent);
    if (scope == TraceScope::kNone || is_from_earlier_total(term, trace_.scopes[scope].overwritten))
      return false;
    if (give(position, owners_->of_scope(scope).sole())) return true;
    for (; scope != TraceScope::kNone && trace_.scopes[scope].kind != TraceScope::Kind::Loop;
         scope = trace_.scopes[scope].parent) {
      const std::optional<NodeId> element = sole_element(trace_.scopes[scope].steering);
      if (!element) continue;
      const Owners owners = owners_->of_scope(scope);
      if (owners.has_several || (owners.unit && *owners.unit != units_.of_input(*element))) return false;
      observe(position, {&*element, 1});
      return true;
    }
    return false;
  }

  bool is_from_earlier_total(const Term& term, Real total) const {
    const auto is_total = [&](Real x) { return !total.is(0) && x.bits() == total.bits(); };
    return is_total(term.node) || (!term.node.is_constant() &&
                                   std::ranges::any_of(trace_.graph().operands(term.node.node()), is_total));
  }

  /// Not inside a user's density of a container, whose elements need not be independent.
  bool by_reading(std::size_t term) {
    const std::optional<NodeId> element = sole_element({&terms_[term].node, 1});
    if (!element || terms_[term].enclosing != nullptr) return false;
    has_written_likelihood_ |= !is_observed_[*element];
    observe(term, {&*element, 1});
    return true;
  }

  std::uint32_t around(NodeId node, TraceScope::Kind kind) const {
    std::uint32_t scope = trace_.scope_of(node);
    while (scope != TraceScope::kNone && trace_.scopes[scope].kind != kind)
      scope = trace_.scopes[scope].parent;
    return scope;
  }
  std::uint32_t loop_around(NodeId node) const { return around(node, TraceScope::Kind::Loop); }

  /// The only increment of a pass that only one observation has steered, as an index for instance.
  bool by_pass(std::size_t term) {
    const std::uint32_t pass = around(terms_[term].increment, TraceScope::Kind::Pass);
    if (pass == TraceScope::kNone || !choice_.is_named || terms_[term].enclosing != nullptr) return false;
    const Owners owners = owners_->of_scope(pass);
    const auto increments_before = [&](NodeId node) {
      return std::ranges::lower_bound(trace_.increments, node, {}, &Increment::node);
    };
    const TraceScope& whole = trace_.scopes[pass];
    if (owners.unit || owners.has_prior || increments_before(whole.end) - increments_before(whole.first) != 1)
      return false;
    std::vector<Real> steering = whole.steering;
    for (std::size_t inner = pass + 1; inner < trace_.scopes.size() && trace_.scopes[inner].first < whole.end;
         ++inner)
      std::ranges::copy(trace_.scopes[inner].steering, std::back_inserter(steering));
    const std::optional<NodeId> element = sole_element(steering);
    if (element) observe(term, {&*element, 1});
    return element.has_value();
  }

  /// A pass that adds `log(psi) + bernoulli_lpmf(y[site] | p)` has one observation: all of y[site].
  void join_increments_with_open_terms() {
    std::unordered_map<NodeId, std::size_t> joined;
    for_each_open_term([&](std::size_t position) {
      const Term& term = terms_[position];
      const Owners owners = owners_->of_increment(term);
      if (owners.has_prior || term.enclosing != nullptr || loop_around(term.increment) == TraceScope::kNone)
        return;
      if (give(position, owners.unit)) joined.emplace(term.increment, position);
    });
    for (std::size_t term = 0; term < terms_.size(); ++term) {
      const auto found = joined.find(terms_[term].increment);
      if (found != joined.end() && roles_[term] == Role::Likelihood && !shares_.contains(term))
        give(term, units_.of_term(found->second));
    }
  }

  void take_the_rest() {
    std::vector<Term> written;
    for_each_open_term([&](std::size_t position) {
      const Term& term = terms_[position];
      const bool has_fixed_variate = kinds_.is_any(term.node, kFixed);
      roles_[position] = Role::Prior;
      if (varies(term.node) && (*reads_)(term.node).any()) refuse(Cause::SeveralObservations, position);
      if (owners_->of_increment(term).unit || term.enclosing != nullptr)
        refuse(Cause::AmongObservations, position);
      if (!varies(term.node) ||
          (choice_.is_named && kinds_.is_any(term.node, kTailAtData) && term.weight > 0))
        return;
      if (has_written_likelihood_ || owners_->of_scope(loop_around(term.parent)).unit)
        refuse(Cause::AmongObservations, position);
      if (has_fixed_variate && !choice_.is_named) refuse(Cause::FixedVariate, position);
      if (has_fixed_variate) return;
      roles_[position] = Role::WrittenPrior;
      written.push_back(term);
    });
    if (const std::optional<Term> suspect = find_written_normaliser(trace_, written, observed_rows_, varies_))
      throw Unattributable{Cause::Normaliser, *suspect};
  }

  Attribution result() {
    Attribution attribution;
    for (std::size_t term = 0; term < terms_.size(); ++term) {
      const auto [first, end] = shares_.equal_range(term);
      if (first == end)
        attribution.terms.push_back({terms_[term], *roles_[term], units_.of_term(term), copies_[term]});
      for (auto share = first; share != end; ++share) {
        const std::size_t owner = share->second;
        attribution.terms.push_back({terms_[term], *roles_[owner], units_.of_term(owner), copies_[owner]});
        attribution.terms.back().term.weight = -terms_[owner].weight;
      }
    }
    for (NodeId input = 0; input < is_observed_.size(); ++input) {
      if (is_observed_[input]) attribution.elements.emplace_back(input, units_.of_input(input));
    }
    return attribution;
  }

  const Trace& trace_;
  const Choice& choice_;
  const RowKinds& kinds_;
  const std::vector<bool>& varies_;
  std::vector<Term> terms_;
  std::vector<std::optional<Role>> roles_;
  std::vector<std::uint32_t> copies_;
  /// A normaliser, and each term that has a share of it.
  std::multimap<std::size_t, std::size_t> shares_;
  Units units_;
  std::vector<bool> is_observed_;
  const DataReads* reads_;
  std::optional<OwnerIndex> owners_;
  boost::unordered_map<std::pair<int, NodeId>, std::size_t> claims_;
  std::vector<HeldRow> observed_rows_, prior_rows_;
  std::set<std::string> families_;
  /// Some observation has no density that is sure to be normalised, so any term may be its normaliser.
  bool has_written_likelihood_ = false;
};

}  // namespace

Attribution attribute(const Trace& trace, const Choice& choice) {
  const Graph& graph = trace.graph();
  const std::vector<bool> varies = varying_nodes(trace);
  const RowKinds kinds(trace, choice, varies);
  const std::vector<bool> has_marker = propagate<bool>(
      graph, std::logical_or{}, [&](NodeId id, bool operands) { return operands || is_marker(graph, id); });
  // A user's density of a container is opened, unless that leaves a term of it without an owner.
  Calls closed;
  const auto opens = [&](NodeId id) {
    const DensityRow* row = trace.row_at(Real::of_node(id));
    if (row == nullptr) return has_marker[id] || kinds.reads_data(Real::of_node(id));
    const DensityCall& call = trace.calls[row->call];
    return call.function != nullptr && call.part == DensityCall::Part::Density &&
           !closed.contains(call.source) && !kinds.variate_of(*row).is_scalar() &&
           kinds.is_any(Real::of_node(id), kOutcome | kOtherData | kFixed);
  };
  const Term whole{trace.recording.outputs.front(), 1};
  while (true) {
    try {
      return Attributor(trace, choice, kinds, varies, split_terms(trace, {&whole, 1}, opens)).run();
    } catch (const Unattributable& failure) {
      if (failure.term.enclosing == nullptr) throw;
      closed.insert(trace.calls[failure.term.enclosing->call].source);
    }
  }
}

}  // namespace stanc::factors
