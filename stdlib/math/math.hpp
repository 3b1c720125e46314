#pragma once

namespace stanc {

class Registry;

/// Operators other than products, and the functions that act on each real or complex element.
void add_math(Registry& registry);

}  // namespace stanc
