// Whether the draws of an approximation can stand for the posterior.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/approximation_quality.hpp"
#include "analysis/diagnostics.hpp"

namespace stanc {

/// The "key = value" comments that record the quality in a file.
std::vector<std::pair<std::string, std::string>> settings_of(const Quality& quality);
/// If the chain holds draws of an approximation, as much of its quality as its file records.
std::optional<Quality> approximation_quality(const Chain& chain);

Finding check_approximation(const Quality& quality);
/// Nothing unless the chain holds draws of an approximation.
std::optional<Finding> check_approximation(const Chain& chain);

}  // namespace stanc
