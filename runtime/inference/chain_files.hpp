// A chain's Stan CSV files, in the layout that CmdStan's readers expect.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "inference/sampling.hpp"

namespace stanc {

/// The names of the columns before the model's. Most describe a sampler, if there is one.
std::span<const std::string> sampler_columns(const Model& model, Algorithm algorithm);
/// Readers know only Stan's three metrics. The automatic one goes by its diagonal.
std::string_view stan_name(MetricKind metric);
/// Every row of a dense inverse mass matrix, or else one row with the diagonal.
std::vector<std::vector<double>> inverse_metric_rows(MetricKind kind, const Metric& metric);
/// Three lines, from " Elapsed Time:", without the last one's end.
std::string describe_times(const ChainRun& chain);

class ChainFiles {
 public:
  /// Creates the files and writes their heads. Keeps references to its arguments.
  ChainFiles(const Model& model, const RunSettings& settings, const ChainRun& chain);

  bool describes_sampler() const { return describes_sampler_; }
  void warmup_diagnostics(Doubles sampler_values);
  /// Comes between the warmup rows and the draws.
  void tuning(const Walker& walker);
  void row(Doubles values);
  void flush();
  /// Writes the times and what warmup decided.
  void close(const ChainState& state);

 private:
  void write_head(const Model& model);

  const RunSettings& settings_;
  const ChainRun& chain_;
  bool describes_sampler_;
  std::optional<StanCsvWriter> draws_;
  std::optional<StanCsvWriter> warmup_;
};

}  // namespace stanc
