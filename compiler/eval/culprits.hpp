// Which of the values that a failed statement read is to blame. Both evaluate parts of it again, on
// constants.
#pragma once

#include <optional>
#include <string>

#include "eval/frame.hpp"

namespace stanc::eval {

/// An int that the statement reads, and that was never assigned: "k" or "counts[2]".
std::optional<std::string> find_unassigned_int(const checked::Program& program,
                                               const checked::Statement& statement, const Frame& frame);
/// The same within the variable that the statement declares.
std::optional<std::string> find_unassigned_declared(const checked::Statement& statement, const Frame& frame);

/// The first element of a vectorised increment of the target that is not finite: "element 7, with y[7] =
/// inf".
std::optional<std::string> find_failed_element(const checked::Program& program,
                                               const checked::Statement& statement, const Frame& frame);

}  // namespace stanc::eval
