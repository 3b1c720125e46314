// The options and steps that every command which runs a model has in common.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/caller.hpp"
#include "cli/command.hpp"
#include "cli/print_limit.hpp"
#include "data/tables.hpp"
#include "eval/compile.hpp"

namespace stanc {

struct ModelOrigin;
class Sources;

class ModelLoader {
 public:
  /// Diagnostics, and what transformed data prints.
  enum class Messages : std::uint8_t { Shown, Hidden };

  /// MODEL, --data, --set, --include-path, --impute, --seed and --print-limit, followed by `others`.
  std::vector<Option> options(std::vector<Option> others = {});

  /// Checks the program, shows its diagnostics, reads the data and compiles. Throws if any of that fails.
  /// `origin`, if not null, receives checksums of the program with its includes, and of the data's values.
  std::unique_ptr<CompiledModel> load(const TapeOptions& tape = {}, Messages messages = Messages::Shown,
                                      ModelOrigin* origin = nullptr);

  /// The first two steps of load(), for a command that compiles by itself.
  std::shared_ptr<const checked::Program> program(Messages messages = Messages::Shown) const;
  /// Without --impute.
  DataSet data(const checked::Program& program) const;

  const std::string& path() const { return path_; }
  const std::vector<std::string>& data_paths() const { return data_paths_; }
  /// Settings for the head of a Stan CSV file, which hold the program and name its data. After load().
  std::vector<std::pair<std::string, std::string>> description(std::span<const std::string> saved) const;
  /// The user's seed; failing that, the first call chooses one at random.
  std::uint32_t seed();
  /// Gives runs without --seed a fixed one.
  void set_default_seed(std::uint32_t seed) { seed_ = seed_.value_or(seed); }

  /// Shows whole lines that the program printed on standard error, up to the limit, where it says so once.
  /// Threads may call it at the same time.
  void print(std::string_view lines);
  /// False once the limit is passed, so that callers can stop collecting text.
  bool accepts_printing() const { return !print_limit_.is_passed; }

 private:
  /// Shows the codings.
  MatchedData match(const checked::Program& program, DataSet data, Messages messages) const;

  std::string path_;
  std::vector<std::string> data_paths_;
  std::vector<std::string> assignments_;
  std::vector<std::string> include_paths_;
  std::vector<std::string> imputed_;
  std::optional<std::uint32_t> seed_;
  std::shared_ptr<const Sources> sources_;
  Legend legend_;

  Caller* caller_ = Caller::current();
  std::mutex print_mutex_;
  PrintLimit print_limit_;
};

}  // namespace stanc
