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

namespace stanc {
namespace {

/// Returns the type of lock that the call leaves in its argument, or F_UNLCK on a file system without locks.
int control_lock(int descriptor, int command, short type, ChainRange chains) {
  struct flock lock {};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = chains.first;
  lock.l_len = off_t{chains.last} - chains.first + 1;
  return fcntl(descriptor, command, &lock) == 0 ? lock.l_type : F_UNLCK;
}

}  // namespace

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
    control_lock(descriptor_, F_OFD_SETLK, F_RDLCK, chains);
    if (!has_rival(chains)) return;
    control_lock(descriptor_, F_OFD_SETLK, F_UNLCK, chains);
    std::this_thread::sleep_for(std::chrono::microseconds(std::random_device()() % 4000));
  }
  close(descriptor_);
  refuse_live_folder(folder);
}

FolderClaim::~FolderClaim() { close(descriptor_); }

void FolderClaim::keep_only(ChainRange chains) const {
  if (chains.first > 0) control_lock(descriptor_, F_OFD_SETLK, F_UNLCK, {0, chains.first - 1});
  if (chains.last < INT_MAX) control_lock(descriptor_, F_OFD_SETLK, F_UNLCK, {chains.last + 1, INT_MAX});
}

bool FolderClaim::has_rival(ChainRange chains) const {
  return control_lock(descriptor_, F_OFD_GETLK, F_WRLCK, chains) != F_UNLCK;
}

void refuse_live_folder(const std::filesystem::path& folder) {
  throw FileError(
      fmt::format("another run is still writing to {}. Wait for it or stop it, or choose another --output",
                  folder.string()));
}

}  // namespace stanc
