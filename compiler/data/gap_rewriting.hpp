// Rewrites a program so that parameters fill the gaps in its data.
//
// The variable becomes a hidden transformed parameter: a copy of the data, and an assignment for each gap.
// The statements of transformed data that depend on it follow it there.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "types/checked_program.hpp"

namespace stanc {

struct Gaps {
  enum class Filling : std::uint8_t { Placeholders, Parameters };

  checked::Slot slot;
  Shape shape;
  /// Positions in Value::reals(), in the order of Stan CSV.
  std::vector<std::uint32_t> positions = {};
  /// For each, or empty if there is no such bound.
  std::vector<double> lower = {}, upper = {};
  Filling filling = Filling::Placeholders;
  bool is_drawn = false;
};

/// Throws EvaluationError if a size, a parameter's bound or a random draw depends on the gaps.
std::shared_ptr<checked::Program> with_gaps(const checked::Program& original,
                                            std::span<const Gaps> variables);

}  // namespace stanc
