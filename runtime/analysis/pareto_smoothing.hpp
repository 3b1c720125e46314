// Pareto smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry 2024).
#pragma once

#include <cstddef>
#include <span>

namespace stanc {

/// Turns log importance ratios, none NaN and the largest finite, into smoothed log weights that sum to one.
/// `efficiency` is the draws' ESS over their number. Returns the tail's shape k: infinity if it cannot be
/// fitted, and minus infinity if the largest ratios are all equal, so that there is no tail.
double pareto_smooth(std::span<double> log_ratios, double efficiency = 1);

/// The largest k at which estimates from this many draws are reliable.
double reliable_pareto_k(std::size_t draws);

/// log(sum(exp(values)))
double log_total(std::span<const double> values);

}  // namespace stanc
