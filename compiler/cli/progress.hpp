// How far the chains or another job have come, on standard error.
#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "cli/caller.hpp"
#include "runs/sampling.hpp"

namespace stanc {

/// A bar for each chain on a terminal, and plain lines elsewhere. Threads may share it.
class ProgressDisplay {
 public:
  /// It shows a chain every `refresh` iterations, or never if that is 0. Without it, the clock decides.
  ProgressDisplay(const SamplerSettings& settings, int first_chain_id, int chains, std::optional<int> refresh,
                  bool has_terminal_alone);
  ~ProgressDisplay() { erase_bars(); }

  void update(const Progress& progress);
  /// Runs `write`, whose text on standard error will stay above the bars.
  void interject(const std::function<void()>& write);

 private:
  using Clock = std::chrono::steady_clock;

  struct alignas(64) ChainLine {
    /// Guarded by the mutex.
    Progress shown;
    /// Only the chain's own thread uses these.
    Clock::time_point due;
    bool appeared = false;
  };

  bool is_due(const Progress& progress, ChainLine& line) const;
  Caller::Bar joint_bar() const;
  void draw_bars();
  void erase_bars();

  const SamplerSettings& settings_;
  int first_chain_id_;
  std::optional<int> refresh_;
  Caller* caller_ = Caller::current();
  bool bars_;
  std::vector<ChainLine> lines_;
  std::mutex mutex_;
  bool bars_drawn_ = false;
};

/// How far any job has come, once it has proved slow: one line on a terminal, and a line now and then
/// elsewhere. Threads may share it; pass std::ref(progress) as a callback.
class JobProgress {
 public:
  JobProgress() = default;
  JobProgress(const JobProgress&) = delete;
  JobProgress& operator=(const JobProgress&) = delete;
  ~JobProgress() { erase(); }

  /// "label: 3 of 10". It throws if the Caller has asked to stop.
  void operator()(std::string_view label, std::size_t done, std::size_t total);
  /// Clears the terminal's line, for other text.
  void erase();

 private:
  Caller* caller_ = Caller::current();
  std::mutex mutex_;
  std::chrono::steady_clock::time_point due_ =
      std::chrono::steady_clock::now() + std::chrono::seconds(caller_ != nullptr ? 0 : 2);
  bool is_drawn_ = false;
};

}  // namespace stanc
