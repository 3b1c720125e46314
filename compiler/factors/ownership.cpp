#include "factors/ownership.hpp"

#include <algorithm>

namespace stanc::factors {

void OwnerIndex::add(const Term& term, NodeId node, std::optional<Units::Id> unit) {
  Owners& owners = increments_[term.increment];
  if (unit) {
    owners.add(*unit);
    observations_.emplace_back(node, *unit);
  } else {
    owners.has_prior = true;
    priors_.push_back(node);
  }
}

void OwnerIndex::finish() {
  std::ranges::sort(observations_);
  std::ranges::sort(priors_);
}

Owners OwnerIndex::of_increment(const Term& term) const {
  const auto found = increments_.find(term.increment);
  return found != increments_.end() ? found->second : Owners{};
}

Owners OwnerIndex::of_scope(std::uint32_t scope) {
  if (scope == TraceScope::kNone) return {};
  const auto [entry, is_new] = scopes_.try_emplace(scope);
  Owners& owners = entry->second;
  if (!is_new) return owners;
  const NodeId first = trace_.scopes[scope].first, end = trace_.scopes[scope].end;
  owners.has_prior = std::ranges::lower_bound(priors_, first) != std::ranges::lower_bound(priors_, end);
  auto next = std::ranges::lower_bound(observations_, std::pair(first, Units::Id{0}));
  for (; next != observations_.end() && next->first < end && !owners.has_several; ++next)
    owners.add(next->second);
  return owners;
}

}  // namespace stanc::factors
