#pragma once

#include "tape/passes/sensitivity.hpp"
#include "tape/program.hpp"
#include "tape/schedule.hpp"

namespace stanc {

/// Fills in the memory placement and the steps of a program whose mode and input counts are set. The target's
/// terms, and the nodes that have checks, must all be elementwise.
void build_program(const Graph& graph, const Roots& roots, const Schedule& schedule,
                   const Roundings& roundings, TapeProgram& program);

}  // namespace stanc
