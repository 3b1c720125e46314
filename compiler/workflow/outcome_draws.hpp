// Replicates at many points, on all threads and in bounded memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "workflow/replicates.hpp"

namespace stanc {

struct OutcomeDraw {
  /// One for each of the replicator's elements. After a rejection they are NaN.
  std::vector<double> replicates;
  std::string rejection = {};
};

/// Calls visit(position, draw) for each point, in order and on this thread. The random numbers of each depend
/// on `seed`, `series` and its position alone. Throws Underivable as a Drawer does.
void draw_outcomes(const Replicator& replicator, std::span<const std::vector<double>> points,
                   std::uint64_t seed, std::uint32_t series, int threads,
                   const std::function<void(std::size_t, const OutcomeDraw&)>& visit);

}  // namespace stanc
