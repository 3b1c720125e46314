#include "cli/replace_file.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "io/file.hpp"
#include "io/whole_writes.hpp"

namespace stanc {

void replace_file(const std::filesystem::path& path, std::string_view bytes,
                  std::filesystem::perms permissions) {
  const std::string draft_path = fmt::format("{}.{}.tmp", path.string(), getpid());
  const WholeWrite whole;
  File draft(draft_path, "wbx");
  try {
    std::filesystem::permissions(draft_path, permissions);
    draft.write(bytes);
    draft.close();
    std::filesystem::rename(draft_path, path);
  } catch (...) {
    std::filesystem::remove(draft_path);
    throw;
  }
}

}  // namespace stanc
