// For Linux with glibc 2.28 or later.
#include <cstdlib>
#include <string_view>

#include <fcntl.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "platform/platform.hpp"

namespace stanc::platform {
namespace {

/// Returns the type of lock that the call leaves in its argument, or F_UNLCK if it fails.
int control_lock(int descriptor, int command, short type, Positions positions) {
  struct flock lock {};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = positions.first;
  lock.l_len = positions.last - positions.first + 1;
  return fcntl(descriptor, command, &lock) == 0 ? lock.l_type : F_UNLCK;
}

}  // namespace

const char* own_executable() { return "/proc/self/exe"; }

std::filesystem::path beside_own_executable(const char* name) {
  return std::filesystem::read_symlink(own_executable()).replace_filename(name);
}

std::string c_library() { return std::string("glibc ") + gnu_get_libc_version(); }

bool is_hidden(const std::string& feature) {
  const char* tunables = std::getenv("GLIBC_TUNABLES");
  return tunables != nullptr && std::string_view(tunables).contains('-' + feature);
}

std::span<const std::byte> stack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* bottom = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &bottom, &size);
  pthread_attr_destroy(&attributes);
  return {static_cast<const std::byte*>(bottom), size};
}

void prefer_huge_pages(void* address, std::size_t bytes) { madvise(address, bytes, MADV_HUGEPAGE); }

bool sync_contents(int descriptor) { return fdatasync(descriptor) == 0; }

void lock_shared(int descriptor, Positions positions) {
  control_lock(descriptor, F_OFD_SETLK, F_RDLCK, positions);
}
void unlock(int descriptor, Positions positions) {
  control_lock(descriptor, F_OFD_SETLK, F_UNLCK, positions);
}

bool is_locked_by_another(int descriptor, Positions positions) {
  return control_lock(descriptor, F_OFD_GETLK, F_WRLCK, positions) != F_UNLCK;
}

}  // namespace stanc::platform
