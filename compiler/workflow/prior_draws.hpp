// Independent draws from a model's prior.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "factors/factors.hpp"
#include "workflow/independent_draws.hpp"

namespace stanc {

struct PriorDraws : IndependentDraws {
  /// If false, NUTS made them.
  bool is_ancestral = false;
  /// Ancestral draws that were made again, since a double cannot hold them.
  std::size_t overflows = 0;
};

/// Where the prior is a product of built-in distributions without a circle, it draws each parameter after
/// those that it depends on. `prior` is prior_model(factors). It adds nodes to the trace.
PriorDraws draw_from_prior(factors::Factors& factors, const CompiledModel& prior, std::size_t count, Rng& rng,
                           const ReportProgress& progress = {});

}  // namespace stanc
