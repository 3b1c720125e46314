// Threads and ranks must not change a digit.
#include "tape/split.hpp"

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include <gtest/gtest.h>

#include "graph/errors.hpp"
#include "parallel/ranks.hpp"
#include "parallel/threads.hpp"
#include "runtime/tape/random_program.hpp"

namespace stanc {
namespace {

struct Mail {
  std::mutex mutex;
  std::condition_variable changed;
  /// By sender and receiver.
  std::map<std::pair<int, int>, std::deque<std::vector<std::byte>>> boxes;
  std::size_t bytes_sent = 0;
};

/// Each rank is a thread. As in MPI, a sender may have to wait for its receiver.
class ThreadRanks final : public Ranks {
 public:
  ThreadRanks(Mail& mail, int rank, int size) : mail_(mail), rank_(rank), size_(size) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void send(std::span<const std::byte> bytes, int to) override {
    std::unique_lock lock(mail_.mutex);
    auto& box = mail_.boxes[{rank_, to}];
    box.emplace_back(bytes.begin(), bytes.end());
    mail_.bytes_sent += bytes.size();
    mail_.changed.notify_all();
    mail_.changed.wait(lock, [&] { return box.empty(); });
  }
  void receive(std::span<std::byte> bytes, int from) override {
    std::unique_lock lock(mail_.mutex);
    auto& box = mail_.boxes[{from, rank_}];
    mail_.changed.wait(lock, [&] { return !box.empty(); });
    ASSERT_EQ(box.front().size(), bytes.size());
    std::ranges::copy(box.front(), bytes.begin());
    box.pop_front();
    mail_.changed.notify_all();
  }
  void broadcast(std::span<std::byte> bytes, int from) override {
    if (rank_ != from) return receive(bytes, from);
    for (int to = 0; to < size_; ++to) {
      if (to != from) send(bytes, to);
    }
  }

