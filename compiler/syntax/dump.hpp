// A syntax tree as nested lists.
#pragma once

#include <string>

#include "syntax/ast.hpp"

namespace stanc {

/// Such as "(model (= x (+ 1 y)))". Two programs have the same dump if and only if they differ in nothing but
/// layout, comments, needless parentheses and needless semicolons, and with `brace_bodies` in the braces
/// around the body of a branch, loop or function.
std::string dump(const ast::Program& program, bool brace_bodies = false);

}  // namespace stanc
