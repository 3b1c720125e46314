// Every command of mini-stanc, run in this process on inputs in memory.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "mini_stanc.hpp"

namespace mini_stanc {

/// What one Stan CSV file holds.
struct Chain {
  /// Row after row.
  std::vector<double> values = {};
  /// Saved warmup, or the mean of a variational approximation.
  std::vector<double> warmup = {};
  /// The file's "key = value" comments. Later commands find the program and the seed in them.
  std::map<std::string, std::string> settings = {};
};

/// Columns that belong together. Each field of a tuple is a variable, such as "pair:1".
struct Variable {
  struct Axis {
    std::size_t size = 0;
    /// If the indices have labels: the data variable that gave them, and one for each index.
    std::string name = {};
    std::vector<std::string> labels = {};
  };

  std::string name;
  /// Where only some elements were saved there is one axis, whose labels are their indices.
  std::vector<Axis> axes = {};
  Number number = Number::Real;
  /// Positions among the columns, first index fastest. A complex number has two.
  std::vector<std::size_t> columns = {};
  /// Whether those are column_names(name, sizes).
  bool is_plain = true;
};

/// The sampler's own too, such as "lp__". `settings` are those of any chain.
std::vector<Variable> variables_of(std::span<const std::string> columns,
                                   const std::map<std::string, std::string>& settings = {});
/// "m.1.1", "m.2.1", ...
std::vector<std::string> column_names(const std::string& name, std::span<const std::size_t> sizes);
/// "m[2,1]" for "m.2.1".
std::string element_name(std::string_view column);

struct Draws {
  enum class Part : bool { Draws, Warmup };

  std::vector<std::string> columns = {};
  std::vector<Chain> chains = {};

  /// From an output folder, or from Stan CSV files with a chain each. `problems` gets what is wrong with
  /// them.
  static Draws read(std::span<const std::string> paths, std::vector<std::string>& problems);
  /// Of the shortest chain.
  std::size_t rows(Part part = Part::Draws) const;
  /// Fills `values` with these columns of that many rows, for one chain after another.
  void copy(std::span<const std::size_t> positions, std::span<double> values, Part part = Part::Draws) const;
};

struct Request {
  struct Fit {
    Draws draws;
    /// The fitted data, unless they were in files.
    std::optional<Arrays> data = {};
  };

  /// As after "mini-stanc" on a command line. Without --output, the draws come back in the Result.
  std::vector<std::string> arguments;
  // An argument that is one of these names stands for that input, and not for a file.
  std::map<std::string, std::string> programs = {};
  std::map<std::string, Arrays> data = {};
  std::map<std::string, Fit> fits = {};
};

struct Result {
  /// Whether a check, such as diagnose or calibrate, has failed.
  bool found_problems = false;
  /// What the command line would print. With --format json, that is in `json`, and this has the table.
  std::string text = {};
  std::string json = {};
  /// Of loo, the terms that --pointwise asks for.
  Draws draws = {};
  /// The output folder's other files, by name.
  std::map<std::string, std::string> documents = {};
};

/// A command on a thread of its own. It never calls back: its owner asks how it is going. Messages spell
/// options as arguments, so `adapt_delta` for --adapt-delta.
class Job {
 public:
  enum class Tone : std::uint8_t { Text, Note, Warning };
  struct Message {
    /// Text is whole lines: what the program printed, and the compiler's remarks.
    Tone tone;
    std::string text;
  };

  explicit Job(Request request);
  Job(Job&&) noexcept = default;
  Job& operator=(Job&&) = delete;
  ~Job() { stop(); }

  /// Asks the command to stop, and waits a second for that. One that takes longer is left to end by itself.
  void stop();
  /// Whether it has ended.
  bool wait(std::chrono::milliseconds longest);
  /// Those since the last call. Every reason to distrust a result is a warning.
  std::vector<Message> take_messages();
  /// A bar, in one line of at most 79 characters. It is empty at first.
  std::string progress() const;
  /// Waits for the end. Throws Error if the command failed.
  Result take_result();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace mini_stanc
