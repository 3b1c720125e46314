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

bool Walker::recentre(Centring other, Target& target) {
  if (other.empty() && centring.empty()) return false;
  Window here{metric.dimension()};
  target.add_image(point, here);
  const bool has_other_members = other.members != centring.members;
  centring = std::move(other);
  target.set_centring(centring);
  target.set_from_image(here, 0, point);
  return has_other_members;
}

double Walker::step_cost(const Target& target) const {
  return target.cost() + Nuts::overhead(metric.dimension()) +
         2 * Stretcher::cost(metric.dimension(), metric.rank());
}

}  // namespace stanc
