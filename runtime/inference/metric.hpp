// The linear map from the space in which momenta are standard normal to the sampler's coordinates.
#pragma once

#include <cstddef>
#include <vector>

#include "inference/padded_vector.hpp"

namespace stanc {

/// The map is diag(scales) R, with the symmetric R = I + U diag(stretches - 1) U'. The inverse mass matrix is
/// that times its transpose. A diagonal metric has no directions and a dense one has them all.
struct Metric {
  std::vector<double> scales;
  /// The orthonormal columns of U, one after another.
  std::vector<double> directions = {};
  std::vector<double> stretches = {};

  static Metric identity(std::size_t dimension) { return {std::vector(dimension, 1.0)}; }

  std::size_t dimension() const { return scales.size(); }
  std::size_t rank() const { return stretches.size(); }
  /// An element of the inverse mass matrix.
  double covariance(std::size_t row, std::size_t column) const;
};

/// A metric's R, laid out for speed.
class Stretcher {
 public:
  Stretcher() = default;
  explicit Stretcher(const Metric& metric);

  /// Estimated nanoseconds for one apply().
  static double cost(std::size_t dimension, std::size_t rank);

  bool is_identity() const { return weights_.empty(); }
  /// `result` is not `vector`.
  void apply(const Pack* vector, Pack* result);

 private:
  void apply_low_rank(const Pack* vector, Pack* result);

  std::size_t dimension_ = 0;
  std::size_t packs_ = 0;
  bool dense_ = false;
  /// Those of R - I if it is dense, and otherwise those of U.
  std::vector<Pack> columns_;
  std::vector<double> weights_;
  std::vector<double> projections_;
};

}  // namespace stanc
