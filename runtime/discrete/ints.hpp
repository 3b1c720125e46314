// The inputs of a graph that are ints to be summed out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "graph/recording.hpp"

namespace stanc::discrete {

/// A position in Ints::bounds.
using Int = std::uint32_t;
/// Ascending.
using Scope = std::vector<Int>;

struct IntBounds {
  int lowest, highest;

  std::size_t size() const { return static_cast<std::size_t>(std::int64_t{highest} - lowest) + 1; }
};

struct Ints {
  /// The input of the first. The others follow it, and those before it are continuous.
  NodeId first = 0;
  std::vector<IntBounds> bounds = {};

  bool has(NodeId input) const { return input >= first && input - first < bounds.size(); }
  /// How many values these have together.
  double combinations(const Scope& scope) const {
    double count = 1;
    for (const Int each : scope) count *= static_cast<double>(bounds[each].size());
    return count;
  }
};

/// The most entries of one table.
inline constexpr double kLargestTable = 1 << 20;

/// Thrown for a sum that would take too much time or memory.
struct TooManyValues {
  Scope scope;
  /// Of the term that ties them together.
  Site site;
};

/// Thrown where the program would stop with an error at values that are possible.
struct ErrorAtValue {
  Int which;
  int value;
  Site site;
};

}  // namespace stanc::discrete
