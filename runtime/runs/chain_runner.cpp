#include "runs/chain_runner.hpp"

#include <algorithm>
#include <array>
#include <chrono>

#include "graph/errors.hpp"
#include "inference/scouting.hpp"
#include "inference/streams.hpp"
#include "io/numbers.hpp"
#include "runs/chain_files.hpp"
#include "runs/checkpoint.hpp"

namespace stanc {
namespace {

using Clock = std::chrono::steady_clock;

/// A slow chain's rows reach its file at least this often.
constexpr std::chrono::seconds kFlushInterval{1};
constexpr std::chrono::seconds kShortestCheckpointInterval{10};
/// A chain works at least this many times as long as its last checkpoint took before it writes the next.
constexpr int kWorkPerCheckpoint = 50;

ChainOutcome outcome_of(const Model& model, const ChainState& state) {
  const Walker& walker = state.walker;
  ChainOutcome outcome{.acceptance_goal = walker.acceptance_goal,
                       .rival = heaviest_rival(model, state),
                       .warmup_rejections = state.warmup_rejections.count,
                       .sampling_rejections = state.sampling_rejections.count};
  const auto* tuner = std::get_if<AutomaticWarmup>(&state.tuner);
  if (tuner == nullptr || state.warmup_done < tuner->end) return outcome;
  ChainOutcome::Choices& choices =
      outcome.automatic.emplace(ChainOutcome::Choices{state.warmup_done,
                                                      walker.pace.transitions,
                                                      walker.metric.rank(),
                                                      walker.centring.members.size(),
                                                      {},
                                                      state.scouting.moved});
  for (const std::size_t member : walker.centring.members) {
    std::string name = model.parameter_at(
        walker.centring.is_joint ? member : model.hierarchy()->members()[member].coordinate);
    if (std::ranges::count(choices.non_centred_parameters, name) == 0)
      choices.non_centred_parameters.push_back(std::move(name));
  }
  return outcome;
}

class ChainRunner {
 public:
  ChainRunner(const Model& model, const RunSettings& settings, ChainRun& chain, RunObserver& observer)
      : model_(model),
        settings_(settings),
        chain_(chain),
        observer_(observer),
        printing_(observer),
        writer_(model.output_writer()),
        output_rng_(chain.bookmark ? chain.bookmark->output_rng : output_rng(settings.seed, chain.id)),
        leading_(sampler_columns(model, settings.algorithm).size()),
        row_(leading_ + model.columns().size()),
        files_(model, settings, chain) {
    if (!is_simulation(model, settings)) markov_.emplace(model, settings.sampler, std::move(*chain.state));
  }

  void run() {
    attempt(chain_, [&] {
      if (state().draws_done == 0) warm_up();
      draw();
    });
    printing_.deliver();
    const bool finished =
        chain_.error.empty() && !warming_up() && state().draws_done == settings_.sampler.draws;
    if (markov_) chain_.state = markov_->state();
    chain_.outcome = outcome_of(model_, *chain_.state);
    // The end of the file must not reach the disk before its rows do, nor the checkpoint go before that.
    const bool is_long = finished && has_checkpoint_;
    if (is_long) files_.save();
    files_.end(finished);
    if (is_long) files_.save();
    files_.close();
    chain_.finished = finished;
    if (is_long) remove_checkpoint(chain_.checkpoint_path);
  }

 private:
  const ChainState& state() const { return markov_ ? markov_->state() : *chain_.state; }
  bool warming_up() const { return markov_ && markov_->warming_up(); }

  void warm_up() {
    for (scout_if_due(); warming_up() && !stopped_; scout_if_due()) {
      const bool is_written = settings_.save_warmup && state().warmup_done % settings_.thin == 0;
      const Doubles position = advance();
      files_.warmup_diagnostics(Doubles(row_).first(leading_));
      if (is_written) write_row(position);
      end_iteration(chain_.warmup_seconds);
    }
    if (!markov_ && settings_.save_warmup && files_.describes_sampler()) {
      // Readers want the rows that the head promises.
      for (std::size_t rows = settings_.rows_for(settings_.sampler.warmup); rows > 0; --rows) write_row({});
    }
    files_.tuning(state().walker);
  }

  /// If the run is stopped meanwhile, a resumed chain scouts from the beginning.
  void scout_if_due() {
    if (stopped_ || !markov_ || !markov_->wants_scouting()) return;
    std::optional<ScoutingReport> report =
        scout(model_, settings_.sampler, state(), [&] { return observer_.stop_requested(); });
    if (report) return markov_->accept(std::move(*report));
    stopped_ = true;
    if (!chain_.checkpoint_path.empty()) checkpoint();
  }

