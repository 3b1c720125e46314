// The constraints of one declaration, which for a tuple are those of its fields.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "eval/interpreter.hpp"
#include "transforms/transforms.hpp"

namespace stanc::eval {

std::size_t count_coordinates(const checked::SizedType& type, const DataType& sizes);
/// In the order of the coordinates. They are spelt like columns, but a correlation or covariance matrix or
/// its factor has one running index.
void append_coordinate_names(const std::string& name, const checked::SizedType& type, const DataType& sizes,
                             std::vector<std::string>& names);

/// The methods are those of transforms.hpp.
class Constraints {
 public:
  /// Evaluates the bounds, offsets and multipliers.
  Constraints(Interpreter& interpreter, const checked::SizedType& type);

  void check(const Value& value, const std::string& name) const;
  Value constrain(const DataType& sizes, Reals& coordinates, Real* log_jacobian) const;
  void unconstrain(const Value& value, const std::string& name, std::vector<Real>& coordinates,
                   double rounding) const;
  Value move_inside(const Value& value, double rounding, std::span<const Constraints> possible) const;
  /// Of constants. Other constraints than bounds do not count.
  bool meets_bounds(const Value& value) const;

 private:
  /// Calls visit(constraint, part, name) on each part that is not a tuple, in the order of coordinates.
  void for_each_part(const Value& value, const std::string& name, const auto& visit) const;

  Constraint constraint_;
  std::vector<Constraints> fields_;
};

}  // namespace stanc::eval
