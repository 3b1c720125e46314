#include "cli/interruption.hpp"

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>

namespace stanc {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::array kSignals = {SIGINT, SIGTERM};
/// timeout and job launchers signal both a process and its group, which is one request.
constexpr std::chrono::milliseconds kSameRequest{500};
constexpr Clock::time_point kNever = Clock::time_point::max();

std::atomic<Clock::time_point> requested_at = kNever;

void handle(int signal) {
  const Clock::time_point now = Clock::now();
  Clock::time_point first = kNever;
  if (requested_at.compare_exchange_strong(first, now)) {
    // Ctrl-C also ends whatever reads our output through a pipe.
    std::signal(SIGPIPE, SIG_IGN);
  } else if (now - first > kSameRequest) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

}  // namespace

Interruption::Interruption() {
  requested_at = kNever;
  for (const int signal : kSignals) std::signal(signal, handle);
}

Interruption::~Interruption() {
  // A request's second signal must not cut the summary short.
  if (requested()) return;
  for (const int signal : kSignals) std::signal(signal, SIG_DFL);
}

bool Interruption::requested() { return requested_at.load() != kNever; }

}  // namespace stanc
