// Makes a DAE's state and rates satisfy its equations, as they must wherever it starts. The algebraic
// variables lie in the null space of f_y', and only they and the rates may move.
#pragma once

#include "solvers/sensitivity_system.hpp"

namespace stanc::solvers {

/// Makes each column of sensitivities satisfy f_y s + f_y' s' + f_p = 0.
void make_sensitivities_consistent(SensitivitySystem& system, double t, MutableDoubles state,
                                   MutableDoubles rates);

enum class Algebraic : bool { Keep, Move };

/// Solves f = 0 from a guess in `y` and `rates`. The rates of algebraic variables are those just before `t`
/// if `direction` is -1, and just after it if it is 1.
void make_state_consistent(SensitivitySystem& system, double t, double direction, Algebraic algebraic,
                           MutableDoubles y, MutableDoubles rates);

}  // namespace stanc::solvers
