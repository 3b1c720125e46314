// Built-ins that a loop calls again and again on one long container, and that gain from studying it once.
#pragma once

#include <functional>
#include <string_view>

#include "registry/registry.hpp"

namespace stanc {

/// Takes the first argument, of constants, and returns what the built-in is for it. That gives the same
/// results and draws, and does not look at its first argument. It may throw what the built-in would.
using Preparation = Implementation (*)(const Value& first);

/// Null for most built-ins.
Preparation preparation_of(std::string_view name);

}  // namespace stanc
