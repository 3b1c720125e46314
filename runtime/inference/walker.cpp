#include "inference/walker.hpp"

#include <algorithm>
#include <cmath>

namespace stanc {

Transition Walker::move(Nuts& nuts, double size, int max_depth) {
  const double steps = std::ceil(pace.duration / size);
  if (steps == 0 || steps >= 1 << (max_depth - 1))
    return nuts.transition(point, {size, pace.frequency}, max_depth, rng);
  // With a fixed time, an orbit of that period would never move.
  constexpr double kJitter = 0.2;
  const double even_size = pace.duration / steps;
  const double jittered = even_size * (1 + kJitter * (2 * rng.uniform() - 1));
  Transition transition =
      nuts.transition_by_steps(point, {jittered, pace.frequency}, static_cast<int>(steps), rng);
  transition.step_size = even_size;
  return transition;
}

}  // namespace stanc
