// mini-stanc compile-and-sample
#include <algorithm>
#include <chrono>
#include <stdexcept>

#include <fmt/format.h>

#include "cli/fitted_model.hpp"
#include "cli/interruption.hpp"
#include "cli/model_loader.hpp"
#include "cli/output_folder.hpp"
#include "cli/progress.hpp"
#include "cli/run_options.hpp"
#include "cli/run_report.hpp"
#include "cli/starts.hpp"
#include "cli/terminal.hpp"
#include "io/warmup_file.hpp"
#include "parallel/threads.hpp"
#include "runs/chain_ranks.hpp"
#include "runs/resumption.hpp"
#include "runs/sampling.hpp"
#include "workflow/prior_model.hpp"

namespace stanc {
namespace {

constexpr int kMostChains = 10'000;
/// How long a run that is asked to stop may go without ending a gradient or a draw.
constexpr std::chrono::milliseconds kPatience{1500};
/// mpirun kills its ranks a second after it has asked them.
constexpr std::chrono::milliseconds kPatienceOfRanks{600};

class Console final : public RunObserver {
 public:
  Console(ModelLoader& loader, ProgressDisplay& display) : loader_(loader), display_(display) {}

  void progress(const Progress& progress) override { display_.update(progress); }
  bool accepts_printing() const override { return loader_.accepts_printing(); }
  void print(std::string_view lines) override {
    display_.interject([&] { loader_.print(lines); });
  }
  bool stop_requested() const override {
    return caller_ != nullptr ? caller_->stop_requested.load() : Interruption::requested();
  }

 private:
  ModelLoader& loader_;
  ProgressDisplay& display_;
  const Caller* caller_ = Caller::current();
};

void report_inherited(std::span<const int> ids) {
  if (ids.empty()) return;
  print_note(fmt::format(
      "another build or processor began chain{} {}, so the new draws may differ from an unbroken run's",
      ids.size() > 1 ? "s" : "", fmt::join(ids, ", ")));
}

class SampleCommand final : public Command {
 public:
  std::vector<Option> options() override {
    const auto count = [](std::string name, Option::Target target, std::string help, double minimum,
                          std::optional<double> maximum = {}) {
      return Option{.names = std::move(name),
                    .target = target,
                    .help = std::move(help),
                    .minimum = minimum,
                    .maximum = maximum};
    };
    return loader_.options(folder_.options({
        {"--resume", &resume_, "Continue the run in the output folder, or start it if there is none"},
        {"--prior-only", &prior_only_, "Leave out the likelihood, and draw from the prior"},
        observed_option(&observed_),
        count("--checkpoint-every", &settings_.checkpoint_every,
              "Write a checkpoint every N iterations; by default about every 10 seconds", 1),
        count("--chains", &chain_count_, "The number of chains; by default 4, or 1 with --chain-id", 1,
              kMostChains),
        count("--chain-id", &first_chain_id_, "The first chain's number, to run the chains of one seed apart",
              1, 1e9),
        count("--warmup", &sampler_.warmup,
              "Warmup iterations; by default until tuning has settled, at most 1000", 0, 1e9),
        count("--draws", &sampler_.draws, "Iterations after warmup, for each chain", 0, 1e9),
        count("--thin", &settings_.thin, "Write only every Nth iteration", 1),
        {"--save-warmup", &settings_.save_warmup,
         "Write the warmup draws too; warmup then runs its full length"},
        threads_option(&threads_),
        {"--init", &inits_,
         "Initial values, once or once for each chain: a file, an earlier fit, a radius for random ones, or "
         "pathfinder",
         "FILE|FIT|RADIUS"},
        {"--adapt-delta", &sampler_.adapt_delta,
         "The acceptance rate to tune to; by default 0.8, or more where needed"},
        count("--max-treedepth", &sampler_.max_depth, "An iteration takes at most 2^N steps", 1,
              Nuts::kDepthLimit),
        {.names = "--metric",
         .target = &metric_,
         .help = "auto, or one of Stan's metrics with Stan's warmup",
         .choices = {"auto", "diag", "dense", "unit"}},
        count("--max-rank", &sampler_.max_rank, "How many correlated directions the auto metric may learn",
              0),
        {"--keep-centred", &sampler_.keep_centred, "Do not non-centre hierarchical parameters"},
        count("--digits", &settings_.digits, "Significant digits in the files", 1, 17),
        save_option(&saved_),
        variables_option(&variables_, "The variables or elements to show in the summary"),
        count("--refresh", &refresh_, "Show progress every N iterations, or never if 0", 0),
        {"-q,--quiet", &quiet_, "Show no progress, only the summary and any problems"},
    }));
  }

