#include "tape/tape.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <new>

#include <gtest/gtest.h>

#include "graph/checks.hpp"
#include "runtime/graph/stacked_formula.hpp"
#include "tape/program.hpp"

namespace {
std::atomic<std::size_t> allocations = 0;
}

void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  allocations.fetch_add(1, std::memory_order_relaxed);
  return std::malloc(size);
}
void* operator new(std::size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

namespace stanc {
namespace {

Tape log_density(std::size_t inputs, const std::function<Real(Reals)>& target,
                 const TapeOptions& options = {}) {
  return {record(inputs, [&](Reals x) { return std::vector{target(x)}; }), TapeMode::LogDensity, options};
}

Real sum_over(int count, const std::function<Real(int)>& term) {
  std::vector<Real> terms(count);
  for (int i = 0; i < count; ++i) terms[i] = term(i);
  return sum(terms);
}

std::uint32_t widest_loop(const Tape& tape) {
  std::uint32_t lanes = 0;
  for (const Loop& loop : tape.program().loops) lanes = std::max(lanes, loop.lanes);
  return lanes;
}

TEST(Tape, KeepsARecurrenceScalarOnlyIfItMixesItsLanes) {
  for (const bool mixes : {false, true}) {
    const Tape tape = log_density(16, [&](Reals x) {
      std::vector<Real> state(x.begin(), x.end());
      for (int step = 0; step < 20; ++step) {
        const std::vector<Real> old = state;
        for (int k = 0; k < 16; ++k)
          state[k] = mixes ? old[k / 4] * old[k % 4 * 4] + x[k] : old[k] * x[k] + x[k];
      }
      return state[0] * state[5] +
             (mixes ? state[15] : sum_over(16, [&](int k) { return square(state[k]); }));
    });
    EXPECT_EQ(widest_loop(tape), mixes ? 1 : 16);
  }
}

Real logistic_likelihood(Reals x) {
  return sum_over(1000, [&](int i) { return -log1p_exp(x[i % 7] + x[7] * std::sin(i)); });
}

TEST(Tape, ALoopOverObservationsIsOneVectorLoop) {
  EXPECT_EQ(widest_loop(log_density(8, logistic_likelihood)), 1000U);
}

TEST(Tape, IrregularNeighboursAreOneBlockAndKeepTheirDigitsAtAnyLevel) {
  constexpr std::size_t kAreas = 400;
  Rng rng(4);
  std::vector<std::pair<std::size_t, std::size_t>> pairs(1101);
  for (auto& [a, b] : pairs) a = rng() % kAreas, b = rng() % kAreas;
  const auto target = [&](Reals x) {
    return sum_over(1101, [&](int k) {
      return -0.5 * (1 + k % 3) * square((x[pairs[k].first] - x[pairs[k].second]) / x[kAreas]);
    });
  };
  const Tape tape = log_density(kAreas + 1, target);
  EXPECT_EQ(tape.program().block_steps.size(), 1);
  Workspace joined(tape), plain(log_density(kAreas + 1, target, {.collapse_squares = false}));
  std::vector<double> x(kAreas + 1), gradient(x.size()), expected(x.size());
  for (const double level : {0.0, 1e9}) {
    for (double& each : x) each = level + rng.uniform();
    x.back() = 0.7;
    EXPECT_NEAR(joined.gradient(x, gradient), plain.gradient(x, expected), 1e-10);
    for (std::size_t k = 0; k < x.size(); ++k) EXPECT_NEAR(gradient[k], expected[k], 1e-10) << k;
  }
  x[pairs[0].first] = INFINITY;
  EXPECT_EQ(joined.gradient(x, gradient), -INFINITY);
}

TEST(Tape, TheLogOfAProbabilityComesFromItsJacobian) {
  const auto target = [](Reals x) {
    const Real theta = 0.5 * inv_logit(x[0]) + 0.0;
    const Real jacobian = -log1p_exp(-x[0]) - log1p_exp(x[0]);
    return jacobian + 7.0 * log(theta) + 3.0 * log(inv_logit(x[1]));
  };
  const Tape tape = log_density(2, target);
  const auto is_log = [](const Instruction& instruction) { return instruction.op == Op::Log; };
  EXPECT_EQ(std::ranges::count_if(
                tape.program().loops[tape.program().forward.front().index].substeps.front().code, is_log),
            1);
  for (const double u : {-600.0, -20.0, 0.0, 0.3, 40.0}) {
    std::vector<double> gradient(2);
    const double expected = target(std::vector<Real>{u, 1.0}).constant();
    EXPECT_NEAR(Workspace(tape).gradient(std::vector{u, 1.0}, gradient), expected,
                1e-14 * std::abs(expected));
    EXPECT_NEAR(gradient[0], 8 - 9 * inv_logit(u).constant(), 1e-14);
  }
}

TEST(Tape, AGradientAllocatesNothing) {
  Workspace workspace(log_density(8, logistic_likelihood));
  const std::vector<double> x(8, 0.5);
  std::vector<double> gradient(8);
  workspace.gradient(x, gradient);
  const std::size_t before = allocations;
  workspace.gradient(x, gradient);
  EXPECT_EQ(allocations, before);
}

TEST(Tape, AGaussianLikelihoodCollapsesAndKeepsItsDigits) {
  // The residuals are ±1 around a line that is a billion above zero.
  const Tape tape = log_density(3, [](Reals x) {
    return sum_over(1000, [&](int i) {
      const double y = 1e9 + 2 * (i - i % 2) + (i % 2 == 0 ? 1 : -1);
      return -0.5 * square((y - (x[0] + x[1] * (i - i % 2))) / x[2]);
    });
  });
  EXPECT_EQ(widest_loop(tape), 1U);
  std::vector<double> gradient(3);
  EXPECT_NEAR(Workspace(tape).gradient(std::array{1e9, 2.0, 2.0}, gradient), -125, 1e-9);
  EXPECT_NEAR(gradient[2], 125, 1e-9);
}

TEST(Tape, AGaussianLikelihoodCollapsesWhenItsPredictorsAreConstantWithinGroups) {
  constexpr int kPredictors = 28;
  constexpr int kGroups = 60;
  const auto likelihood = [](Reals x) {
    return sum_over(40 * kGroups, [&](int i) {
      const int group = i % kGroups;
      std::vector<Real> row;
      for (int k = 1; k <= kPredictors; ++k) row.emplace_back(std::sin(k * (group + 1.5)));
      return square(std::cos(i) - (dot(row, x.first(kPredictors)) + x[kPredictors + group]));
    });
  };
  const std::vector<double> x(kPredictors + kGroups, 0.25);
  std::vector<double> gradient(x.size());
  EXPECT_NEAR(Workspace(log_density(x.size(), likelihood)).gradient(x, gradient),
              likelihood(std::vector<Real>(x.begin(), x.end())).constant(), 1e-8);
}

TEST(Tape, KeepsACheckThatTheTargetDoesNotImply) {
  Workspace workspace(log_density(1, [](Reals x) {
    check(x[0], Domain::Positive, "x");
    return square(x[0]);
  }));
  std::vector<double> gradient(1);
  EXPECT_EQ(workspace.gradient(std::array{-1.0}, gradient), -INFINITY);
  EXPECT_EQ(workspace.gradient(std::array{3.0}, gradient), 9);
}

TEST(Tape, GivesNoDerivativeToUndifferentiatedInputs) {
  Workspace workspace(log_density(2, [](Reals x) { return x[0] * x[1]; }, {.differentiated_inputs = 1}));
  std::vector<double> gradient(1);
  EXPECT_EQ(workspace.gradient(std::array{2.0, 5.0}, gradient), 10);
  EXPECT_EQ(gradient[0], 5);
}

TEST(Tape, DrawsKeepTheirOrder) {
  const Formula formula = [](Reals x) {
    std::vector<Real> draws;
    for (int i = 0; i < 20; ++i) {
      current_site = i % 3;
      const Real mean = i % 4 == 1 ? exp(draws.back() / 9.0) : x[0];
      draws.push_back(draw([](const double* shift, Rng& rng) { return *shift + rng.uniform(); }, {mean}));
    }
    return draws;
  };
  Rng rng(1);
  std::vector<double> replayed(20);
  ASSERT_TRUE(
      Workspace(Tape(record(1, formula), TapeMode::Values)).forward(std::array{2.0}, replayed, {&rng}));
  rng = Rng(1);
  const ImmediateScope scope({&rng});
  const std::vector<Real> direct = formula(std::array{Real(2.0)});
  for (int i = 0; i < 20; ++i) EXPECT_DOUBLE_EQ(replayed[i], direct[i].constant());
}

TEST(StackedBlock, FollowsEachPath) {
  const Formula halve_until_small = [](Reals x) {
    check(x[0], Domain::Positive, "x");
    Real y = x[0];
    while (decide(y > 1.0) != 0) y = y * 0.5;
    return std::vector{square(y)};
  };
  Workspace workspace(
      log_density(1, [&](Reals x) { return call(make_stacked_block("loop", halve_until_small), x, 1)[0]; }));
  Rng rng(1);
  std::vector<double> gradient(1);
  for (int i = 0; i < 300; ++i) {
    const double x = std::exp2(9 * rng.uniform());
    const double factor = std::exp2(-std::ceil(std::log2(x)));
    EXPECT_EQ(workspace.gradient(std::array{-x}, gradient), -INFINITY);
    EXPECT_DOUBLE_EQ(workspace.gradient(std::array{x}, gradient), x * factor * x * factor);
    EXPECT_DOUBLE_EQ(gradient[0], 2 * x * factor * factor);
  }
}

}  // namespace
}  // namespace stanc
