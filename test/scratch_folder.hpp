// A temporary folder for one test.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>

#include "io/file.hpp"

namespace stanc {

class ScratchFolder {
 public:
  ScratchFolder() : path_(std::filesystem::temp_directory_path() / "mini-stanc-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw FileError("cannot create " + path_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path_); }

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + '/' + name; }
  /// Returns the file's path.
  std::string write(const std::string& name, std::string_view text) const {
    write_file(*this / name, text);
    return *this / name;
  }

 private:
  std::string path_;
};

}  // namespace stanc
