// Regions: statements that are recorded as one block, which runs them as direct code. Its inputs are the
// nodes that they can read, and its outputs all that they can write.
#pragma once

#include <optional>

#include "eval/interpreter.hpp"
#include "eval/usage.hpp"

namespace stanc::eval {

bool can_be_region(const Interpreter& interpreter, const Usage& usage);
/// Nothing if a size is a node.
std::optional<DataType> known_sizes(Interpreter& interpreter, const checked::Declaration& declaration);

/// No variable that the statements declare outlives them, unless they are one declaration of a known size.
/// Throws NeedsValue if they cannot be a region. With the sizes of their function's `result`, they always
/// can. What they write to `finished` variables stays inside.
Exits record_region(Interpreter& interpreter, Statements statements, const DataType* result = nullptr,
                    std::span<const checked::Slot> finished = {});
/// Tells the regions of a finished recording whether their results need exact digits. Call it before they
/// run.
void note_exact_users(const Recording& log_density);
/// The variables that `scope` declares, and has no use for after these of its statements.
std::vector<checked::Slot> finished_after(const Interpreter& interpreter, Statements scope,
                                          Statements statements);
/// The fewest of `rest` that make a region.
Statements smallest_region(Interpreter& interpreter, Statements rest);

}  // namespace stanc::eval
