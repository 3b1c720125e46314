#include <fmt/format.h>

#include "analysis/report/page.hpp"
#include "analysis/report/sections.hpp"
#include "io/text.hpp"

namespace stanc::report {
namespace {

std::string ranges_json(std::span<const PredictedRange> ranges) {
  std::vector<std::string> items;
  for (const PredictedRange& range : ranges) {
    items.push_back(object({{"label", json_text(range.label)},
                            {"observed", number(range.observed)},
                            {"quantiles", numbers(range.quantiles)}}));
  }
  return list(items);
}

std::string statistics_json(std::span<const TestStatistic> statistics) {
  constexpr std::size_t kMostValues = 2000;
  std::vector<std::string> items;
  for (const TestStatistic& statistic : statistics) {
    items.push_back(object(
        {{"name", json_text(statistic.name)},
         {"observed", number(statistic.observed)},
         {"share", number(statistic.share_above)},
         {"values", numbers(statistic.replicated, stride_for(statistic.replicated.size(), kMostValues))}}));
  }
  return list(items);
}

std::string pit_json(const PredictiveCheck& check) {
  if (check.pit_ranks.empty()) return "null";
  const UniformityTest test(check.pit_ranks.size(), PredictiveCheck::kMaxPitRank);
  return object({{"band", band_json(test, PredictiveCheck::kPitProbability)},
                 {"below", counts(test.counts_below(check.pit_ranks))},
                 {"unreliable", fmt::to_string(check.unreliable_pits)}});
}

std::string check_json(const PredictiveCheck& check) {
  std::vector<std::string> replicates;
  for (const std::vector<double>& replicate : check.replicates) replicates.push_back(numbers(replicate));
  std::vector<std::string> survival;
  for (const SurvivalPoint& point : check.survival)
    survival.push_back(object({{"x", number(point.value)}, {"y", number(point.share_above, 4)}}));
  return object({{"name", json_text(check.name)},
                 {"replicatedBy", json_text(check.replicated_by)},
                 {"observations", fmt::to_string(check.observations)},
                 {"kept", fmt::to_string(check.kept)},
                 {"censored", fmt::to_string(check.censored)},
                 {"draws", fmt::to_string(check.draws)},
                 {"notes", texts(check.notes)},
                 {"statistics", statistics_json(check.statistics)},
                 {"replicates", list(replicates)},
                 {"observed", numbers(check.observed)},
                 {"survival", list(survival)},
                 {"frequencies", ranges_json(check.frequencies)},
                 {"calibration", ranges_json(check.calibration)},
                 {"intervals", ranges_json(check.intervals)},
                 {"pit", pit_json(check)}});
}

}  // namespace

std::string predictive_json(std::span<const PredictiveCheck> checks) {
  std::vector<std::string> items;
  for (const PredictiveCheck& check : checks) items.push_back(check_json(check));
  return list(items);
}

}  // namespace stanc::report
