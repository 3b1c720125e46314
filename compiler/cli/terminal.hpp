// What the commands ask of the terminal, and the form of their messages. A Caller gets all of it instead.
#pragma once

#include <cstdio>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include <fmt/core.h>

namespace stanc {

struct Finding;

/// The exit code of a check that failed. Scripts can tell it from 1, a failure to check at all.
inline constexpr int kProblemsFound = 2;

/// Whether the stream is a terminal that can redraw lines.
bool is_terminal(std::FILE* stream);
/// Whether it is one, and NO_COLOR does not forbid colour.
bool use_colour(std::FILE* stream);

void write_output(std::string_view text);
/// Writes to standard output.
template <class... Values>
void say(fmt::format_string<Values...> form, Values&&... values) {
  write_output(fmt::format(form, std::forward<Values>(values)...));
}
/// Writes one form of a result. A Caller that asks for JSON gets both.
void say_result(bool as_json, const std::function<std::string()>& json,
                const std::function<std::string()>& table);
/// A Caller may never show the output, so it gets the problems among these as warnings too.
void raise_problems(std::span<const Finding> findings);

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
