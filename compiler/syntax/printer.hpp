// From a syntax tree back to program text.
#pragma once

#include <string>

#include "syntax/parse.hpp"

namespace stanc::syntax {

/// The main file of a parsed program in the standard layout, with its comments, #include lines and blank
/// lines.
std::string print_main_file(const ParseResult& parsed);

}  // namespace stanc::syntax
