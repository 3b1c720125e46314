// What POSIX does not offer. Another system needs another file beside linux.cpp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

namespace stanc::platform {

/// A name that opens the running program, even if its file has been replaced since.
const char* own_executable();
/// The file of that name in the running program's real folder.
std::filesystem::path beside_own_executable(const char* name);

/// Such as "glibc 2.36". Its last digits decide those of the math functions.
std::string c_library();
/// Whether the user has told the C library to leave this feature of the processor alone, such as "AVX512F".
bool is_hidden(const std::string& feature);

/// This thread's; empty if it is not known.
std::span<const std::byte> stack();
void prefer_huge_pages(void* address, std::size_t bytes);
/// Waits until a file's contents are on the disk itself. False, with errno, if that fails.
bool sync_contents(int descriptor);

/// Locks of a range of positions. They belong to the open file, and not to the process. On a file system
/// without locks they do nothing.
struct Positions {
  std::int64_t first, last;
};
void lock_shared(int descriptor, Positions positions);
void unlock(int descriptor, Positions positions);
bool is_locked_by_another(int descriptor, Positions positions);

}  // namespace stanc::platform
