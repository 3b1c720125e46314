#include "cli/cmdstan/executable.hpp"
#include "cli/command.hpp"

int main(int argc, char** argv) {
  if (const std::optional<int> code = stanc::cmdstan::run_payload(argc, argv)) return *code;
  return stanc::run_command_line(argc, argv);
}
