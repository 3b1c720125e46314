// Whether the draws of an approximation can stand for the posterior.
#pragma once

#include <optional>

#include "analysis/diagnostics.hpp"

namespace stanc {

/// If the chain holds draws of an approximation, the Pareto k that its file records, or NaN.
std::optional<double> approximation_quality(const Chain& chain);
Finding check_approximation(double pareto_k);
/// Nothing unless the chain holds draws of an approximation.
std::optional<Finding> check_approximation(const Chain& chain);

}  // namespace stanc
