// A function to maximise.
#pragma once

#include <functional>
#include <limits>

#include <Eigen/Core>

#include "inference/approximate/approximate.hpp"

namespace stanc {

/// The value at a point that cannot be used.
constexpr double kUnusable = -std::numeric_limits<double>::infinity();

/// Returns the value and fills in the gradient.
using Objective = std::function<double(const Eigen::VectorXd& point, Eigen::VectorXd& gradient)>;

/// The model's log density, for one thread.
Objective objective_of(const Model& model, bool jacobian, const Listener& listener);

struct Evaluation {
  Eigen::VectorXd point;
  Eigen::VectorXd gradient;
  double value;

  static Evaluation of(const Objective& objective, Eigen::VectorXd point);
  bool usable() const { return value > kUnusable; }
};

inline Eigen::VectorXd to_vector(Doubles values) {
  return Eigen::Map<const Eigen::VectorXd>(values.data(), static_cast<Eigen::Index>(values.size()));
}
inline Doubles view(const Eigen::VectorXd& vector) {
  return {vector.data(), static_cast<std::size_t>(vector.size())};
}

}  // namespace stanc
