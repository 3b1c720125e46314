// The recent draws from which warmup learns.
#pragma once

#include <cstddef>
#include <vector>

#include "graph/block.hpp"

namespace stanc {

/// A running mean and variance. Sums are taken about the first value, so that they do not cancel.
class Moments {
 public:
  void add(double value) {
    if (count_++ == 0) first_ = value;
    sum_ += value - first_;
    squares_ += (value - first_) * (value - first_);
  }

  std::size_t count() const { return count_; }
  double mean() const { return first_ + sum_ / count_; }
  double variance() const { return (squares_ - sum_ * sum_ / count_) / (count_ - 1); }

 private:
  std::size_t count_ = 0;
  double first_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

struct Window {
  std::size_t dimension = 0;
  /// Draw after draw, the oldest first.
  std::vector<double> positions = {};
  std::vector<double> gradients = {};
  std::vector<double> log_densities = {};

  std::size_t size() const { return log_densities.size(); }
  Doubles position(std::size_t draw) const { return Doubles(positions).subspan(draw * dimension, dimension); }
  Doubles gradient(std::size_t draw) const { return Doubles(gradients).subspan(draw * dimension, dimension); }

  void add(Doubles position, Doubles gradient, double log_density) {
    positions.insert(positions.end(), position.begin(), position.end());
    gradients.insert(gradients.end(), gradient.begin(), gradient.end());
    log_densities.push_back(log_density);
  }

  void keep_latest(std::size_t count) {
    if (size() <= count) return;
    positions.erase(positions.begin(), positions.end() - count * dimension);
    gradients.erase(gradients.begin(), gradients.end() - count * dimension);
    log_densities.erase(log_densities.begin(), log_densities.end() - count);
  }
};

}  // namespace stanc
