#pragma once

#include <vector>

#include "eval/compile.hpp"
#include "io/legend.hpp"

namespace stanc {

/// Which of a model's variables are ints or counts, and which of their indices and values the codings label.
Legend legend_of(const CompiledModel& model, std::vector<Coding> codings = {});

}  // namespace stanc
