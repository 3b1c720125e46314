// The table of commands. Each has a file of its own, which defines its make function.
#include "cli/command.hpp"

namespace stanc {

std::unique_ptr<Command> make_check_command();
std::unique_ptr<Command> make_format_command();
std::unique_ptr<Command> make_functions_command();

std::vector<CommandEntry> commands() {
  std::vector<CommandEntry> table;
  // Running a model.

  // Working on its source.
  table.push_back(
      {"check", "Find mistakes in programs and their data, without running them", make_check_command});
  table.push_back(
      {"format", "Print or rewrite programs in today's syntax and the standard layout", make_format_command});

  // Looking inside.

  // Reference.
  table.push_back({"functions", "Print the signatures of built-in functions", make_functions_command});

  return table;
}

}  // namespace stanc
