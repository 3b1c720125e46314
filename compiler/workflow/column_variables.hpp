// The variables behind the columns of a Stan CSV file.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "io/data_set.hpp"

namespace stanc {

struct ColumnVariable {
  std::string name;
  /// Positions among all columns, ascending.
  std::vector<std::size_t> columns;
};

/// In the order of their first columns, and without the sampler's own.
std::vector<ColumnVariable> variables_in(std::span<const std::string> columns);

/// The smallest sizes that hold the variable's columns. Their names do not tell arrays from vectors, so it
/// gives arrays of reals, of complex numbers or of tuples.
DataType sizes_from_names(const ColumnVariable& variable, std::span<const std::string> columns);

}  // namespace stanc
