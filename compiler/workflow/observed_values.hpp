// What the observations' terms are densities of, which decides whether two fits can be compared.
#pragma once

#include <vector>

#include "workflow/pointwise.hpp"

namespace stanc {

/// For each observation, a value for each of its elements. With `log(y) ~ normal(...)` that is log(y), unless
/// the program also adds the Jacobian, -log(y).
std::vector<std::vector<double>> observed_values(const factors::Factors& factors);
/// The same for each entry.
std::vector<std::vector<double>> observed_values(const Pointwise& pointwise);

}  // namespace stanc