  void draw() {
    chain_.kept.reserve(settings_.kept_columns.size() * settings_.rows_for(settings_.sampler.draws));
    while (state().draws_done < settings_.sampler.draws && !stopped_) {
      const bool is_written = state().draws_done % settings_.thin == 0;
      const Doubles position = markov_ ? advance() : stay();
      if (is_written) {
        write_row(position);
        keep_row();
      }
      end_iteration(chain_.sampling_seconds);
    }
  }

  /// Fills the sampler's columns of the row, and returns the position.
  Doubles advance() {
    const Transition transition = markov_->advance(printing_.buffer());
    const Target::Image image = markov_->draw();
    std::ranges::copy(std::array<double, 7>{image.log_density, transition.acceptance, transition.step_size,
                                            static_cast<double>(transition.depth),
                                            static_cast<double>(transition.leapfrogs),
                                            static_cast<double>(transition.divergent), transition.energy},
                      row_.begin());
    return image.position;
  }

  /// An iteration of a simulation.
  Doubles stay() {
    ++chain_.state->draws_done;
    return state().walker.point.position.values();
  }

  void write_row(Doubles position) {
    try {
      writer_->write(position, MutableDoubles(row_).subspan(leading_), {&output_rng_, printing_.buffer()});
    } catch (const Rejection& rejection) {
      if (chain_.rejected_outputs++ == 0) chain_.output_rejection = rejection.what();
    }
    files_.row(row_);
  }

  void keep_row() {
    const bool has_file = !chain_.draws_path.empty();
    for (const std::size_t column : settings_.kept_columns)
      chain_.kept.push_back(has_file ? as_written(row_[column], settings_.digits) : row_[column]);
  }

  void end_iteration(double& seconds) {
    printing_.deliver();
    observer_.progress({chain_.id, state().warmup_done, state().draws_done, warming_up()});
    const Clock::time_point now = Clock::now();
    seconds += std::chrono::duration<double>(now - std::exchange(timed_until_, now)).count();
    if (now - flushed_ > kFlushInterval) {
      files_.flush();
      flushed_ = now;
    }
    stopped_ = observer_.stop_requested();
    ++iterations_since_checkpoint_;
    const bool is_due = settings_.checkpoint_every
                            ? iterations_since_checkpoint_ >= *settings_.checkpoint_every
                            : now >= checkpoint_due_;
    if ((is_due || stopped_) && !chain_.checkpoint_path.empty()) checkpoint();
  }

  void checkpoint() {
    const Clock::time_point start = Clock::now();
    write_checkpoint(model_, chain_, state(), {output_rng_, files_.save()},
                     markov_ ? markov_->draw().position : Doubles());
    const Clock::time_point end = Clock::now();
    checkpoint_due_ =
        end + std::max<Clock::duration>(kShortestCheckpointInterval, kWorkPerCheckpoint * (end - start));
    iterations_since_checkpoint_ = 0;
    has_checkpoint_ = true;
  }

  const Model& model_;
  const RunSettings& settings_;
  ChainRun& chain_;
  RunObserver& observer_;
  Printing printing_;
  std::unique_ptr<OutputWriter> writer_;
  Rng output_rng_;
  std::size_t leading_;
  std::vector<double> row_;
  ChainFiles files_;
  /// Empty in a simulation.
  std::optional<MarkovChain> markov_;

  bool stopped_ = observer_.stop_requested();
  bool has_checkpoint_ = chain_.bookmark.has_value();
  std::int64_t iterations_since_checkpoint_ = 0;
  Clock::time_point timed_until_ = Clock::now();
  Clock::time_point flushed_ = timed_until_;
  Clock::time_point checkpoint_due_ = timed_until_ + kShortestCheckpointInterval;
};

}  // namespace

void run_chain(const Model& model, const RunSettings& settings, ChainRun& chain, RunObserver& observer) {
  attempt(chain, [&] {
    // A checkpoint without a bookmark is from files that are about to be replaced, or are finished.
    if (!chain.checkpoint_path.empty() && !chain.bookmark) remove_checkpoint(chain.checkpoint_path);
    if (chain.state) ChainRunner(model, settings, chain, observer).run();
  });
}

}  // namespace stanc
