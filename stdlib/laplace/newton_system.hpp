// The matrix I + W K of a Newton step, where K is the prior covariance and W is minus the likelihood's
// Hessian. Neither is inverted, so either may be singular.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "algebra/tiled_matrix.hpp"
#include "laplace/likelihood.hpp"

namespace stanc::laplace {

/// It factorises B = I + S K S, with S = sqrt(W), while W is diagonal and not negative (Rasmussen and
/// Williams 2006, section 3.4.3). Otherwise B = I + L' W L, with L L' = K. Triangles are packed by columns.
class NewtonSystem {
 public:
  explicit NewtonSystem(int size);

  /// Throws Rejection unless K is finite and, but for rounding, positive semi-definite.
  void set_covariance(Doubles triangle);
  /// False unless K^-1 + W is positive definite.
  [[nodiscard]] bool factorise(std::span<const Entry> entries, Doubles curvature);
  /// The same, always with L.
  [[nodiscard]] bool factorise_whitened(std::span<const Entry> entries, Doubles curvature);
  /// Puts the positive part of its diagonal in place of W. False only on overflow.
  [[nodiscard]] bool factorise_positive_part(std::span<const Entry> entries, Doubles curvature);

  Doubles covariance_row(std::size_t row) const { return Doubles(covariance_).subspan(row * count_, count_); }
  /// result = K x
  void multiply_by_covariance(Doubles x, MutableDoubles result) const;
  /// x = K^-1 x, nearly, with a result of moderate size even where K is singular.
  void divide_by_covariance(MutableDoubles x);
  /// x = (I + W K)^-1 x
  void solve(MutableDoubles x);
  /// Of I + W K.
  double log_determinant() const;
  /// Gives standard normal variates the covariance (K^-1 + W)^-1. It must follow factorise_whitened().
  void correlate(MutableDoubles variates);

 private:
  /// Replaces a triangle by its Cholesky factor; false unless it is positive definite.
  bool factorise_in_place(std::vector<double>& triangle);
  /// Factorises K with its diagonal raised by this fraction.
  bool factorise_covariance(double jitter, std::vector<double>& factor);
  /// x = (factor factor')^-1 x
  void substitute(const std::vector<double>& factor, MutableDoubles x) const;
  template <class Element>
  void fill_triangle(std::vector<double>& triangle, const Element& element) const;

  int size_;
  std::size_t count_;
  bool is_whitened_ = false;
  std::vector<double> covariance_;  ///< K, whole.
  std::vector<double> root_;        ///< L
  std::vector<double> scales_;      ///< S
  std::vector<double> factor_;      ///< Of B.
  TiledMatrix tiles_;
  std::vector<double> scratch_, right_side_, whole_root_, weighted_root_, whitened_;
};

}  // namespace stanc::laplace
