#include <array>
#include <bit>
#include <cmath>
#include <fstream>
#include <functional>
#include <limits>
#include <numeric>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "native/vector_assembler.hpp"

namespace stanc::native {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr std::array kNumbers = {0.0,  -0.0,      1.0,        -2.5,
                                 2.75, kInfinity, -kInfinity, std::numeric_limits<double>::quiet_NaN()};
constexpr std::array<std::int64_t, 8> kWords = {0, 1, -7, 3, 63, 4096, -5'000'000'000, 1LL << 31};
constexpr std::array kRelations = {Relation::Less, Relation::LessEqual, Relation::Equal, Relation::NotEqual};

bool same(double a, double b) {
  return std::bit_cast<std::uint64_t>(a) == std::bit_cast<std::uint64_t>(b) ||
         (std::isnan(a) && std::isnan(b));
}

bool holds(Relation relation, auto a, auto b) {
  return std::array{a < b, a <= b, a == b, a != b}[static_cast<std::size_t>(relation)];
}

/// The parameter is the widest register, which on x86-64 chooses between AVX2 and AVX-512.
class AssemblerTest : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    if (Assembler::for_host() == nullptr) GTEST_SKIP() << "no code generator for this processor";
  }

  /// Compiles and runs a function of one pointer.
  static std::int64_t run(void* memory, const std::function<Word(VectorAssembler&, Word)>& body) {
    const auto out = VectorAssembler::for_host(GetParam());
    std::array<Word, 1> arguments;
    const Label function = out->begin_function(arguments);
    out->return_word(body(*out, arguments[0]));
    out->end_function();
    const auto code = out->finish();
    return code->function_at<std::int64_t (*)(void*)>(function)(memory);
  }

  static double number_from(const std::function<Float(Assembler&)>& body) {
    double result = 0;
    run(&result, [&](Assembler& out, Word memory) {
      out.store({memory}, body(out));
      return memory;
    });
    return result;
  }

  static bool jumps(const std::function<void(Assembler&, Label)>& jump) {
    return run(nullptr, [&](Assembler& out, Word) {
             const Label taken = out.new_label();
             jump(out, taken);
             out.return_word(out.word(0));
             out.place(taken);
             return out.word(1);
           }) == 1;
  }
};

TEST_P(AssemblerTest, ComputesOnWords) {
  for (const std::int64_t a : kWords) {
    for (const std::int64_t b : kWords) {
      const auto expect = [&](WordOp op, std::int64_t expected) {
        EXPECT_EQ(run(nullptr, [&](Assembler& out, Word) { return out.compute(op, out.word(a), b); }),
                  expected);
        EXPECT_EQ(
            run(nullptr, [&](Assembler& out, Word) { return out.compute(op, out.word(a), out.word(b)); }),
            expected);
      };
      expect(WordOp::Add, a + b);
      expect(WordOp::Sub, a - b);
      expect(WordOp::Mul, static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * b));
      expect(WordOp::Or, a | b);
      if (b > 0) expect(WordOp::Divide, a / b);
      if (b >= 0 && b < 64)
        expect(WordOp::ShiftRight, static_cast<std::int64_t>(static_cast<std::uint64_t>(a) >> b));
    }
  }
}

TEST_P(AssemblerTest, ComputesOnDoubles) {
  for (const double a : kNumbers) {
    for (const auto& [op, expected] :
         {std::pair(UnaryOp::Neg, -a), std::pair(UnaryOp::Abs, std::abs(a)),
          std::pair(UnaryOp::Sqrt, std::sqrt(a)), std::pair(UnaryOp::Floor, std::floor(a)),
          std::pair(UnaryOp::Trunc, std::trunc(a))}) {
      EXPECT_PRED2(same, number_from([&](Assembler& out) { return out.compute(op, out.number(a)); }),
                   expected);
    }
    for (const double b : kNumbers) {
      for (const auto& [op, expected] :
           {std::pair(BinaryOp::Add, a + b), std::pair(BinaryOp::Sub, a - b), std::pair(BinaryOp::Mul, a * b),
            std::pair(BinaryOp::Div, a / b), std::pair(BinaryOp::Larger, a > b ? a : b)}) {
        EXPECT_PRED2(
            same, number_from([&](Assembler& out) { return out.compute(op, out.number(a), out.number(b)); }),
            expected);
      }
    }
  }
}

TEST_P(AssemblerTest, RoundsAProductBeforeItIsAdded) {
  const double x = 1 + 0x1p-30;
  EXPECT_EQ(number_from([&](Assembler& out) {
              return out.compute(BinaryOp::Sub, out.compute(BinaryOp::Mul, out.number(x), out.number(x)),
                                 out.number(1));
            }),
            0x1p-29);
}

