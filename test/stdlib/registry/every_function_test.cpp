// Properties of every built-in. The registry supplies the cases, so a new function is covered at once.
// Pass --gtest_random_seed=N to try other arguments.
#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include <gtest/gtest.h>

#include "graph/errors.hpp"
#include "graph/recording.hpp"
#include "registry/registry.hpp"
#include "runtime/graph/stacked_formula.hpp"
#include "stdlib/registry/arguments.hpp"
#include "tape/tape.hpp"

namespace stanc {
namespace {

constexpr std::size_t kSignaturesPerName = 8;
constexpr int kMaxAttempts = 20'000;
constexpr std::uint64_t kDrawSeed = 7;
constexpr double kStep = 1e-6;

/// One overload on particular arguments, as a function of their free values.
class Example {
 public:
  Example(const Overload& overload, int size, double variety, Rng& rng) : overload_(&overload) {
    for (const Type& type : overload.signature.arguments) {
      const ArgumentRecipe& recipe = recipes_.emplace_back(type, size, variety, rng);
      point_.insert(point_.end(), recipe.free_values().begin(), recipe.free_values().end());
      is_int_.resize(point_.size(), recipe.is_int());
    }
    for (const bool is_int : is_int_) step_.push_back(is_int ? 0 : kStep * (2 * rng.uniform() - 1));
  }

  const std::vector<double>& point() const { return point_; }
  bool is_int(std::size_t position) const { return is_int_[position]; }
  bool has_reals() const { return std::ranges::count(is_int_, false) > 0; }

  Value result(Reals free, Real& log_jacobian) const {
    std::vector<Value> arguments;
    for (const ArgumentRecipe& recipe : recipes_) {
      arguments.push_back(recipe.build(free.first(recipe.free_values().size())));
      free = free.subspan(recipe.free_values().size());
    }
    return (*overload_->implementation)({arguments, overload_->signature.result, {}, &log_jacobian});
  }

  std::vector<Real> outputs(Reals free) const {
    std::vector<Real> reals(1);
    const Value value = result(free, reals[0]);
    EXPECT_EQ(to_string(type_of(value)), to_string(overload_->signature.result));
    value.flatten_into(reals);
    return reals;
  }

  std::vector<double> fold(const std::vector<double>& at) const {
    Rng rng(kDrawSeed);
    const ImmediateScope scope({&rng});
    std::vector<double> values;
    for (const Real output : outputs(std::vector<Real>(at.begin(), at.end())))
      values.push_back(output.constant());
    return values;
  }

  /// Ints are constants unless `vary_ints`. What cannot be recorded runs on a stack.
  Tape record_tape(bool vary_ints, bool on_stack) const {
    const Formula formula = [*this, vary_ints](Reals inputs) {
      std::vector<Real> free(inputs.begin(), inputs.end());
      for (std::size_t i = 0; i < free.size(); ++i)
        if (is_int(i) && !vary_ints) free[i] = point_[i];
      return outputs(free);
    };
    try {
      if (!on_stack) return {record(point_.size(), formula), TapeMode::Pullback};
    } catch (const NeedsValue&) {
      // As below.
    }
    const std::size_t count = fold(point_).size();
    const Formula stacked = [&](Reals inputs) {
      return call(make_stacked_block("test", formula), inputs, count);
    };
    return {record(point_.size(), stacked), TapeMode::Pullback};
  }

  /// A random change in each real, of up to kStep.
  const std::vector<double>& step() const { return step_; }

  std::vector<double> fold_after(double steps) const {
    std::vector<double> at = point_;
    for (std::size_t i = 0; i < at.size(); ++i) at[i] += steps * step_[i];
    return fold(at);
  }

  /// Whether the results are finite and steady. Rounding alone decides those for a singular matrix, and some
  /// eigenvectors' signs. On ints alone, some functions are never finite.
  bool is_valid(bool may_be_infinite) const {
    constexpr double kProbes[] = {1, -1, 0.7, -0.7, 0.4, -0.4};
    const auto is_close = [&](double a, double b) {
      return (may_be_infinite && a == b) || std::abs(a - b) < 1e-3;
    };
    try {
      const std::vector<double> centre = fold(point_);
      return !has_reals() || std::ranges::all_of(kProbes, [&](double steps) {
        return std::ranges::equal(centre, fold_after(steps), is_close);
      });
    } catch (const EvaluationError&) {
      return false;
    }
  }

 private:
  const Overload* overload_;
  std::vector<ArgumentRecipe> recipes_;
  std::vector<double> point_;
  std::vector<bool> is_int_;
  std::vector<double> step_;
};

std::optional<Example> find_valid_example(const Overload& overload, Rng& rng) {
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    const Example example(overload, 3 - attempt % 2, attempt == 0 ? 0 : rng.uniform(), rng);
    // An int for a probability may leave only infinite results.
    if (example.is_valid(attempt > kMaxAttempts / 2)) return example;
  }
  return std::nullopt;
}

void expect_replay_equals_folding(const Example& example, Workspace& workspace) {
  const std::vector<double> expected = example.fold(example.point());
  std::vector<double> actual(expected.size());
  Rng rng(kDrawSeed);
  ASSERT_TRUE(workspace.forward(example.point(), actual, {&rng}));
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (std::isnan(expected[i])) {
      ASSERT_TRUE(std::isnan(actual[i]));
    } else if (actual[i] != expected[i]) {
      ASSERT_NEAR(actual[i], expected[i], 1e-9 * (1 + std::min(std::abs(actual[i]), std::abs(expected[i]))));
    }
  }
}

