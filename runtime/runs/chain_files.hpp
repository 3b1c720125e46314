// A chain's Stan CSV files, in the layout that CmdStan's readers expect.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runs/chain_head.hpp"
#include "runs/sampling.hpp"

namespace stanc {

/// Whether files have the sampler's columns and comments.
bool shows_sampler(const Model& model, Algorithm algorithm);
/// The names of the columns before the model's.
std::span<const std::string> sampler_columns(const Model& model, Algorithm algorithm);
/// Every row of a dense inverse mass matrix, or else one row with the diagonal.
std::vector<std::vector<double>> inverse_metric_rows(MetricKind kind, const Metric& metric);
/// Three lines, from " Elapsed Time:", without the last one's end.
std::string describe_times(const ChainRun& chain);

/// What the last comments of a chain's file say of it. The diagnostics read these.
std::vector<std::pair<std::string, std::string>> outcome_settings(const Model& model,
                                                                  const ChainOutcome& outcome);
/// Those of a chain's file that the diagnostics read, for draws that are still in memory.
std::map<std::string, std::string> diagnostic_settings(const Model& model, const RunSettings& settings,
                                                       const ChainOutcome& outcome);

/// Whether the file is all that a chain with RunSettings::origin had to write.
bool is_finished_file(const std::string& path);
/// Sets what such a file's settings record of how its chain went.
void read_outcome(const std::map<std::string, std::string>& recorded, ChainRun& chain);

class ChainFiles {
 public:
  /// Continues the files from the chain's bookmark, or creates them. Keeps references to its arguments.
  ChainFiles(const Model& model, const RunSettings& settings, const ChainRun& chain);

  bool describes_sampler() const { return describes_sampler_; }
  void warmup_diagnostics(Doubles sampler_values);
  /// Comes between the warmup rows and the draws.
  void tuning(const Walker& walker);
  void row(Doubles values);
  void flush();
  /// Waits until all lines so far are on the disk itself.
  FileSizes save();
  /// Writes the chain's times and outcome.
  void end(bool finished);
  void close();

 private:
  void create_draws_file();

  const Model& model_;
  const RunSettings& settings_;
  const ChainRun& chain_;
  bool describes_sampler_;
  std::optional<StanCsvWriter> draws_;
  std::optional<StanCsvWriter> warmup_;
};

}  // namespace stanc
