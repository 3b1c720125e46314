// Holds a solver, as called from a Stan program, against a formula in the same parameters.
#pragma once

#include <cmath>

#include <gtest/gtest.h>

#include "compiler/eval/compiled.hpp"

namespace stanc {

/// The expressions may read the parameters a, b and c.
inline Compiled program_for(const std::string& functions, const std::string& expression) {
  return Compiled("functions {" + functions +
                  "} parameters { real a; real b; real c; } model { target += " + expression + "; }");
}

/// In value and gradient, relative to the larger of each and the value. One tape serves all the points.
inline void expect_closed_form(const std::string& functions, const std::string& solved,
                               const std::string& exact, const std::vector<Numbers>& points,
                               double tolerance) {
  SCOPED_TRACE(functions.substr(functions.rfind('\n') + 1) + "\n" + solved);
  const Compiled solver = program_for(functions, solved);
  Compiled formula = program_for(functions, exact);
  const std::unique_ptr<LogDensity> density = solver.model->log_density(true);
  for (const Numbers& point : points) {
    SCOPED_TRACE(testing::PrintToString(point));
    Numbers gradient(point.size());
    const double expected = formula.lp(point), found = density->gradient(point, gradient, nullptr);
    ASSERT_TRUE(std::isfinite(expected));
    ASSERT_TRUE(std::isfinite(found)) << solver.model->explain_rejection(point);
    EXPECT_NEAR(found, expected, tolerance * std::abs(expected));
    for (std::size_t k = 0; k < point.size(); ++k) {
      const double slope = formula.gradient[k];
      EXPECT_NEAR(gradient[k], slope, tolerance * std::max(std::abs(slope), std::abs(expected)))
          << "parameter " << k;
    }
  }
}

inline void expect_rejection(const std::string& functions, const std::string& solved, const Numbers& point,
                             const std::string& words) {
  SCOPED_TRACE(functions);
  Compiled solver = program_for(functions, solved);
  ASSERT_EQ(solver.lp(point), -INFINITY);
  EXPECT_MENTIONS(solver.model->explain_rejection(point), words);
}

}  // namespace stanc
