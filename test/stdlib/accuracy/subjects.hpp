// The built-ins whose accuracy is swept, and the points at which to try each.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "graph/rng.hpp"
#include "graph/value.hpp"

namespace stanc {

struct Subject {
  /// Draws a point, whose sizes range from 1e-8 to 1e17. It may lie outside the function's domain.
  std::function<std::vector<double>(Rng&)> draw;
  /// For each of the point's numbers, whether it is a real and not an int.
  std::vector<bool> is_real;
  std::function<std::vector<Value>(Reals point)> arguments;
  /// Whether only the result's absolute error matters near 0, as for a log density.
  bool is_log_scale = false;
  /// If set, points are those of this function, which the subject inverts in its last argument.
  std::string inverse_of = {};
};

std::optional<Subject> subject_named(const std::string& name);

/// The subjects that are not densities or distribution functions.
std::vector<std::string> special_function_names();

}  // namespace stanc
