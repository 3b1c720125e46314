// A chain's Stan CSV files, in the layout that CmdStan's readers expect.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "inference/sampling.hpp"

namespace stanc {

/// The names of the columns before the model's. With no parameters there is no sampler to describe.
std::span<const std::string> sampler_columns(const Model& model);

class ChainFiles {
 public:
  /// Creates the files and writes their heads. Keeps references to its arguments.
  ChainFiles(const Model& model, const RunSettings& settings, const ChainRun& chain);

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
  std::optional<StanCsvWriter> draws_;
  std::optional<StanCsvWriter> warmup_;
};

}  // namespace stanc
