// The numbers of each part of a fit's page, in JSON. The script of the same name in page/ draws them.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "analysis/report/report.hpp"

namespace stanc::report {

/// The sampler's own columns, and each chain's settings.
Draws read_sampler(FitFiles& files);
/// Those of `chosen` are kept nearly whole, and the model's other columns share a fixed room.
std::string draws_json(FitFiles& files, const Draws& sampler, std::span<const std::size_t> chosen);
/// Each chain's warmup, and how the sampler fared after it.
std::string sampler_json(const FitFiles& files, const Draws& sampler);
std::string predictive_json(std::span<const PredictiveCheck> checks);

}  // namespace stanc::report
