// What a sampling run tells its user at the end.
#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "cli/terminal.hpp"
#include "runs/sampling.hpp"

namespace stanc {

/// Chains that all fail to start do so for one reason, with different numbers in it.
std::string describe_no_start(std::span<const ChainRun> chains);
/// On standard error: the chains' errors, each different one once. Returns whether there were any.
bool report_failures(std::span<const ChainRun> chains, MessagePrinter fail = print_error);
/// On standard error: how many points were rejected, with one's reason.
void report_rejections(const Model& model, std::span<const ChainRun> chains,
                       MessagePrinter warn = print_warning);
/// On standard error: how far the restored chains had come.
void report_resumption(const std::filesystem::path& folder, std::span<const ChainRun> chains);

/// The summary table, followed by advice. The checks cover every parameter, whichever rows are shown.
class FinalSummary {
 public:
  /// Throws for a variable that the model lacks. With no variables, a long table is cut short.
  FinalSummary(const Model& model, std::span<const std::string> variables);

  /// The columns to keep in memory during a run of so many rows, to save reading the files again; none if
  /// they are too many.
  std::vector<std::size_t> columns_to_keep(std::size_t rows) const;
  /// Takes the chains' kept draws. It leaves out the chains that failed or have none.
  std::string format(const Model& model, const RunSettings& settings, std::span<ChainRun> chains) const;

 private:
  std::vector<std::string> names_;
  std::size_t hidden_count_ = 0;
  /// Positions in names_. The analysed columns begin with those shown.
  std::vector<std::size_t> analysed_;
  std::size_t shown_count_;
};

/// All that is printed after the chains have run. Returns the exit code.
int report_run(const Model& model, const RunSettings& settings, std::span<ChainRun> chains,
               const FinalSummary& summary, const std::filesystem::path& folder,
               std::chrono::duration<double> elapsed);

}  // namespace stanc
