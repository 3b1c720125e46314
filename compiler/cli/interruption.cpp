#include "cli/interruption.hpp"

#include <array>
#include <atomic>
#include <csignal>
#include <string_view>

#include <sys/time.h>
#include <unistd.h>

#include "io/whole_writes.hpp"
#include "parallel/heartbeat.hpp"

namespace stanc {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::array kSignals = {SIGINT, SIGTERM};
/// timeout and job launchers signal both a process and its group, which is one request.
constexpr std::chrono::milliseconds kSameRequest{500};
constexpr Clock::time_point kNever = Clock::time_point::max();
constexpr std::chrono::microseconds kPulseInterval{100'000};

std::atomic<Clock::time_point> requested_at = kNever;
std::atomic<int> requested_by = 0;
/// In pulses. It is 0 unless an Interruption lives.
std::atomic<std::int64_t> allowed_silence = 0;
std::atomic<std::int64_t> silence = 0;
std::atomic<bool> is_watched = false;

/// A handler that waits on a write must itself stay open to the next signal.
void install(int signal, void (*handler)(int)) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | SA_NODEFER;
  sigaction(signal, &action, nullptr);
}

void set_pulse(std::chrono::microseconds interval) {
  const timeval period{0, static_cast<suseconds_t>(interval.count())};
  const itimerval timer{period, period};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

/// A shell stops its script only if the child died of the signal. A container's first process cannot.
[[noreturn]] void die_of(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  _exit(128 + signal);
}

[[noreturn]] void end_with(std::string_view message) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
  die_of(requested_by);
}

void take_pulse(int /*signal*/) {
  if (heartbeat::take() || is_writing() || !is_watched)
    silence = 0;
  else if (++silence == allowed_silence) {
    end_between_writes([] {
      end_with(
          "\ninterrupted in a gradient or generated quantities that did not end; is a loop endless? The "
          "draws and checkpoints so far are kept\n");
    });
  }
}

void handle(int signal) {
  const Clock::time_point now = Clock::now();
  Clock::time_point first = kNever;
  if (!requested_at.compare_exchange_strong(first, now)) {
    if (now - first > kSameRequest) die_of(signal);
    return;
  }
  requested_by = signal;
  // Ctrl-C also ends whatever reads our output through a pipe.
  std::signal(SIGPIPE, SIG_IGN);
  if (allowed_silence == 0) return end_between_writes([] { end_with("\ninterrupted\n"); });
  install(SIGALRM, take_pulse);
  set_pulse(kPulseInterval);
}

}  // namespace

void end_on_interruption() {
  for (const int signal : kSignals) {
    // A shell has its background jobs ignore Ctrl-C.
    struct sigaction inherited = {};
    sigaction(signal, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) install(signal, handle);
  }
}

Interruption::Watch::Watch() { is_watched = true; }
Interruption::Watch::~Watch() { is_watched = false; }

Interruption::Interruption(std::chrono::milliseconds patience) {
  allowed_silence = patience / kPulseInterval;
  for (const int signal : kSignals) install(signal, handle);
}

Interruption::~Interruption() {
  allowed_silence = 0;
  set_pulse({});
}

bool Interruption::requested() { return requested_at.load() != kNever; }

}  // namespace stanc
