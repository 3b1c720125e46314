// mini-stanc bridgestan: writes the shared library that BridgeStan's clients load for a model.
#include <filesystem>
#include <stdexcept>

#include <fmt/core.h>

#include "api/appended_program.hpp"
#include "cli/binary_copy.hpp"
#include "cli/command.hpp"
#include "cli/replace_file.hpp"
#include "cli/run_options.hpp"
#include "platform/platform.hpp"
#include "syntax/format.hpp"
#include "types/front_end.hpp"

namespace stanc {
namespace {

namespace fs = std::filesystem;

class BridgeStanCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return {{.names = "MODEL",
             .target = &path_,
             .help = "The Stan program; m.stan gives m_model.so beside it",
             .required = true},
            include_path_option(&include_paths_)};
  }

  std::vector<std::string> examples() const override { return {"bridgestan model.stan"}; }

  int run() override {
    const FrontEndResult checked = check_file(path_, {{include_paths_.begin(), include_paths_.end()}});
    fmt::print(stderr, "{}", render(checked.diagnostics, *checked.sources));
    if (!checked.program) return 1;
    const std::string program =
        fs::path(path_).filename().string() + '\0' + expand_includes(*checked.sources);
    // Builds and installations both keep the library beside the program.
    const fs::path plain = platform::beside_own_executable("libmini-stanc.so");
    const std::string library = fs::path(path_).replace_extension().string() + "_model.so";
    std::string bytes = copy_of_binary(plain);
    bytes += fmt::format("{}{:0{}}{}", program, program.size(), kAppendedLengthDigits, kAppendedMark);
    // It holds the program's text, so the same people may read it.
    replace_file(library, bytes, fs::status(path_).permissions());
    fmt::print("{}\n", library);
    return 0;
  }

 private:
  std::string path_;
  std::vector<std::string> include_paths_;
};

}  // namespace

std::unique_ptr<Command> make_bridgestan_command() { return std::make_unique<BridgeStanCommand>(); }

}  // namespace stanc
