#include "cli/outcome_folder.hpp"

#include <fmt/core.h>

#include "cli/fitted_points.hpp"
#include "cli/model_run.hpp"
#include "cli/run_options.hpp"
#include "cli/terminal.hpp"
#include "io/file.hpp"

namespace stanc {
namespace {

bool is_result(const std::string& name) {
  for (const std::string_view kind : {"data-", "truth-"}) {
    const std::size_t end = name.find_first_not_of("0123456789", kind.size());
    if (name.starts_with(kind) && end > kind.size() && end != name.npos && name.substr(end) == ".json")
      return true;
  }
  return chain_of_file(name).has_value();
}

}  // namespace

OutcomeFolder::~OutcomeFolder() {
  std::error_code ignored;
  for (const std::string& file : unfinished_) std::filesystem::remove(file, ignored);
}

std::vector<Option> OutcomeFolder::options(std::vector<Option> others) {
  others.insert(others.end(),
                {digits_option(&digits_), variables_option(&shown_, "The variables or elements to show")});
  return folder_.options(std::move(others));
}

void OutcomeFolder::check(std::span<const std::string> inputs) {
  for (const std::string& input : inputs) {
    if (is_result(std::filesystem::path(input).filename()) && std::filesystem::exists(input))
      folder_.check_apart_from(input);
  }
  folder_.check(is_result);
}

void OutcomeFolder::begin(const Simulator& simulator, Parameters parameters, std::string method,
                          std::uint32_t seed, int threads) {
  simulator_ = &simulator;
  method_ = std::move(method);
  seed_ = seed;
  threads_ = threads;
  if (parameters == Parameters::Written) columns_ = parameter_columns(simulator.model());
  parameter_count_ = columns_.size();
  std::ranges::move(simulator.columns(), std::back_inserter(columns_));
  select_columns(columns_, shown_);
  for (const std::string& note : simulator.notes()) print_note(note);
}

StanCsvWriter OutcomeFolder::start_file(std::size_t rows) {
  if (chains_.empty()) path_ = folder_.prepare(is_result);
  const ChainPlace& place = chains_.emplace_back(folder_.place_chain(path_, chains_.size() + 1));
  if (!place.held) unfinished_.push_back(place.path);
  StanCsvWriter csv(place, digits_);
  csv.language_version();
  csv.setting("method", method_);
  csv.setting("num_samples", std::to_string(rows));
  csv.setting("seed", std::to_string(seed_));
  csv.setting("sig_figs", std::to_string(digits_));
  csv.header(columns_);
  return csv;
}

void OutcomeFolder::write_chain(std::span<const std::vector<double>> points, const Visitor& visit) {
  const auto number = static_cast<std::uint32_t>(chains_.size() + 1);
  const std::string label = fmt::format("Drawing outcomes for file {}", number);
  const std::unique_ptr<OutputWriter> writer =
      parameter_count_ > 0 ? simulator_->model().writer_of(Computation::OutputsBeforeTransformed) : nullptr;
  std::vector<double> parameters(parameter_count_);
  // Earlier results stay in place until there are draws.
  std::optional<StanCsvWriter> csv;
  draw_outcomes(simulator_->replicator(), points, seed_, number, threads_,
                [&](std::size_t row, const OutcomeDraw& draw) {
                  if (!csv) csv.emplace(start_file(points.size()));
                  if (writer) writer->write(points[row], parameters, {});
                  if (!draw.rejection.empty() && rejected_++ == 0) first_rejection_ = draw.rejection;
                  csv->row(parameters, simulator_->column_values(draw.replicates));
                  if (visit) visit(parameters, draw);
                  progress_(label, row + 1, points.size());
                });
  if (csv) csv->close();
}

void OutcomeFolder::write_json(std::string_view kind, std::size_t number, std::string_view text) {
  const std::string name = fmt::format("{}-{}.json", kind, number);
  if (Caller* holder = folder_.holder()) {
    holder->documents[name] = text;
  } else {
    write_file(unfinished_.emplace_back(path_ / name), text);
  }
}

void OutcomeFolder::finish() {
  unfinished_.clear();
  progress_.erase();
  if (rejected_ > 0) print_warning(describe_rejected_outputs(rejected_, first_rejection_));
  say("Results are in {} (seed {}).\n\n", path_.string(), seed_);
  show_estimates(chains_, columns_, 0, shown_, threads_);
}

}  // namespace stanc
