// CmdStan's tools and model executables are copies of this program, with a payload appended that says what
// each is. Clients move a model's executable alone, so it holds its Stan program.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "syntax/parse.hpp"

namespace stanc::cmdstan {

struct Payload {
  /// "stanc", "stansummary" or "diagnose"; empty for a model.
  std::string tool = {};
  std::string model_name = {};
  /// Clients choose how to start chains by whether the model was built with STAN_THREADS.
  bool threads = false;
  /// The program, and then what its #includes read.
  std::vector<NamedText> files = {};
};

/// Replaces `path` in one step, also while it is running.
void write_executable(const std::filesystem::path& path, const Payload& payload);

/// If this process's executable has a payload, runs it and returns the exit code.
std::optional<int> run_payload(int argc, const char* const* argv);

}  // namespace stanc::cmdstan
