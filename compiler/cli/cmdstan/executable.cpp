// After the program come the payload's fields, each as its length and its bytes, and last a Trailer.
#include "cli/cmdstan/executable.hpp"

#include <cstdint>
#include <fstream>

#include <fmt/core.h>

#include "cli/binary_copy.hpp"
#include "cli/cmdstan/tools.hpp"
#include "cli/command.hpp"
#include "cli/replace_file.hpp"
#include "cli/terminal.hpp"
#include "platform/platform.hpp"

namespace stanc::cmdstan {
namespace {

namespace fs = std::filesystem;

/// "ministan"
constexpr std::uint64_t kMark = 0x6e617473696e696d;

struct Trailer {
  std::uint64_t program_size = 0;
  std::uint64_t file_count = 0;
  std::uint64_t mark = 0;
};

template <class Plain>
std::string_view bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class Plain>
Plain read_plain(std::istream& stream) {
  Plain value{};
  stream.read(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

std::optional<Trailer> read_trailer(std::istream& self) {
  self.seekg(-std::streamoff{sizeof(Trailer)}, std::ios::end);
  const auto trailer = read_plain<Trailer>(self);
  return trailer.mark == kMark ? std::optional(trailer) : std::nullopt;
}

Payload read_payload(std::istream& self, const Trailer& trailer) {
  self.exceptions(std::ios::failbit);
  self.seekg(static_cast<std::streamoff>(trailer.program_size));
  const auto field = [&] {
    std::string text(read_plain<std::uint64_t>(self), '\0');
    self.read(text.data(), std::ssize(text));
    return text;
  };
  Payload payload{field(), field(), field() == "1"};
  while (payload.files.size() < trailer.file_count) payload.files.push_back({field(), field()});
  return payload;
}

/// Our own command, except that clients take any exit code but 0 for a failure to run.
int run_diagnose(Words paths) {
  std::vector<const char*> arguments = {"mini-stanc", "diagnose"};
  for (const std::string& path : paths) arguments.push_back(path.c_str());
  const int code = run_command_line(static_cast<int>(arguments.size()), arguments.data());
  if (code == 1) return code;
  fmt::print("\nProcessing complete{}.\n", code == 0 ? ", no problems detected" : "");
  return 0;
}

}  // namespace

void write_executable(const fs::path& path, const Payload& payload) {
  std::ifstream self(platform::own_executable(), std::ios::binary);
  const std::optional<Trailer> own = read_trailer(self);
  std::string bytes = copy_of_binary(platform::own_executable());
  if (own) bytes.resize(own->program_size);
  const Trailer trailer{bytes.size(), payload.files.size(), kMark};
  const auto field = [&](std::string_view text) {
    bytes.append(bytes_of(std::uint64_t{text.size()})).append(text);
  };
  field(payload.tool);
  field(payload.model_name);
  field(payload.threads ? "1" : "0");
  for (const auto& [name, text] : payload.files) {
    field(name);
    field(text);
  }
  replace_file(path, bytes.append(bytes_of(trailer)), fs::status(platform::own_executable()).permissions());
}

std::optional<int> run_payload(int argc, const char* const* argv) {
  std::ifstream self(platform::own_executable(), std::ios::binary);
  const std::optional<Trailer> trailer = read_trailer(self);
  if (!trailer) return std::nullopt;
  // Clients follow a run through a pipe, line by line.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const auto run = [&] {
    const Payload payload = read_payload(self, *trailer);
    const std::vector<std::string> words(argv + 1, argv + argc);
    if (payload.tool == "stanc") return run_stanc(words);
    if (payload.tool == "stansummary") return run_stansummary(words);
    if (payload.tool == "diagnose") return run_diagnose(words);
    return run_model(payload, words);
  };
  return exit_code_of(run, print_failure);
}

}  // namespace stanc::cmdstan
