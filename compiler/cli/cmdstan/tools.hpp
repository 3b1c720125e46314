// The programs of a CmdStan installation. Each takes its arguments and returns its exit code, or throws.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cli/cmdstan/executable.hpp"

namespace stanc::checked {
struct Program;
}

namespace stanc::cmdstan {

using Words = std::span<const std::string>;

/// The version of CmdStan whose protocol we speak.
inline constexpr std::string_view kVersion = "2.39.0";

int run_stanc(Words words);
int run_stansummary(Words words);
int run_model(const Payload& model, Words words);

/// The JSON of `stanc --info`.
std::string program_info(const checked::Program& program);

/// Writes to standard error with the label on every line, as cmdstanpy relays only lines that begin with
/// "Error" or "Exception".
void print_for_client(std::string_view label, std::string_view message);
inline void print_failure(std::string_view message) { print_for_client("Error", message); }
inline void print_exception(std::string_view message) { print_for_client("Exception", message); }

/// Goes through a tool's arguments, where an option's value follows an '=' or is the next word.
class OptionReader {
 public:
  explicit OptionReader(Words words) : rest_(words) {}

  /// Moves to the next argument, if there is one.
  bool next();
  /// Such as "--name"; empty for an argument that is no option.
  const std::string& name() const { return name_; }
  /// Call it at most once for each argument.
  std::string value();

 private:
  Words rest_;
  std::string name_;
  std::optional<std::string> value_;
};

/// Throws if writing `output` would destroy `input`.
void check_apart(const std::string& output, const std::string& input);

/// The parts of `text` between separators; none for an empty text.
std::vector<std::string> split(std::string_view text, std::string_view separator);

}  // namespace stanc::cmdstan
