#include "inference/approximate/comparison.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <optional>

#include "graph/errors.hpp"
#include "inference/initialisation.hpp"
#include "inference/markov_chain.hpp"
#include "parallel/threads.hpp"

namespace stanc {
namespace {

using Eigen::ArrayXd;
using Eigen::Index;
using Eigen::VectorXd;

constexpr int kChainsFromDraws = 4;
constexpr int kMostChains = 12;
/// A chain from a draw runs further stretches while it mixes slowly, since it would then miss tails too.
constexpr int kStretch = 150;
constexpr int kMostStretches = 8;
constexpr double kEnoughEffectiveDraws = 75;
constexpr int kMostDepth = 8;
constexpr int kApproximateDraws = 600;

/// Each random start is another chance to find a mode, so a model with quick gradients gets more.
struct Effort {
  int random_starts;
  /// It ends far sooner unless the posterior is hard or large.
  int warmup;

  static Effort for_gradient(double nanoseconds) {
    if (nanoseconds < 2e3) return {kMostChains - kChainsFromDraws, 400};
    return nanoseconds < 50e3 ? Effort{4, 400} : Effort{2, 100};
  }
};

/// Gives what is compared at a point: its coordinates, and then the columns of the parameters and transformed
/// parameters. What the program rejects is NaN.
class Observer {
 public:
  Observer(const Model& model, Rng rng)
      : writer_(model.output_writer()),
        rng_(rng),
        row_(model.columns().size()),
        compared_(std::min(row_.size(), model.parameter_column_count() + model.transformed_column_count())) {}

  ArrayXd operator()(Doubles point) {
    try {
      writer_->write(point, row_, {&rng_});
    } catch (const Rejection&) {
      // The row holds as much as could be computed.
    }
    ArrayXd values(point.size() + compared_);
    std::copy_n(row_.begin(), compared_, std::ranges::copy(point, values.data()).out);
    return values;
  }

 private:
  std::unique_ptr<OutputWriter> writer_;
  Rng rng_;
  std::vector<double> row_;
  std::size_t compared_;
};

/// The sums of the first four powers of each value's distance from a centre that all samples share.
struct PowerSums {
  explicit PowerSums(Index size) { sums.fill(ArrayXd::Zero(size)); }

  void add(const ArrayXd& distance) {
    ++count;
    ArrayXd power = distance;
    for (ArrayXd& sum : sums) {
      sum += power;
      power *= distance;
    }
  }
  void add(const PowerSums& other) {
    count += other.count;
    for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += other.sums[k];
  }

  double mean(Index i) const { return sums[0][i] / count; }
  double variance(Index i) const { return std::max(0.0, sums[1][i] / count - mean(i) * mean(i)); }
  double kurtosis(Index i) const {
    const double m = mean(i);
    const double fourth =
        (sums[3][i] - 4 * m * sums[2][i] + 6 * m * m * sums[1][i]) / count - 3 * m * m * m * m;
    return fourth / (variance(i) * variance(i));
  }

  double count = 0;
  std::array<ArrayXd, 4> sums;
};

struct ShortRun {
  ShortRun(Index values, Doubles start)
      : draws(values), position(to_vector(start)), squared_jumps(ArrayXd::Zero(position.size())) {}

  void add(const Target::Image& draw, const ArrayXd& distance) {
    draws.add(distance);
    total_log_density += draw.log_density;
    squared_jumps += (to_vector(draw.position) - position).array().square();
    position = to_vector(draw.position);
  }

  /// Over the coordinates, taking each as autoregressive of order one.
  double fewest_effective_draws() const {
    double correlation = 0;
    for (Index i = 0; i < position.size(); ++i)
      correlation = std::max(correlation, 1 - squared_jumps[i] / (2 * draws.count * draws.variance(i)));
    return draws.count * (1 - correlation) / (1 + correlation);
  }

  /// Of the region that it explored, up to a constant, as if that were a normal with independent coordinates.
  double log_mass() const {
    double total = total_log_density / draws.count;
    for (Index i = 0; i < position.size(); ++i) total += std::log(draws.variance(i)) / 2;
    return total;
  }

  /// Whether in some coordinate its draws are typically over three sds from the mean of `others`.
  bool goes_beyond(const PowerSums& others) const {
    for (Index i = 0; i < position.size(); ++i) {
      if (draws.variance(i) + std::pow(draws.mean(i) - others.mean(i), 2) > 9 * others.variance(i))
        return true;
    }
    return false;
  }

