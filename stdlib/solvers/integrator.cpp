#include "solvers/integrator.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "graph/errors.hpp"

namespace stanc::solvers {

void System::spread(Doubles per_row, Rows& z) const {
  z.resize(size() / kLanes);
  const MutableDoubles to = doubles_of(z);
  for (std::size_t i = 0; i < rows_; ++i) std::fill_n(&to[place(i, 0)], width_, per_row[i]);
  std::ranges::fill(to.subspan(rows_ * width_), per_row.back());
}

void InitialValueProblem::fail(double reached, std::string_view cause) const {
  throw Rejection(fmt::format("the solver stopped at time {:g} of {:g}: {}", reached, times.back(), cause));
}

void InitialValueProblem::fail_on_steps(double reached) const {
  fail(reached,
       fmt::format("it needs more than max_num_steps = {} steps between two times", tolerances.max_steps));
}

void InitialValueProblem::fail_on_stall(double reached) const {
  fail(reached, "its steps have become too small; the solution may be infinite or undefined there");
}

}  // namespace stanc::solvers
