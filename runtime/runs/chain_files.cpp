#include "runs/chain_files.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <filesystem>

#include <fmt/format.h>

namespace stanc {
namespace {

constexpr int kWarmupDigits = 6;
constexpr std::string_view kLastLine = "\n# finished = 1\n";

template <class Value>
void write_setting(StanCsvWriter& file, std::string_view key, const Value& value) {
  file.setting(key, fmt::format("{}", value));
}

}  // namespace

bool shows_sampler(const Model& model, Algorithm algorithm) {
  return algorithm == Algorithm::Automatic ? model.dimension() > 0 : algorithm == Algorithm::Nuts;
}

std::span<const std::string> sampler_columns(const Model& model, Algorithm algorithm) {
  static const std::array<std::string, 7> names = {
      "lp__", "accept_stat__", "stepsize__", "treedepth__", "n_leapfrog__", "divergent__", "energy__"};
  return std::span(names).first(shows_sampler(model, algorithm) ? names.size() : 2);
}

std::vector<std::vector<double>> inverse_metric_rows(MetricKind kind, const Metric& metric) {
  const bool dense = kind == MetricKind::Dense;
  std::vector<std::vector<double>> rows(dense ? metric.dimension() : 1);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    for (std::size_t i = 0; i < metric.dimension(); ++i)
      rows[row].push_back(metric.covariance(dense ? row : i, i));
  }
  return rows;
}

std::string describe_times(const ChainRun& chain) {
  return fmt::format(
      " Elapsed Time: {:.6f} seconds (Warm-up)\n{:15}{:.6f} seconds (Sampling)\n{:15}{:.6f} "
      "seconds (Total)",
      chain.warmup_seconds, "", chain.sampling_seconds, "", chain.warmup_seconds + chain.sampling_seconds);
}

std::vector<std::pair<std::string, std::string>> outcome_settings(const Model& model,
                                                                  const ChainOutcome& outcome) {
  std::vector<std::pair<std::string, std::string>> settings;
  const auto add = [&](const char* key, const auto& value) {
    settings.emplace_back(key, fmt::format("{}", value));
  };
  add("parameter_columns", model.parameter_column_count());
  if (const auto& choices = outcome.automatic) {
    add("warmup_iterations", choices->warmup_iterations);
    add("acceptance_goal", outcome.acceptance_goal);
    add("transitions_per_draw", choices->transitions);
    add("metric_rank", choices->metric_rank);
    add("non_centred_coordinates", choices->non_centred_coordinates);
    if (!choices->non_centred_parameters.empty())
      add("non_centred_parameters", fmt::to_string(fmt::join(choices->non_centred_parameters, ",")));
    if (choices->left_negligible_mode) add("left_negligible_mode", 1);
  }
  if (outcome.rival) {
    add("rival_mode_parameter", outcome.rival->parameter);
    add("rival_mode_log_odds", std::round(10 * outcome.rival->log_odds) / 10);
  }
  return settings;
}

std::map<std::string, std::string> diagnostic_settings(const Model& model, const RunSettings& settings,
                                                       const ChainOutcome& outcome) {
  const auto recorded = outcome_settings(model, outcome);
  std::map<std::string, std::string> all(recorded.begin(), recorded.end());
  all.insert(settings.description.begin(), settings.description.end());
  all.emplace("max_depth", fmt::to_string(settings.sampler.max_depth));
  all.emplace("delta", fmt::to_string(outcome.acceptance_goal));
  return all;
}

bool is_finished_file(const std::string& path) {
  const std::uint64_t size = std::filesystem::file_size(path);
  std::string end(kLastLine.size(), ' ');
  if (size >= end.size()) File(path, "rb").read_at(size - end.size(), std::as_writable_bytes(std::span(end)));
  return end == kLastLine;
}

