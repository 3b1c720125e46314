// Files whose every failure is an error that names the path and the cause.
#pragma once

#include <cstdio>
#include <memory>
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

  const std::string& path() const { return path_; }
  /// Returns the number of bytes read, which is less than `size` only at the end of the file.
  std::size_t read(char* buffer, std::size_t size);
  void write(std::string_view text);
  void flush();
  /// Unlike the destructor, this reports a failure to write what is left.
  void close();

 private:
  struct Closer {
    void operator()(std::FILE* stream) const { std::fclose(stream); }
  };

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