  std::vector<std::string> examples() const override {
    return {
        "sample models/eight_schools/model.stan --data models/eight_schools/data.json",
        "sample model.stan --data data.json --output fit --seed 1 --draws 4000 --vars mu --vars 'theta[1]'",
        "sample model.stan --data data.json --output fit --resume",
        "sample model.stan --data table.csv --set K=3 --chains 2 --init first.json --init second.json"};
  }

  int run() override {
    chain_count_ = chain_count_.value_or(first_chain_id_ ? 1 : 4);
    // A Caller's ranks and signals are its own.
    ChainRanks ranks(caller_ == nullptr ? join_world() : nullptr, *chain_count_);
    // Ranks already take the cores.
    settings_.threads = threads_.value_or(ranks.are_several() ? 1 : available_threads());
    try {
      return sample(ranks);
    } catch (const ChainRanks::FailedElsewhere&) {
      // mpirun ends all ranks when one fails, which could cut off the first one's message.
      return 0;
    }
  }

 private:
  using Chains = std::span<ChainRun>;

  int sample(ChainRanks& ranks) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<ChainRun> chains = plan_chains();
    const auto is_result = [this](const std::string& name) { return is_chain_file(name); };
    std::filesystem::path folder =
        ranks.from_first([&] { return (resume_ ? folder_.latest(is_result) : std::nullopt).value_or(""); });
    ranks.together([&] {
      complete_settings();
      if (ranks.is_first())
        folder.empty() ? folder_.check(is_result, governed_chains())
                       : folder_.claim(folder, governed_chains());
      if (!folder.empty()) take_up_folder(folder, chains);
    });
    loader_.set_default_seed(std::stoul(ranks.from_first([&] { return std::to_string(loader_.seed()); })));

    std::unique_ptr<CompiledModel> model;
    std::optional<FinalSummary> summary;
    ranks.together([&] {
      with_threads(settings_.threads, [&] { model = load_model(ranks, chains); });
      summary.emplace(*model, variables_);
      if (folder_.holder() == nullptr)
        settings_.kept_columns =
            summary->columns_to_keep(settings_.rows_for(settings_.sampler.draws) * chains.size());
    });
    ranks.prepare(*model, settings_, chains);
    {
      ProgressDisplay display(settings_.sampler, chains.front().id, *chain_count_, quiet_ ? 0 : refresh_,
                              !ranks.are_several());
      Console console(loader_, display);
      if (!folder.empty()) {
        ranks.divide(*model, chains, [&](Chains own) {
          const std::vector<int> inherited = restore_chains(*model, settings_, own, console);
          display.interject([&] { report_inherited(inherited); });
        });
        if (!quiet_ && ranks.is_first()) report_resumption(folder, chains);
      }
      ranks.divide(*model, chains, [&](Chains own) { start_chains(*model, settings_, own, console); });
      folder = ranks.from_first([&] {
        if (std::ranges::none_of(chains, &ChainRun::has_started))
          throw std::runtime_error(describe_no_start(chains));
        std::filesystem::path prepared = folder.empty() ? folder_.prepare(is_result) : folder;
        folder_.keep_only({chains.front().id, chains.back().id});
        return prepared;
      });
      name_files(folder, chains);
      std::optional<Interruption> interruption;
      if (caller_ == nullptr) interruption.emplace(ranks.are_several() ? kPatienceOfRanks : kPatience);
      ranks.divide(*model, chains, [&](Chains own) {
        const Interruption::Watch watch;
        run_chains(*model, settings_, own, console);
      });
    }
    if (caller_ != nullptr) caller_->throw_if_stopped();
    if (!ranks.is_first()) return 0;
    return report_run(*model, settings_, chains, *summary, folder, std::chrono::steady_clock::now() - start);
  }

  void complete_settings() {
    if (sampler_.adapt_delta && !(*sampler_.adapt_delta > 0 && *sampler_.adapt_delta < 1)) {
      throw std::invalid_argument(
          fmt::format("--adapt-delta must be above 0 and below 1, but is {}", *sampler_.adapt_delta));
    }
    if (inits_.size() > 1 && std::ssize(inits_) != *chain_count_) {
      throw std::invalid_argument(
          fmt::format("--init is given {} times for {} chains. Give it once, or once for each chain",
                      inits_.size(), *chain_count_));
    }
    sampler_.metric = metric_ == "diag"    ? MetricKind::Diagonal
                      : metric_ == "dense" ? MetricKind::Dense
                      : metric_ == "unit"  ? MetricKind::Unit
                                           : MetricKind::Automatic;
    if (!observed_.empty() && !prior_only_)
      throw std::invalid_argument("--observed applies only with --prior-only");
    if (sampler_.max_rank && sampler_.metric != MetricKind::Automatic)
      throw std::invalid_argument("--max-rank applies only to --metric auto");
    sampler_.save_warmup = settings_.save_warmup;
    settings_.sampler = sampler_.settings();
  }

