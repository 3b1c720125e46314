// Where climbs from random starts end. A summit only suggests a mode: see scouting.hpp.
#pragma once

#include <functional>
#include <vector>

#include "inference/basin.hpp"
#include "inference/model.hpp"
#include "inference/walker.hpp"

namespace stanc {

struct Summit {
  /// In the climb's coordinates, with a guess at the scales there.
  std::vector<double> position;
  std::vector<double> scales;
  double rough_log_mass;
  /// The position in the model's coordinates, and the model's log density.
  std::vector<double> image;
  double height;
};

/// The summits outside `home`, the walker's basin, with repeats. Climbs use the walker's centring: that takes
/// the funnel out of a hierarchy, and leaves the modes of its scales. They go on until more would find
/// nothing new, within a share of the work of a chain whose iterations take so many leapfrog steps.
std::vector<Summit> find_summits(const Model& model, const Walker& walker, const Basin& home,
                                 double leapfrogs_per_iteration, Rng& rng,
                                 const std::function<bool()>& should_stop);

}  // namespace stanc
