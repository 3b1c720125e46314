// The loops that run on many constants at once, against the same built-ins on nodes.
#include <cmath>
#include <numeric>

#include <gtest/gtest.h>

#include "graph/checks.hpp"
#include "graph/graph.hpp"
#include "graph/plain_evaluator.hpp"
#include "stdlib/built_in.hpp"

namespace stanc {
namespace {

constexpr std::array kLengths = {1, 2, 31, 32, 33, 100, 257};

/// With ties, and zeros of both signs.
std::vector<Real> sample(int length, int seed) {
  Rng rng(seed);
  std::vector<Real> x(length);
  for (Real& element : x)
    element = rng() % 4 > 0 ? 6 * rng.uniform() - 3 : std::array{0.0, -0.0, 1.5}[rng() % 3];
  return x;
}

using Arguments = std::function<std::vector<Value>(const Value& x)>;

void expect_same_digits(const std::string& name, const std::vector<Real>& x, const Arguments& arguments) {
  const Value on_constants = built_in(name, arguments(Value::vector(x)));
  const Recording recording = record(x.size(), [&](Reals inputs) {
    std::vector<Real> outputs;
    built_in(name, arguments(Value::vector({inputs.begin(), inputs.end()}))).flatten_into(outputs);
    return outputs;
  });
  PlainEvaluator evaluator(*recording.graph, as_doubles(x), {});
  ASSERT_EQ(recording.outputs.size(), on_constants.reals().size());
  for (std::size_t k = 0; k < recording.outputs.size(); ++k) {
    const double expected = evaluator.value(recording.outputs[k]);
    const Real found = on_constants.reals()[k];
    ASSERT_TRUE(std::isnan(expected) ? std::isnan(found.constant()) : found.bits() == Real(expected).bits())
        << name << " of " << x.size() << ": " << found.constant() << " for " << expected;
  }
}

TEST(LongConstants, HaveTheDigitsOfTheRecordedFormula) {
  for (const int length : kLengths) {
    const std::vector<Real> x = sample(length, 1);
    const Value other = Value::vector(sample(length, 2));
    for (const char* name : {"sum", "min", "max", "mean", "variance", "dot_self", "cumulative_sum", "softmax",
                             "log_softmax", "log_sum_exp", "exp"})
      expect_same_digits(name, x, [](const Value& v) { return std::vector{v}; });
    for (const char* name : {"add", "subtract", "elt_multiply", "elt_divide", "squared_distance"})
      expect_same_digits(name, x, [&](const Value& v) { return std::vector{v, other}; });
    for (const char* name : {"subtract", "multiply", "divide"}) {
      expect_same_digits(name, x, [](const Value& v) { return std::vector{v, real(0.7)}; });
      expect_same_digits(name, x, [](const Value& v) { return std::vector{real(0.7), v}; });
    }
    const Value matrix(Kind::Matrix, {11, length}, sample(11 * length, 3));
    expect_same_digits("multiply", x, [&](const Value& v) { return std::vector{matrix, v}; });
  }
}

TEST(LongConstants, ExtremesTreatNanInfinityAndZerosAlike) {
  const double nan = NAN;
  const double infinity = INFINITY;
  for (const auto& [most, some] : {std::pair{nan, nan},
                                   {nan, 2.0},
                                   {2.0, nan},
                                   {infinity, nan},
                                   {-infinity, nan},
                                   {0.0, -0.0},
                                   {-0.0, 0.0}}) {
    for (const int position : {0, 40, 69}) {
      std::vector<Real> x(70, most);
      x[position] = some;
      for (const char* name : {"min", "max", "log_sum_exp"})
        expect_same_digits(name, x, [](const Value& v) { return std::vector{v}; });
    }
  }
}

TEST(LongConstants, SortsAreStableAndRanksCountTheSmaller) {
  for (const int length : kLengths) {
    std::vector<Real> x = sample(length, 4);
    x[length / 2] = -INFINITY;
    Numbers order(length);
    std::iota(order.begin(), order.end(), 1);
    const auto at = [&](double position) { return x[static_cast<std::size_t>(position) - 1].constant(); };
    for (const double position : order) {
      EXPECT_EQ(number("rank", {Value::vector(x), whole(static_cast<int>(position))}),
                std::ranges::count_if(as_doubles(x), [&](double other) { return other < at(position); }));
    }
    std::ranges::stable_sort(order, std::less(), at);
    EXPECT_EQ(numbers("sort_indices_asc", {Value::vector(x)}), order);
    std::ranges::stable_sort(order, std::greater(), at);
    EXPECT_EQ(numbers("sort_indices_desc", {Value::vector(x)}), order);
    EXPECT_EQ(number("sum", {ints({order.begin(), order.end()})}), length * (length + 1) / 2);
  }
}

TEST(LongConstants, SortsPlaceAnySpreadOfValues) {
  for (const double extreme : {0.0, -3.0, 1e-320, 1e9, -1.7e308}) {
    for (const int length : kLengths) {
      std::vector<Real> x = sample(length, 5);
      x.front() = extreme;
      x.back() = -extreme;
      Numbers expected(as_doubles(x).begin(), as_doubles(x).end());
      std::ranges::sort(expected);
      EXPECT_EQ(numbers("sort_asc", {Value::vector(x)}), expected);
      std::ranges::reverse(expected);
      EXPECT_EQ(numbers("sort_desc", {Value::vector(x)}), expected);
    }
  }
  EXPECT_EQ(numbers("sort_indices_desc", {Value::vector({1, NAN, 3, 1, 2})}), (Numbers{3, 5, 1, 4, 2}));
}

TEST(LongConstants, ACheckFindsOneBadElementAnywhere) {
  for (std::size_t position = 0; position < 70; ++position) {
    std::vector<Real> x(70, 1.0);
    x[position] = 0.0;
    check(x, Domain::Probability, "x");
    expect_complaint("x[" + std::to_string(position + 1) + "] is 0",
                     [&] { check(x, Domain::Positive, "x"); });
    x[position] = Real::of_node(0);
    EXPECT_FALSE(all_constant(x));
  }
}

}  // namespace
}  // namespace stanc
