// Takes an integrator from one switch of its function to the next, so that it only ever sees a smooth
// function.
#pragma once

#include "solvers/sensitivity_system.hpp"
#include "solvers/switch_finder.hpp"

namespace stanc::solvers {

/// Fills the problem's trajectory and slopes. The finder's parameters must be set.
void solve_piecewise(const InitialValueProblem& problem, Integrator& integrator, SwitchFinder& finder);

}  // namespace stanc::solvers
