// Control flow that depends on parameters or draws, as one block of an otherwise static tape.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "graph/block.hpp"
#include "graph/recording.hpp"

namespace stanc {

/// A block that runs `formula` with decide() answering from the present inputs, and caches a tape for each
/// sequence of decisions. Several threads may call the formula at once, long after this call, so it must own
/// or outlive what it captures. It always returns the same number of outputs.
std::unique_ptr<Block> make_dynamic_region(std::string name, Formula formula, bool has_effects);
/// The same for a formula that draws random numbers, and so is run afresh each time.
std::unique_ptr<Block> make_drawing_region(std::string name, Formula formula);

/// How many regions with a cache this thread has made. A recording that adds none has none, in its solvers'
/// functions either.
std::size_t dynamic_regions_made();

}  // namespace stanc
