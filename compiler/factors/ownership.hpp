// Which terms and elements of the data belong together, and what a piece of the trace holds of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include <boost/pending/disjoint_sets.hpp>

#include "factors/terms.hpp"

namespace stanc::factors {

/// Sets whose members are the graph's inputs, and then terms. Each observation is one set.
class Units {
 public:
  using Id = std::size_t;

  Units(std::size_t input_count, std::size_t term_count)
      : input_count_(input_count), sets_(input_count + term_count) {}

  Id of_input(NodeId input) { return sets_.find_set(input); }
  Id of_term(std::size_t term) { return sets_.find_set(input_count_ + term); }
  void join(Id a, Id b) { sets_.union_set(a, b); }

 private:
  std::size_t input_count_;
  boost::disjoint_sets_with_storage<> sets_;
};

/// Of the terms that are attributed so far, those that were made or added in some place.
struct Owners {
  /// One of its observations.
  std::optional<Units::Id> unit = {};
  bool has_several = false;
  bool has_prior = false;

  void add(Units::Id other) {
    has_several |= unit && *unit != other;
    unit = other;
  }
  std::optional<Units::Id> sole() const { return has_several || has_prior ? std::nullopt : unit; }
};

/// Fill it, and then ask. It does not follow later joins of the units.
class OwnerIndex {
 public:
  explicit OwnerIndex(const Trace& trace) : trace_(trace) {}

  /// Without a unit, the term is a prior. `node` is where some part of it was made.
  void add(const Term& term, NodeId node, std::optional<Units::Id> unit);
  void finish();

  Owners of_increment(const Term& term) const;
  Owners of_scope(std::uint32_t scope);

 private:
  const Trace& trace_;
  std::vector<std::pair<NodeId, Units::Id>> observations_;
  std::vector<NodeId> priors_;
  std::unordered_map<NodeId, Owners> increments_;
  std::unordered_map<std::uint32_t, Owners> scopes_;
};

}  // namespace stanc::factors
