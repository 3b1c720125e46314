// Holds chains of log_sum_exp, once they are circuits, against the plain graph.
#include <algorithm>
#include <cmath>

#include <gtest/gtest.h>

#include "graph/checks.hpp"
#include "graph/plain_evaluator.hpp"
#include "tape/program.hpp"

namespace stanc {
namespace {

using Vector = std::vector<Real>;
using Numbers = std::vector<double>;

std::size_t circuit_count(const Tape& tape) {
  return std::ranges::count_if(tape.program().block_steps,
                               [](const BlockStep& step) { return step.block->name().starts_with("chain"); });
}

/// Returns whether the point has a density.
bool expect_as_plain(const Formula& formula, Workspace& workspace, const Numbers& point,
                     double tolerance = 1e-10) {
  const Recording plain = record(point.size(), formula);
  PlainEvaluator evaluator(*plain.graph, point);
  const double want = evaluator.passes_checks() ? evaluator.value(plain.outputs[0]) : NAN;
  Numbers gradient(point.size());
  const double density = workspace.gradient(point, gradient);
  if (!std::isfinite(want)) {
    EXPECT_EQ(density, -INFINITY);
    return false;
  }
  EXPECT_NEAR(density, want, tolerance * (1 + std::fabs(want)));
  Numbers slopes(point.size());
  evaluator.reverse(plain.outputs, Numbers{1}, slopes);
  double largest = 1;
  for (const double slope : slopes) largest = std::max(largest, std::fabs(slope));
  for (std::size_t k = 0; k < point.size(); ++k) {
    if (std::isnan(slopes[k])) continue;
    EXPECT_NEAR(gradient[k], slopes[k], tolerance * largest) << "slope " << k;
  }
  return true;
}

/// As the built-in records it.
Vector log_softmax(Vector x) {
  Real peak = x[0];
  for (const Real each : x) peak = larger(peak, each);
  Vector powers;
  for (Real& each : x) powers.push_back(exp(each -= peak));
  const Real normaliser = log(sum(powers));
  for (Real& each : x) each -= normaliser;
  return x;
}

/// A forward algorithm in one of many styles, with some of the things that programs do besides.
class RandomChain {
 public:
  static constexpr std::size_t kInputs = 12;

  RandomChain(unsigned seed, Reals inputs) : rng_(seed), inputs_(inputs) {}

  Real target() && {
    const std::size_t states = below(6) == 0 ? 4 + below(17) : 2 + below(3);
    const std::size_t times = 6 + below(states > 4 ? 4 : 30);
    const std::size_t grouping = below(4);
    const bool accumulates = below(3) == 0;
    const bool varies = below(4) == 0;
    const std::size_t extra = below(12);
    Vector moves = random_moves(states);
    for (std::size_t sequence = 1 + below(3); sequence-- > 0;) {
      Vector beliefs(states);
      current_site = 1;
      for (std::size_t k = 0; k < states; ++k) beliefs[k] = k > 0 && below(4) == 0 ? -INFINITY : input();
      for (std::size_t t = 0; t < times; ++t) {
        if (varies) moves = random_moves(states);
        beliefs = step(beliefs, moves, grouping, accumulates);
        current_site = 20;
        if (extra < 3 || below(3) == 0) meddle(extra, beliefs);
      }
      current_site = 30;
      target_ += log_sum_exp(beliefs);
    }
    return target_;
  }

 private:
  std::size_t below(std::size_t count) {
    return static_cast<std::size_t>(rng_.uniform() * static_cast<double>(count));
  }
  Real input() { return inputs_[below(kInputs)]; }

  Vector random_moves(std::size_t states) {
    current_site = 2;
    const std::size_t kind = below(4);
    Vector moves;
    for (std::size_t from = 0; from < states; ++from) {
      Vector row(states);
      for (std::size_t to = 0; to < states; ++to) {
        const bool is_forbidden = (kind == 0 && to < from) || (kind == 1 && to != from && below(3) == 0);
        row[to] = is_forbidden                 ? -INFINITY
                  : kind == 2 && below(3) == 0 ? Real(-rng_.uniform())
                                               : input() * rng_.uniform();
      }
      if (kind == 3) row = log_softmax(row);
      moves.insert(moves.end(), row.begin(), row.end());
    }
    return moves;
  }

