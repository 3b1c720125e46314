#include "cli/model_run.hpp"

#include <stdexcept>

#include <fmt/core.h>

#include "analysis/approximation_check.hpp"
#include "cli/fitted_points.hpp"
#include "cli/run_options.hpp"
#include "cli/terminal.hpp"
#include "inference/streams.hpp"
#include "runs/chain_head.hpp"

namespace stanc {
namespace {

constexpr std::size_t kTableRows = 30;

bool is_result(const std::string& file_name) { return chain_of_file(file_name).has_value(); }

}  // namespace

Option count_option(std::string name, Option::Target target, std::string help) {
  return {.names = std::move(name), .target = target, .help = std::move(help), .minimum = 1, .maximum = 1e8};
}

Option digits_option(int* digits) {
  return {.names = "--digits",
          .target = digits,
          .help = "Significant digits in the files",
          .minimum = 1,
          .maximum = 17};
}

std::string describe_failure(OptimiserStatus status, int iterations, std::string_view limit_option) {
  const bool stalled = status == OptimiserStatus::Stalled;
  return fmt::format(
      "the optimiser {} after {} iterations. The density may have a kink or an undeclared bound, or grow "
      "without limit, as a centred hierarchical model's does when a scale goes to zero. Try {}, or use "
      "sample",
      stalled ? "stalled" : "had not converged", iterations,
      stalled ? "other initial values" : fmt::format("a higher {}", limit_option));
}

void check_pathfinder_size(int paths, const PathfinderSettings& settings, std::string_view options) {
  constexpr int kMostCandidates = 20'000'000;
  if (1.0 * paths * settings.draws_per_path > kMostCandidates) {
    throw std::invalid_argument(fmt::format("{} must be at most {}", options, kMostCandidates));
  }
}

std::string describe_rejected_outputs(int count, std::string_view first_reason) {
  return fmt::format(
      "the program rejected {} of the draws, and their outputs are written as NaN. The first:\n{}", count,
      first_reason);
}

std::string describe_rejected_draws(const Quality& quality) {
  return fmt::format(
      "{} draws of the approximation have no density under the model. Declare bounds that match what "
      "the model allows.",
      quality.rejected);
}

void record_quality(DrawFile& file, const Quality& quality) {
  for (const auto& [key, value] : settings_of(quality)) file.csv().setting(key, value);
}

std::vector<Option> ModelRun::options(std::vector<Option> others) {
  others.insert(others.end(), {save_option(&saved_),
                               digits_option(&layout_.digits),
                               variables_option(&shown_, "The variables or elements to show"),
                               threads_option(&threads_),
                               {"-q,--quiet", &quiet_, "Show no progress"}});
  return loader_.options(folder_.options(std::move(others)));
}

Option ModelRun::init_option() {
  return {"--init", &init_, "Initial values: a file, an earlier fit, or a radius for random ones",
          "FILE|FIT|RADIUS"};
}

const CompiledModel& ModelRun::load() {
  folder_.check(is_result);
  model_ = on_threads([&] { return loader_.load({}, ModelLoader::Messages::Shown, &origin_); });
  parameter_columns_ = stanc::parameter_columns(*model_);
  if (!init_.empty()) starts_.emplace(init_, *model_);
  model_->save_only(saved_);
  if (model_->columns().empty())
    throw std::invalid_argument("the program has no parameters or generated quantities");
  // Mistakes show here, before the slow work.
  select_columns(model_->columns(), shown_);
  model_->output_writer();
  rng_ = algorithm_rng(loader_.seed(), 1);
  return *model_;
}

Listener ModelRun::listener() {
  const auto print = [this](std::string_view lines) {
    loader_.print(lines);
    return loader_.accepts_printing();
  };
  const auto progress = [this, caller = Caller::current()](std::string_view stage, int step) {
    if (caller != nullptr) {
      caller->throw_if_stopped();
      return caller->set_bar({std::string(stage), static_cast<std::size_t>(step)});
    }
    const Clock::time_point now = Clock::now();
    Clock::time_point shown = progress_shown_;
    if (quiet_ || now - shown < std::chrono::seconds(2) ||
        !progress_shown_.compare_exchange_strong(shown, now))
      return;
    fmt::print(stderr, "{:.0f} s: {} {}\n", std::chrono::duration<double>(now - began_).count(), stage, step);
  };
  return {print, progress};
}

std::vector<std::vector<double>> ModelRun::starts(int count) {
  std::vector<InitSettings> settings;
  for (int id = 1; id <= count; ++id) settings.push_back(starts_ ? starts_->for_chain(id) : InitSettings());
  return find_starts(*model_, settings, rng_, [this](std::string_view lines) { loader_.print(lines); });
}

void ModelRun::describe(std::vector<std::pair<std::string, std::string>> settings,
                        std::vector<std::string> diagnostics) {
  layout_.settings = loader_.description(saved_);
  layout_.settings.insert(layout_.settings.end(), settings.begin(), settings.end());
  layout_.settings.emplace_back("seed", std::to_string(loader_.seed()));
  layout_.settings.emplace_back("sig_figs", std::to_string(layout_.digits));
  layout_.settings.emplace_back("program_hash", hash_text(origin_.program_hash));
  layout_.settings.emplace_back("data_hash", hash_text(origin_.data_hash));
  layout_.diagnostics = std::move(diagnostics);
}

DrawFile& ModelRun::next_file() {
  close_file();
  if (places_.empty()) output_ = folder_.prepare(is_result);
  places_.push_back(folder_.place_chain(output_, places_.size() + 1));
  return file_.emplace(*model_, places_.back(), layout_, output_rng(loader_.seed(), places_.size()),
                       listener());
}

DrawSink ModelRun::sink() {
  return [this](Doubles diagnostics, Doubles point) {
    (file_ ? *file_ : next_file()).write(diagnostics, point);
  };
}

int ModelRun::simulate(int draws) {
  print_note("the program has no parameters, so it is simulated");
  describe({{"method", "sample"}, {"algorithm", "fixed_param"}, {"num_samples", std::to_string(draws)}}, {});
  for (int draw = 0; draw < draws; ++draw) sink()({}, {});
  return finish();
}

void ModelRun::close_file() {
  if (!file_) return;
  file_->csv().close();
  if (rejected_ == 0) first_rejection_ = file_->first_rejection();
  rejected_ += file_->rejected();
  file_.reset();
}

int ModelRun::finish(std::optional<Quality> quality) {
  if (quality) record_quality(*file_, *quality);
  close_file();
  if (rejected_ > 0) print_warning(describe_rejected_outputs(rejected_, first_rejection_));
  if (quality && quality->rejected > 0) print_warning(describe_rejected_draws(*quality));
  say("Results are in {} (seed {}, {:.3f} s).\n\n", output_.string(), loader_.seed(),
      std::chrono::duration<double>(Clock::now() - began_).count());
  show_estimates(places_, model_->columns(), layout_.diagnostics.size(), shown_, threads());
  if (quality) show_verdict(check_approximation(*quality));
  return 0;
}

void show_verdict(const Finding& verdict) {
  say("\n{}", format_findings({&verdict, 1}));
  raise_problems({&verdict, 1});
}

void show_estimates(std::span<const ChainPlace> places, std::span<const std::string> columns,
                    std::size_t first, std::span<const std::string> variables, int threads) {
  FitFiles files = FitFiles::at(places, threads);
  const std::vector<std::size_t> chosen = select_columns(columns, variables);
  std::vector<std::size_t> shown = abridge(columns, chosen, variables.empty() ? kTableRows : 0);
  for (std::size_t& column : shown) column += first;
  say("{}", format_estimates(summarise(files, shown, {.threads = threads})));
  if (shown.size() < chosen.size())
    say("... and {} more; choose rows with --vars.\n", chosen.size() - shown.size());
}

}  // namespace stanc
