// Parts a recording of an ODE's function into what is constant between switches, such as the search of a
// table, and the rest. The first part need then run only once for each stretch.
#pragma once

#include <cstddef>
#include <optional>

#include "graph/recording.hpp"

namespace stanc::solvers {

struct SteadyPart {
  /// Has the function's inputs, and reads no state.
  Recording recording;
  /// A region in it yields reals. Those are constant only where the whole function is, in time.
  bool may_move;
};

/// Leaves the rest in `function`, with the part's outputs as further inputs. Nothing if it would not pay.
std::optional<SteadyPart> take_steady_part(Recording& function, std::size_t state_count);

}  // namespace stanc::solvers
