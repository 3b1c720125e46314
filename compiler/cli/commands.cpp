// The table of commands. Each has a file of its own, which defines its make function.
#include "cli/command.hpp"

namespace stanc {

std::vector<CommandEntry> commands() {
  std::vector<CommandEntry> table;
  // Running a model.

  // Working on its source.

  // Looking inside.

  // Reference.

  return table;
}

}  // namespace stanc