  PowerSums draws;
  double total_log_density = 0;
  int divergences = 0;
  VectorXd position;
  ArrayXd squared_jumps;
};

/// Runs job(first) to job(last - 1), side by side if there are threads to spare.
void fork_each(int first, int last, const std::function<void(int)>& job) {
  if (last - first == 1) return job(first);
  const int middle = (first + last) / 2;
  fork_join([&] { fork_each(first, middle, job); }, [&] { fork_each(middle, last, job); });
}

class Comparer {
 public:
  Comparer(const Model& model, const PointSource& approximation, std::uint64_t seed, const Listener& listener)
      : model_(model),
        approximation_(approximation),
        seed_(seed),
        listener_(listener),
        dimension_(static_cast<Index>(model.dimension())),
        effort_(Effort::for_gradient(model.log_density(true)->cost())) {
    Rng rng(seed, kMostChains);
    Observer observe(model, rng);
    VectorXd point;
    approximation(rng, point);
    centre_ = observe(view(point));
    own_ = PowerSums(centre_.size());
    for (int draw = 0; draw < kApproximateDraws; ++draw) {
      approximation(rng, point);
      own_.add(observe(view(point)) - centre_);
    }
  }

  Quality::Comparison compare() const {
    const std::vector<ShortRun> runs = runs_that_matter();
    if (runs.empty()) return {};
    PowerSums pooled(centre_.size());
    double divergences = 0;
    for (const ShortRun& run : runs) {
      pooled.add(run.draws);
      divergences += run.divergences;
    }
    Quality::Comparison result{.rhat = highest_rhat(runs, pooled),
                               .divergent_share = divergences / pooled.count};
    find_discrepancies(pooled, result);
    return result;
  }

 private:
  /// Nothing if the chain cannot start, or meets an error.
  std::optional<ShortRun> run_chain(int index) const try {
    Rng rng(seed_, index);
    SamplerSettings settings{.warmup = effort_.warmup, .max_depth = kMostDepth};
    std::optional<std::vector<double>> start;
    if (index < kChainsFromDraws) {
      start = usable_draw(rng);
      // Given a metric, warmup starts where the chain is and does not climb.
      std::vector<double>& scales = settings.initial_metric.emplace().scales;
      for (Index i = 0; i < dimension_; ++i) scales.push_back(std::sqrt(own_.variance(i)));
    } else {
      start = random_start(index);
    }
    if (!start) return std::nullopt;

    MarkovChain chain(model_, settings, ChainState::starting_at(*start, settings, rng));
    int iteration = 0;
    const auto advance = [&] {
      if (listener_.progress) listener_.progress("checking with NUTS, iteration", ++iteration);
      return chain.advance();
    };
    while (chain.warming_up()) advance();
    Observer observe(model_, rng);
    ShortRun run(centre_.size(), chain.draw().position);
    for (int stretch = 0; stretch < (index < kChainsFromDraws ? kMostStretches : 1); ++stretch) {
      for (int count = 0; count < kStretch; ++count) {
        run.divergences += advance().divergent;
        const Target::Image draw = chain.draw();
        run.add(draw, observe(draw.position) - centre_);
      }
      if (run.fewest_effective_draws() >= kEnoughEffectiveDraws) break;
    }
    return run;
  } catch (const EvaluationError&) {
    return std::nullopt;
  }

  std::optional<std::vector<double>> usable_draw(Rng& rng) const {
    constexpr int kMostTries = 100;
    const Objective objective = objective_of(model_, true, {});
    VectorXd point;
    for (int tries = 0; tries < kMostTries; ++tries) {
      approximation_(rng, point);
      if (Evaluation::of(objective, point).usable()) return std::vector(point.begin(), point.end());
    }
    return std::nullopt;
  }

  /// Starts come in pairs that mirror each other, so that modes which differ by a sign or by labels are both
  /// found.
  std::vector<double> random_start(int index) const {
    Rng rng(seed_, kMostChains + 1 + index / 2);
    std::vector<double> start = find_start(model_, *model_.log_density(true), {}, rng);
    if (index % 2 == 0) return start;
    const Evaluation mirrored = Evaluation::of(objective_of(model_, true, {}), -to_vector(start));
    return mirrored.usable() ? std::vector(mirrored.point.begin(), mirrored.point.end()) : start;
  }

