// mini-stanc check: reports the errors and warnings of programs.
#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "types/front_end.hpp"

namespace stanc {
namespace {

class Check : public Command {
 public:
  std::vector<Option> options() override {
    return {
        {.names = "MODEL", .target = &paths_, .help = "Stan programs", .required = true},
        {"--include-path", &include_paths_, "A folder to search for #include files; may be repeated", "DIR"},
        {"--json", &json_, "Write each program's messages to standard output, as one line of JSON"}};
  }

  std::vector<std::string> examples() const override {
    return {"check model.stan", "check --json model.stan"};
  }

  int run() override {
    bool succeeded = true;
    for (const std::string& path : paths_) succeeded &= check(path);
    return succeeded ? 0 : 1;
  }

 private:
  bool check(const std::string& path) const {
    const auto [sources, diagnostics, program] =
        check_file(path, {{include_paths_.begin(), include_paths_.end()}});
    const bool succeeded = !has_errors(diagnostics);
    if (json_) {
      fmt::print("{}", render_json(diagnostics, *sources));
    } else {
      fmt::print(stderr, "{}", render(diagnostics, *sources));
      if (succeeded && is_terminal(stderr)) fmt::print(stderr, "{}: no errors\n", path);
    }
    return succeeded;
  }

  std::vector<std::string> paths_;
  std::vector<std::string> include_paths_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_check_command() { return std::make_unique<Check>(); }

}  // namespace stanc
