#include "cli/binary_copy.hpp"

#include <stdexcept>

#include <fmt/core.h>

#include "io/file.hpp"
#include "platform/platform.hpp"

namespace stanc {

std::string copy_of_binary(const std::filesystem::path& binary) {
  std::string bytes = read_file(binary);
  // compiler/CMakeLists.txt pads the RUNPATH with slashes, which the loader ignores, to leave room.
  std::string relative = "$ORIGIN/" MINI_STANC_CARRIED;
  relative.append(MINI_STANC_RUNPATH_PADDING, '/');
  const std::size_t at = bytes.find(relative);
  // A copy of a copy.
  if (at == std::string::npos) return bytes;

  const auto folder = platform::beside_own_executable(MINI_STANC_CARRIED);
  std::string absolute = is_directory(folder) ? canonical(folder).string() : "";
  if (absolute.size() > relative.size() || absolute.find(':') != std::string::npos) {
    throw std::runtime_error(
        fmt::format("a model could not load the libraries in {}; move mini-stanc to a path that has no ':' "
                    "and is shorter than {} bytes",
                    absolute, relative.size()));
  }
  absolute.resize(relative.size(), '/');
  return bytes.replace(at, relative.size(), absolute);
}

}  // namespace stanc
