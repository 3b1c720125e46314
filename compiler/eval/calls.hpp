// Calls of a program's own functions, which are recorded in place.
#pragma once

#include "eval/interpreter.hpp"

namespace stanc::eval {

/// The result means nothing for a void function.
Value invoke(Interpreter& interpreter, const checked::UserCall& call, Span span);
/// The same with arguments that have the function's types.
Value invoke(Interpreter& interpreter, const checked::Function& function, std::span<const Value> arguments,
             Span span);
/// After the function's arguments, the callback may be given the number of reals that its result must have.
/// A function that cannot be recorded otherwise then becomes one region.
Callback make_callback(const Interpreter& interpreter, const checked::Function& function);

}  // namespace stanc::eval
