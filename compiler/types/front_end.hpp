// From a program's text to a checked program.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "syntax/diagnostic.hpp"
#include "syntax/parse.hpp"
#include "types/checked_program.hpp"

namespace stanc {

struct FrontEndOptions {
  /// Searched for an #include, before the program's own folder.
  std::vector<std::filesystem::path> include_paths = {};
  /// The built-in functions, which must outlive the program.
  const Registry* registry = &standard_library();
  /// As in ParseOptions.
  std::span<const NamedText> included = {};
  /// Whether a function may lack a body. Such a program must not be run.
  bool allows_undefined = false;
};

struct FrontEndResult {
  /// Never null: render(diagnostics, *sources) shows the diagnostics.
  std::shared_ptr<const Sources> sources;
  /// Errors, or else warnings and notes.
  Diagnostics diagnostics;
  /// Null if there are errors.
  std::shared_ptr<const checked::Program> program;
};

/// Reads, parses and checks a program. An unreadable file is a diagnostic too.
FrontEndResult check_file(const std::filesystem::path& path, const FrontEndOptions& options = {});
/// The same for a program in memory, which messages call `name`.
FrontEndResult check_text(std::string text, std::string name = "model.stan",
                          const FrontEndOptions& options = {});

}  // namespace stanc
