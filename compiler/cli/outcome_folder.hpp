// What predict and simulate have in common: a folder of draws of the outcomes.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/output_folder.hpp"
#include "cli/progress.hpp"
#include "io/stan_csv.hpp"
#include "workflow/outcome_draws.hpp"
#include "workflow/simulator.hpp"

namespace stanc {

class OutcomeFolder {
 public:
  enum class Parameters : std::uint8_t { Omitted, Written };
  using Visitor = std::function<void(Doubles parameters, const OutcomeDraw& draw)>;

  OutcomeFolder() = default;
  OutcomeFolder(const OutcomeFolder&) = delete;
  OutcomeFolder& operator=(const OutcomeFolder&) = delete;
  /// Removes the files of a run that did not finish.
  ~OutcomeFolder();

  /// --output, --overwrite, --digits and --vars, followed by `others`.
  std::vector<Option> options(std::vector<Option> others = {});
  /// Throws if the results have no place to go, or would go where one of these files is.
  void check(std::span<const std::string> inputs);
  /// Shows the simulator's notes. It must outlive the writing.
  void begin(const Simulator& simulator, Parameters parameters, std::string method, std::uint32_t seed,
             int threads);

  /// Writes the next chain's file, with a row for each point. `visit` may be empty.
  void write_chain(std::span<const std::vector<double>> points, const Visitor& visit = {});
  /// Such as data-1.json, after the first row. Only `data` and `truth` are kinds of results.
  void write_json(std::string_view kind, std::size_t number, std::string_view text);
  /// Shows what the files hold.
  void finish();

 private:
  StanCsvWriter start_file(std::size_t rows);

  OutputFolder folder_;
  int digits_ = StanCsvWriter::kDefaultDigits;
  std::vector<std::string> shown_;

  const Simulator* simulator_ = nullptr;
  std::size_t parameter_count_ = 0;
  std::vector<std::string> columns_;
  std::string method_;
  std::uint32_t seed_ = 0;
  int threads_ = 1;
  JobProgress progress_;

  std::filesystem::path path_;
  std::vector<ChainPlace> chains_;
  std::vector<std::string> unfinished_;
  int rejected_ = 0;
  std::string first_rejection_;
};

}  // namespace stanc
