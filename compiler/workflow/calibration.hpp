// Simulation-based calibration (Talts et al. 2018; Modrák et al. 2023): if parameters are drawn from the
// prior and data from them, their ranks among draws from the posterior are uniform.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "analysis/report/rank_plots.hpp"
#include "workflow/independent_draws.hpp"
#include "workflow/simulator.hpp"

namespace stanc {

struct CalibrationSettings {
  using Sampler = std::function<IndependentDraws(const Model& posterior, std::size_t count, Rng& rng)>;

  std::size_t simulations = 200;
  /// The draws from each posterior, and so the highest rank.
  std::size_t draws = 99;
  /// The most that a right sampler may fail, over all quantities together.
  double false_alarm_rate = 0.01;
  /// As in FactorOptions.
  std::vector<std::string> observed = {};
  std::uint64_t seed = 0;
  /// It makes no difference to the result.
  int threads = 1;
  /// What is tested. Threads call it at the same time.
  Sampler sampler = [](const Model& posterior, std::size_t count, Rng& rng) {
    return draw_by_nuts(posterior, count, rng);
  };
  ReportProgress progress = {};
};

struct Calibration {
  /// The parameters, and last the log likelihood.
  RankPlots ranks;
  /// For each of those, the chance that uniform ranks stray as far.
  std::vector<double> p_values;
  /// As describe_prior() gives them.
  std::vector<std::string> notes;
};

/// The outcomes may be missing from `data`. Throws Underivable if the model cannot be simulated, or if its
/// prior depends on the outcomes.
Calibration calibrate(std::shared_ptr<const checked::Program> program, const DataSet& data,
                      const CalibrationSettings& settings);

}  // namespace stanc
