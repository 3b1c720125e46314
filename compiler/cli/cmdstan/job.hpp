// One run of a model executable: its arguments and its model, and what the methods do with them alike.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cli/cmdstan/arguments.hpp"
#include "eval/compile.hpp"
#include "inference/initialisation.hpp"
#include "runs/draw_file.hpp"

namespace stanc::cmdstan {

class Job {
 public:
  /// Prints the arguments, reads the data and compiles.
  Job(const Payload& payload, Arguments given);

  const Arguments& arguments() const { return arguments_; }
  CompiledModel& model() const { return *model_; }
  int chains() const;
  /// The first chain's.
  int id() const { return arguments_.integer("id"); }
  std::uint32_t seed() const { return static_cast<std::uint32_t>(arguments_.real("random.seed")); }
  int digits() const;
  int threads() const { return arguments_.integer("num_threads"); }

  /// A file for each chain, from an argument that holds a list, or one name: "x.json" then stands for
  /// "x_ID.json" if the first of those exists. An empty argument gives empty names.
  std::vector<std::string> input_files(std::string_view key, int count) const;
  /// Likewise "x.csv" gives "x_ID.csv" for several chains. With the `tag` "_metric" it gives JSON files, as
  /// "x_metric_ID.json".
  std::vector<std::string> output_files(std::string_view tag = "") const;
  std::vector<InitSettings> inits(int count) const;
  /// Unconstrained starting points, as `init` asks.
  std::vector<std::vector<double>> starts(int count);
  /// The unconstrained points in the file that an argument names: a Stan CSV file's draws, or a data file's
  /// one. Never empty.
  std::vector<std::vector<double>> read_points(std::string_view key) const;

  /// For the algorithm, apart from generated quantities.
  Rng& rng() { return rng_; }
  /// Shows the program's printing, and a line for every `refresh` steps.
  Listener listener() const;

  /// What the head of every file says, besides the method's settings, the seed and the chain.
  Settings description() const;
  /// The whole head for a chain, counted from 0.
  Settings head(int chain = 0) const;
  /// The file for a chain's draws, with these columns before the model's.
  DrawFile open(std::vector<std::string> diagnostics, int chain = 0) const;
  /// Closes it, and reports the draws that the program rejected. With a label, it notes the time since the
  /// start.
  void close(DrawFile& file, std::string_view time_label = "") const;

 private:
  /// The `count` names in a list, or else the text itself alone.
  std::vector<std::string> names_in(std::string_view key, int count) const;
  int choose_threads() const;
  void save_configuration() const;

  const Payload& payload_;
  Arguments arguments_;
  std::unique_ptr<CompiledModel> model_;
  Rng rng_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
};

/// Shows what the program printed, up to the limit. Threads may call it at the same time.
void print_lines(std::string_view lines);
/// False once the limit is passed.
bool accepts_printing();

// The methods. Each returns the exit code.
int sample(Job& job);
int optimize(Job& job);
int laplace(Job& job);
int pathfinder(Job& job);
int variational(Job& job);
int generate_quantities(Job& job);
int log_prob(Job& job);
int diagnose(Job& job);

}  // namespace stanc::cmdstan
