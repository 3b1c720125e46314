#include "cli/folder_claim.hpp"

#include <cerrno>
#include <chrono>
#include <random>
#include <system_error>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "io/file.hpp"
#include "platform/platform.hpp"

namespace stanc {

FolderClaim::FolderClaim(const std::filesystem::path& folder, ChainRange chains)
    : descriptor_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (descriptor_ < 0) {
    throw FileError(fmt::format("cannot use {} as the output folder: {}", folder.string(),
                                std::generic_category().message(errno)));
  }
  // A folder takes only shared locks, so each run takes one and then looks for another's. Two that see each
  // other both step back, for different times.
  constexpr int kAttempts = 5;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    platform::lock_shared(descriptor_, {chains.first, chains.last});
    if (!has_rival(chains)) return;
    platform::unlock(descriptor_, {chains.first, chains.last});
    std::this_thread::sleep_for(std::chrono::microseconds(std::random_device()() % 4000));
  }
  close(descriptor_);
  refuse_live_folder(folder);
}

FolderClaim::~FolderClaim() { close(descriptor_); }

void FolderClaim::keep_only(ChainRange chains) const {
  if (chains.first > 0) platform::unlock(descriptor_, {0, chains.first - 1});
  if (chains.last < INT_MAX) platform::unlock(descriptor_, {chains.last + 1, INT_MAX});
}

bool FolderClaim::has_rival(ChainRange chains) const {
  return platform::is_locked_by_another(descriptor_, {chains.first, chains.last});
}

void refuse_live_folder(const std::filesystem::path& folder) {
  throw FileError(
      fmt::format("another run is still writing to {}. Wait for it or stop it, or choose another --output",
                  folder.string()));
}

}  // namespace stanc
