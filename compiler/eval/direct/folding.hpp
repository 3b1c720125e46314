// A loop whose passes only add to the target need not keep their partials until the final sweep. Whenever
// they fill a part of the cache, they are swept into slopes in the variables from before the loop, and
// dropped.
#pragma once

#include <functional>

#include "eval/direct/code_writer.hpp"

namespace stanc::eval::direct {

/// Writes a loop, and calls its argument at the start of the pass.
using LoopWriter = std::function<void(const std::function<void()>& begin_pass)>;

/// The loop must leave only by its end, and assign to no active variable from outside.
void write_folded(CodeWriter& writer, const LoopWriter& write_loop);

}  // namespace stanc::eval::direct
