// On x86-64 this file alone is built for AVX-512, so it must emit nothing that others could share.
#include "graph/lane_loops.hpp"

namespace stanc::lanes {

constinit const Loops kWidestLoops = kLoops<packs::Pack>;

}  // namespace stanc::lanes
