// From a syntax tree back to program text.
#pragma once

#include <string>

#include "syntax/format.hpp"

namespace stanc::syntax {

/// The main file of a parsed program in the standard layout, with its comments, #include lines and blank
/// lines.
std::string print_main_file(const ParseResult& parsed, const FormatStyle& style);

}  // namespace stanc::syntax