  std::vector<ChainRun> plan_chains() const {
    std::vector<ChainRun> chains(*chain_count_);
    for (int id = first_chain_id_.value_or(1); ChainRun & chain : chains) chain.id = id++;
    return chains;
  }

  /// The names are those that chain_of_file() knows.
  void name_files(const std::filesystem::path& folder, Chains chains) const {
    for (ChainRun& chain : chains) {
      const ChainPlace place = folder_.place_chain(folder, chain.id);
      chain.draws_path = place.path;
      chain.held = place.held;
      if (chain.held) continue;
      chain.warmup_path = warmup_file_beside(place.path);
      chain.checkpoint_path = folder / fmt::format("checkpoint-{}.bin", chain.id);
    }
  }

  /// It comes before compiling, since transformed data may draw from the seed.
  void take_up_folder(const std::filesystem::path& folder, Chains chains) {
    const auto is_left_out = [&](const std::string& name) {
      return is_chain_file(name) && *chain_of_file(name) > chains.back().id;
    };
    if (const auto others = results_in(folder, is_left_out); !others.empty()) {
      throw std::invalid_argument(fmt::format("cannot resume with --chains {}: the run also wrote {}",
                                              chains.size(), others.front().string()));
    }
    name_files(folder, chains);
    if (const std::optional<std::uint32_t> seed = recorded_seed(chains)) loader_.set_default_seed(*seed);
  }

  /// Also completes the settings and the chains with what depends on the model.
  std::unique_ptr<CompiledModel> load_model(const ChainRanks& ranks, Chains chains) {
    using enum ModelLoader::Messages;
    std::unique_ptr<CompiledModel> model =
        loader_.load({.ranks = ranks.team()}, ranks.is_first() ? Shown : Hidden, &settings_.origin.emplace());
    if (prior_only_) model = without_likelihood(*model, ranks.is_first() && !quiet_);
    std::optional<Starts> starts;
    for (std::size_t i = 0; i < chains.size() && !inits_.empty(); ++i) {
      if (i < inits_.size()) starts.emplace(inits_[i], *model);
      chains[i].init = starts->for_chain(chains[i].id);
    }
    model->save_only(saved_);
    settings_.description = loader_.description(saved_);
    if (prior_only_) settings_.description.emplace_back("prior_only", "1");
    if (!observed_.empty())
      settings_.description.emplace_back("left_out",
                                         fmt::format("{}", fmt::join(split_variables(observed_), ",")));
    settings_.seed = loader_.seed();
    return model;
  }

  std::unique_ptr<CompiledModel> without_likelihood(const CompiledModel& model, bool explains) const {
    const factors::Factors factors = factors::find_factors(model, {split_variables(observed_)});
    std::unique_ptr<CompiledModel> prior = prior_model(factors);
    if (explains) std::ranges::for_each(describe_prior(factors), print_note);
    return prior;
  }

  /// With --chain-id, the files of other chains belong to other processes of the same run.
  ChainRange governed_chains() const {
    return first_chain_id_ ? ChainRange{*first_chain_id_, *first_chain_id_ + *chain_count_ - 1}
                           : ChainRange{};
  }

  bool is_chain_file(std::string_view name) const {
    const std::optional<int> id = chain_of_file(name);
    return id && governed_chains().contains(*id);
  }

  const Caller* caller_ = Caller::current();
  ModelLoader loader_;
  OutputFolder folder_;
  SamplerOptions sampler_;
  RunSettings settings_;
  std::optional<int> chain_count_;
  std::optional<int> first_chain_id_;
  std::optional<int> threads_;
  std::vector<std::string> inits_;
  std::string metric_ = "auto";
  std::vector<std::string> saved_;
  std::vector<std::string> variables_;
  std::optional<int> refresh_;
  bool quiet_ = false;
  bool resume_ = false;
  bool prior_only_ = false;
  std::vector<std::string> observed_;
};

}  // namespace

std::unique_ptr<Command> make_sample_command() { return std::make_unique<SampleCommand>(); }

}  // namespace stanc
