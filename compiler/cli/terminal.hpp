// What the commands ask of the terminal, and the form of their messages.
#pragma once

#include <cstdio>
#include <functional>
#include <string_view>

namespace stanc {

/// Whether the stream is a terminal that can redraw lines.
bool is_terminal(std::FILE* stream);
/// Whether it is one, and NO_COLOR does not forbid colour.
bool use_colour(std::FILE* stream);

/// Each writes one labelled message to standard error.
void print_error(std::string_view message);
void print_warning(std::string_view message);
void print_note(std::string_view message);
using MessagePrinter = void (*)(std::string_view message);

/// What `program` returns; or 1, after a message, if it throws or its output cannot be written.
int exit_code_of(const std::function<int()>& program, MessagePrinter fail = print_error);

}  // namespace stanc
