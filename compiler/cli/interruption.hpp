// Ctrl-C, and the SIGTERM with which a batch system ends a job.
#pragma once

namespace stanc {

/// While one lives, the first signal only asks the run to stop. Another, after a moment, ends the process.
class Interruption {
 public:
  Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  /// Whether a signal came since the latest one was made.
  static bool requested();
};

}  // namespace stanc
