// mini-stanc manual and mini-stanc completion: the table of commands, written out for man and for Bash.
#include <type_traits>

#include <fmt/format.h>

#include "cli/command.hpp"

namespace stanc {
namespace {

bool is_named(const Option& option) { return option.names.starts_with('-'); }
bool is_flag(const Option& option) { return std::holds_alternative<bool*>(option.target); }

std::string value_name_of(const Option& option) {
  if (!option.choices.empty()) return fmt::format("{}", fmt::join(option.choices, "|"));
  return option.value_name.empty() ? "VALUE" : option.value_name;
}

/// "-o,--output" with another separator.
std::string names_with(const Option& option, std::string_view separator) {
  std::string names;
  for (const char c : option.names) names += c == ',' ? separator : std::string_view(&c, 1);
  return names;
}

/// A line that roff prints as it is.
std::string roff(std::string_view text) {
  std::string line = "\\&";
  for (const char c : text) {
    line += c == '\\'   ? "\\e"
            : c == '-'  ? "\\-"
            : c == '\'' ? "\\(aq"
            : c == '^'  ? "\\(ha"
                        : std::string_view(&c, 1);
  }
  return line;
}

std::string default_of(const Option& option) {
  return std::visit(
      []<class Target>(Target* target) -> std::string {
        if constexpr (std::is_same_v<Target, int> || std::is_same_v<Target, double> ||
                      std::is_same_v<Target, std::string>) {
          return fmt::format("{}", *target);
        }
        return "";
      },
      option.target);
}

void print_manual_entry(const CommandEntry& entry) {
  const std::unique_ptr<Command> command = entry.make();
  fmt::print(".SS {}\n{}.\n", roff(entry.name), roff(entry.summary));
  if (!entry.alias.empty()) fmt::print("Also \\fB{}\\fR.\n", roff(entry.alias));
  for (const Option& option : command->options()) {
    const std::string value = is_named(option) && !is_flag(option) ? " " + value_name_of(option) : "";
    fmt::print(".TP\n\\fB{}\\fI{}\\fR\n{}.\n", roff(names_with(option, ", ")), roff(value),
               roff(option.help));
    if (const std::string fallback = default_of(option); !fallback.empty() && !option.required) {
      fmt::print("Default: {}.\n", roff(fallback));
    }
  }
  fmt::print(".PP\n.EX\n");
  for (const std::string& example : command->examples()) fmt::print("{}\n", roff("mini-stanc " + example));
  fmt::print(".EE\n");
}

class ManualCommand final : public Command {
 public:
  std::vector<Option> options() override { return {}; }
  std::vector<std::string> examples() const override { return {"manual | man -l -"}; }

  int run() override {
    fmt::print(R"(.TH MINI\-STANC 1 "" "mini\-stanc"
.SH NAME
mini\-stanc \- compile and run Stan programs
.SH SYNOPSIS
.B mini\-stanc
.IR COMMAND " [" OPTIONS ]
.SH DESCRIPTION
Turns a Stan program and its data into a model, with no C++ compiler, and fits it.
The exit status is 1 after an error.
.SH COMMANDS
)");
    for (const CommandEntry& entry : commands()) print_manual_entry(entry);
    fmt::print(R"(.SH FILES
Below the prefix of the installation, such as /usr:
.TP
.I share/mini\-stanc/models
Example programs with their data.
.TP
.I share/doc/mini\-stanc
The guides.
)");
    return 0;
  }
};

class CompletionCommand final : public Command {
 public:
  std::vector<Option> options() override { return {}; }
  std::vector<std::string> examples() const override {
    return {"completion > ~/.local/share/bash-completion/completions/mini-stanc"};
  }

  int run() override {
    std::string names;
    std::string cases;
    for (const CommandEntry& entry : commands()) {
      const std::unique_ptr<Command> command = entry.make();
      const std::vector<Option> options = command->options();
      for (const std::string_view name : {entry.name, entry.alias}) {
        if (name.empty()) continue;
        names += fmt::format("{} ", name);
        std::string words;
        for (const Option& option : options) {
          if (!is_named(option)) continue;
          words += names_with(option, " ") + ' ';
          if (option.choices.empty()) continue;
          cases +=
              fmt::format("    {0}:{1}:*) words='{2}' ;;\n", name,
                          names_with(option, fmt::format(":*|{}:", name)), fmt::join(option.choices, " "));
        }
        cases += fmt::format("    {}:*:-*) words='{}--help' ;;\n", name, words);
      }
    }
    fmt::print(R"bash(# Completes mini-stanc's commands, options and choices, and otherwise file names.
_mini_stanc() {{
  local words=
  case ${{COMP_WORDS[1]}}:$3:$2 in
{}  esac
  ((COMP_CWORD > 1)) || words='{}--help --version'
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -o default -F _mini_stanc mini-stanc
)bash",
               cases, names);
    return 0;
  }
};

}  // namespace

std::unique_ptr<Command> make_manual_command() { return std::make_unique<ManualCommand>(); }
std::unique_ptr<Command> make_completion_command() { return std::make_unique<CompletionCommand>(); }

}  // namespace stanc
