// method=sample
#include <algorithm>
#include <cmath>
#include <stdexcept>

#include <fmt/format.h>

#include "analysis/diagnostics.hpp"
#include "cli/cmdstan/job.hpp"
#include "cli/run_report.hpp"
#include "inference/metric_fit.hpp"
#include "io/data_set.hpp"
#include "io/text.hpp"
#include "runs/chain_files.hpp"

namespace stanc::cmdstan {
namespace {

/// Clients count these lines for their progress bars, so they number iterations as if warmup ran its full
/// length.
class Console final : public RunObserver {
 public:
  Console(const Job& job, const RunSettings& settings)
      : refresh_(job.arguments().integer("output.refresh")),
        warmup_(is_simulation(job.model(), settings) ? 0 : settings.sampler.warmup),
        total_(warmup_ + settings.sampler.draws),
        names_chain_(job.chains() > 1) {}

  bool accepts_printing() const override { return cmdstan::accepts_printing(); }
  void print(std::string_view lines) override { print_lines(lines); }

  void progress(const Progress& progress) override {
    const int step = progress.draws_done > 0 ? progress.draws_done : progress.warmup_done;
    const int iteration = progress.draws_done > 0 ? warmup_ + step : step;
    if (refresh_ > 0 && iteration < total_ && (step == 1 || step % refresh_ == 0))
      show(progress.chain_id, iteration);
  }

  /// cmdstanr takes "[100%]" or the times, and not the exit code, as the sign of success. So they wait until
  /// the file is complete.
  void succeed(const ChainRun& chain) const {
    if (refresh_ > 0 && total_ > 0) show(chain.id, total_);
    fmt::print("\n{}\n\n", describe_times(chain));
  }

 private:
  void show(int chain_id, int iteration) const {
    fmt::print("{}Iteration: {:{}} / {} [{:3}%]  ({})\n",
               names_chain_ ? fmt::format("Chain [{}] ", chain_id) : "", iteration,
               std::to_string(total_).size(), total_, 100LL * iteration / total_,
               iteration <= warmup_ ? "Warmup" : "Sampling");
  }