  Vector step(const Vector& beliefs, const Vector& moves, std::size_t grouping, bool accumulates) {
    const std::size_t states = beliefs.size();
    const double observed = rng_.uniform();
    Vector next(states);
    for (std::size_t to = 0; to < states; ++to) {
      current_site = 3;
      const Real emission = -0.5 * square(observed - inputs_[to % kInputs]);
      Vector terms(states);
      current_site = 4;
      for (std::size_t from = 0; from < states; ++from) {
        const Real move = moves[from * states + to];
        terms[from] = grouping == 0   ? beliefs[from] + move
                      : grouping == 1 ? beliefs[from] + move + emission
                      : grouping == 2 ? move + emission + beliefs[from]
                                      : sum(Vector{emission, beliefs[from], move});
      }
      current_site = 5;
      next[to] = accumulates ? -INFINITY : log_sum_exp(terms);
      for (std::size_t from = 0; accumulates && from < states; ++from)
        next[to] = log_sum_exp(next[to], terms[from]);
      current_site = 6;
      if (grouping == 0) next[to] += emission;
    }
    return next;
  }

  void meddle(std::size_t how, Vector& beliefs) {
    Real& one = beliefs[below(beliefs.size())];
    const Real total = log_sum_exp(beliefs);
    current_site = 21;
    if (how == 0) {
      target_ += total;
      for (Real& belief : beliefs) belief -= total;
    } else if (how == 1) {
      target_ += total;
      beliefs = log_softmax(beliefs);
    } else if (how == 2) {
      target_ += input() * exp(one - total);
    } else if (how == 3) {
      one += input() * exp(beliefs[0] - total);
    } else if (how == 4) {
      one = select(input() < 0.0, one, total + input());
    } else if (how == 5) {
      one = one + beliefs[0] - total;
    } else if (how == 6) {
      one *= 0.5;
    } else if (how == 7) {
      check(one, below(20) == 0 ? Domain::Finite : Domain::NotNan, "a belief");
    } else if (how == 9 && below(4) == 0) {
      one += input() * inv_logit(log_sum_exp(beliefs[0], input()));
    } else if (how == 8) {
      target_ += select(input() < 0.0, log_sum_exp(total, one + sqrt(input())), 0.0);
    }
  }

