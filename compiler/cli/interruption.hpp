// Ctrl-C, and the SIGTERM with which a batch system ends a job. A program's own loops poll nothing, so the
// signal handlers themselves end the process.
#pragma once

#include <chrono>

namespace stanc {

/// From now on, a signal ends the process with a message, and with every file's lines written and whole.
/// Another, after a moment, ends it at once.
void end_on_interruption();

/// While one lives, the first signal only asks the run to stop.
class Interruption {
 public:
  /// While one lives, a run that was asked to stop is ended once it goes for `patience` without a heartbeat.
  class Watch {
   public:
    Watch();
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();
  };

  explicit Interruption(std::chrono::milliseconds patience);
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  static bool requested();
};

}  // namespace stanc
