#include "cli/command.hpp"

int main(int argc, char** argv) { return stanc::run_command_line(argc, argv); }
