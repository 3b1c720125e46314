// The sparse Cholesky factorisation of a quadratic form, as nodes of the current recording.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "inference/gaussian/forms.hpp"

namespace stanc::gaussian {

/// The effects in an order that keeps the factor sparse, by approximate minimum degree.
std::vector<Index> choose_order(const QuadraticForm& form, std::span<const Index> effects);

/// Under the form, each effect is normal given those that are eliminated after it.
class Conditionals {
 public:
  Conditionals(const QuadraticForm& form, std::span<const Index> order);

  /// Replaces standard normal values by the effects that they stand for. Returns the log of the Jacobian.
  Real colour(std::span<Real> point) const;
  /// The inverse.
  void whiten(std::span<Real> point) const;

 private:
  struct Conditional {
    Index effect;
    Real variance;
    /// Its mean is minus the sum of these times the later effects, or 1.
    std::vector<Part> slopes;

    Real mean(Reals point) const;
  };

  std::vector<Conditional> all_;
};

}  // namespace stanc::gaussian
