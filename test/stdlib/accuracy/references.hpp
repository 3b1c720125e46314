// What built-ins should return, from their textbook definitions in 57-digit arithmetic.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace stanc {

/// A function's value and gradient at a point. Derivatives are taken in the log of each argument's size.
struct Reference {
  double value;
  std::vector<double> gradient;
  /// The second derivative in each argument.
  std::vector<double> curvature;
};

bool has_reference(const std::string& name);

/// Containers are flattened as in subjects.cpp. Arguments that are not real get derivatives of 0. There is no
/// result where the value overflows a double, or the reference's own digits do not suffice.
std::optional<Reference> reference(const std::string& name, const std::vector<double>& point,
                                   const std::vector<bool>& is_real);

}  // namespace stanc
