#include "inference/sampling.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <exception>

#include "graph/errors.hpp"
#include "graph/threads.hpp"
#include "inference/chain_files.hpp"
#include "inference/peak.hpp"
#include "inference/streams.hpp"
#include "io/data_set.hpp"

namespace stanc {
namespace {

using Clock = std::chrono::steady_clock;

/// A slow chain's rows reach its file at least this often.
constexpr std::chrono::seconds kFlushInterval{1};
constexpr int kScouts = 4;
constexpr int kMostDiscardedStarts = 10;

/// Collects what the program prints and hands it on.
class Printing {
 public:
  explicit Printing(RunObserver& observer) : observer_(observer) {}

  std::string* buffer() { return observer_.accepts_printing() ? &text_ : nullptr; }
  void deliver() {
    if (text_.empty()) return;
    observer_.print(text_);
    text_.clear();
  }

 private:
  RunObserver& observer_;
  std::string text_;
};

/// Runs `work`, and notes the chain's first failure.
template <class Work>
void attempt(ChainRun& chain, Work work) {
  try {
    work();
  } catch (const std::exception& error) {
    if (chain.error.empty()) chain.error = error.what();
  }
}

/// The heaviest mode that the first few chains' random starts lead to. It depends on the seed alone, so
/// chains that run apart agree on it.
std::optional<Peak> scout(const Model& model, LogDensity& density, std::uint32_t seed) {
  std::optional<Peak> best;
  for (int id = 1; id <= kScouts; ++id) {
    Rng rng = algorithm_rng(seed, id);
    try {
      const std::optional<Peak> peak = find_peak(model, find_start(model, density, {}, rng));
      if (peak && peak->reached && (!best || peak->log_mass > best->log_mass)) best = peak;
    } catch (const EvaluationError&) {
      break;  // The chains will say why they cannot start.
    }
  }
  return best;
}

/// Redraws a start while it leads to a mode that is negligible beside `best`. It then goes part of the way
/// up, so that the first trajectories do not fall into such a mode.
std::vector<double> start_below_peak(const Model& model, LogDensity& density, const Peak& best,
                                     std::vector<double> start, ChainRun& chain, Rng& rng) {
  for (; chain.discarded_starts < kMostDiscardedStarts; ++chain.discarded_starts) {
    const std::optional<Peak> peak = find_peak(model, start);
    if (!peak) break;
    if (!peak->is_negligible_beside(best)) return peak->reached ? peak->foot : start;
    start = find_start(model, density, chain.init, rng);
  }
  return start;
}

bool starts_freely(const ChainRun& chain) {
  const bool has_values = chain.init.values && !chain.init.values->names().empty();
  return !chain.init.radius && !has_values && !chain.init.pathfinder;
}

class ChainRunner {
 public:
  ChainRunner(const Model& model, const RunSettings& settings, ChainRun& chain, RunObserver& observer)
      : settings_(settings),
        chain_(chain),
        observer_(observer),
        printing_(observer),
        writer_(model.output_writer()),
        output_rng_(output_rng(settings.seed, chain.id)),
        leading_(sampler_columns(model, settings.algorithm).size()),
        row_(leading_ + model.columns().size()),
        files_(model, settings, chain) {
    if (!is_simulation(model, settings)) markov_.emplace(model, settings.sampler, *chain.state);
  }

  void run() {
    attempt(chain_, [&] {
      warm_up();
      draw();
    });
    printing_.deliver();
    if (markov_) chain_.state = markov_->state();
    files_.close(*chain_.state);
  }

 private:
  void warm_up() {
    const Clock::time_point start = Clock::now();
    while (markov_ && markov_->warming_up() && !observer_.stop_requested()) {
      const Doubles position = advance();
      files_.warmup_diagnostics(Doubles(row_).first(leading_));
      if (settings_.save_warmup && warmup_done_ % settings_.thin == 0) write_row(position);
      ++warmup_done_;
      chain_.warmup_seconds = end_iteration(start, markov_->warming_up());
    }
    if (!markov_ && settings_.save_warmup && files_.describes_sampler()) {
      // Readers want the rows that the head promises.
      for (int done = 0; done < settings_.sampler.warmup; done += settings_.thin) write_row({});
    }
    files_.tuning(markov_ ? markov_->state().walker : chain_.state->walker);
  }

  void draw() {
    const Clock::time_point start = Clock::now();
    chain_.kept.reserve(settings_.kept_columns.size() * (settings_.sampler.draws / settings_.thin + 1));
    while (draws_done_ < settings_.sampler.draws && !observer_.stop_requested()) {
      const Doubles position = markov_ ? advance() : chain_.state->walker.point.position.values();
      if (draws_done_ % settings_.thin == 0) {
        write_row(position);
        for (const std::size_t column : settings_.kept_columns) chain_.kept.push_back(row_[column]);
      }
      ++draws_done_;
      chain_.sampling_seconds = end_iteration(start, false);
    }
    chain_.state->draws_done = draws_done_;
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

  void write_row(Doubles position) {
    try {
      writer_->write(position, MutableDoubles(row_).subspan(leading_), {&output_rng_, printing_.buffer()});
    } catch (const Rejection& rejection) {
      if (chain_.rejected_outputs++ == 0) chain_.output_rejection = rejection.what();
    }
    files_.row(row_);
  }

  /// Returns the seconds since `start`.
  double end_iteration(Clock::time_point start, bool warming_up) {
    printing_.deliver();
    observer_.progress({chain_.id, warmup_done_, draws_done_, warming_up});
    const Clock::time_point now = Clock::now();
    if (now - flushed_ > kFlushInterval) {
      files_.flush();
      flushed_ = now;
    }
    return std::chrono::duration<double>(now - start).count();
  }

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
  int warmup_done_ = 0;
  int draws_done_ = 0;
  Clock::time_point flushed_ = Clock::now();
};

}  // namespace

std::vector<std::string> file_columns(const Model& model) {
  const std::span<const std::string> leading = sampler_columns(model, Algorithm::Automatic);
  std::vector<std::string> columns(leading.begin(), leading.end());
  columns.insert(columns.end(), model.columns().begin(), model.columns().end());
  return columns;
}

void start_chains(const Model& model, const RunSettings& settings, std::span<ChainRun> chains,
                  RunObserver& observer) {
  const std::unique_ptr<LogDensity> density = model.dimension() > 0 ? model.log_density(true) : nullptr;
  // A mistake that every draw would meet shows here, once.
  model.output_writer();
  Printing printing(observer);
  const bool scouts = density && settings.sampler.metric == MetricKind::Automatic &&
                      std::ranges::any_of(chains, starts_freely);
  const std::optional<Peak> best = scouts ? scout(model, *density, settings.seed) : std::nullopt;
  for (ChainRun& chain : chains) {
    attempt(chain, [&] {
      Rng rng = algorithm_rng(settings.seed, chain.id);
      std::vector<double> start =
          density ? find_start(model, *density, chain.init, rng, printing.buffer()) : std::vector<double>();
      if (best && starts_freely(chain)) start = start_below_peak(model, *density, *best, start, chain, rng);
      chain.state = ChainState::starting_at(start, settings.sampler, rng);
    });
    printing.deliver();
  }
}

void run_chains(const Model& model, const RunSettings& settings, std::span<ChainRun> chains,
                RunObserver& observer) {
  for_each_on_threads(settings.threads, chains.size(), [&](std::size_t index) {
    ChainRun& chain = chains[index];
    if (chain.state) attempt(chain, [&] { ChainRunner(model, settings, chain, observer).run(); });
  });
}

}  // namespace stanc
