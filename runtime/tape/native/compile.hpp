#pragma once

#include "tape/program.hpp"

namespace stanc {

/// Gives each substep of code its machine code, on registers of at most `most_lanes`. Where the processor has
/// no code generator, or the system forbids executable memory, the substeps stay with the interpreter.
void compile_native_code(TapeProgram& program, int most_lanes);

}  // namespace stanc