  Rng rng_;
  Reals inputs_;
  Real target_;
};

// --gtest_random_seed=N takes another batch of programs.
TEST(Chains, RandomOnesGiveWhatThePlainGraphDoes) {
  constexpr unsigned kCount = 400;
  const unsigned first = kCount * GTEST_FLAG_GET(random_seed);
  unsigned rewritten = 0;
  unsigned accepted = 0;
  for (unsigned seed = first; seed < first + kCount && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const Formula formula = [&](Reals inputs) { return Vector{RandomChain(seed, inputs).target()}; };
    const Tape tape(record(RandomChain::kInputs, formula), TapeMode::LogDensity,
                    {.native_code = seed % 4 != 0});
    rewritten += circuit_count(tape) > 0;
    Workspace workspace(tape);
    Rng rng(seed);
    // At the widest, states fall behind by thousands at each step.
    for (const double width : {1.0, 100.0, 10.0}) {
      Numbers point(RandomChain::kInputs);
      for (double& x : point) x = width * (2 * rng.uniform() - 1);
      accepted += expect_as_plain(formula, workspace, point, 1e-10 * width);
    }
  }
  EXPECT_GT(rewritten, 0.7 * kCount);
  EXPECT_GT(accepted, 2.5 * kCount);
}

/// The last beliefs of a chain whose inputs are the logs of its four moves, then two emissions for each time.
Vector two_states(Reals inputs) {
  Vector beliefs{0.0, 0.0};
  for (std::size_t k = 4; k < inputs.size(); k += 2) {
    beliefs = {log_sum_exp(beliefs[0] + inputs[0], beliefs[1] + inputs[1]) + inputs[k],
               log_sum_exp(beliefs[0] + inputs[2], beliefs[1] + inputs[3]) + inputs[k + 1]};
  }
  return beliefs;
}

Vector likelihood(Reals inputs) { return {log_sum_exp(two_states(inputs))}; }

Workspace circuit_of(const Formula& formula, std::size_t input_count) {
  const Tape tape(record(input_count, formula), TapeMode::LogDensity);
  EXPECT_EQ(circuit_count(tape), 1);
  return Workspace(tape);
}

TEST(Chains, AStateReturnsFromFarBehind) {
  // No state can be left, and the second starts 30,000 behind and ends 1 ahead.
  Numbers point{0, -INFINITY, -INFINITY, 0, 0, -1e4, 0, -1e4, 0, -1e4, -1e4, 0, -1e4, 0, -1e4, 1};
  Numbers gradient(point.size());
  EXPECT_NEAR(circuit_of(likelihood, point.size()).gradient(point, gradient), -3e4 + log1p_exp(1).constant(),
              1e-10);
  EXPECT_NEAR(gradient[5], inv_logit(1).constant(), 1e-10);
  EXPECT_NEAR(gradient[4], inv_logit(-1).constant(), 1e-10);
}

TEST(Chains, AnyWeightMayBeHugeInfiniteOrNan) {
  // The last form has a density even where the likelihood is infinite.
  const std::vector<Formula> formulas{likelihood,
                                      [](Reals x) {
                                        const Vector beliefs = two_states(x);
                                        return Vector{log_sum_exp(x[0], x[1] - log_sum_exp(beliefs))};
                                      },
                                      [](Reals x) { return Vector{inv_logit(likelihood(x)[0])}; }};
  const Numbers ordinary{-0.1, -2, -1, -0.5, 1, 2, -3, 0.5, 0, 1, 2, -1, 0.3, 0.2, -1, 1};
  for (const Formula& formula : formulas) {
    Workspace workspace = circuit_of(formula, ordinary.size());
    for (const double odd : Numbers{-745, -3e15, -1e30, -1e300, -INFINITY, NAN, 800, INFINITY}) {
      for (std::size_t k = 4; k < ordinary.size(); ++k) {
        SCOPED_TRACE(testing::Message() << odd << " at " << k);
        Numbers point = ordinary;
        point[k] = odd;
        expect_as_plain(formula, workspace, point);
        point[k % 4] = -INFINITY;
        expect_as_plain(formula, workspace, point);
      }
    }
    Numbers impossible = ordinary;
    impossible[8] = impossible[9] = -INFINITY;
    expect_as_plain(formula, workspace, impossible);
    EXPECT_TRUE(expect_as_plain(formula, workspace, ordinary));
  }
}

TEST(Chains, ACheckHoldsEvenBehindAForbiddenMove) {
  const Formula formula = [](Reals x) {
    check(x[0], Domain::NonNegative, "a scale");
    Real belief = x[1];
    for (int t = 0; t < 8; ++t) belief = log_sum_exp(belief + x[1], belief + log(x[0]) + -INFINITY);
    return Vector{belief};
  };
  Workspace workspace = circuit_of(formula, 2);
  EXPECT_TRUE(expect_as_plain(formula, workspace, {1, 0.5}));
  EXPECT_FALSE(expect_as_plain(formula, workspace, {-1, 0.5}));
}

TEST(Chains, ALongOneNeitherOverflowsNorUnderflows) {
  for (const double weight : {-0.34, 0.34}) {
    const Numbers point(20'004, weight);
    Numbers gradient(point.size());
    const double want = 2e4 * weight + 10'001 * std::log(2);
    EXPECT_NEAR(circuit_of(likelihood, point.size()).gradient(point, gradient), want, 1e-13 * 2e4);
    EXPECT_NEAR(gradient[4], 0.5, 1e-12);
  }
}

TEST(Chains, ThoseWhoseLastDigitsMatterStayAsWritten) {
  const auto circuits_under = [](Real (*use)(Real)) {
    return circuit_count(
        Tape(record(20, [&](Reals x) { return Vector{use(likelihood(x)[0])}; }), TapeMode::LogDensity));
  };
  EXPECT_EQ(circuits_under([](Real x) { return x; }), 1);
  EXPECT_EQ(circuits_under([](Real x) { return log(-expm1(x)); }), 0);
  EXPECT_EQ(circuits_under([](Real x) { return floor(x); }), 0);
}

TEST(Chains, AFewSequencesGetCircuitsAndManyShareKernels) {
  const auto circuits_for = [](std::size_t sequences, std::size_t times) {
    const std::size_t length = 4 + 2 * times;
    const Formula formula = [&](Reals x) {
      Real target;
      for (std::size_t k = 0; k < sequences; ++k) target += likelihood(x.subspan(k * length, length))[0];
      return Vector{target};
    };
    const Tape tape(record(sequences * length, formula), TapeMode::LogDensity,
                    {.splitting = Splitting::Always});
    Workspace workspace(tape);
    Numbers point(sequences * length);
    Rng rng(1);
    for (double& x : point) x = -rng.uniform();
    expect_as_plain(formula, workspace, point, 1e-9);
    return circuit_count(tape);
  };
  EXPECT_EQ(circuits_for(3, 10), 1);
  EXPECT_EQ(circuits_for(3, 2500), 3);
  EXPECT_EQ(circuits_for(20, 10), 0);
}

}  // namespace
}  // namespace stanc
