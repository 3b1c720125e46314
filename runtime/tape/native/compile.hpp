#pragma once

#include "tape/program.hpp"

namespace stanc {

/// Gives each pass of code its machine code, on x86-64 processors with AVX2 and FMA. Elsewhere, or where the
/// system forbids executable memory, the passes stay with the interpreter.
void compile_native_code(Program& program);

}  // namespace stanc
