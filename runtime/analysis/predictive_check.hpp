// Posterior predictive checks and LOO-PIT (Gabry, Simpson, Vehtari, Betancourt and Gelman 2019).
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "analysis/diagnostics.hpp"
#include "analysis/outcomes.hpp"

namespace stanc {

struct TestStatistic {
  std::string name;
  double observed;
  std::vector<double> replicated;
  /// The share of replicates above the data. Ties count half.
  double share_above;
};

/// The 5%, 25%, 50%, 75% and 95% quantiles over replicates, beside what the data have.
struct PredictedRange {
  std::string label;
  double observed;
  std::array<double, 5> quantiles;
};

/// How the data of one variable compare with their replicates. Displays that do not suit it are empty.
struct PredictiveCheck {
  static constexpr std::size_t kMaxPitRank = 99;
  /// The chance that a right model's LOO-PIT stays within its band.
  static constexpr double kPitProbability = 0.99;

  std::string name;
  /// The variable that holds the replicates, or empty if they are drawn from the model block.
  std::string replicated_by = {};
  /// Statistics use all observations, and everything else those that are kept.
  std::size_t observations = 0, kept = 0, censored = 0, draws = 0;
  std::vector<std::string> notes = {};
  /// False if even a right model's replicates may differ from the data.
  bool should_match = true;

  std::vector<TestStatistic> statistics = {};
  /// A few data sets, for continuous or censored outcomes; and the data, if none is censored.
  std::vector<std::vector<double>> replicates = {};
  std::vector<double> observed = {};
  /// For censored outcomes.
  std::vector<SurvivalPoint> survival = {};
  /// For whole numbers, how often each value or range of values occurs.
  std::vector<PredictedRange> frequencies = {};
  /// For two values, the share of the higher one among observations that have about the same chance of it.
  std::vector<PredictedRange> calibration = {};
  /// Some observations, one by one.
  std::vector<PredictedRange> intervals = {};
  /// Hundredths of LOO-PIT, and how many of them rest on too high a Pareto k.
  std::vector<std::size_t> pit_ranks = {};
  std::size_t unreliable_pits = 0;
};

/// Gathers replicates in any order. It keeps those of a random choice of observations, and running statistics
/// of all.
class ReplicateTally {
 public:
  static constexpr std::size_t kMostKept = 2000;

  ReplicateTally(std::string name, std::vector<Outcome> outcomes, std::size_t draws,
                 std::size_t most_kept = kMostKept);

  /// Ascending positions in `outcomes`.
  const std::vector<std::size_t>& kept() const { return kept_; }
  /// Threads may add different draws at once. NaN stands for a replicate that could not be drawn.
  void add(std::size_t draw, std::size_t observation, double value);
  /// After all replicates, gives kept()[position] its LOO-PIT, from its log likelihood at the same draws.
  void leave_out(std::size_t position, std::span<const double> log_likelihood);
  /// `label` names an observation.
  PredictiveCheck finish(const std::function<std::string(std::size_t)>& label) const;

 private:
  /// Of one data set, updated value by value.
  struct Moments {
    double count = 0, mean = 0, squares = 0, sum = 0, zeros = 0, ones = 0, minimum = INFINITY,
           maximum = -INFINITY;
    void add(double value);
  };

  std::span<const double> replicates_of(std::size_t position) const;
  std::vector<TestStatistic> statistics(bool is_whole, bool is_binary) const;
  std::vector<PredictedRange> frequencies(std::span<const double> observed) const;
  std::vector<PredictedRange> calibration(std::span<const double> observed) const;

  std::string name_;
  std::vector<Outcome> outcomes_;
  std::size_t draws_;
  std::vector<std::size_t> kept_;
  /// For each observation, its position in kept_, or the size of that.
  std::vector<std::uint32_t> position_of_;
  /// Kept observation after kept observation.
  std::vector<double> replicates_;
  std::vector<Moments> moments_;
  std::vector<std::size_t> pit_ranks_;
  std::size_t unreliable_pits_ = 0;
};

/// Whether the data could be one of the replicates, by LOO-PIT and the test statistics.
Finding judge_predictions(const PredictiveCheck& check);

}  // namespace stanc
