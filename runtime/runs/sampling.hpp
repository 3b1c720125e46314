// Running chains on threads, with their draws streaming to Stan CSV files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "inference/initialisation.hpp"
#include "inference/markov_chain.hpp"
#include "io/stan_csv.hpp"

namespace stanc {

enum class Algorithm : std::uint8_t {
  /// FixedParameters for a model that has none, and otherwise Nuts.
  Automatic,
  /// Files have the sampler's columns and comments, even if there is nothing to sample.
  Nuts,
  /// Every draw is at the chain's start, and only generated quantities vary.
  FixedParameters,
};

/// What a model was made from.
struct ModelOrigin {
  std::uint64_t program_hash = 0;
  std::uint64_t data_hash = 0;
};

/// What all chains of a run share.
struct RunSettings {
  SamplerSettings sampler;
  std::uint32_t seed = 0;
  int thin = 1;
  /// Readers want as many warmup rows as the header promises, so turn off sampler.stop_when_settled with it.
  bool save_warmup = false;
  int digits = StanCsvWriter::kDefaultDigits;
  /// Further "key = value" lines for the head of each file, such as the model's name.
  std::vector<std::pair<std::string, std::string>> description = {};
  /// The columns of a file, as positions in file_columns(), that ChainRun::kept also receives.
  std::vector<std::size_t> kept_columns = {};
  /// It makes no difference to the draws.
  int threads = 1;
  Algorithm algorithm = Algorithm::Automatic;
  /// If set, files record all that decides their draws, and whether they are finished, so that the run can be
  /// resumed.
  std::optional<ModelOrigin> origin = {};
  /// Iterations between checkpoints. Without it, the clock decides.
  std::optional<int> checkpoint_every = {};

  /// How many of so many iterations are written.
  std::size_t rows_for(int iterations) const { return (std::int64_t{iterations} + thin - 1) / thin; }
};

/// Whether no sampler runs.
inline bool is_simulation(const Model& model, const RunSettings& settings) {
  return settings.algorithm == Algorithm::FixedParameters || model.dimension() == 0;
}

/// In bytes.
struct FileSizes {
  std::uint64_t draws = 0;
  std::uint64_t warmup = 0;
};

/// How far a chain's output had come when it had a certain ChainState.
struct Bookmark {
  Rng output_rng;
  FileSizes sizes;
};

/// What a user is told of a ChainState. A finished file records it.
struct ChainOutcome {
  struct Choices {
    int warmup_iterations = 0;
    int transitions = 1;
    std::size_t metric_rank = 0;
    std::size_t non_centred_coordinates = 0;
    std::vector<std::string> non_centred_parameters;
    bool left_negligible_mode = false;
  };

  double acceptance_goal = 0;
  /// Set if the automatic warmup has ended.
  std::optional<Choices> automatic = {};
  /// The heaviest, if there are several.
  std::optional<RivalMode> rival = {};
  std::int64_t warmup_rejections = 0;
  std::int64_t sampling_rejections = 0;
};

/// One chain: what the caller asks for, and then what came of it.
struct ChainRun {
  /// From 1. With the seed, it determines the chain's random numbers.
  int id = 1;
  InitSettings init = {};
  /// No file is written for an empty path.
  std::string draws_path = {};
  /// If set, it takes that file's place.
  std::shared_ptr<HeldChain> held = {};
  /// For the sampler's own columns through warmup.
  std::string warmup_path = {};
  /// It needs RunSettings::origin. The file is there only while the chain is unfinished.
  std::string checkpoint_path = {};

  /// Empty if the chain found no start, or an earlier process finished it.
  std::optional<ChainState> state = {};
  /// Set if the chain goes on from a checkpoint.
  std::optional<Bookmark> bookmark = {};
  /// Set once the chain has run, to its end or not.
  std::optional<ChainOutcome> outcome = {};
  /// Whether all its draws are made and written.
  bool finished = false;
  /// Why the chain stopped early. The draws before that are in its file.
  std::string error = {};
  /// Row after row. If there is a file they are rounded as in it, so a resumed chain has the same.
  std::vector<double> kept = {};
  /// Draws whose generated quantities were rejected, and so written as NaN, with the first one's reason.
  int rejected_outputs = 0;
  std::string output_rejection = {};
  double warmup_seconds = 0;
  double sampling_seconds = 0;

  bool has_started() const { return state || finished; }
};

struct Progress {
  int chain_id;
  int warmup_done;
  int draws_done;
  bool warming_up;
};

/// Chains call these from their own threads.
class RunObserver {
 public:
  virtual ~RunObserver() = default;

  /// After each iteration.
  virtual void progress(const Progress&) {}
  virtual bool accepts_printing() const { return false; }
  /// Whole lines that the program printed.
  virtual void print(std::string_view) {}
  /// If true, chains write a checkpoint, end their files and stop.
  virtual bool stop_requested() const { return false; }
};

/// Whether the chain scouts for other modes. Whoever gives a start has chosen where it goes.
bool starts_freely(const ChainRun& chain);

/// The sampler's columns, and then the model's.
std::vector<std::string> file_columns(const Model& model);

/// Finds a start for each chain that has not started, or notes its error. It touches no file.
void start_chains(const Model& model, const RunSettings& settings, std::span<ChainRun> chains,
                  RunObserver& observer);
/// Runs the chains that have a state. One that fails notes its error, and the others go on. A model with no
/// parameters just runs its generated quantities for each draw.
void run_chains(const Model& model, const RunSettings& settings, std::span<ChainRun> chains,
                RunObserver& observer);

}  // namespace stanc
