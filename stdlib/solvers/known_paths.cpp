#include "solvers/known_paths.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "graph/errors.hpp"

namespace stanc::solvers {
namespace {

/// In nodes, of which an entry's own memory counts as kOverhead.
constexpr std::size_t kMostWeight = 1 << 21;
constexpr std::size_t kOverhead = 256;
/// To either side.
constexpr std::size_t kFarthestLook = 6;
constexpr std::size_t kFarthestFirstLook = 200;

}  // namespace

void KnownPaths::begin() {
  present_ = first_;
  is_first_ = true;
}

bool KnownPaths::seek(Doubles inputs) {
  const auto moves_to = [&](std::size_t index) {
    if (index >= entries_.size() || !entries_[index]->conditions.hold_for(inputs)) return false;
    present_ = index;
    return true;
  };
  for (std::size_t away = 0; away < (is_first_ ? kFarthestFirstLook : kFarthestLook); ++away) {
    if (moves_to(present_ + 1 + away) || (away <= present_ && moves_to(present_ - away))) return true;
  }
  return false;
}

void KnownPaths::keep(Entry entry) {
  const Recording* const steepness = entry.switches->character.steepness.get();
  const std::size_t weight = kOverhead + entry.conditions.weight() +
                             entry.switches->recording.graph->weight() +
                             (steepness != nullptr ? steepness->graph->weight() : 0);
  if (weight_ + weight > kMostWeight) *this = {};
  weight_ += weight;
  present_ = std::min(present_ + 1, entries_.size());
  entries_.insert(entries_.begin() + static_cast<std::ptrdiff_t>(present_),
                  std::make_shared<const Entry>(std::move(entry)));
}

std::shared_ptr<const Switches> KnownPaths::switches_for(const Outline& outline, Doubles inputs,
                                                         std::size_t state_count) {
  if (!seek(inputs)) {
    Path path = outline.follow(inputs);
    std::optional<PathConditions> conditions;
    try {
      if (path.shows_every_decision) conditions.emplace(path.recording, inputs);
    } catch (const EvaluationError&) {
      // A block after the last decision has failed. The solver will meet that too, if it comes here.
    }
    if (conditions) path.implied = conditions->take_implied();
    auto switches = std::make_shared<const Switches>(find_switches(std::move(path), state_count));
    if (!conditions) return switches;
    keep({std::move(*conditions), std::move(switches)});
  }
  if (std::exchange(is_first_, false)) first_ = present_;
  return entries_[present_]->switches;
}

}  // namespace stanc::solvers
