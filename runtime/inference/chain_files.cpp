#include "inference/chain_files.hpp"

#include <array>

#include <fmt/core.h>

namespace stanc {
namespace {

constexpr int kWarmupDigits = 6;

bool shows_sampler(const Model& model, Algorithm algorithm) {
  return algorithm == Algorithm::Automatic ? model.dimension() > 0 : algorithm == Algorithm::Nuts;
}

template <class Value>
void write_setting(StanCsvWriter& file, std::string_view key, const Value& value) {
  file.setting(key, fmt::format("{}", value));
}

}  // namespace

std::span<const std::string> sampler_columns(const Model& model, Algorithm algorithm) {
  static const std::array<std::string, 7> names = {
      "lp__", "accept_stat__", "stepsize__", "treedepth__", "n_leapfrog__", "divergent__", "energy__"};
  return std::span(names).first(shows_sampler(model, algorithm) ? names.size() : 2);
}

std::string_view stan_name(MetricKind metric) {
  return metric == MetricKind::Dense ? "dense_e" : metric == MetricKind::Unit ? "unit_e" : "diag_e";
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

ChainFiles::ChainFiles(const Model& model, const RunSettings& settings, const ChainRun& chain)
    : settings_(settings), chain_(chain), describes_sampler_(shows_sampler(model, settings.algorithm)) {
  if (!chain.draws_path.empty()) {
    draws_.emplace(chain.draws_path, settings.digits);
    write_head(model);
  }
  if (!chain.warmup_path.empty() && !is_simulation(model, settings)) {
    warmup_.emplace(chain.warmup_path, kWarmupDigits);
    write_setting(*warmup_, "id", chain.id);
    warmup_->header(sampler_columns(model, settings.algorithm));
  }
}

void ChainFiles::write_head(const Model& model) {
  StanCsvWriter& file = *draws_;
  const SamplerSettings& sampler = settings_.sampler;
  const bool simulates = !describes_sampler_;
  file.language_version();
  for (const auto& [key, value] : settings_.description) file.setting(key, value);
  file.setting("method", "sample");
  write_setting(file, "num_samples", sampler.draws);
  write_setting(file, "num_warmup", simulates ? 0 : sampler.warmup);
  // Some readers take only 0 and 1 for a truth value.
  write_setting(file, "save_warmup", int{settings_.save_warmup});
  write_setting(file, "thin", settings_.thin);
  file.setting("algorithm", simulates ? "fixed_param" : "hmc");
  if (!simulates) {
    write_setting(file, "engaged", int{sampler.adapt});
    write_setting(file, "delta", sampler.adapt_delta.value_or(SamplerSettings::kDefaultAcceptance));
    file.setting("engine", "nuts");
    write_setting(file, "max_depth", sampler.max_depth);
    file.setting("metric", stan_name(sampler.metric));
    write_setting(file, "stepsize", sampler.initial_step_size);
    write_setting(file, "stepsize_jitter", sampler.step_size_jitter);
  }
  write_setting(file, "id", chain_.id);
  write_setting(file, "seed", settings_.seed);
  write_setting(file, "sig_figs", settings_.digits);
  file.header(sampler_columns(model, settings_.algorithm), model.columns());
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

void ChainFiles::close(const ChainState& state) {
  if (draws_) {
    draws_->comment(fmt::format(" \n{}\n ", describe_times(chain_)));
    if (std::holds_alternative<AutomaticWarmup>(state.tuner)) {
      write_setting(*draws_, "warmup_iterations", state.warmup_done);
      write_setting(*draws_, "acceptance_goal", state.walker.acceptance_goal);
      write_setting(*draws_, "metric_rank", state.walker.metric.rank());
      write_setting(*draws_, "non_centred_coordinates", state.walker.centring.members.size());
    }
    draws_->close();
  }
  if (warmup_) warmup_->close();
}

}  // namespace stanc
