// A function of the gap between two points, for more pairs than are worth a node each.
#pragma once

#include <functional>
#include <string>

#include "algebra/real_matrix.hpp"

namespace stanc {

/// It may capture constants, but no nodes.
using GapFormula = std::function<Real(Reals parameters, Reals gap)>;

/// The symmetric matrix of formula(parameters, a - b) for the rows of `points`, which are constants. It is
/// one block, which runs a short tape over tiles of pairs. `name` must identify the formula.
RealMatrix tabulate_gaps(const std::string& name, const GapFormula& formula, Reals parameters,
                         const RealMatrix& points);

}  // namespace stanc
