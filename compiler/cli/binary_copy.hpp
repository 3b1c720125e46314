// Models' executables and libraries are copies of our own, which clients put in any folder.
#pragma once

#include <filesystem>
#include <string>

namespace stanc {

/// The bytes of this program or of its library. Those look for the libraries that an installation carries
/// relative to themselves; these bytes name the folder in full.
std::string copy_of_binary(const std::filesystem::path& binary);

}  // namespace stanc
