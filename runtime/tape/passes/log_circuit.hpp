// Sums and products of numbers that are given, and wanted, as their logs.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "graph/block.hpp"

namespace stanc {

/// Its values are its inputs, then its gates. A gate reads only earlier values.
struct LogCircuit {
  using Index = std::uint32_t;

  struct Product {
    Index left;
    Index right;
  };

  /// factor × Σ products, or else the reciprocal of the factor, which has no products.
  struct Gate {
    Index factor;
    std::uint32_t first_product = 0;
    std::uint32_t product_count = 0;
    /// So many further products have a constant factor of zero. They matter only beside infinity or NaN.
    std::uint32_t zero_count = 0;
  };

  Index input_count = 0;
  std::vector<Gate> gates;
  std::vector<Product> products;
  std::vector<Index> outputs;
};

/// A block from the logs of the inputs to the logs of the outputs, with no exp or log in between.
std::unique_ptr<Block> make_block(LogCircuit circuit);

}  // namespace stanc