  /// The chains from draws, and those from random starts that show something more: a region beyond them whose
  /// mass is not negligible. Empty unless every chain from a draw ran.
  std::vector<ShortRun> runs_that_matter() const {
    const int chains = kChainsFromDraws + effort_.random_starts;
    std::vector<std::optional<ShortRun>> runs(chains);
    fork_each(0, chains, [&](int index) { runs[index] = run_chain(index); });
    std::vector<ShortRun> kept;
    PowerSums known(centre_.size());
    double least_mass = std::numeric_limits<double>::infinity();
    const double margin = 15 + std::sqrt(dimension_);
    for (int index = 0; index < chains; ++index) {
      std::optional<ShortRun>& run = runs[index];
      if (index < kChainsFromDraws) {
        if (!run) return {};
        known.add(run->draws);
        least_mass = std::min(least_mass, run->log_mass());
      } else if (!run || !run->goes_beyond(known) || run->log_mass() < least_mass - margin) {
        continue;
      }
      kept.push_back(std::move(*run));
    }
    return kept;
  }

  double highest_rhat(const std::vector<ShortRun>& runs, const PowerSums& pooled) const {
    const auto chains = static_cast<double>(runs.size());
    double highest = 1;
    for (Index i = 0; i < dimension_; ++i) {
      double within = 0;
      for (const ShortRun& run : runs) within += run.draws.variance(i) * run.draws.count / pooled.count;
      if (!(within > 0)) return std::numeric_limits<double>::infinity();
      const double between = (pooled.variance(i) - within) * chains / (chains - 1);
      highest = std::max(highest, std::sqrt(1 + between / within));
    }
    return highest;
  }

  /// A transform can give a column tails that make its sd hard to estimate, even where the approximation is
  /// exact. This is twice what they add to the standard error of the log of the ratio.
  double allowance(Index i, const PowerSums& pooled) const {
    if (i < dimension_) return 0;
    const double kurtosis = std::max({3.0, own_.kurtosis(i), pooled.kurtosis(i)});
    // For squares, a chain's draws are worth about half as many independent ones.
    return (std::sqrt(kurtosis - 1) - std::sqrt(2)) * std::sqrt(1 / own_.count + 2 / pooled.count);
  }

  /// Whether a few draws make up most of a column's variance, or rounding does.
  bool has_no_useful_sd(Index i, const PowerSums& pooled) const {
    constexpr double kMostKurtosis = 50;
    return i >= dimension_ && !(own_.kurtosis(i) < kMostKurtosis && pooled.kurtosis(i) < kMostKurtosis &&
                                std::sqrt(pooled.variance(i)) > 1e-12 * std::abs(centre_[i]));
  }

  void find_discrepancies(const PowerSums& pooled, Quality::Comparison& result) const {
    std::pair<double, Index> worst_mean = {0, 0};
    std::pair<double, Index> worst_spread = {0, 0};
    for (Index i = 0; i < centre_.size(); ++i) {
      if (has_no_useful_sd(i, pooled)) continue;
      const double own = own_.variance(i);
      const double theirs = pooled.variance(i);
      worst_mean = std::max(worst_mean,
                            {std::abs(own_.mean(i) - pooled.mean(i)) / std::sqrt(std::max(own, theirs)), i});
      worst_spread = std::max(worst_spread, {std::abs(std::log(own / theirs)) / 2 - allowance(i, pooled), i});
    }
    const auto [log_ratio, i] = worst_spread;
    result.mean_error = {worst_mean.first, name_of(worst_mean.second)};
    result.sd_ratio = {std::exp(own_.variance(i) < pooled.variance(i) ? -log_ratio : log_ratio), name_of(i)};
  }

  std::string name_of(Index i) const {
    return i < dimension_ ? "unconstrained " + model_.parameter_at(i) : model_.columns()[i - dimension_];
  }

  const Model& model_;
  const PointSource& approximation_;
  std::uint64_t seed_;
  const Listener& listener_;
  Index dimension_;
  Effort effort_;
  ArrayXd centre_;
  /// Of the approximation's draws.
  PowerSums own_{0};
};

}  // namespace

Quality compare_with_nuts(Quality quality, const Model& model, const PointSource& approximation, Rng& rng,
                          const Listener& listener) {
  if (!(quality.pareto_k <= Quality::kMostReliableK)) return quality;
  try {
    quality.nuts = Comparer(model, approximation, rng(), listener).compare();
  } catch (const EvaluationError&) {
    // The draws that were asked for are sound, and go out as unconfirmed.
  }
  return quality;
}

}  // namespace stanc
