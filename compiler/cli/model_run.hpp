// What the commands that run a model without Markov chains have in common.
#pragma once

#include <atomic>
#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/diagnostics.hpp"
#include "cli/model_loader.hpp"
#include "cli/output_folder.hpp"
#include "cli/starts.hpp"
#include "parallel/threads.hpp"
#include "runs/draw_file.hpp"
#include "runs/sampling.hpp"

namespace stanc {

class ModelRun {
 public:
  /// The options for the model, its data and the output, with `others` among them.
  std::vector<Option> options(std::vector<Option> others);
  Option init_option();

  /// Checks that the results have a place to go, and compiles.
  const CompiledModel& load();
  /// The columns of all parameters, whatever --save keeps.
  const std::vector<std::string>& parameter_columns() const { return parameter_columns_; }
  const OutputFolder& folder() const { return folder_; }

  int threads() const { return threads_.value_or(available_threads()); }
  /// Returns job(), whose large gradients are split over the threads.
  auto on_threads(const auto& job) const {
    decltype(job()) result;
    with_threads(threads(), [&] { result = job(); });
    return result;
  }
  Rng& rng() { return rng_; }
  /// Shows the program's printing, and progress once the run is slow.
  Listener listener();
  /// Starting points, as --init asks.
  std::vector<std::vector<double>> starts(int count);

  /// The method's name and settings, and its own columns.
  void describe(std::vector<std::pair<std::string, std::string>> settings,
                std::vector<std::string> diagnostics);
  /// Starts the next file. Earlier results stay in place until the first.
  DrawFile& next_file();
  /// Writes to the current file, starting one if need be.
  DrawSink sink();
  /// For a model with no parameters: writes that many simulations, and finishes.
  int simulate(int draws);

  /// Closes the files and shows what they hold. Returns the exit code.
  int finish(std::optional<Quality> quality = {});

 private:
  using Clock = std::chrono::steady_clock;

  void close_file();

  ModelLoader loader_;
  OutputFolder folder_;
  std::string init_;
  std::vector<std::string> saved_;
  std::vector<std::string> shown_;
  std::optional<int> threads_;
  bool quiet_ = false;
  DrawFileLayout layout_;

  std::unique_ptr<CompiledModel> model_;
  ModelOrigin origin_;
  std::optional<Starts> starts_;
  std::vector<std::string> parameter_columns_;
  Rng rng_;
  Clock::time_point began_ = Clock::now();
  std::atomic<Clock::time_point> progress_shown_ = began_;
  std::filesystem::path output_;
  std::vector<ChainPlace> places_;
  std::optional<DrawFile> file_;
  int rejected_ = 0;
  std::string first_rejection_;
};

/// An option that takes a whole number from 1.
Option count_option(std::string name, Option::Target target, std::string help);
Option digits_option(int* digits);
/// Prints the closing table of these variables. The files have `columns` from position `first` on.
void show_estimates(std::span<const ChainPlace> places, std::span<const std::string> columns,
                    std::size_t first, std::span<const std::string> variables, int threads);
/// Prints how far an approximation can be trusted.
void show_verdict(const Finding& verdict);
/// Why the optimiser stopped without converging, and what to do.
std::string describe_failure(OptimiserStatus status, int iterations,
                             std::string_view limit_option = "--iterations");
/// Throws if the paths have too many draws to hold until they are resampled. `options` names their product.
void check_pathfinder_size(int paths, const PathfinderSettings& settings, std::string_view options);
std::string describe_rejected_outputs(int count, std::string_view first_reason);
std::string describe_rejected_draws(const Quality& quality);
void record_quality(DrawFile& file, const Quality& quality);

}  // namespace stanc
