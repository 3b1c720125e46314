// Calls of a program's own functions, which are recorded in place.
#pragma once

#include "eval/interpreter.hpp"

namespace stanc::eval {

/// The result means nothing for a void function.
Value invoke(Interpreter& interpreter, const checked::UserCall& call, Span span);
Callback make_callback(const Interpreter& interpreter, const checked::Function& function);

}  // namespace stanc::eval
