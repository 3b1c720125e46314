#include "workflow/calibration.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "analysis/uniformity.hpp"
#include "eval/bound_program.hpp"
#include "factors/weighted.hpp"
#include "graph/errors.hpp"
#include "io/text.hpp"
#include "parallel/threads.hpp"
#include "workflow/prior_draws.hpp"
#include "workflow/prior_model.hpp"

namespace stanc {
namespace {

struct Trial {
  /// None if the data could not be drawn, read or fitted.
  std::vector<std::size_t> ranks = {};
  std::string failure = {};
  bool has_mixed = true, has_diverged = false;
};

class Experiment {
 public:
  Experiment(std::shared_ptr<const checked::Program> program, const DataSet& data,
             const CalibrationSettings& settings)
      : settings_(settings),
        simulator_(std::move(program), data, {settings.observed, settings.seed, Past::Drawn}),
        factors_(
            factors::find_factors(simulator_.model(), {settings.observed, factors::DataBranches::Recorded})) {
    if (!simulator_.model().bound().ints().bounds.empty())
      throw factors::Underivable(
          "calibrate does not take int parameters. Sum them out in the program, or use simulate");
    simulator_.require_fixed_prior();
    if (simulator_.obstacle_to_data_sets() && factors_.trace.is_steered())
      throw factors::Underivable(*simulator_.obstacle_to_data_sets());
    prior_ = prior_model(factors_);
    // Ancestral drawing adds nodes, which a refit through the factors must not meet.
    factors::Factors spare =
        factors::find_factors(simulator_.model(), {settings.observed, factors::DataBranches::Recorded});
    Rng rng(settings.seed, 0);
    with_threads(settings.threads, [&] {
      truths_ = draw_from_prior(spare, *prior_, settings.simulations, rng, settings.progress);
    });
  }

  const factors::Factors& factors() const { return factors_; }
  const PriorDraws& truths() const { return truths_; }

  std::vector<std::string> quantities() const {
    std::vector<std::string> names;
    for (std::size_t k = 0; k < prior_->parameter_column_count(); ++k)
      names.push_back(display_name(prior_->columns()[k]));
    names.emplace_back("log likelihood");
    return names;
  }

  Trial run(std::size_t number) const try {
    Rng rng(settings_.seed, number + 1);
    const std::vector<double>& truth = truths_.points[number];
    std::vector<double> replicates(simulator_.replicator().elements().size());
    Replicator::Drawer(simulator_.replicator()).draw(truth, rng, replicates);
    const std::unique_ptr<CompiledModel> posterior = model_given(replicates);
    const IndependentDraws draws = settings_.sampler(*posterior, settings_.draws, rng);
    return {rank(*posterior, truth, draws.points, rng), {}, draws.has_mixed, draws.has_diverged};
  } catch (const EvaluationError& error) {
    return {.failure = error.what()};
  }

 private:
  std::unique_ptr<CompiledModel> model_given(Doubles replicates) const {
    if (!simulator_.obstacle_to_data_sets()) return simulator_.model_of(simulator_.data_set(replicates));
    factors::Weights weights{std::vector(factors_.observations.size(), 1.0), factors_.trace.data_values()};
    for (std::size_t k = 0; const ReplicatedElement& element : simulator_.replicator().elements())
      weights.data[element.input - factors_.trace.dimension] = replicates[k++];
    return factors::reweigh(factors_, weights);
  }

  /// Ties are broken at random.
  std::vector<std::size_t> rank(const Model& posterior, Doubles truth,
                                std::span<const std::vector<double>> points, Rng& rng) const {
    const std::unique_ptr<OutputWriter> writer = prior_->writer_of(Computation::OutputsBeforeTransformed);
    const std::unique_ptr<LogDensity> whole = posterior.log_density(true), prior = prior_->log_density(true);
    std::vector<double> gradient(truth.size());
    const auto quantities_at = [&](Doubles point) {
      std::vector<double> values(prior_->parameter_column_count());
      writer->write(point, values, {});
      values.push_back(whole->gradient(point, gradient, nullptr) - prior->gradient(point, gradient, nullptr));
      return values;
    };
    const std::vector<double> true_values = quantities_at(truth);
    if (!std::isfinite(true_values.back()))
      throw EvaluationError("the data have no density at the parameters that gave them");
    std::vector<std::size_t> ranks(true_values.size()), ties(true_values.size());
    for (const std::vector<double>& point : points) {
      const std::vector<double> values = quantities_at(point);
      for (std::size_t k = 0; k < values.size(); ++k) {
        // Elements that a constraint fixes may differ by rounding.
        const bool is_tie = std::abs(values[k] - true_values[k]) <= 1e-14 * std::abs(true_values[k]);
        is_tie ? ++ties[k] : ranks[k] += values[k] < true_values[k] ? 1 : 0;
      }
    }
    for (std::size_t k = 0; k < ranks.size(); ++k) ranks[k] += rng() % (ties[k] + 1);
    return ranks;
  }

