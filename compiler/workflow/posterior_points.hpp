// The draws of a fit, as points of its model.
#pragma once

#include <cstddef>
#include <vector>

#include "graph/block.hpp"

namespace stanc {

/// Unconstrained and finite, chain after chain.
struct PosteriorPoints {
  std::size_t chains = 0;
  std::size_t draws_per_chain = 0;
  std::size_t dimension = 0;
  std::vector<double> values = {};

  std::size_t size() const { return chains * draws_per_chain; }
  Doubles operator[](std::size_t draw) const { return Doubles(values).subspan(draw * dimension, dimension); }
};

}  // namespace stanc
