#include "cli/terminal.hpp"

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <new>
#include <system_error>

#include <fmt/core.h>
#include <unistd.h>

#include "analysis/diagnostics.hpp"
#include "cli/caller.hpp"
#include "cli/interruption.hpp"

namespace stanc {
namespace {

constexpr std::string_view kOutputFailure = "cannot write to standard output";

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void print_labelled(Caller::Tone tone, std::string_view label, int ansi_colour, std::string_view message) {
  if (Caller* caller = Caller::current()) {
    caller->tell(tone, message);
  } else if (use_colour(stderr)) {
    show(fmt::format("\x1b[1;{}m{}:\x1b[0m {}\n", ansi_colour, label, message));
  } else {
    show(fmt::format("{}: {}\n", label, message));
  }
}

}  // namespace

bool is_terminal(std::FILE* stream) {
  return Caller::current() == nullptr && isatty(fileno(stream)) != 0 && environment("TERM") != "dumb";
}

bool use_colour(std::FILE* stream) { return is_terminal(stream) && environment("NO_COLOR").empty(); }

void write_output(std::string_view text) {
  if (Caller* caller = Caller::current()) {
    caller->output += text;
  } else {
    fmt::print("{}", text);
  }
}

void say_result(bool as_json, const std::function<std::string()>& json,
                const std::function<std::string()>& table) {
  Caller* caller = Caller::current();
  if (caller != nullptr && as_json) caller->json = json();
  write_output(as_json && caller == nullptr ? json() : table());
}

void raise_problems(std::span<const Finding> findings) {
  for (const Finding& finding : findings) {
    if (finding.is_problem && Caller::current() != nullptr)
      print_warning(finding.observation + ' ' + finding.advice);
  }
}

void show(std::string_view text) {
  if (Caller* caller = Caller::current()) return caller->tell(Caller::Tone::Text, text);
  std::fwrite(text.data(), 1, text.size(), stderr);
}

void print_error(std::string_view message) { print_labelled(Caller::Tone::Error, "error", 31, message); }
void print_warning(std::string_view message) {
  print_labelled(Caller::Tone::Warning, "warning", 33, message);
}
void print_note(std::string_view message) { print_labelled(Caller::Tone::Note, "note", 36, message); }

void flush_standard_output() {
  if (Caller::current() == nullptr && (std::fflush(stdout) != 0 || std::ferror(stdout) != 0))
    throw std::system_error(errno, std::generic_category(), std::string(kOutputFailure));
}

int exit_code_of(const std::function<int()>& program, MessagePrinter fail) {
  // Past a limit on the size of files, a write then fails as it does on a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  end_on_interruption();
  try {
    const int code = program();
    flush_standard_output();
    return code;
  } catch (const std::bad_alloc&) {
    fail("out of memory");
  } catch (const std::system_error& error) {
    // fmt does not say which file it could not write to.
    fail(std::ferror(stdout) != 0 ? fmt::format("{}: {}", kOutputFailure, error.code().message())
                                  : error.what());
  } catch (const std::exception& error) {
    fail(error.what());
  }
  return 1;
}

}  // namespace stanc
