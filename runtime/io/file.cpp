#include "io/file.hpp"

#include <array>
#include <cerrno>
#include <system_error>

#include <fmt/core.h>

namespace stanc {

File::File(std::string path, const char* mode)
    : path_(std::move(path)), stream_(std::fopen(path_.c_str(), mode)) {
  if (!stream_) fail(mode[0] == 'r' ? "read" : "write");
}

std::size_t File::read(char* buffer, std::size_t size) {
  const std::size_t count = std::fread(buffer, 1, size, stream_.get());
  if (std::ferror(stream_.get())) fail("read");
  return count;
}

void File::write(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stream_.get()) != text.size()) fail("write");
}

void File::flush() {
  if (std::fflush(stream_.get()) != 0) fail("write");
}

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
  File file(path, "wb");
  file.write(text);
  file.close();
}

}  // namespace stanc
