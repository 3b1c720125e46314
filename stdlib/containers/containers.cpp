#include "containers/containers.hpp"

#include "containers/elements.hpp"

namespace stanc {

void add_containers(Registry& registry) {
  add_sizes(registry);
  add_slices(registry);
  add_constructors(registry);
  add_rearrangements(registry);
  add_reductions(registry);
  add_sorting(registry);
}

}  // namespace stanc
