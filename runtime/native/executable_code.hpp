#pragma once

#include <memory>

#include <asmjit/core.h>

#include "native/assembler.hpp"

namespace stanc::native {

/// Copies finished code to pages of its own, which are never writable and executable at once. Null if the
/// system refuses them.
std::shared_ptr<const Code> make_executable(asmjit::CodeHolder& code);

}  // namespace stanc::native
