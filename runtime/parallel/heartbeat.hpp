// Tells a run that is slow from one that is caught in a loop of the program's own.
#pragma once

#include <atomic>

namespace stanc::heartbeat {

inline constinit std::atomic<bool> has_beaten = false;

/// Says that a piece of work has ended. It mostly only reads, so threads do not contend.
inline void beat() {
  if (!has_beaten.load(std::memory_order_relaxed)) has_beaten.store(true, std::memory_order_relaxed);
}

/// Whether there was a beat since the last call. A signal handler may ask.
inline bool take() { return has_beaten.exchange(false); }

}  // namespace stanc::heartbeat
