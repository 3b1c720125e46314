// The law of an int whose term has no known form, from the term's value at each int in turn.
#pragma once

#include <memory>

#include "workflow/laws/structure.hpp"

namespace stanc::laws {

/// `is_steered` says that the term holds only for the observed value. It must then be one call of a user's
/// function, which is recorded again for each value. Throws Undrawable.
std::unique_ptr<Law> enumerate(TermAlgebra& terms, const checked::Program& program, const Outcome& outcome,
                               Real term, bool is_steered);

}  // namespace stanc::laws