  int refresh_;
  int warmup_;
  int total_;
  bool names_chain_;
};

/// An argument that only Stan's own warmup has a use for asks for that warmup.
MetricKind choose_metric(const Arguments& arguments) {
  const std::string& name = arguments.text("metric");
  const bool has_file = !arguments.text("metric_file").empty();
  if (name == "unit_e" && has_file) throw std::invalid_argument("metric=unit_e takes no metric_file");
  if (name != "auto")
    return name == "diag_e" ? MetricKind::Diagonal : name == "dense_e" ? MetricKind::Dense : MetricKind::Unit;
  const auto given = [&](const char* key) { return arguments.given(key); };
  const bool needs_windows =
      has_file || !arguments.flag("adapt.engaged") ||
      std::ranges::any_of(std::array{"adapt.gamma", "adapt.kappa", "adapt.t0", "adapt.init_buffer",
                                     "adapt.term_buffer", "adapt.window"},
                          given);
  if (needs_windows && given("metric")) {
    throw std::invalid_argument(
        "metric=auto does not go with metric_file, engaged=0, gamma, kappa, t0, init_buffer, term_buffer or "
        "window");
  }
  return needs_windows ? MetricKind::Diagonal : MetricKind::Automatic;
}

RunSettings read_settings(const Job& job) {
  const Arguments& arguments = job.arguments();
  RunSettings settings{
      .sampler = {.warmup = arguments.integer("num_warmup"), .draws = arguments.integer("num_samples")},
      .seed = job.seed(),
      .thin = arguments.integer("thin")};
  settings.digits = job.digits();
  settings.description = job.description();
  settings.threads = job.threads();
  settings.save_warmup = arguments.flag("save_warmup");
  settings.algorithm = arguments.text("algorithm") == "hmc" ? Algorithm::Nuts : Algorithm::FixedParameters;
  if (settings.algorithm == Algorithm::FixedParameters) return settings;

  SamplerOptions options{.save_warmup = settings.save_warmup,
                         .draws = settings.sampler.draws,
                         .max_depth = arguments.integer("max_depth"),
                         .metric = choose_metric(arguments)};
  if (arguments.given("num_warmup")) options.warmup = settings.sampler.warmup;
  if (arguments.given("adapt.delta")) options.adapt_delta = arguments.real("adapt.delta");
  SamplerSettings& sampler = settings.sampler = options.settings();
  sampler.adapt = arguments.flag("adapt.engaged");
  if (sampler.adapt && sampler.warmup == 0 && job.model().dimension() > 0)
    throw std::invalid_argument("num_warmup must be above 0, unless adapt engaged=0");
  sampler.initial_step_size = arguments.real("stepsize");
  sampler.step_size_jitter = arguments.real("stepsize_jitter");
  sampler.windows = {arguments.integer("adapt.init_buffer"), arguments.integer("adapt.term_buffer"),
                     arguments.integer("adapt.window"),      arguments.real("adapt.gamma"),
                     arguments.real("adapt.kappa"),          arguments.real("adapt.t0")};
  return settings;
}

Metric read_metric(const std::string& path, MetricKind kind, int dimension) {
  const bool dense = kind == MetricKind::Dense;
  const Value value =
      DataSet::load(path).read("inv_metric", dense ? DataType{Kind::Matrix, {dimension, dimension}}
                                                   : DataType{Kind::Vector, {dimension}});
  std::vector<double> numbers;
  for (const Real number : value.reals()) numbers.push_back(number.constant());
  std::vector<double> scales;
  for (int i = 0; i < dimension; ++i) {
    scales.push_back(std::sqrt(dense ? value(i, i).constant() : numbers[i]));
    bool valid = scales[i] > 0 && std::isfinite(scales[i]);
    // The tolerance allows for a matrix that was rounded for a file.
    for (int j = 0; dense && j < i; ++j)
      valid &= std::abs(value(i, j).constant() - value(j, i).constant()) < 1e-5 * scales[i] * scales[j];
    if (!valid)
      throw std::invalid_argument(fmt::format("{}: inv_metric must be finite and {}", path,
                                              dense ? "symmetric, with a positive diagonal" : "positive"));
  }
  return dense ? metric_of_covariance(numbers, dimension) : Metric{scales};
}

void save_metric(const std::string& path, MetricKind kind, const Walker& walker) {
  std::vector<std::string> rows;
  for (const std::vector<double>& row : inverse_metric_rows(kind, walker.metric))
    rows.push_back(json_numbers(row));
  write_file(path, fmt::format("{{\"stepsize\": {}, \"metric_type\": \"{}\", \"inv_metric\": {}}}\n",
                               json_number(walker.step_size), stan_name(kind),
                               kind == MetricKind::Dense ? fmt::format("[{}]", fmt::join(rows, ",\n"))
                                                         : rows.front()));
}

}  // namespace

int sample(Job& job) {
  const Model& model = job.model();
  const RunSettings settings = read_settings(job);
  const MetricKind kind = settings.sampler.metric;
  const bool has_metric = !is_simulation(model, settings);
  const std::vector<std::string> paths = job.output_files();
  const std::vector<InitSettings> inits = job.inits(job.chains());
  std::vector<ChainRun> chains;
  for (int k = 0; k < job.chains(); ++k)
    chains.push_back({.id = job.id() + k, .init = inits[k], .draws_path = paths[k]});

  Console console(job, settings);
  start_chains(model, settings, chains, console);
  if (has_metric && !job.arguments().text("metric_file").empty()) {
    const std::vector<std::string> files = job.input_files("metric_file", job.chains());
    for (std::size_t k = 0; k < chains.size(); ++k) {
      if (chains[k].state)
        chains[k].state->walker.metric = read_metric(files[k], kind, static_cast<int>(model.dimension()));
    }
  }
  run_chains(model, settings, chains, console);
  report_rejections(model, chains, print_exception);
  if (report_failures(chains, print_failure)) return 1;

  // The clients' own checks cannot know of this.
  std::vector<Chain> described;
  for (const ChainRun& chain : chains)
    described.push_back({.values = {}, .settings = diagnostic_settings(model, settings, *chain.outcome)});
  if (const std::optional<Finding> rival = check_rival_modes(described))
    print_exception(rival->observation + ' ' + rival->advice);

  if (has_metric && job.arguments().flag("adapt.save_metric")) {
    const std::vector<std::string> files = job.output_files("_metric");
    for (std::size_t k = 0; k < chains.size(); ++k) save_metric(files[k], kind, chains[k].state->walker);
  }
  for (const ChainRun& chain : chains) console.succeed(chain);
  return 0;
}

}  // namespace stanc::cmdstan
