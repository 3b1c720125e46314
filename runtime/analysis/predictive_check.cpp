#include "analysis/predictive_check.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include <fmt/format.h>

#include "analysis/convergence.hpp"
#include "analysis/pareto_smoothing.hpp"
#include "analysis/uniformity.hpp"
#include "graph/rng.hpp"

namespace stanc {
namespace {

constexpr std::size_t kShownReplicates = 40;
constexpr std::size_t kShownIntervals = 150;
/// With fewer, the data have no shape to compare.
constexpr std::size_t kFewestForShape = 8;
/// The fixed seeds of the choice of observations, and of the places within ties.
constexpr std::uint64_t kChoiceSeed = 0x63686f696365, kTieSeed = 0x74696573;

/// At random, since even steps could fall in with a pattern of the rows (Knuth's algorithm S).
std::vector<std::size_t> choose(std::size_t wanted, std::size_t count) {
  Rng rng(kChoiceSeed);
  std::vector<std::size_t> chosen;
  for (std::size_t k = 0; k < count && chosen.size() < wanted; ++k) {
    if (rng.uniform() * (count - k) < wanted - chosen.size()) chosen.push_back(k);
  }
  return chosen;
}

PredictedRange predicted_range(std::string label, double observed, std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  std::ranges::sort(values);
  PredictedRange range{std::move(label), observed, {0.05, 0.25, 0.5, 0.75, 0.95}};
  for (double& quantile : range.quantiles)
    quantile = values.empty() ? NAN : quantile_of_sorted(values, quantile);
  return range;
}

/// The first value of each bin, and one past the last. In a long range the bins widen as squares do.
std::vector<double> bin_starts(double lowest, double highest) {
  constexpr int kMostSingle = 50;
  constexpr int kWideBins = 28;
  const double span = highest - lowest + 1;
  std::vector<double> starts = {lowest};
  for (int bin = 1; starts.back() <= highest; ++bin) {
    const double widened = span > kMostSingle ? std::floor(span * bin * bin / (kWideBins * kWideBins)) : 0;
    starts.push_back(std::max(starts.back() + 1, lowest + widened));
  }
  return starts;
}

std::string bin_label(std::span<const double> starts, std::size_t bin) {
  if (bin == 0) return fmt::format("< {}", starts.front());
  if (bin == starts.size()) return fmt::format("> {}", starts.back() - 1);
  const double last = starts[bin] - 1;
  return starts[bin - 1] == last ? fmt::to_string(last) : fmt::format("{} to {}", starts[bin - 1], last);
}

/// What the shape of the PITs says, by the larger of their first two Legendre moments.
std::string_view pit_symptom(std::span<const std::size_t> ranks) {
  double shift = 0;
  double spread = 0;
  for (const std::size_t rank : ranks) {
    const double x = (2.0 * rank + 1) / (PredictiveCheck::kMaxPitRank + 1) - 1;
    shift += std::sqrt(3.0 / ranks.size()) * x;
    spread += std::sqrt(5.0 / ranks.size()) * (3 * x * x - 1) / 2;
  }
  if (std::max(std::abs(shift), std::abs(spread)) < 3)
    return "the predictions have another shape than the data";
  if (std::abs(shift) > std::abs(spread))
    return shift > 0 ? "most predictions are too low" : "most predictions are too high";
  return spread > 0 ? "most predictions are too narrow" : "most predictions are too wide";
}

}  // namespace

void ReplicateTally::Moments::add(double value) {
  const double step = value - mean;
  mean += step / ++count;
  squares += step * (value - mean);
  sum += value;
  zeros += value == 0;
  ones += value == 1;
  minimum = std::min(minimum, value);
  maximum = std::max(maximum, value);
}

ReplicateTally::ReplicateTally(std::string name, std::vector<Outcome> outcomes, std::size_t draws,
                               std::size_t most_kept)
    : name_(std::move(name)),
      outcomes_(std::move(outcomes)),
      draws_(draws),
      kept_(choose(most_kept, outcomes_.size())),
      position_of_(outcomes_.size(), static_cast<std::uint32_t>(kept_.size())),
      replicates_(kept_.size() * draws, NAN),
      moments_(draws) {
  for (std::uint32_t position = 0; position < kept_.size(); ++position)
    position_of_[kept_[position]] = position;
}

void ReplicateTally::add(std::size_t draw, std::size_t observation, double value) {
  moments_[draw].add(value);
  if (const std::size_t position = position_of_[observation]; position < kept_.size())
    replicates_[position * draws_ + draw] = value;
}

std::span<const double> ReplicateTally::replicates_of(std::size_t position) const {
  return std::span(replicates_).subspan(position * draws_, draws_);
}

void ReplicateTally::leave_out(std::size_t position, std::span<const double> log_likelihood) {
  if (!std::ranges::all_of(log_likelihood, [](double value) { return std::isfinite(value); })) return;
  std::vector<double> log_weights;
  for (const double value : log_likelihood) log_weights.push_back(-value);
  const double k = pareto_smooth(log_weights);
  const double pit = randomised_pit(outcomes_[kept_[position]], replicates_of(position), log_weights,
                                    Rng(kTieSeed, position).uniform());
  if (std::isnan(pit)) return;
  constexpr std::size_t kLast = PredictiveCheck::kMaxPitRank;
  pit_ranks_.push_back(std::min(static_cast<std::size_t>(pit * (kLast + 1)), kLast));
  unreliable_pits_ += k > reliable_pareto_k(draws_);
}

std::vector<TestStatistic> ReplicateTally::statistics(bool is_whole, bool is_binary) const {
  Moments actual;
  for (const Outcome& outcome : outcomes_) actual.add(outcome.lower);
  std::vector<TestStatistic> statistics;
  const auto add = [&](std::string name, const auto& of) {
    TestStatistic statistic{std::move(name), std::invoke(of, actual), {}, 0};
    for (const Moments& replicate : moments_) {
      const double value = std::invoke(of, replicate);
      if (std::isnan(replicate.sum) || std::isnan(value)) continue;
      statistic.replicated.push_back(value);
      statistic.share_above += value > statistic.observed ? 1 : value == statistic.observed ? 0.5 : 0;
    }
    // One that never varies, as the least of many counts, says nothing.
    if (std::ranges::all_of(statistic.replicated, [&](double value) { return value == statistic.observed; }))
      return;
    statistic.share_above /= statistic.replicated.size();
    statistics.push_back(std::move(statistic));
  };
  // The sum of whole numbers is exact, so equal means are ties.
  add("mean", [](const Moments& of) { return of.sum / of.count; });
  if (is_binary || actual.count < 2) return statistics;
  add("sd", [](const Moments& of) { return std::sqrt(of.squares / (of.count - 1)); });
  const auto recurs = [&](double Moments::*count) {
    return std::ranges::count_if(moments_, [&](const Moments& of) { return of.*count > 0; }) >
           std::ssize(moments_) / 10;
  };
  const bool has_zeros = recurs(&Moments::zeros) || (is_whole && actual.zeros > 0);
  if (has_zeros) add("share of zeros", [](const Moments& of) { return of.zeros / of.count; });
  if (!is_whole && recurs(&Moments::ones))
    add("share of ones", [](const Moments& of) { return of.ones / of.count; });
  if (!has_zeros || actual.minimum != 0) add("minimum", &Moments::minimum);
  add("maximum", &Moments::maximum);
  return statistics;
}

std::vector<PredictedRange> ReplicateTally::frequencies(std::span<const double> observed) const {
  const std::vector<double> starts = bin_starts(std::ranges::min(observed), std::ranges::max(observed));
  const auto bin_of = [&](double value) { return std::ranges::upper_bound(starts, value) - starts.begin(); };
  std::vector<double> actual(starts.size() + 1);
  std::vector<std::vector<double>> replicated(actual.size(), std::vector<double>(draws_));
  for (std::size_t position = 0; position < kept_.size(); ++position) {
    ++actual[bin_of(observed[position])];
    for (std::size_t draw = 0; const double value : replicates_of(position))
      ++replicated[bin_of(value)][draw++];
  }
  std::vector<PredictedRange> bins;
  for (std::size_t bin = 0; bin < actual.size(); ++bin) {
    // A data set that could not be drawn whole has no counts.
    for (std::size_t draw = 0; draw < draws_; ++draw) {
      if (std::isnan(moments_[draw].sum)) replicated[bin][draw] = NAN;
    }
    PredictedRange range = predicted_range(bin_label(starts, bin), actual[bin], std::move(replicated[bin]));
    const bool is_beyond = bin == 0 || bin == starts.size();
    if (!is_beyond || range.quantiles.back() > 0) bins.push_back(std::move(range));
  }
  return bins;
}

std::vector<PredictedRange> ReplicateTally::calibration(std::span<const double> observed) const {
  const double higher = std::ranges::max(observed);
  std::vector<std::pair<double, std::size_t>> by_chance;
  for (std::size_t position = 0; position < kept_.size(); ++position)
    by_chance.emplace_back(1.0 * std::ranges::count(replicates_of(position), higher) / draws_, position);
  std::ranges::sort(by_chance);
  const std::size_t groups = std::clamp<std::size_t>(kept_.size() / 15, 2, 10);
  std::vector<PredictedRange> ranges;
  for (std::size_t group = 0; group < groups; ++group) {
    const std::size_t first = group * kept_.size() / groups;
    const auto members = std::span(by_chance).subspan(first, (group + 1) * kept_.size() / groups - first);
    double actual = 0;
    std::vector<double> shares(draws_);
    for (const auto& [chance, position] : members) {
      actual += observed[position] == higher;
      for (std::size_t draw = 0; const double value : replicates_of(position))
        shares[draw++] += std::isnan(value) ? value : (value == higher) / static_cast<double>(members.size());
    }
    ranges.push_back(
        predicted_range(fmt::format("{:.3f} to {:.3f}", members.front().first, members.back().first),
                        actual / members.size(), std::move(shares)));
  }
  return ranges;
}

PredictiveCheck ReplicateTally::finish(const std::function<std::string(std::size_t)>& label) const {
  PredictiveCheck check{.name = name_,
                        .observations = outcomes_.size(),
                        .kept = kept_.size(),
                        .draws = draws_,
                        .pit_ranks = pit_ranks_,
                        .unreliable_pits = unreliable_pits_};
  check.censored = outcomes_.size() - std::ranges::count_if(outcomes_, &Outcome::is_exact);
  if (const auto failed =
          std::ranges::count_if(moments_, [](const Moments& of) { return std::isnan(of.sum); }))
    check.notes.push_back(
        fmt::format("{} of the {} replicates have values of NaN, which are left out.", failed, draws_));
  if (kept_.empty()) return check;
  std::vector<Outcome> outcomes;
  std::vector<double> observed;
  for (const std::size_t observation : kept_)
    observed.push_back(outcomes.emplace_back(outcomes_[observation]).lower);
  const auto is_whole_number = [](double value) { return std::isnan(value) || value == std::floor(value); };
  const bool is_whole = std::ranges::all_of(replicates_, is_whole_number) &&
                        std::ranges::all_of(observed, is_whole_number) &&
                        std::ranges::all_of(observed, [](double value) { return std::abs(value) < 0x1p50; });
  const auto [least, most] = std::ranges::minmax(observed);
  const bool is_binary =
      is_whole && most == least + 1 &&
      std::ranges::none_of(replicates_, [&](double value) { return value < least || value > most; });
  const bool has_shape = kept_.size() >= kFewestForShape;

  if (check.censored > 0 || (has_shape && !is_whole)) {
    for (const std::size_t draw : choose(kShownReplicates, draws_)) {
      std::vector<double>& replicate = check.replicates.emplace_back();
      for (std::size_t position = 0; position < kept_.size(); ++position)
        replicate.push_back(replicates_of(position)[draw]);
    }
  }
  if (check.censored > 0) {
    check.survival = survival_curve(outcomes);
    return check;
  }
  check.statistics = statistics(is_whole, is_binary);
  if (has_shape && !is_whole) check.observed = observed;
  if (has_shape && is_whole) check.frequencies = frequencies(observed);
  if (has_shape && is_binary) {
    check.calibration = calibration(observed);
    return check;
  }
  for (const std::size_t position : choose(kShownIntervals, kept_.size())) {
    const std::span<const double> values = replicates_of(position);
    check.intervals.push_back(
        predicted_range(label(kept_[position]), observed[position], {values.begin(), values.end()}));
  }
  return check;
}

Finding judge_predictions(const PredictiveCheck& check) {
  constexpr double kExtremeShare = 0.005;
  std::vector<std::string> symptoms;
  const double p_value =
      UniformityTest(check.pit_ranks.size(), PredictiveCheck::kMaxPitRank).p_value(check.pit_ranks);
  // Where importance sampling fails, it draws the PITs towards the middle.
  const bool trusts_pits = 20 * check.unreliable_pits <= check.pit_ranks.size();
  if (trusts_pits && p_value < 1 - PredictiveCheck::kPitProbability)
    symptoms.push_back(fmt::format("LOO-PIT leaves its band, because {}", pit_symptom(check.pit_ranks)));
  for (const TestStatistic& statistic : check.statistics) {
    const double share = std::max(statistic.share_above, 1 - statistic.share_above);
    if (share <= 1 - kExtremeShare) continue;
    symptoms.push_back(fmt::format(
        "the data's {} ({:.4g}) is {} than that of {:.4g}% of the replicates", statistic.name,
        statistic.observed, statistic.share_above > 0.5 ? "lower" : "higher", std::floor(1000 * share) / 10));
  }
  if (symptoms.empty()) {
    return {false, fmt::format("The predictive checks of {} show no misfit{}.", check.name,
                               trusts_pits ? "" : ", but too many Pareto k are high to judge by LOO-PIT")};
  }
  return {true, fmt::format("The model does not reproduce {}: {}.", check.name, fmt::join(symptoms, "; ")),
          "Look at the predictive checks. If the sampler has worked and what they miss matters, try another "
          "likelihood, more predictors or a scale that varies."};
}

}  // namespace stanc
