#include "tape/profile.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>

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

/// A loop's substeps depend on each other's scratch, so they are timed in their order, tile by tile.
std::vector<double> time_substeps(const Loop& loop, const LoopMemory& memory) {
  using Clock = std::chrono::steady_clock;
  constexpr int kRounds = 5;
  // A last part that does nothing shows what reading the clock costs.
  std::vector<Loop> parts(loop.substeps.size() + 1,
                          Loop{loop.lanes, loop.tile, loop.constant_columns, loop.constants_per_tile});
  for (std::size_t k = 0; k < loop.substeps.size(); ++k) parts[k].substeps = {loop.substeps[k]};
  std::vector<double> best(parts.size(), INFINITY);
  for (int round = 0; round < kRounds; ++round) {
    std::vector<double> times(parts.size());
    for (std::uint32_t first = 0; first < loop.lanes; first += loop.tile) {
      for (std::size_t k = 0; k < parts.size(); ++k) {
        const Clock::time_point start = Clock::now();
        run_tiles(parts[k], first, std::min(first + loop.tile, loop.lanes), memory, Products::Plain);
        times[k] += std::chrono::duration<double, std::nano>(Clock::now() - start).count();
      }
    }
    for (std::size_t k = 0; k < parts.size(); ++k) best[k] = std::min(best[k], times[k]);
  }
  for (double& time : best) time = std::max(time - best.back(), 1.0);
  best.pop_back();
  return best;
}

/// Rough nanoseconds for each instruction of scalar code. Calls are timed on their own arguments.
std::vector<double> time_instructions(const Substep& substep, const LoopMemory& memory) {
  constexpr double kArithmetic = 0.2;
  constexpr double kSecondsPerCall = 2e-6;
  const Bases bases{memory.scalars, memory.workspace, memory.scratch, const_cast<double*>(memory.constants)};
  const Doubles results = interpret(substep, bases, 1, Products::Plain);
  std::vector<double> times(substep.code.size(), kArithmetic);
  for (std::size_t k = 0; k < substep.code.size(); ++k) {
    const Instruction& call = substep.code[k];
    if (call.kind != Instruction::Kind::Call) continue;
    std::vector<double> arguments;
    for (const std::uint32_t operand : substep.operands(call)) arguments.push_back(results[operand]);
    times[k] = nanoseconds_each(kSecondsPerCall, [&] { call.function->evaluate(arguments.data()); });
  }
  return times;
}

/// Shares a time out in proportion to the weights, or equally if there are none.
void share(double nanoseconds, std::span<const Site> sites, Doubles weights,
           std::map<Site, double>& by_site) {
  const double total =
      weights.empty() ? static_cast<double>(sites.size()) : std::reduce(weights.begin(), weights.end());
  for (std::size_t k = 0; k < sites.size(); ++k)
    by_site[sites[k]] += nanoseconds * (weights.empty() ? 1 : weights[k]) / total;
}

}  // namespace

std::map<Site, double> profile_sites(const Tape& tape, Doubles point) {
  const TapeProgram& program = tape.program();
  const std::vector<StepProfile> steps = profile_steps(tape, point);
  Workspace workspace(tape);
  std::vector<double> gradient(point.size());
  workspace.gradient(point, gradient);
  const LoopMemory memory = workspace.executor().loop_memory();
  std::map<Site, double> by_site;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = program.forward[i];
    if (step.kind != Step::Kind::Loop) {
      share(steps[i].nanoseconds, step.sites, {}, by_site);
    } else if (const Loop& loop = program.loops[step.index]; loop.lanes == 1) {
      share(steps[i].nanoseconds, loop.substeps.front().sites,
            time_instructions(loop.substeps.front(), memory), by_site);
    } else {
      const std::vector<double> times = time_substeps(loop, memory);
      const double scale = steps[i].nanoseconds / std::reduce(times.begin(), times.end());
      for (std::size_t k = 0; k < times.size(); ++k)
        share(scale * times[k], loop.substeps[k].sites, {}, by_site);
    }
  }
  return by_site;
}

std::vector<StepProfile> profile_steps(const Tape& tape, Doubles point) {
  const TapeProgram& program = tape.program();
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
