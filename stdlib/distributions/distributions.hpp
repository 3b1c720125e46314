#pragma once

namespace stanc {

class Registry;

/// Every distribution of a single number: densities, distribution functions and random draws.
void add_distributions(Registry& registry);

}  // namespace stanc
