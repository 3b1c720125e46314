// Files whose every failure is an error that names the path and the cause.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace stanc {

/// A file cannot be read or written, or is not in its format.
class FileError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class File {
 public:
  /// `mode` is that of fopen.
  File(std::string path, const char* mode);
  /// A file without a name, in TMPDIR or else /var/tmp, which goes when it is closed or the process ends.
  static File temporary();

  const std::string& path() const { return path_; }
  int descriptor() const { return fileno(stream_.get()); }
  /// Returns the number of bytes read, which is less than `size` only at the end of the file.
  std::size_t read(char* buffer, std::size_t size);
  void write(std::string_view text);
  void flush();
  /// Flushes, and waits until the bytes are on the disk itself.
  void sync();
  /// These pass by the stream's buffer, and threads may call them at the same time.
  void read_at(std::uint64_t offset, std::span<std::byte> bytes) const;
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes) const;
  /// Tells other processes, until the file is closed, that this one writes it. False if another does.
  bool lock();
  /// Unlike the destructor, this reports a failure to write what is left.
  void close();
  /// Closes it after a failure.
  void abandon() { stream_.reset(); }

 private:
  struct Closer {
    void operator()(std::FILE* stream) const { std::fclose(stream); }
  };

  File() = default;

  [[noreturn]] void fail(std::string_view action) const;

  std::string path_;
  std::unique_ptr<std::FILE, Closer> stream_;
};

std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view text);

/// UTF-8 text without the byte order mark that Windows programs put first.
inline std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

}  // namespace stanc
