// What a sampling run tells its user at the end.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "cli/terminal.hpp"
#include "inference/sampling.hpp"

namespace stanc {

/// On standard error: the chains' errors, each different one once. Returns whether there were any.
bool report_failures(std::span<const ChainRun> chains, MessagePrinter fail = print_error);
/// On standard error: how many points were rejected, with one's reason.
void report_rejections(const Model& model, std::span<const ChainRun> chains,
                       MessagePrinter warn = print_warning);
/// What warmup decided, in whole lines.
std::string describe_warmup(const Model& model, std::span<const ChainRun> chains);

/// The summary table, followed by advice. The checks cover every parameter, whichever rows are shown.
class FinalSummary {
 public:
  /// Throws for a variable that the model lacks. With no variables, a long table is cut short.
  FinalSummary(const Model& model, std::span<const std::string> variables);

  /// The columns to keep in memory during a run of so many rows, to save reading the files again.
  std::vector<std::size_t> columns_to_keep(double rows) const;
  /// Takes the chains' kept draws. It leaves out the chains that failed or have none.
  std::string format(const RunSettings& settings, std::span<ChainRun> chains) const;

 private:
  std::vector<std::string> names_;
  std::size_t sampler_column_count_;
  std::size_t hidden_count_ = 0;
  /// Positions in names_. The analysed columns begin with those shown.
  std::vector<std::size_t> analysed_;
  std::size_t shown_count_;
};

}  // namespace stanc
