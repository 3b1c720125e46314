// Holds optimised tapes against the plain graph on seeded random programs.
#include <cmath>

#include <gtest/gtest.h>

#include "graph/plain_evaluator.hpp"
#include "native/processor.hpp"
#include "runtime/tape/random_program.hpp"
#include "tape/program.hpp"

namespace stanc {
namespace {

void expect_close(Doubles got, Doubles want) {
  double largest = 1;
  for (const double x : want) largest = std::max(largest, std::fabs(x));
  for (std::size_t k = 0; k < want.size(); ++k)
    ASSERT_NEAR(got[k], want[k], 1e-10 * largest) << "element " << k;
}

/// The interpreter would hide a code generator that had given up.
void expect_native_code(const Tape& tape, bool is_expected) {
  for (const Loop& loop : tape.program().loops) {
    for (const Substep& substep : loop.substeps)
      ASSERT_EQ(substep.native != nullptr, is_expected && substep.kind == Substep::Kind::Code);
  }
}

/// Returns how many points were accepted.
int compare(unsigned seed, TapeMode mode, const TapeOptions& options, std::size_t lanes) {
  SCOPED_TRACE("seed " + std::to_string(seed));
  const Formula formula = [&](Reals inputs) { return RandomProgram(seed, inputs, lanes).outputs(mode); };
  const Recording plain = record(kInputs, formula);
  const Tape tape(record(kInputs, formula), mode, options);
  expect_native_code(tape, options.native_code && native::processor_lanes() > 0);
  Workspace workspace(tape);
  Rng rng(seed);
  int accepted = 0;
  for (int point = 0; point < 3; ++point) {
    std::vector<double> x(kInputs);
    for (double& each : x) each = 2 * rng.uniform() - 1;
    std::vector<double> values(plain.outputs.size());
    std::vector<double> seeds(values.size(), 1);
    std::vector<double> gradient(kInputs);
    const bool passes = mode == TapeMode::LogDensity
                            ? std::isfinite(values[0] = workspace.gradient(x, gradient))
                            : workspace.forward(x, values);
    PlainEvaluator evaluator(*plain.graph, x);
    try {
      EXPECT_EQ(passes, evaluator.passes_checks());
    } catch (const Rejection&) {
      EXPECT_FALSE(passes);
    }
    if (!passes) continue;
    ++accepted;

    std::vector<double> want;
    for (const Real output : plain.outputs) want.push_back(evaluator.value(output));
    expect_close(values, want);
    if (mode == TapeMode::Values) continue;
    if (mode == TapeMode::Pullback) {
      workspace.reverse(seeds, gradient);
      for (double& each : seeds) each = rng.uniform();
      workspace.reverse(seeds, gradient);
    }
    want.resize(kInputs);
    evaluator.reverse(plain.outputs, seeds, want);
    expect_close(gradient, want);
  }
  return accepted;
}

void compare_many(unsigned first_seed, unsigned count, TapeMode mode, const TapeOptions& options = {},
                  std::size_t lanes = 0) {
  unsigned accepted = 0;
  for (unsigned seed = first_seed; seed < first_seed + count && !testing::Test::HasFailure(); ++seed) {
    accepted += compare(seed, mode, options, lanes);
  }
  EXPECT_GT(accepted, 2 * count);
}

TEST(RandomPrograms, LogDensity) { compare_many(0, 1000, TapeMode::LogDensity); }
TEST(RandomPrograms, Pullback) { compare_many(1000, 300, TapeMode::Pullback); }
TEST(RandomPrograms, Values) { compare_many(2000, 100, TapeMode::Values); }

TEST(RandomPrograms, OnNarrowerRegisters) {
  for (const int lanes : {4, 2}) {
    compare_many(5000, 200, TapeMode::LogDensity, {.most_lanes = lanes});
    compare_many(5200, 50, TapeMode::Pullback, {.most_lanes = lanes});
    compare_many(5300, 5, TapeMode::LogDensity, {.most_lanes = lanes, .splitting = Splitting::Always}, 1101);
  }
}

// Unbatched, these are scalar code of several functions, with values that wait from one to another.
TEST(RandomPrograms, AsLongScalarCode) {
  compare_many(5400, 10, TapeMode::LogDensity, {.batch = false}, 1101);
}

TEST(RandomPrograms, InParts) {
  compare_many(4000, 30, TapeMode::LogDensity, {.splitting = Splitting::Always}, 1101);
  compare_many(4100, 10, TapeMode::LogDensity, {.native_code = false, .splitting = Splitting::Always}, 1101);
  compare_many(4200, 5, TapeMode::LogDensity, {.splitting = Splitting::Always}, 4202);
}

TEST(RandomPrograms, EachPassSwitchedOff) {
  unsigned seed = 3000;
  for (const auto pass : {&TapeOptions::drop_checks, &TapeOptions::simplify, &TapeOptions::flatten_linear,
                          &TapeOptions::collapse_squares, &TapeOptions::batch, &TapeOptions::native_code}) {
    TapeOptions options;
    options.*pass = false;
    compare_many(seed += 100, 100, TapeMode::LogDensity, options);
  }
}

}  // namespace
}  // namespace stanc