TEST_P(AssemblerTest, Converts) {
  EXPECT_EQ(run(nullptr, [](Assembler& out, Word) { return out.to_word(out.number(-5e9 - 0.9)); }),
            -5'000'000'000);
  EXPECT_EQ(number_from([](Assembler& out) { return out.to_float(out.word(-5'000'000'000)); }), -5e9);
}

TEST_P(AssemblerTest, ComparesWords) {
  for (const std::int64_t a : kWords) {
    for (const std::int64_t b : kWords) {
      for (const bool when : {false, true}) {
        const auto expect = [&](Relation relation, bool expected) {
          EXPECT_EQ(jumps([&](Assembler& out, Label to) { out.jump_if(relation, out.word(a), b, when, to); }),
                    expected == when);
        };
        for (const Relation relation : kRelations) expect(relation, holds(relation, a, b));
        expect(Relation::Below, static_cast<std::uint64_t>(a) < static_cast<std::uint64_t>(b));
      }
    }
  }
}

TEST_P(AssemblerTest, ComparesDoubles) {
  for (const double a : kNumbers) {
    for (const double b : kNumbers) {
      for (const Relation relation : kRelations) {
        for (const bool when : {false, true}) {
          EXPECT_EQ(jumps([&](Assembler& out, Label to) {
                      out.jump_if(relation, out.number(a), out.number(b), when, to);
                    }),
                    holds(relation, a, b) == when);
        }
        EXPECT_EQ(number_from([&](Assembler& out) {
                    return out.select(relation, out.number(a), out.number(b), out.number(5), out.number(6));
                  }),
                  holds(relation, a, b) ? 5 : 6);
      }
    }
  }
}

TEST_P(AssemblerTest, ReachesMemoryAtAnyOffset) {
  for (const std::int32_t offset : {0, 8, -16, 40'000, -40'000}) {
    std::vector<std::int64_t> memory(12'000, -1);
    std::int64_t* middle = &memory[6000];
    std::int64_t* place = middle + offset / 8;
    place[0] = -2;
    run(middle, [&](Assembler& out, Word base) {
      const auto at = [&](std::int64_t index) { return Memory{base, offset, out.word(index)}; };
      out.store(at(1), out.load_word({base, offset}));
      out.store(at(2), out.load_half(at(0)));
      out.store_half(at(3), out.word(5));
      out.store(at(-1), out.number(1.5));
      out.store({base, offset + 32}, out.load_float(at(-1)));
      return base;
    });
    EXPECT_EQ(
        std::vector(place + 1, place + 5),
        (std::vector<std::int64_t>{-2, 0xFFFF'FFFE, -(1LL << 32) + 5, std::bit_cast<std::int64_t>(1.5)}));
  }
}

std::int64_t digits(std::int64_t a, std::int64_t b, std::int64_t c, std::int64_t d, std::int64_t e,
                    std::int64_t f) {
  return ((((a * 10 + b) * 10 + c) * 10 + d) * 10 + e) * 10 + f;
}
double mixed_digits(std::int64_t a, double b, double c, double d) {
  return ((static_cast<double>(a) * 10 + b) * 10 + c) * 10 + d;
}

TEST_P(AssemblerTest, PassesArgumentsEvenTwice) {
  EXPECT_EQ(run(nullptr,
                [](Assembler& out, Word) {
                  const Word one = out.word(1);
                  const Word two = out.word(2);
                  return out.call_for_word(reinterpret_cast<const void*>(digits),
                                           std::array{two, one, one, out.word(3), two, out.word(4)});
                }),
            211324);
  EXPECT_EQ(number_from([](Assembler& out) {
              const Float two = out.number(2);
              return out.call_for_float(reinterpret_cast<const void*>(mixed_digits), std::array{out.word(1)},
                                        std::array{two, out.number(3), two});
            }),
            1232);
}

/// Writes random nested loops, branches and calls on more variables than there are registers, and returns
/// with each piece what it should do.
class RandomFunction {
 public:
  static constexpr std::size_t kCount = 40;
  struct State {
    std::array<std::uint64_t, kCount> words;
    std::array<double, kCount> floats;
  };
  using Action = std::function<void(State&)>;

  RandomFunction(Assembler& out, unsigned seed) : out_(out), random_(seed), used_(2 + below(kCount - 1)) {}

  Action write(Word state, int statements) {
    const auto at = [&](std::size_t k) { return Memory{state, static_cast<std::int32_t>(8 * k)}; };
    for (std::size_t k = 0; k < used_; ++k) {
      words_[k] = out_.load_word(at(k));
      floats_[k] = out_.load_float(at(kCount + k));
    }
    const Action action = sequence(statements, 3);
    for (std::size_t k = 0; k < used_; ++k) {
      out_.store(at(k), words_[k]);
      out_.store(at(kCount + k), floats_[k]);
    }
    return action;
  }

 private:
  static double blend(std::int64_t a, double b, double c) {
    return std::sin(b - c) + static_cast<double>(a % 3);
  }
  std::size_t below(std::size_t end) { return random_() % end; }

  Action sequence(std::size_t count, int depth) {
    std::vector<Action> actions;
    for (std::size_t k = 0; k < count; ++k) actions.push_back(statement(depth));
    return [actions](State& state) {
      for (const Action& action : actions) action(state);
    };
  }

  Action statement(int depth) {
    const std::size_t to = below(used_);
    const std::size_t a = below(used_);
    const std::size_t b = below(used_);
    const Relation relation = kRelations[below(4)];
    switch (below(depth > 0 ? 10 : 6)) {
      case 0:
        out_.move(words_[to], out_.compute(WordOp::Sub, out_.compute(WordOp::Mul, words_[a], 3), words_[b]));
        return [=](State& s) { s.words[to] = s.words[a] * 3 - s.words[b]; };
      case 1:
        out_.move(words_[to], out_.compute(WordOp::Divide, words_[a], 3));
        return [=](State& s) { s.words[to] = static_cast<std::int64_t>(s.words[a]) / 3; };
      case 2:
        out_.move(floats_[to],
                  out_.compute(BinaryOp::Sub, out_.compute(UnaryOp::Abs, floats_[a]), floats_[b]));
        return [=](State& s) { s.floats[to] = std::abs(s.floats[a]) - s.floats[b]; };
      case 3:
        out_.move(floats_[to], out_.select(relation, floats_[a], floats_[b], floats_[to], floats_[a]));
        return [=](State& s) { s.floats[to] = s.floats[holds(relation, s.floats[a], s.floats[b]) ? to : a]; };
      case 4:
        out_.move(floats_[to],
                  out_.call_for_float(reinterpret_cast<const void*>(blend), std::array{words_[a]},
                                      std::array{floats_[a], floats_[b]}));
        return [=](State& s) {
          s.floats[to] = blend(static_cast<std::int64_t>(s.words[a]), s.floats[a], s.floats[b]);
        };
      case 5:
        out_.move(words_[to], words_[a]);
        out_.move(floats_[to], floats_[b]);
        return [=](State& s) {
          s.words[to] = s.words[a];
          s.floats[to] = s.floats[b];
        };
      case 6:
        return loop(depth);
      case 7:
        return unreachable(depth);
      default:
        return branch(relation, a, b, depth);
    }
  }

  Action loop(int depth) {
    const auto trips = static_cast<std::int64_t>(below(4));
    const Word counter = out_.word(0);
    const Label top = out_.new_label();
    const Label done = out_.new_label();
    out_.place(top);
    out_.jump_if(Relation::Less, counter, trips, false, done);
    const Action body = sequence(below(5), depth - 1);
    out_.move(counter, out_.compute(WordOp::Add, counter, 1));
    out_.jump(top);
    out_.place(done);
    return [=](State& state) {
      for (std::int64_t trip = 0; trip < trips; ++trip) body(state);
    };
  }

  Action unreachable(int depth) {
    const Label after = out_.new_label();
    out_.jump(after);
    sequence(below(3), depth - 1);
    out_.place(after);
    return [](State&) {};
  }

  Action branch(Relation relation, std::size_t a, std::size_t b, int depth) {
    const Label otherwise = out_.new_label();
    const Label done = out_.new_label();
    out_.jump_if(relation, floats_[a], floats_[b], false, otherwise);
    const Action first = sequence(below(4), depth - 1);
    const std::size_t second_count = below(3);
    if (second_count > 0) out_.jump(done);
    out_.place(otherwise);
    const Action second = sequence(second_count, depth - 1);
    out_.place(done);
    return [=](State& s) { (holds(relation, s.floats[a], s.floats[b]) ? first : second)(s); };
  }

  Assembler& out_;
  std::mt19937 random_;
  std::size_t used_;
  std::array<Word, kCount> words_;
  std::array<Float, kCount> floats_;
};

class RandomFunctionTest : public AssemblerTest {
 protected:
  static void check(unsigned seed, int statements) {
    RandomFunction::State expected;
    for (std::size_t k = 0; k < RandomFunction::kCount; ++k) {
      expected.words[k] = k * 977 + seed;
      expected.floats[k] = std::cos(static_cast<double>(k + seed));
    }
    RandomFunction::State actual = expected;
    run(&actual, [&](Assembler& out, Word state) {
      RandomFunction(out, seed).write(state, statements)(expected);
      return state;
    });
    EXPECT_EQ(actual.words, expected.words) << "seed " << seed;
    EXPECT_EQ(actual.floats, expected.floats) << "seed " << seed;
  }
};

TEST_P(RandomFunctionTest, KeepsRegistersAcrossLoopsBranchesAndCalls) {
  for (unsigned seed = 0; seed < 500; ++seed) check(seed, 12);
}

TEST_P(RandomFunctionTest, HoldsThousandsOfLabels) { check(1, 2000); }

TEST_P(RandomFunctionTest, CompilesOnSeveralThreadsAtOnce) {
  std::vector<std::jthread> threads;
  for (unsigned thread = 0; thread < 4; ++thread) {
    threads.emplace_back([thread] {
      for (unsigned seed = 0; seed < 20; ++seed) check(1000 + 20 * thread + seed, 12);
    });
  }
}

TEST_P(AssemblerTest, KeepsAValueUntilItIsMovedOver) {
  EXPECT_EQ(run(nullptr,
                [](Assembler& out, Word) {
                  const Word variable = out.word(1);
                  const Word next = out.compute(WordOp::Add, variable, 1);
                  const Word tens = out.compute(WordOp::Mul, variable, 10);
                  out.move(variable, next);
                  const Word skipped = out.word(7);
                  const Label done = out.new_label();
                  out.jump_if(Relation::Equal, tens, 10, true, done);
                  out.move(variable, skipped);
                  out.place(done);
                  return out.compute(WordOp::Add, tens, variable);
                }),
            12);
}

class VectorTest : public AssemblerTest {
 protected:
  using Body = std::function<Float(VectorAssembler&, Float, Float, Float, Memory b_in_memory)>;

  static VectorUnit unit() { return VectorAssembler::for_host(GetParam())->unit(); }

  /// On every triple of numbers, at every width.
  static void expect_each_lane(const Body& body,
                               const std::function<double(double, double, double)>& expected) {
    constexpr std::int32_t kCount = 9 * 9 * 8;
    std::vector numbers(kNumbers.begin(), kNumbers.end());
    numbers.push_back(1 + 0x1p-30);
    for (int lanes = 1; lanes <= unit().lanes; lanes *= 2) {
      std::array<std::array<double, kCount>, 4> x;
      for (int i = 0; i < kCount; ++i) {
        x[0][i] = numbers[i % 9];
        x[1][i] = numbers[i / 9 % 9];
        x[2][i] = numbers[i / 81];
      }
      run(&x, [&](VectorAssembler& out, Word base) {
        for (int i = 0; i < kCount; i += lanes) {
          const auto at = [&](int k) { return Memory{base, 8 * (k * kCount + i)}; };
          const auto load = [&](int k) { return out.load_lanes(at(k), lanes); };
          out.store_lanes(at(3), body(out, load(0), load(1), load(2), at(1)));
        }
        return base;
      });
      for (int i = 0; i < kCount; ++i)
        ASSERT_PRED2(same, x[3][i], expected(x[0][i], x[1][i], x[2][i])) << lanes << " lanes, triple " << i;
    }
  }
};

TEST_P(VectorTest, ComputesLaneByLane) {
  for (const BinaryOp op : {BinaryOp::Add, BinaryOp::Sub, BinaryOp::Mul, BinaryOp::Div, BinaryOp::Larger}) {
    const auto expected = [=](double a, double b, double) {
      return std::array{a + b, a - b, a * b, a / b, a > b ? a : b}[static_cast<std::size_t>(op)];
    };
    expect_each_lane([=](auto& out, Float a, Float b, Float, Memory) { return out.compute(op, a, b); },
                     expected);
    expect_each_lane([=](auto& out, Float a, Float, Float, Memory b) { return out.compute(op, a, b); },
                     expected);
  }
  for (const UnaryOp op : {UnaryOp::Neg, UnaryOp::Abs, UnaryOp::Sqrt, UnaryOp::Floor, UnaryOp::Trunc}) {
    expect_each_lane([=](auto& out, Float a, Float, Float, Memory) { return out.compute(op, a); },
                     [=](double a, double, double) {
                       return std::array{-a, std::abs(a), std::sqrt(a), std::floor(a),
                                         std::trunc(a)}[static_cast<std::size_t>(op)];
                     });
  }
}

TEST_P(VectorTest, RoundsAFusedProductOnce) {
  for (const FusedOp op : {FusedOp::MulAdd, FusedOp::MulSub, FusedOp::NegMulAdd}) {
    const auto expected = [=](double a, double b, double c) {
      return std::fma(op == FusedOp::NegMulAdd ? -a : a, b, op == FusedOp::MulSub ? -c : c);
    };
    expect_each_lane([=](auto& out, Float a, Float b, Float c, Memory) { return out.compute(op, a, b, c); },
                     expected);
    expect_each_lane([=](auto& out, Float a, Float, Float c, Memory b) { return out.compute(op, a, b, c); },
                     expected);
  }
}

TEST_P(VectorTest, SelectsLaneByLane) {
  for (const Relation relation : kRelations) {
    expect_each_lane(
        [=](auto& out, Float a, Float b, Float c, Memory) { return out.select(relation, a, b, c, a); },
        [=](double a, double b, double c) { return holds(relation, a, b) ? c : a; });
    for (const bool when : {false, true}) {
      expect_each_lane([=](auto& out, Float a, Float b, Float c,
                           Memory) { return out.select_or_zero(relation, a, b, when, c); },
                       [=](double a, double b, double c) { return holds(relation, a, b) == when ? c : 0; });
    }
  }
}

TEST_P(VectorTest, BroadcastsAndAddsUpMoreVectorsThanThereAreRegisters) {
  constexpr int kVectors = 50;
  for (int lanes = 1; lanes <= unit().lanes; lanes *= 2) {
    std::array<double, kVectors + 8> x;
    std::iota(x.begin(), x.end(), 1);
    run(&x, [&](VectorAssembler& out, Word base) {
      std::vector<Float> terms;
      for (int k = 0; k < kVectors; ++k)
        terms.push_back(out.compute(BinaryOp::Add, out.broadcast({base, 8 * k}, lanes), Memory{base}));
      Float total = out.zeros(lanes);
      for (const Float term : terms) total = out.compute(BinaryOp::Add, total, term);
      out.store({base}, out.sum_of_lanes(total));
      return base;
    });
    EXPECT_EQ(x[0], lanes * kVectors * (kVectors + 1 + lanes + 1) / 2);
  }
}

TEST_P(VectorTest, MasksLeaveTheLastLanesAlone) {
  if (!unit().has_masks) GTEST_SKIP() << "no masks";
  for (int count = 1; count < 8; ++count) {
    std::array<std::array<double, 8>, 4> x;
    for (auto& row : x) row.fill(2);
    run(&x, [&](VectorAssembler& out, Word base) {
      out.store_lanes({base, 64}, out.load_first({base}, 8, count));
      out.store_lanes({base, 128}, out.keep_first(out.load_lanes({base}, 8), count));
      out.store_first({base, 192}, out.zeros(8), count);
      return base;
    });
    for (int lane = 0; lane < 8; ++lane) {
      const double kept = lane < count ? 2 : 0;
      EXPECT_EQ((std::array{x[1][lane], x[2][lane], x[3][lane]}), (std::array{kept, kept, 2 - kept}));
    }
  }
}

TEST_P(AssemblerTest, KeepsSeveralFunctionsInMemoryThatCannotBeWritten) {
  auto out = Assembler::for_host();
  std::vector<Label> functions;
  for (std::int64_t k = 0; k < 3; ++k) {
    std::array<Word, 2> arguments;
    functions.push_back(out->begin_function(arguments));
    out->return_word(out->compute(WordOp::Add, out->compute(WordOp::Mul, arguments[0], k), arguments[1]));
    out->end_function();
  }
  const auto code = out->finish();
  out.reset();
  for (std::int64_t k = 0; k < 3; ++k) {
    using Function = std::int64_t (*)(std::int64_t, std::int64_t);
    EXPECT_EQ(code->function_at<Function>(functions[k])(10, 1), 10 * k + 1);
  }

  const auto address = reinterpret_cast<std::uintptr_t>(code->address_of(functions[0]));
  std::ifstream maps("/proc/self/maps");
  std::string access;
  for (std::string line; std::getline(maps, line);) {
    if (std::stoull(line, nullptr, 16) <= address) access = line.substr(line.find(' ') + 1, 2);
  }
  EXPECT_EQ(access, "r-");
}

INSTANTIATE_TEST_SUITE_P(Lanes, AssemblerTest, testing::Values(4, 8));
INSTANTIATE_TEST_SUITE_P(Lanes, RandomFunctionTest, testing::Values(4, 8));
INSTANTIATE_TEST_SUITE_P(Lanes, VectorTest, testing::Values(4, 8));

}  // namespace
}  // namespace stanc::native
