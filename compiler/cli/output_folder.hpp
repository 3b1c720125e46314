// The folder that a command writes its draws to.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.hpp"

namespace stanc {

class OutputFolder {
 public:
  /// Tells by its name whether a file holds results that this run would replace or be mixed with.
  using IsResult = std::function<bool(const std::string& file_name)>;

  /// --output and --overwrite, followed by `others`.
  std::vector<Option> options(std::vector<Option> others = {});

  /// Throws if the folder holds such results and --overwrite was not given. It changes nothing, so call it
  /// before any slow work.
  void check(const IsResult& is_result) const;
  /// Throws if a file that the run reads is in the folder, where it could be replaced.
  void check_apart_from(const std::filesystem::path& input) const;
  /// Checks, creates the folder and removes those results. Without --output, the folder is the first of fit,
  /// fit-2, ... that does not exist. Call it once the run is sure to start.
  std::filesystem::path prepare(const IsResult& is_result) const;

  /// The folder that a run to be resumed wrote to, if it exists. Without --output, that is the one of fit,
  /// fit-2, ... that changed last, among those that hold such results or nothing.
  std::optional<std::filesystem::path> latest(const IsResult& is_result) const;

 private:
  std::vector<std::filesystem::path> earlier_results(const IsResult& is_result) const;

  std::string path_;
  bool overwrite_ = false;
};

/// The files of a folder that hold results, in order of their names; none if there is no such folder.
std::vector<std::filesystem::path> results_in(const std::filesystem::path& folder,
                                              const OutputFolder::IsResult& is_result);

}  // namespace stanc
