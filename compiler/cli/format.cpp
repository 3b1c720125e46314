// mini-stanc format: prints or rewrites programs in today's syntax.
#include "syntax/format.hpp"

#include <filesystem>
#include <stdexcept>

#include <fmt/core.h>
#include <unistd.h>

#include "cli/command.hpp"
#include "cli/replace_file.hpp"
#include "cli/run_options.hpp"
#include "io/file.hpp"

namespace stanc {
namespace {

namespace fs = std::filesystem;

/// A link to it stays a link.
void replace_text(const std::string& path, std::string_view text) {
  const fs::path target = fs::canonical(path);
  if (!fs::is_regular_file(target) || access(target.c_str(), W_OK) != 0) {
    throw FileError(fmt::format("cannot rewrite '{}': it is not a writable file", path));
  }
  replace_file(target, text, fs::status(target).permissions());
}

class Format : public Command {
 public:
  std::vector<Option> options() override {
    return {{.names = "MODEL", .target = &paths_, .help = "Stan programs", .required = true},
            {"-w,--write", &write_, "Rewrite each file instead of printing it"},
            {"--check", &check_, "Change nothing; exit with 1 if --write would change a file"},
            {"--expand-includes", &expand_includes_, "Replace each #include by the file that it names"},
            include_path_option(&parsing_.include_paths)};
  }

  std::vector<std::string> examples() const override {
    return {"format model.stan", "format --write old_model.stan", "format --check models/*/*.stan"};
  }

  int run() override {
    if (write_ && check_) throw std::invalid_argument("give either --write or --check");
    bool succeeded = true;
    for (const std::string& path : paths_) succeeded &= format(path);
    return succeeded ? 0 : 1;
  }

 private:
  bool format(const std::string& path) const {
    ParseResult parsed = parse_file(path, parsing_);
    const std::string original = parsed.sources.files().front().text;
    if (expand_includes_ && parsed.program) parsed = parse_text(expand_includes(parsed.sources), path);
    const auto [text, diagnostics] = format_program(parsed, parsing_);
    fmt::print(stderr, "{}", render(diagnostics, parsed.sources));
    if (!text) return false;
    if (!write_ && !check_) {
      fmt::print("{}", *text);
    } else if (*text != original) {
      if (write_) replace_text(path, *text);
      fmt::print(stderr, "{}: {}\n", path, write_ ? "rewritten" : "not formatted");
      return write_;
    }
    return true;
  }

  std::vector<std::string> paths_;
  ParseOptions parsing_;
  bool write_ = false;
  bool check_ = false;
  bool expand_includes_ = false;
};

}  // namespace

std::unique_ptr<Command> make_format_command() { return std::make_unique<Format>(); }

}  // namespace stanc
