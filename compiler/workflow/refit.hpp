// Sampling a variant of a fit's model, in memory.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "eval/compile.hpp"
#include "inference/sampler_settings.hpp"
#include "io/draws.hpp"
#include "workflow/posterior_points.hpp"

namespace stanc {

struct RefitSettings {
  /// Its `draws` are not used: a refit keeps as many as the fit has.
  SamplerSettings sampler = {};
  int thin = 1;
  std::uint32_t seed = 1;
  /// If set, the chains call it before each iteration, from their own threads.
  std::function<void()> on_iteration = {};

  /// With what the settings of one of a fit's chains show that the posterior needs.
  static RefitSettings like(const Chain& chain, std::uint32_t seed);
};

/// By the standards of a fit.
struct RefitVerdict {
  bool has_converged = true;
  /// What the diagnostics found, in sentences. Divergences alone leave it converged.
  std::string problems = {};
};

struct Refit {
  PosteriorPoints points;
  RefitVerdict verdict;
};

/// Starts from some draws of `fit`, whose coordinates the model shares. Chains that have not converged run
/// on, up to four times as long. Each `number` has its own random numbers. Throws EvaluationError if sampling
/// fails.
Refit refit(const CompiledModel& model, const PosteriorPoints& fit, const RefitSettings& settings,
            std::uint64_t number);

}  // namespace stanc
