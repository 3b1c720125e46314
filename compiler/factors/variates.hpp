// Which data may stand as variates, judged from the program's text alone.
#pragma once

#include <vector>

#include "types/checked_program.hpp"

namespace stanc::factors {

/// Variables of the data and transformed data, ascending.
struct Variates {
  std::vector<checked::Slot> of_densities;
  /// Those too, and the limits of censoring and truncation.
  std::vector<checked::Slot> all;
};

/// Whether it is an int or a real, or a container of them.
inline bool holds_numbers(const Type& type) { return type.kind != Kind::Tuple && !is_complex(type.kind); }

/// It follows a variate back through indexing, locals, arguments and arithmetic. In `y[i] - x[i] * b` it
/// finds y, and not i or x.
Variates find_variates(const checked::Program& program);

}  // namespace stanc::factors
