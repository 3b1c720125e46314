// Values by their sizes: new ones, and their columns in Stan CSV.
#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <vector>

#include "graph/value.hpp"
#include "io/data_set.hpp"

namespace stanc::eval {

DataType sizes_of(const Value& value);
/// Containers that are empty in the same dimension agree, whatever the sizes of their absent elements.
bool has_sizes(const Value& value, const DataType& sizes);
bool same_sizes(const Value& a, const Value& b);
/// The number of Reals, which is also the number of columns.
std::size_t count_reals(const DataType& sizes);
constexpr double kUnassignedInt = std::numeric_limits<int>::min();
/// As Stan leaves a variable that has not been assigned: NaN, or the smallest int.
Value unassigned(const DataType& sizes);

/// What a for loop over the container visits, along its first dimension: a matrix's elements row by row.
Value as_sequence(const Value& container);

/// Columns run with the first index fastest: "m.2.1", "z.real", and "pair:1" for a tuple's field.
void append_column_names(const std::string& name, const DataType& sizes, std::vector<std::string>& names);
void append_columns(const Value& value, std::vector<Real>& columns);
/// The inverse of append_columns(), which takes from the front of `columns`.
Value from_columns(const DataType& sizes, std::span<const double>& columns);

}  // namespace stanc::eval
