// The parameters of a trace, with what their declarations say of them.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "factors/factors.hpp"
#include "transforms/transforms.hpp"

namespace stanc {

struct DeclaredParameter {
  std::string name;
  /// Of its declaration.
  Site site;
  ConstraintKind constraint;
  /// The constrained value, as nodes of the trace.
  Value value;
  std::size_t first_coordinate, coordinates;
  /// Their elements are NaN where they depend on other parameters.
  std::optional<Value> lower = {}, upper = {};

  /// The bounds of an element of Value::reals(); infinite if there are none.
  double lowest(std::size_t element) const;
  double highest(std::size_t element) const;
  /// Whether each element has a coordinate of its own and no constraint but bounds.
  bool is_elementwise() const;
};

std::vector<DeclaredParameter> declared_parameters(const factors::Factors& factors);

}  // namespace stanc
