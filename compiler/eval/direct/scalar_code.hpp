// A small fragment as straight code. Each result pushes its derivatives in the fragment's loads, so the
// operations in between cost the stack nothing.
#pragma once

#include "eval/direct/node_code.hpp"

namespace stanc::eval::direct {

/// Where a decision leads.
struct Jump {
  bool when;
  native::Label to;
};

/// Where the code goes, having stored nothing, if the interpreter must do the task or the stack must grow.
struct Detours {
  native::Label if_failed, if_full;
  /// The RNG must then be put back from the scratch cells.
  native::Label if_failed_after_draw;
};
struct DetoursTaken {
  bool if_failed = false, if_full = false, if_failed_after_draw = false;
};

/// Adds nodes to the fragment.
DetoursTaken emit_scalar_code(native::Assembler& out, const Registers& registers, Routine& routine,
                              Fragment& fragment, const Detours& detours, const std::optional<Jump>& jump);

/// Copies the RNG to the scratch cells, or back.
void emit_rng_copy(native::Assembler& out, const Registers& registers, bool restores);

}  // namespace stanc::eval::direct
