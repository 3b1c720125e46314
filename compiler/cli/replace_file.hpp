#pragma once

#include <filesystem>
#include <string_view>

namespace stanc {

/// The file has its old bytes or all of the new, whenever this stops. Whoever has it open keeps the old.
void replace_file(const std::filesystem::path& path, std::string_view bytes,
                  std::filesystem::perms permissions);

}  // namespace stanc
