// A syntax tree as nested lists.
#pragma once

#include <string>

#include "syntax/ast.hpp"

namespace stanc {

/// Such as "(model (= x (+ 1 y)))". Two programs have the same dump if and only if they differ in nothing but
/// layout, comments, needless parentheses and needless semicolons, and on request braces around a lone
/// statement that declares nothing.
std::string dump(const ast::Program& program, bool ignore_lone_braces = false);

}  // namespace stanc
