#include "io/file.hpp"

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include "io/whole_writes.hpp"
#include "platform/platform.hpp"

namespace stanc {

File::File(std::string path, const char* mode)
    : path_(std::move(path)), stream_(std::fopen(path_.c_str(), mode)) {
  if (!stream_) fail(mode[0] == 'r' ? "read" : "write");
}

File File::temporary() {
  // Unlike /tmp, /var/tmp is never held in memory.
  const char* chosen = std::getenv("TMPDIR");
  const std::string folder = chosen != nullptr ? chosen : "/var/tmp";
  std::string path = folder + "/mini-stanc-XXXXXX";
  File file;
  file.path_ = fmt::format("a temporary file in {} (TMPDIR chooses the folder)", folder);
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0) file.fail("write");
  unlink(path.c_str());
  file.stream_.reset(fdopen(descriptor, "w+b"));
  if (!file.stream_) file.fail("write");
  return file;
}

std::size_t File::read(char* buffer, std::size_t size) {
  const std::size_t count = std::fread(buffer, 1, size, stream_.get());
  if (std::ferror(stream_.get())) fail("read");
  return count;
}

void File::write(std::string_view text) {
  if (text.empty()) return;  // Its data may be null, which fwrite forbids.
  if (std::fwrite(text.data(), 1, text.size(), stream_.get()) != text.size()) fail("write");
}

void File::flush() {
  if (std::fflush(stream_.get()) != 0) fail("write");
}

void File::sync() {
  flush();
  if (!platform::sync_contents(descriptor())) fail("write");
}

void File::read_at(std::uint64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pread(descriptor(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0) fail("read");
    if (count == 0) throw FileError(fmt::format("cannot read {}: it ends too soon", path_));
    bytes = bytes.subspan(count);
    offset += count;
  }
}

void File::write_at(std::uint64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(descriptor(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0) fail("write");
    bytes = bytes.subspan(count);
    offset += count;
  }
}

bool File::lock() { return flock(descriptor(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

void File::close() {
  if (stream_ && std::fclose(stream_.release()) != 0) fail("write");
}

void File::fail(std::string_view action) const {
  throw FileError(fmt::format("cannot {} {}: {}", action, path_, std::generic_category().message(errno)));
}

std::string read_file(const std::string& path) {
  File file(path, "rb");
  std::string text;
  std::array<char, 1 << 14> block;
  while (const std::size_t count = file.read(block.data(), block.size())) text.append(block.data(), count);
  return text;
}

void write_file(const std::string& path, std::string_view text) {
  const WholeWrite whole;
  File file(path, "wb");
  file.write(text);
  file.close();
}

}  // namespace stanc
