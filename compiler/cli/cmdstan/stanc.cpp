// bin/stanc: checks, describes and formats programs, and builds their executables for the makefile.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <stdexcept>

#include <fmt/core.h>

#include "cli/cmdstan/tools.hpp"
#include "io/file.hpp"
#include "io/numbers.hpp"
#include "syntax/format.hpp"
#include "types/front_end.hpp"

namespace stanc::cmdstan {
namespace {

constexpr std::string_view kUsage =
    R"(mini-stanc in the place of stanc. Without options it checks the program.
Usage: stanc [OPTIONS] MODEL.stan

  --info                  Print the program's variables as JSON
  --auto-format           Print the program in today's syntax
  --max-line-length=N     The width for --auto-format
  --canonicalize=LIST     Any of deprecations, includes, parentheses and braces
  --print-canonical       --auto-format with all four
  --include-paths=A,B     Folders to search for #include files
  --allow-undefined       Accept functions without a body, except in a model that is to run
  --name=NAME             The model's name in its output
  --filename-in-msg=NAME  The program's name in messages at run time
  --o=FILE                Write a stand-in for the C++, which mini-stanc does not generate
  --version
)";

/// Every program is optimised and gets every warning. cmdstanr asks for standalone functions whether or not
/// it will use them.
constexpr std::array<std::string_view, 7> kAlwaysMet = {"--O",
                                                        "--O0",
                                                        "--O1",
                                                        "--Oexperimental",
                                                        "--warn-pedantic",
                                                        "--warn-uninitialized",
                                                        "--standalone-functions"};

struct Request {
  std::string path;
  ParseOptions parsing;
  std::string model_name;
  std::string name_in_messages;
  std::string output_path;
  bool allows_undefined = false;
  bool info = false;
  bool format = false;
  bool expand_includes = false;
  FormatStyle style;
};

/// cmdstanr quotes some values for a shell, also where none is involved.
std::string unquoted(const std::string& text) {
  return text.size() > 1 && text.front() == '\'' && text.back() == '\'' ? text.substr(1, text.size() - 2)
                                                                        : text;
}

void canonicalise(std::string_view list, Request& request) {
  for (const std::string& change : split(list, ",")) {
    if (change == "includes") {
      request.expand_includes = true;
    } else if (change == "braces") {
      request.style.add_braces = true;
    } else if (change == "parentheses") {
      request.style.drop_parentheses = true;
    } else if (change != "deprecations") {
      throw std::invalid_argument(fmt::format("mini-stanc cannot honour --canonicalize={}", change));
    }
  }
}

Request read_request(Words words) {
  Request request;
  for (OptionReader option(words); option.next();) {
    const std::string& name = option.name();
    if (name.empty()) {
      if (!request.path.empty())
        throw std::invalid_argument(
            fmt::format("give one program, not both '{}' and '{}'", request.path, option.value()));
      request.path = option.value();
    } else if (name == "--include-paths") {
      for (const std::string& folder : split(option.value(), ",")) {
        if (!folder.empty()) request.parsing.include_paths.push_back(unquoted(folder));
      }
    } else if (name == "--name") {
      request.model_name = unquoted(option.value());
    } else if (name == "--filename-in-msg") {
      request.name_in_messages = unquoted(option.value());
    } else if (name == "--o" || name == "-o") {
      request.output_path = option.value();
    } else if (name == "--allow-undefined") {
      request.allows_undefined = true;
    } else if (name == "--info") {
      request.info = true;
    } else if (name == "--auto-format") {
      request.format = true;
    } else if (name == "--print-canonical") {
      request.format = true;
      canonicalise("includes,braces,parentheses", request);
    } else if (name == "--canonicalize") {
      canonicalise(unquoted(option.value()), request);
    } else if (name == "--max-line-length") {
      const double width = parse_number(option.value()).value_or(0);
      if (!(width >= 1 && width <= 1e6)) throw std::invalid_argument(name + " must be from 1 to 1000000");
      request.style.width = static_cast<int>(width);
    } else if (std::ranges::count(kAlwaysMet, name) == 0) {
      throw std::invalid_argument(fmt::format("mini-stanc cannot honour the stanc option {}", name));
    }
  }
  if (request.path.empty()) throw std::invalid_argument("name a Stan program; --help lists the options");
  return request;
}

/// Shows the diagnostics. Null if there are errors.
std::shared_ptr<const checked::Program> check(const Request& request) {
  const auto& folders = request.parsing.include_paths;
  const FrontEndResult checked = check_file(request.path, {.include_paths = {folders.begin(), folders.end()},
                                                           .allows_undefined = request.allows_undefined});
  fmt::print(stderr, "{}", render(checked.diagnostics, *checked.sources));
  return checked.program;
}

int format(const Request& request) {
  ParseResult parsed = parse_file(request.path, request.parsing);
  if (request.expand_includes && parsed.program)
    parsed = parse_text(expand_includes(parsed.sources), request.path);
  const auto [text, diagnostics] = format_program(parsed, request.parsing, request.style);
  fmt::print(stderr, "{}", render(diagnostics, parsed.sources));
  if (!text) return 1;
  request.output_path.empty() ? fmt::print("{}", *text) : write_file(request.output_path, *text);
  return 0;
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) throw std::invalid_argument("--make is for the makefile alone");
  return value;
}

/// Clients do not reliably quote STANCFLAGS, so an option runs up to the next, whatever its value holds.
std::vector<std::string> split_flags(const std::string& flags) {
  std::vector<std::string> words;
  for (const std::string& part : split(' ' + flags, " --")) {
    std::string word = part.substr(0, part.find_last_not_of(' ') + 1);
    // cmdstanpy escapes spaces, and nothing else.
    for (std::size_t at = 0; (at = word.find("\\ ", at)) != std::string::npos; ++at) word.erase(at, 1);
    if (!word.empty()) words.push_back("--" + word);
  }
  return words;
}

int make(bool threads) {
  const std::filesystem::path target = environment("MINI_STANC_MODEL");
  std::vector<std::string> words = split_flags(environment("MINI_STANC_FLAGS"));
  words.push_back(target.string() + ".stan");
  Request request = read_request(words);
  request.allows_undefined = false;
  const auto program = check(request);
  if (!program) return 1;
  Payload payload{
      .model_name = request.model_name.empty() ? target.filename().string() + "_model" : request.model_name,
      .threads = threads};
  for (const SourceFile& file : program->sources->files()) payload.files.push_back({file.name, file.text});
  if (!request.name_in_messages.empty()) payload.files.front().name = request.name_in_messages;
  write_executable(target, payload);
  return 0;
}

}  // namespace

int run_stanc(Words words) {
  const auto has = [&](std::string_view flag) { return std::ranges::count(words, flag) > 0; };
  if (has("--help") || has("--version")) {
    fmt::print("{}",
               has("--help") ? std::string(kUsage) : fmt::format("stanc3 v{} (mini-stanc)\n", kVersion));
    return 0;
  }
  if (has("--make")) return make(has("--threads"));
  const Request request = read_request(words);
  check_apart(request.output_path, request.path);
  if (request.format) return format(request);
  const auto program = check(request);
  if (!program) return 1;
  if (request.info) {
    fmt::print("{}", program_info(*program));
  } else if (!request.output_path.empty()) {
    write_file(request.output_path,
               "#error \"mini-stanc generates no C++, so this feature needs CmdStan itself\"\n");
  }
  return 0;
}

}  // namespace stanc::cmdstan
