// Takes an integrator from one switch of its function to the next, so that it only ever sees a smooth
// function.
#pragma once

#include "solvers/dense_solution.hpp"
#include "solvers/sensitivity_system.hpp"
#include "solvers/switch_finder.hpp"

namespace stanc::solvers {

struct Solution {
  /// Of the sensitivity to the start, which the solver fills; or 0.
  std::size_t start_column;
  /// Receives z at each of the times.
  MutableDoubles trajectory;
  /// Likewise y', unless it is empty.
  MutableDoubles slopes;
  /// Receives each step, unless it is null.
  DenseSolution* dense;
};

/// The problem must be that of `system`, and the finder's parameters must be set.
void solve_piecewise(const InitialValueProblem& problem, SensitivitySystem& system, Integrator& integrator,
                     SwitchFinder& finder, const Solution& solution);

}  // namespace stanc::solvers
