// One sum for each value of an int, from terms that each hold on a run of values.
//
// Runs that reach either end share partial sums, so a change point takes linear time. Nothing is subtracted.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "graph/real.hpp"

namespace stanc::discrete {

/// Positions among an int's values, both included.
struct Run {
  std::uint32_t first, last;
};

class RowSums {
 public:
  explicit RowSums(std::size_t size) : size_(size) {}

  bool empty() const { return pieces_.empty(); }
  void add(Real term, double weight, Run run);

  /// The sums of the terms that are constants.
  std::vector<double> constants();
  /// The whole sums at the values that are wanted, and 0 at others. If `shared` is not null, it receives the
  /// terms that they all have, in their place.
  std::vector<Real> sums(const std::vector<bool>& is_wanted, Real* shared);

 private:
  struct Piece {
    Real term;
    double weight;
    Run run;
  };

  /// Sorts the pieces by term, and joins neighbours.
  void tidy();
  std::vector<double> weights_of(std::span<const Piece> pieces) const;

  std::size_t size_;
  std::vector<Piece> pieces_;
  std::size_t tidy_count_ = 0;
};

}  // namespace stanc::discrete
