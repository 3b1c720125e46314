// The folder that a command writes its draws to. Without --output, a Caller holds them instead.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/caller.hpp"
#include "cli/command.hpp"
#include "cli/folder_claim.hpp"

namespace stanc {

class OutputFolder {
 public:
  /// Tells by its name whether a file holds results that this run would replace or be mixed with.
  using IsResult = std::function<bool(const std::string& file_name)>;

  OutputFolder() = default;
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  /// Removes the folders that check() created, if the run never started.
  ~OutputFolder();

  /// --output and --overwrite, followed by `others`.
  std::vector<Option> options(std::vector<Option> others = {});

  /// Claims the files of these chains in the folder, which it creates if need be. Throws if another run is
  /// writing them, or if the folder holds such results and --overwrite was not given. It changes no file, so
  /// call it before any slow work.
  void check(const IsResult& is_result, ChainRange chains = {});
  /// Throws if a file that the run reads is in the folder, where it could be replaced.
  void check_apart_from(const std::filesystem::path& input) const;
  /// Removes those results. Without --output, it creates the first of fit, fit-2, ... that does not exist.
  /// Call it after check(), once the run is sure to start.
  std::filesystem::path prepare(const IsResult& is_result);
  /// Claims the files of these chains in a folder that latest() found.
  void claim(const std::filesystem::path& folder, ChainRange chains) { claim_.emplace(folder, chains); }
  /// Lets other runs add other chains to the claimed folder.
  void keep_only(ChainRange chains) const {
    if (claim_) claim_->keep_only(chains);
  }

  /// Null if the results are files.
  Caller* holder() const { return path_.empty() ? Caller::current() : nullptr; }
  /// The place for a chain's draws, in the folder that prepare() or latest() gave.
  ChainPlace place_chain(const std::filesystem::path& folder, std::size_t number) const;

  /// The folder that a run to be resumed wrote to, if it exists. Without --output, that is the one of fit,
  /// fit-2, ... that changed last, among those that hold such results or nothing.
  std::optional<std::filesystem::path> latest(const IsResult& is_result) const;

 private:
  std::vector<std::filesystem::path> earlier_results(const IsResult& is_result) const;

  std::string path_;
  bool overwrite_ = false;
  std::optional<FolderClaim> claim_;
  /// By check(), from the innermost.
  std::vector<std::filesystem::path> created_;
};

/// The files of a folder that hold results, in order of their names; none if there is no such folder.
std::vector<std::filesystem::path> results_in(const std::filesystem::path& folder,
                                              const OutputFolder::IsResult& is_result);

}  // namespace stanc
