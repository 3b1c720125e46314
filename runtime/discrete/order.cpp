#include "discrete/order.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <unordered_map>

namespace stanc::discrete {
namespace {

/// The ints that are left, each with its neighbours.
class Neighbourhoods {
 public:
  explicit Neighbourhoods(const Ints& ints) : ints_(ints) {}

  void tie(const Scope& scope, Site site) {
    for (const Int each : scope) {
      const auto [entry, is_new] = members_.try_emplace(each, Member{log_size(each), site});
      Member& member = entry->second;
      const std::int64_t before = member.log_table;
      for (const Int other : scope) {
        if (other != each && member.neighbours.try_emplace(other, site).second)
          member.log_table += log_size(other);
      }
      if (is_new || member.log_table != before) requeue(each, before);
    }
  }

  std::vector<Step> eliminate_all() {
    std::vector<Step> steps;
    while (!queue_.empty()) {
      const Int summed = queue_.extract(queue_.begin()).value().second;
      const Member member = std::move(members_.extract(summed).mapped());
      Step& step = steps.emplace_back(Step{summed, {}});
      for (const auto& [other, site] : member.neighbours) step.given.push_back(other);
      const Site site = member.neighbours.empty() ? member.site : member.neighbours.rbegin()->second;
      if (ints_.combinations(step.given) * ints_.combinations({summed}) > kLargestTable) {
        step.given.insert(std::ranges::lower_bound(step.given, summed), summed);
        throw TooManyValues{step.given, site};
      }
      for (const Int other : step.given) {
        Member& neighbour = members_.at(other);
        neighbour.neighbours.erase(summed);
        neighbour.log_table -= log_size(summed);
        requeue(other, neighbour.log_table + log_size(summed));
      }
      tie(step.given, site);
    }
    return steps;
  }

 private:
  struct Member {
    std::int64_t log_table;
    Site site;
    /// With the term that tied each.
    std::map<Int, Site> neighbours = {};
  };

  /// In fixed point, so that equal tables stay equal.
  std::int64_t log_size(Int each) const {
    return std::llround(0x1p20 * std::log2(ints_.bounds[each].size()));
  }

  void requeue(Int each, std::int64_t before) {
    queue_.erase({before, each});
    queue_.emplace(members_.at(each).log_table, each);
  }

  const Ints& ints_;
  std::unordered_map<Int, Member> members_;
  std::set<std::pair<std::int64_t, Int>> queue_;
};

}  // namespace

std::vector<Step> choose_order(const Ints& ints, std::span<const Tie> ties) {
  Neighbourhoods neighbourhoods(ints);
  for (const auto& [scope, site] : ties) neighbourhoods.tie(scope, site);
  return neighbourhoods.eliminate_all();
}

}  // namespace stanc::discrete
