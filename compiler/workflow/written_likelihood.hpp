// Holds a program's own log_lik against the terms that are derived from its model block.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "io/stan_csv.hpp"
#include "workflow/cross_validation.hpp"

namespace stanc {

/// For each of these positions in `columns`, the derived entry that it equals at every draw, if there is one.
/// They may differ by a constant, such as a Jacobian, and by the rounding of the files.
std::vector<Counterpart> find_counterparts(FitFiles& files, std::span<const std::size_t> columns,
                                           std::span<const std::size_t> positions,
                                           const Pointwise& pointwise);

/// Whether the columns are the derived entries themselves, in their order, at a few draws.
bool are_derived_terms(FitFiles& files, std::span<const std::size_t> columns, const Pointwise& pointwise);

}  // namespace stanc
