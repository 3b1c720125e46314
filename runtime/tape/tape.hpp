// A recording, optimised and batched for replay.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "graph/block.hpp"
#include "graph/recording.hpp"

namespace stanc {

enum class TapeMode : std::uint8_t {
  /// Workspace::forward() only.
  Values,
  /// Workspace::forward(), then any number of reverse().
  Pullback,
  /// Workspace::gradient() only. The one output is a log density: its sums may be reassociated, and a value
  /// that is not finite counts as a rejection.
  LogDensity,
};

/// Which steps of a log density are cut into parts for threads and ranks to share.
enum class Splitting : std::uint8_t { Never, WhereItPays, Always };

/// Whether outputs may differ in the last place from evaluation on constants.
enum class OutputRounding : std::uint8_t { AsWritten, Exact };

class Ranks;

/// Each pass can be switched off; only rounding may change.
struct TapeOptions {
  bool drop_checks = true;
  bool simplify = true;
  bool flatten_linear = true;
  bool collapse_squares = true;
  bool batch = true;
  bool native_code = true;
  /// Native code uses the processor's widest registers that hold no more doubles than this.
  int most_lanes = 8;
  Splitting splitting = Splitting::WhereItPays;
  OutputRounding output_rounding = OutputRounding::AsWritten;
  /// If set, each of these builds the same log density, and keeps its share of it.
  Ranks* ranks = nullptr;
  /// Inputs from this one on get no derivative.
  std::size_t differentiated_inputs = SIZE_MAX;
  /// If set, receives a description of each stage.
  std::string* log = nullptr;
};

struct TapeProgram;

/// Immutable, cheap to copy, and shared between threads.
class Tape {
 public:
  Tape(Recording recording, TapeMode mode, const TapeOptions& options = {});

  std::size_t input_count() const;
  std::size_t output_count() const;
  /// An estimate of one evaluation's cost in nanoseconds, from counted operations and not from a clock.
  double cost() const;
  /// If true, every one of the options' ranks must ask for the same gradients at the same time.
  bool is_shared_by_ranks() const;
  const TapeProgram& program() const { return *program_; }

 private:
  std::shared_ptr<const TapeProgram> program_;
};

/// One caller's memory for running a tape. After its first run, a static tape allocates nothing. A copy
/// starts afresh.
class Workspace {
 public:
  explicit Workspace(const Tape& tape);
  Workspace(const Workspace& other);
  Workspace(Workspace&&) noexcept;
  Workspace& operator=(Workspace&&) noexcept;
  ~Workspace();

  /// False if a check failed or a block threw Rejection; other exceptions of blocks pass through.
  [[nodiscard]] bool forward(Doubles inputs, MutableDoubles outputs, Effects effects = {});
  /// Overwrites `input_adjoints`, one for each differentiated input, for the last successful forward().
  void reverse(Doubles output_adjoints, MutableDoubles input_adjoints);
  /// The log density, or minus infinity for a rejected point, whose gradient means nothing.
  double gradient(Doubles inputs, MutableDoubles gradient, Effects effects = {});

  class Executor;
  Executor& executor() { return *executor_; }

 private:
  std::unique_ptr<Executor> executor_;
};

}  // namespace stanc
