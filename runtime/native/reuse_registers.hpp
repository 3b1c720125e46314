#pragma once

#include <cstdint>

#include <asmjit/core.h>

namespace stanc::native {

/// Renames the virtual registers of the compiler's open function, from the given index on, so that those
/// which live between two labels share names. The first mention of each, but for arguments, must set it.
///
/// asmjit's allocator takes time and memory in proportion to registers times blocks, gives each register a
/// place of its own on the stack, and keeps a copy whose source dies. This spares it all three.
void reuse_registers(asmjit::BaseCompiler& compiler, std::uint32_t first_register);

/// Lets reuse_registers() drop the instruction if its two registers become one.
void mark_as_copy(asmjit::BaseNode& node);

}  // namespace stanc::native
