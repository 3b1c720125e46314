#include "cli/terminal.hpp"

#include <cstdlib>
#include <exception>
#include <new>

#include <fmt/core.h>
#include <unistd.h>

namespace stanc {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void print_labelled(std::string_view label, int ansi_colour, std::string_view message) {
  if (use_colour(stderr)) {
    fmt::print(stderr, "\x1b[1;{}m{}:\x1b[0m {}\n", ansi_colour, label, message);
  } else {
    fmt::print(stderr, "{}: {}\n", label, message);
  }
}

}  // namespace

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0 && environment("TERM") != "dumb"; }

bool use_colour(std::FILE* stream) { return is_terminal(stream) && environment("NO_COLOR").empty(); }

void print_error(std::string_view message) { print_labelled("error", 31, message); }
void print_warning(std::string_view message) { print_labelled("warning", 33, message); }
void print_note(std::string_view message) { print_labelled("note", 36, message); }

int exit_code_of(const std::function<int()>& program, MessagePrinter fail) {
  try {
    const int code = program();
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return code;
    fail("cannot write to standard output");
  } catch (const std::bad_alloc&) {
    fail("out of memory");
  } catch (const std::exception& error) {
    fail(error.what());
  }
  return 1;
}

}  // namespace stanc
