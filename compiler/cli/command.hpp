// How a command declares its options. The parsing library stays behind this header, in command_line.cpp.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace stanc {

/// One option ("--seed", "-o,--output") or positional argument ("MODEL"). Whatever the target holds when it
/// is declared is the default. A bool is a flag, and a vector may be repeated.
struct Option {
  using Target = std::variant<bool*, int*, double*, std::string*, std::vector<std::string>*,
                              std::optional<int>*, std::optional<double>*, std::optional<std::uint32_t>*>;

  std::string names;
  Target target;
  std::string help;
  /// Stands for the value in the help, such as FILE.
  std::string value_name = {};
  bool required = false;
  /// Inclusive bounds on a number.
  std::optional<double> minimum = {};
  std::optional<double> maximum = {};
  /// If not empty, the only values allowed.
  std::vector<std::string> choices = {};
};

class Command {
 public:
  virtual ~Command() = default;

  /// The targets are members of the command.
  virtual std::vector<Option> options() = 0;
  /// Command lines for the help, without the program's name.
  virtual std::vector<std::string> examples() const = 0;
  /// Returns the exit code: 0, or 1 after a message on standard error. An exception becomes such a message.
  virtual int run() = 0;
};

struct CommandEntry {
  std::string_view name;
  std::string_view summary;
  /// Called only for the chosen command.
  std::unique_ptr<Command> (*make)();
  std::string_view alias = {};
};

/// Every command, in the order of the help.
std::vector<CommandEntry> commands();

/// Runs the command that the arguments name, and returns the exit code.
int run_command_line(int argc, const char* const* argv);
/// The same, but it leaves signals alone, and lets exceptions pass.
int dispatch(int argc, const char* const* argv);

}  // namespace stanc
