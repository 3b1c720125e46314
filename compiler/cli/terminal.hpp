// What the commands ask of the terminal, and the form of their messages.
#pragma once

#include <cstdio>
#include <functional>
#include <string_view>

namespace stanc {

/// The exit code of a check that failed. Scripts can tell it from 1, a failure to check at all.
inline constexpr int kProblemsFound = 2;

/// Whether the stream is a terminal that can redraw lines.
bool is_terminal(std::FILE* stream);
/// Whether it is one, and NO_COLOR does not forbid colour.
bool use_colour(std::FILE* stream);

/// Writes to standard error. A failure is ignored: a log on a full disk must not end a run or hide its exit
/// code.
void show(std::string_view text);
/// Each writes one labelled message to standard error.
void print_error(std::string_view message);
void print_warning(std::string_view message);
void print_note(std::string_view message);
using MessagePrinter = void (*)(std::string_view message);

/// Throws if anything written to standard output so far has been lost.
void flush_standard_output();

/// What `program` returns; or 1, after a message, if it throws or its output cannot be written.
int exit_code_of(const std::function<int()>& program, MessagePrinter fail = print_error);

}  // namespace stanc
