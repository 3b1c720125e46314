#pragma once

#include <vector>

#include "tape/kernel.hpp"

namespace stanc {

/// Turns a kernel's graph into the loops of each sweep. Memory for what they keep is taken from `program`.
BySweep<std::vector<Loop>> emit(Kernel& kernel, TapeProgram& program);

}  // namespace stanc