void read_outcome(const std::map<std::string, std::string>& recorded, ChainRun& chain) {
  const auto text = [&](const char* key) { return recorded.contains(key) ? recorded.at(key) : ""; };
  const auto read = [&](const char* key, auto& value) {
    const std::string digits = text(key);
    std::from_chars(digits.data(), digits.data() + digits.size(), value);
  };
  ChainOutcome& outcome = chain.outcome.emplace();
  read("delta", outcome.acceptance_goal);
  read("acceptance_goal", outcome.acceptance_goal);
  if (recorded.contains("warmup_iterations")) {
    ChainOutcome::Choices& choices = outcome.automatic.emplace();
    read("warmup_iterations", choices.warmup_iterations);
    read("transitions_per_draw", choices.transitions);
    read("metric_rank", choices.metric_rank);
    read("non_centred_coordinates", choices.non_centred_coordinates);
    choices.non_centred_parameters = split_variables(std::array{text("non_centred_parameters")});
    choices.left_negligible_mode = recorded.contains("left_negligible_mode");
  }
  if (recorded.contains("rival_mode_parameter"))
    read("rival_mode_log_odds", outcome.rival.emplace(RivalMode{text("rival_mode_parameter")}).log_odds);
  read("warmup_rejections", outcome.warmup_rejections);
  read("sampling_rejections", outcome.sampling_rejections);
  read("rejected_outputs", chain.rejected_outputs);
  chain.finished = true;
}

ChainFiles::ChainFiles(const Model& model, const RunSettings& settings, const ChainRun& chain)
    : model_(model),
      settings_(settings),
      chain_(chain),
      describes_sampler_(shows_sampler(model, settings.algorithm)) {
  const bool has_warmup_file = !chain.warmup_path.empty() && !is_simulation(model, settings);
  if (chain.bookmark) {
    draws_ = StanCsvWriter::resume(chain.draws_path, chain.bookmark->sizes.draws, settings.digits);
    if (has_warmup_file)
      warmup_ = StanCsvWriter::resume(chain.warmup_path, chain.bookmark->sizes.warmup, kWarmupDigits);
  } else {
    if (!chain.draws_path.empty()) create_draws_file();
    if (has_warmup_file) {
      warmup_.emplace(chain.warmup_path, kWarmupDigits);
      write_setting(*warmup_, "id", chain.id);
      warmup_->header(sampler_columns(model, settings.algorithm));
    }
  }
  if (!settings.origin || !draws_) return;
  if (!draws_->lock()) throw FileError("another process is writing " + chain.draws_path);
  // From here on, a run that is killed can be told from another.
  draws_->flush();
}

void ChainFiles::create_draws_file() {
  StanCsvWriter& file = draws_.emplace(ChainPlace(chain_.draws_path, chain_.held), settings_.digits);
  file.language_version();
  for (const HeadSetting& setting : head_settings(model_, settings_, chain_))
    file.setting(setting.key, setting.value);
  file.header(sampler_columns(model_, settings_.algorithm), model_.columns());
}

void ChainFiles::warmup_diagnostics(Doubles sampler_values) {
  if (warmup_) warmup_->row(sampler_values);
}

void ChainFiles::tuning(const Walker& walker) {
  if (!draws_ || !describes_sampler_) return;
  draws_->comment(fmt::format("Adaptation terminated\nStep size = {}", walker.step_size));
  const MetricKind kind = settings_.sampler.metric;
  if (kind == MetricKind::Unit) return draws_->comment("No free parameters for unit metric");
  const bool dense = kind == MetricKind::Dense;
  draws_->comment(dense ? "Elements of inverse mass matrix:" : "Diagonal elements of inverse mass matrix:");
  for (const std::vector<double>& row : inverse_metric_rows(kind, walker.metric)) draws_->comment(row);
}

void ChainFiles::row(Doubles values) {
  if (draws_) draws_->row(values);
}

void ChainFiles::flush() {
  if (draws_) draws_->flush();
  if (warmup_) warmup_->flush();
}

FileSizes ChainFiles::save() { return {draws_ ? draws_->save() : 0, warmup_ ? warmup_->save() : 0}; }

void ChainFiles::end(bool finished) {
  flush();
  if (!draws_) return;
  StanCsvWriter& file = *draws_;
  const ChainOutcome& outcome = *chain_.outcome;
  file.comment(fmt::format(" \n{}\n ", describe_times(chain_)));
  for (const auto& [key, value] : outcome_settings(model_, outcome)) file.setting(key, value);
  if (!settings_.origin) return;
  write_setting(file, "warmup_rejections", outcome.warmup_rejections);
  write_setting(file, "sampling_rejections", outcome.sampling_rejections);
  write_setting(file, "rejected_outputs", chain_.rejected_outputs);
  write_setting(file, "finished", int{finished});
}

void ChainFiles::close() {
  if (warmup_) warmup_->close();
  if (draws_) draws_->close();
}

}  // namespace stanc
