// Built-ins that a loop calls again and again on one long container, and that gain from studying it once.
#pragma once

#include <functional>
#include <string_view>

#include "graph/value.hpp"

namespace stanc {

/// A built-in whose first argument is settled, as a function of the others. Those and its result are lone
/// ints.
using Prepared = std::function<Real(Reals others)>;
/// Takes constants. What it returns gives the built-in's very results and draws. Either may throw what the
/// built-in would.
using Preparation = Prepared (*)(const Value& first);

/// Null for most built-ins.
Preparation preparation_of(std::string_view name);

}  // namespace stanc
