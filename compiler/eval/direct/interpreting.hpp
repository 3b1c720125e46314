// The steps that hand a task to the interpreter, or straight to a built-in.
#pragma once

#include "eval/direct/machine.hpp"

namespace stanc::eval::direct {

/// Failures name the task's statement.
void interpret(Machine& machine, const Task& task);
/// For Delivery::Decide, it returns the decision.
Step interpreting(Task task);

/// The same, several times as fast, for a task that is this call of these variables. It takes a slot for its
/// state.
Step calling(Task task, const checked::BuiltinCall& call, std::vector<const Variable*> arguments,
             std::uint32_t state);

}  // namespace stanc::eval::direct
