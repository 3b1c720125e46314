// Indices and assignment.
#pragma once

#include <string_view>

#include "eval/interpreter.hpp"

namespace stanc::eval {

/// `container` is the value of the indexing's base.
Real element_of(Interpreter& interpreter, const Value& container, const checked::Indexing& indexing,
                Site site);
Value part_of(Interpreter& interpreter, const Value& container, const checked::Indexing& indexing, Site site);

void assign(Interpreter& interpreter, const checked::Assignment& assignment, Site site);
[[noreturn]] void refuse_sizes(std::string_view name, const Value& expected, const Value& given);

}  // namespace stanc::eval