 private:
  Mail& mail_;
  int rank_;
  int size_;
};

/// Returns the bytes that the ranks sent.
std::size_t on_ranks(int size, const std::function<void(Ranks&)>& work) {
  Mail mail;
  std::vector<std::jthread> threads;
  threads.reserve(size);
  for (int rank = 0; rank < size; ++rank) {
    threads.emplace_back([&, rank] {
      ThreadRanks ranks(mail, rank, size);
      work(ranks);
    });
  }
  threads.clear();
  return mail.bytes_sent;
}

Tape split_tape(const Formula& formula, Ranks* ranks = nullptr) {
  return {record(kInputs, formula), TapeMode::LogDensity, {.splitting = Splitting::Always, .ranks = ranks}};
}

/// At three points: the log density, and if that is finite its gradient.
std::vector<double> answers(const Tape& tape) {
  Workspace workspace(tape);
  Rng rng(1);
  std::vector<double> all;
  std::vector<double> x(kInputs);
  std::vector<double> gradient(kInputs);
  for (int point = 0; point < 3; ++point) {
    for (double& each : x) each = 2 * rng.uniform() - 1;
    all.push_back(workspace.gradient(x, gradient));
    if (std::isfinite(all.back())) all.insert(all.end(), gradient.begin(), gradient.end());
  }
  return all;
}

TEST(Split, RandomProgramsGiveTheSameDigitsOnAnyThreadsAndRanks) {
  std::map<Step::Kind, int> split_steps;
  for (unsigned seed = 0; seed < 50; ++seed) {
    const std::size_t lanes = seed % 5 == 0 ? 4700 : 1101;
    const Formula formula = [&](Reals x) {
      return RandomProgram(seed, x, lanes).outputs(TapeMode::LogDensity);
    };
    const Tape tape = split_tape(formula);
    for (const Step& step : tape.program().forward) split_steps[step.kind] += step.split ? 1 : 0;
    const std::vector<double> alone = answers(tape);
    with_threads(4, [&] { EXPECT_EQ(answers(tape), alone) << "seed " << seed; });
    on_ranks(2 + static_cast<int>(seed % 4), [&](Ranks& ranks) {
      EXPECT_EQ(answers(split_tape(formula, &ranks)), alone) << "seed " << seed;
    });
  }
  EXPECT_EQ(split_steps.size(), 5);
  for (const auto& [kind, count] : split_steps) EXPECT_GT(count, 2) << static_cast<int>(kind);
}

constexpr std::size_t kRows = 16 * kWidestTile;

/// Each row has a predictor for every input, and for a wide matrix each of their squares too.
Formula logistic_regression(bool is_wide) {
  return [is_wide](Reals inputs) -> std::vector<Real> {
    std::vector<Real> slopes(inputs.begin(), inputs.end());
    for (std::size_t k = 0; is_wide && k < kInputs; ++k) slopes.push_back(square(inputs[k]));
    Rng rng(2);
    std::vector<Real> row(slopes.size());
    std::vector<Real> terms;
    while (terms.size() < kRows) {
      for (Real& x : row) x = rng.uniform() - 0.5;
      terms.push_back(-log1p_exp(dot(row, slopes)));
    }
    return {sum(terms)};
  };
}

std::size_t data_in(const Tape& tape) {
  std::size_t count = 0;
  for (const Loop& loop : tape.program().loops)
    count += loop.constant_columns ? loop.constant_columns->size() : 0;
  for (const DenseStep& dense : tape.program().dense_steps) count += dense.matrix.stored_count();
  return count;
}

TEST(Split, RanksKeepOnlyTheirRowsAndSendNone) {
  for (const bool is_wide : {false, true}) {
    const Tape whole = split_tape(logistic_regression(is_wide));
    EXPECT_EQ(data_in(whole), kRows * kInputs * (is_wide ? 2 : 1));
    const std::size_t bytes = on_ranks(4, [&](Ranks& ranks) {
      const Tape share = split_tape(logistic_regression(is_wide), &ranks);
      EXPECT_EQ(4 * data_in(share), data_in(whole));
      EXPECT_EQ(answers(share), answers(whole));
    });
    EXPECT_LT(bytes, kRows * sizeof(double) / 2);
  }
}

TEST(Split, AWideMatrixBeyondTheCacheIsReadOnce) {
  constexpr std::size_t kWidth = 40;
  constexpr std::size_t kHeight = 100'003;
  const std::vector<double> point(kWidth, 0.05);
  std::vector<double> want(kWidth);
  const Formula formula = [&](Reals slopes) -> std::vector<Real> {
    Rng rng(3);
    std::vector<double> row(kWidth);
    std::vector<Real> terms;
    while (terms.size() < kHeight) {
      for (double& x : row) x = rng.uniform() - 0.4;
      terms.push_back(exp(dot(std::vector<Real>(row.begin(), row.end()), slopes)));
      const double term = std::exp(std::inner_product(row.begin(), row.end(), point.begin(), 0.0));
      for (std::size_t k = 0; k < kWidth; ++k) want[k] += term * row[k];
    }
    return {sum(terms)};
  };
  const Tape tape(record(kWidth, formula), TapeMode::LogDensity);
  EXPECT_TRUE(tape.program().dense_steps.empty());
  std::vector<double> gradient(kWidth);
  Workspace(tape).gradient(point, gradient);
  for (std::size_t k = 0; k < kWidth; ++k) EXPECT_NEAR(gradient[k] / want[k], 1, 1e-12);
}

/// Rejects a negative input, and fails at one above 1.
class Fussy : public CopyableBlock<Fussy> {
 public:
  std::string name() const override { return "fussy"; }
  void forward(Doubles x, MutableDoubles y, Effects& /*effects*/) override {
    if (x[0] < 0) throw Rejection("negative");
    if (x[0] > 1) throw EvaluationError(std::to_string(static_cast<int>(x[0])));
    y[0] = x[0];
  }
  void reverse(Doubles /*x*/, Doubles /*y*/, Doubles dy, MutableDoubles dx) override { dx[0] += dy[0]; }
};

TEST(Split, TheFirstFailedBlockDecides) {
  const Formula formula = [](Reals x) -> std::vector<Real> {
    std::vector<Real> terms;
    for (std::size_t k = 0; k < kInputs; ++k)
      terms.push_back(square(call(std::make_unique<Fussy>(), x.subspan(k, 1), 1)[0]));
    return {sum(terms)};
  };
  const auto expect_outcomes = [](const Tape& tape) {
    Workspace workspace(tape);
    const auto outcome = [&](double early, double late) {
      std::vector<double> x(kInputs, 0.5);
      std::vector<double> gradient(kInputs);
      x[10] = early;
      x[20] = late;
      try {
        return std::to_string(workspace.gradient(x, gradient));
      } catch (const EvaluationError& error) {
        return std::string(error.what());
      }
    };
    EXPECT_EQ(outcome(-1, 7), "-inf");
    EXPECT_EQ(outcome(7, -1), "7");
    EXPECT_EQ(outcome(7, 8), "7");
    EXPECT_EQ(outcome(0.5, 8), "8");
    EXPECT_EQ(outcome(0.5, 0.5), "6.000000");
  };
  const Tape tape = split_tape(formula);
  ASSERT_TRUE(tape.program().forward.front().split);
  expect_outcomes(tape);
  with_threads(4, [&] { expect_outcomes(tape); });
  on_ranks(3, [&](Ranks& ranks) { expect_outcomes(split_tape(formula, &ranks)); });
}

TEST(Split, SmallModelsRunWhole) {
  const Formula formula = [](Reals x) { return RandomProgram(1, x, 150).outputs(TapeMode::LogDensity); };
  const Tape tape(record(kInputs, formula), TapeMode::LogDensity);
  for (const Step& step : tape.program().forward) EXPECT_FALSE(step.split);
}

}  // namespace
}  // namespace stanc
