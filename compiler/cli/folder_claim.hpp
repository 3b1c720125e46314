// Keeps two runs from writing the same files of a folder.
#pragma once

#include <climits>
#include <filesystem>

namespace stanc {

/// Chains' numbers, with both ends included.
struct ChainRange {
  int first = 0;
  int last = INT_MAX;

  bool contains(int id) const { return id >= first && id <= last; }
};

/// A lock on the folder itself, with a byte for each chain's number. So it leaves no file behind, and ends
/// with its process however that ends. A network file system shows it to the same machine only.
class FolderClaim {
 public:
  /// Throws FileError if another run has claimed one of the chains.
  FolderClaim(const std::filesystem::path& folder, ChainRange chains);
  FolderClaim(const FolderClaim&) = delete;
  FolderClaim& operator=(const FolderClaim&) = delete;
  ~FolderClaim();

  /// Gives up all other chains.
  void keep_only(ChainRange chains) const;
  /// Whether another run has claimed any of these.
  bool has_rival(ChainRange chains = {}) const;

 private:
  int descriptor_;
};

[[noreturn]] void refuse_live_folder(const std::filesystem::path& folder);

}  // namespace stanc
