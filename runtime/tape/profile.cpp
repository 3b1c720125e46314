#include "tape/profile.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "tape/describe.hpp"
#include "tape/executor.hpp"

namespace stanc {
namespace {

/// The best of several rounds, which other work on the machine is least likely to have disturbed.
template <class Work>
double nanoseconds_each(double seconds, Work work) {
  using Clock = std::chrono::steady_clock;
  constexpr int kRounds = 8;
  const double round_length = seconds * 1e9 / kRounds;
  double best = INFINITY;
  double spent = 0;
  for (std::size_t repeats = 1; spent < seconds * 1e9;) {
    const Clock::time_point start = Clock::now();
    for (std::size_t i = 0; i < repeats; ++i) work();
    const double elapsed = std::chrono::duration<double, std::nano>(Clock::now() - start).count();
    best = std::min(best, elapsed / static_cast<double>(repeats));
    spent += elapsed;
    if (2 * elapsed < round_length) repeats *= 2;
  }
  return best;
}

}  // namespace

std::vector<StepProfile> profile_steps(const Tape& tape, Doubles point) {
  const Program& program = tape.program();
  Workspace workspace(tape);
  std::vector<double> gradient(point.size());
  workspace.gradient(point, gradient);
  const double seconds = std::min(0.002, 1.0 / static_cast<double>(program.forward.size()));
  Effects none;
  std::vector<StepProfile> profile;
  for (const Step& step : program.forward) {
    const double time = nanoseconds_each(seconds, [&] { workspace.executor().run(step, none); });
    profile.push_back({describe_step(program, step), time, step.sites});
  }
  return profile;
}

double time_gradient(const Tape& tape, Doubles point, double seconds) {
  Workspace workspace(tape);
  std::vector<double> gradient(point.size());
  return nanoseconds_each(seconds, [&] { workspace.gradient(point, gradient); });
}

}  // namespace stanc