/// Compares the derivative of a random combination of the outputs along a random direction.
void expect_gradient_matches_differences(const Example& example, Workspace& workspace, Rng& rng) {
  const std::vector<double>& step = example.step();
  const std::vector<double> high = example.fold_after(1);
  const std::vector<double> low = example.fold_after(-1);
  std::vector<double> weights(high.size());
  double difference = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    weights[i] = 0.5 + rng.uniform();
    difference += weights[i] * (high[i] - low[i]) / (2 * kStep);
  }
  std::vector<double> gradient(step.size());
  workspace.reverse(weights, gradient);
  double derivative = 0;
  for (std::size_t i = 0; i < gradient.size(); ++i) derivative += gradient[i] * step[i] / kStep;
  EXPECT_NEAR(derivative, difference, 1e-5 * (1 + std::abs(difference)));
}

void expect_shortcut_agrees(const Overload& overload, const Example& example) {
  Rng rng(kDrawSeed);
  const ImmediateScope scope({&rng});
  const std::vector<Real> arguments(example.point().begin(), example.point().end());
  const double expected = example.fold(example.point()).back();
  if (!std::isnan(expected)) {
    EXPECT_DOUBLE_EQ(overload.on_scalars(arguments).constant(), expected);
  }
}

/// A few of a name's overloads, with at least one for each of its implementations.
std::vector<const Overload*> sample_overloads(const std::string& name, Rng& rng) {
  const std::span<const Overload> overloads = standard_library().overloads(name);
  std::vector<const Overload*> sample;
  std::set<const Implementation*> seen;
  for (const Overload& overload : overloads) {
    const bool is_drawn = rng() % overloads.size() < kSignaturesPerName;
    if (seen.insert(overload.implementation).second || is_drawn) sample.push_back(&overload);
  }
  return sample;
}

std::vector<std::string> first_order_names() {
  std::vector<std::string> names = standard_library().names();
  std::erase_if(names, [](const std::string& name) { return standard_library().overloads(name).empty(); });
  return names;
}

class EveryFunction : public testing::TestWithParam<std::string> {};

TEST_P(EveryFunction, HasNoSignatureTwice) {
  std::set<std::string> seen;
  for (const Overload& overload : standard_library().overloads(GetParam())) {
    const std::string text = to_string(Signature{overload.signature.arguments, {}});
    EXPECT_TRUE(seen.insert(text).second) << text;
  }
}

TEST_P(EveryFunction, ReplaysAsItFoldsWithTheRightGradient) {
  const bool draws = GetParam().ends_with("_rng");
  Rng rng(GTEST_FLAG_GET(random_seed), 1);
  for (const Overload* overload : sample_overloads(GetParam(), rng)) {
    SCOPED_TRACE(GetParam() + to_string(overload->signature));
    const std::optional<Example> example = find_valid_example(*overload, rng);
    ASSERT_TRUE(example) << "no valid arguments found";
    SCOPED_TRACE(testing::PrintToString(example->point()));
    if (overload->on_scalars != nullptr) expect_shortcut_agrees(*overload, *example);
    Workspace with_varying_ints(example->record_tape(true, false));
    expect_replay_equals_folding(*example, with_varying_ints);
    for (const bool on_stack : {false, !draws}) {
      Workspace workspace(example->record_tape(false, on_stack));
      expect_replay_equals_folding(*example, workspace);
      if (!draws && example->has_reals() && !HasFailure())
        expect_gradient_matches_differences(*example, workspace, rng);
    }
    if (HasFailure()) return;
  }
}

/// Each call must return a value of the right type or throw EvaluationError: not crash, hang or throw
/// otherwise.
TEST_P(EveryFunction, SurvivesEmptyContainersAndExtremeValues) {
  constexpr double kExtremes[] = {0, 1, -1, 1e-300, 1e15, 1e300, -1e300, INFINITY, -INFINITY, NAN};
  Rng rng(GTEST_FLAG_GET(random_seed), 2);
  for (const Overload* overload : sample_overloads(GetParam(), rng)) {
    SCOPED_TRACE(GetParam() + to_string(overload->signature));
    for (int trial = 0; trial < 12; ++trial) {
      const Example example(*overload, trial % 3, trial < 3 ? 0 : 0.3, rng);
      std::vector<double> point = example.point();
      for (std::size_t i = 0; i < point.size(); ++i)
        if (rng() % point.size() == 0)
          point[i] = kExtremes[rng() % (example.is_int(i) ? 3 : std::size(kExtremes))];
      try {
        example.fold(point);
      } catch (const EvaluationError& error) {
        EXPECT_STRNE(error.what(), "");
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Registry, EveryFunction, testing::ValuesIn(first_order_names()),
                         [](const testing::TestParamInfo<std::string>& name) { return name.param; });

std::vector<std::string> expanded(std::string_view pattern) {
  std::vector<std::string> lines;
  for (const Signature& signature : expand_signatures(pattern)) lines.push_back(to_string(signature));
  return lines;
}

TEST(Patterns, ExpandAlternativesLoopsAndRanks) {
  using Lines = std::vector<std::string>;
  EXPECT_EQ(expanded("=> real; ints, real => tuple(int, array[] real)"),
            (Lines{"() => real", "(int, real) => tuple(int, array[] real)",
                   "(array[] int, real) => tuple(int, array[] real)"}));
  EXPECT_EQ(expanded("T => array[] T for T in array[0..1] vector"),
            (Lines{"(vector) => array[] vector", "(array[] vector) => array[,] vector"}));
  EXPECT_EQ(expanded("array[N] complex_T => T for T in matrix for N in 2..2"),
            (Lines{"(array[,] complex_matrix) => matrix"}));
  EXPECT_THROW(expanded("reel => real"), std::invalid_argument);
}

}  // namespace
}  // namespace stanc