  const CalibrationSettings& settings_;
  Simulator simulator_;
  factors::Factors factors_;
  std::unique_ptr<CompiledModel> prior_;
  PriorDraws truths_;
};

/// What the form of uneven ranks says of the posterior: by their mean, or else by their spread.
std::string_view describe_fault(std::span<const std::size_t> ranks, std::size_t max_rank) {
  double location = 0, spread = 0;
  for (const std::size_t rank : ranks) {
    const double centred = (static_cast<double>(rank) + 0.5) / static_cast<double>(max_rank + 1) - 0.5;
    location += centred * std::sqrt(12.0);
    spread += (centred * centred - 1.0 / 12) * std::sqrt(180.0);
  }
  if (std::abs(location) > std::abs(spread)) return location > 0 ? "draws too low" : "draws too high";
  return spread > 0 ? "draws too narrow" : "draws too wide";
}

void judge_ranks(Calibration& calibration, const CalibrationSettings& settings) {
  RankPlots& plots = calibration.ranks;
  // By Bonferroni's inequality, whatever the dependence between the quantities.
  const double level = settings.false_alarm_rate / static_cast<double>(plots.quantities.size());
  plots.band_probability = 1 - level;
  const UniformityTest test(plots.quantities.front().ranks.size(), plots.max_rank);
  calibration.p_values.resize(plots.quantities.size());
  for_each_on_threads(settings.threads, plots.quantities.size(), [&](std::size_t k) {
    calibration.p_values[k] = test.p_value(plots.quantities[k].ranks);
  });
  std::vector<Suspect> suspects;
  for (std::size_t k = 0; RankedQuantity & quantity : plots.quantities) {
    const double p_value = calibration.p_values[k++];
    quantity.is_problem = p_value < level;
    if (!quantity.is_problem) continue;
    quantity.remark = describe_fault(quantity.ranks, plots.max_rank);
    suspects.push_back({-p_value, fmt::format("{} ({})", quantity.name, quantity.remark)});
  }
  if (suspects.empty()) {
    plots.findings.push_back(
        {false, "The ranks of every parameter and of the log likelihood are compatible with uniform ones."});
  } else {
    plots.findings.push_back({true,
                              fmt::format("The ranks are not uniform for {}.", count_and_worst(suspects)),
                              "The draws are not from the posterior. Fit a data set from simulate "
                              "--data-sets, and see what diagnose says of it."});
  }
}

void judge_trials(std::span<const Trial> trials, const PriorDraws& truths, std::vector<Finding>& findings) {
  const auto has_failed = [](const Trial& trial) { return trial.ranks.empty(); };
  const auto report = [&](std::size_t count, bool is_problem, std::string_view text, std::string advice) {
    if (count > 0)
      findings.push_back(
          {is_problem, fmt::format("{} of {} {}", count, trials.size(), text), std::move(advice)});
  };
  const std::size_t failed = std::ranges::count_if(trials, has_failed);
  const std::size_t unmixed = std::ranges::count(trials, false, &Trial::has_mixed);
  constexpr std::size_t kTolerated = 10;  // One in so many.
  if (failed > 0) {
    report(failed, failed * kTolerated > trials.size(),
           "simulations were left out. The first: " + std::ranges::find_if(trials, has_failed)->failure,
           "Narrow the priors, so that they give only data that the program accepts.");
  }
  report(unmixed, unmixed * kTolerated > trials.size(), "fits did not mix.",
         "Their ranks may be uneven for that reason alone. Narrow the priors, or reparameterise.");
  report(std::ranges::count(trials, true, &Trial::has_diverged), false, "fits had divergences.", "");
  if (!truths.has_mixed)
    findings.push_back(
        {true, "The chains that drew from the prior did not mix.", "See sample --prior-only."});
}

}  // namespace

Calibration calibrate(std::shared_ptr<const checked::Program> program, const DataSet& data,
                      const CalibrationSettings& settings) {
  const Experiment experiment(std::move(program), data, settings);
  std::vector<Trial> trials(settings.simulations);
  std::atomic<std::size_t> done = 0;
  for_each_on_threads(settings.threads, trials.size(), [&](std::size_t number) {
    trials[number] = experiment.run(number);
    if (settings.progress) settings.progress("Fitting simulated data", ++done, trials.size());
  });

  Calibration calibration{
      {.title = {}, .verdict = {}, .max_rank = settings.draws}, {}, describe_prior(experiment.factors())};
  RankPlots& plots = calibration.ranks;
  for (std::string& name : experiment.quantities()) plots.quantities.push_back({std::move(name), {}});
  for (const Trial& trial : trials) {
    for (std::size_t k = 0; k < trial.ranks.size(); ++k) plots.quantities[k].ranks.push_back(trial.ranks[k]);
  }
  const std::size_t ranked = plots.quantities.front().ranks.size();
  if (ranked == 0)
    throw EvaluationError("no simulation could be fitted. The first:\n" + trials.front().failure);
  judge_ranks(calibration, settings);
  const bool is_uniform = !has_problem(plots.findings);
  judge_trials(trials, experiment.truths(), plots.findings);
  plots.verdict = fmt::format("Calibration {} in {}.",
                              !is_uniform                   ? "failed"
                              : has_problem(plots.findings) ? "is in doubt"
                                                            : "passed",
                              count_of(ranked, "simulation"));
  return calibration;
}

}  // namespace stanc
