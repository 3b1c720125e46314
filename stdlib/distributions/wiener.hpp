// The time at which a Wiener process with drift first reaches the upper of two boundaries.
#pragma once

namespace stanc {

class Registry;

void add_wiener(Registry& registry);

}  // namespace stanc
