// Seeded programs with int parameters, against the same text with the ints as data, run at every value.
#include <array>
#include <cmath>
#include <map>
#include <random>
#include <ranges>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "compiler/eval/compiled.hpp"

namespace stanc {
namespace {

constexpr const char* kData =
    "transformed data { vector[4] x = [0.3, -1.2, 0.8, 2.1]'; array[4] int y = {0, 2, 1, 3}; "
    "matrix[3, 3] P = [[0.2, 0.5, 0.3], [0, 0.4, 0.6], [0.9, 0.1, 0]]; }";
constexpr const char* kReals = "vector[3] m; real<lower=0> s; real<lower=0, upper=1> p;";
constexpr const char* kInts =
    "array[2] int<lower=1, upper=3> z; array[2] int<lower=0, upper=1> b; int<lower=0, upper=6> n;";
constexpr const char* kFunctions =
    "functions { real steps(int k, real r) { if (k <= 0) return 0; return r / k + steps(k - 1, r); } }";

/// Expands a grammar, in which a capital after '$' names a rule.
class Writer {
 public:
  explicit Writer(unsigned seed) : random_(seed) {}

  std::string expand(char rule, int depth = 0) {
    const std::vector<std::string_view>& choices = kRules.at(rule);
    // The first three choices of each rule end soon.
    const std::string_view choice = choices[random_() % (depth > 2 ? 3 : choices.size())];
    std::string text;
    for (std::size_t k = 0; k < choice.size(); ++k)
      text += choice[k] == '$' ? expand(choice[++k], depth + 1) : std::string(1, choice[k]);
    for (std::size_t at = 0; (at = text.find('@')) != text.npos;) text.replace(at, 1, fmt::to_string(depth));
    return text;
  }

 private:
  static inline const std::map<char, std::vector<std::string_view>> kRules = {
      // An index from 1 to 3, a flag, a count, a condition, a real and a statement.
      {'K',
       {"z[1]", "z[2]", "2", "(4 - $K)", "($B + 1)", "z[b[1] + 1]", "(n % 3 + 1)", "max($K, $K)",
        "($C ? $K : $K)"}},
      {'B', {"b[1]", "b[2]", "1", "(1 - $B)", "($B * $B)", "($C)", "b[min(z[2], 2)]"}},
      {'N', {"n", "z[1]", "b[2]", "sum(b)", "y[$K]", "($N + $B)", "(n %/% 2)", "abs($N - 2)"}},
      {'C', {"b[1] == 1", "n < 3", "z[1] != z[2]", "$N >= $K", "($C) && ($C)", "($C) || ($C)", "$R > 0.1"}},
      {'R',
       {"m[1]", "m[z[2]]", "s", "x[$K]", "m[$K]", "($R * $B)", "($R + $R)", "($C ? $R : $R)", "sin($R * $N)",
        "sum(m[1:$K])", "dot_product(P[$K], m)", "steps($N, s)", "pow(p, $N)", "log1p($N * s)",
        "dot_product(to_vector(b), m[1:2])"}},
      {'S',
       {"x[1] ~ normal($R, s);",
        "$B ~ bernoulli(p);",
        "$N ~ poisson(s);",
        "x[1:2] ~ normal(m[z], s);",
        "z ~ categorical(softmax(m));",
        "z[2] ~ categorical(P[$K]');",
        "y[2] ~ binomial($N, p);",
        "1 ~ bernoulli(p * $B);",
        "y[3] ~ poisson(s * $N);",
        "x[2] ~ normal(0, $R);",
        "x[3] ~ uniform(-1, $N * s);",
        "y[3] ~ poisson(s) T[, $N];",
        "x[1:3] ~ multi_normal(m, add_diag(rep_matrix(0.4 * $B, 3, 3), s * $K - 0.9));",
        "target += 0.3 * $R * $R;",
        "if ($C) $S",
        "if ($C) { $S } else { $S $S }",
        "if (($C) && ($C)) reject(\"no\");",
        "for (i@ in 1:$K) { x[i@] ~ normal($R, 2); $S }",
        "for (i@ in 1:4) y[i@] ~ poisson(i@ < n ? s : p);",
        "for (i@ in 1:3) { if (i@ == $K) break; $S }",
        "{ int k@ = $N; while (k@ > 1) { k@ -= 2; $S } }",
        "{ vector[3] v@ = m; v@[$K] = $R; x[2:4] ~ normal(v@, 1.5); }",
        "{ real t@ = 0; for (i@ in 1:2) if (b[i@]) t@ += $R; target += -0.2 * t@; }",
        "{ vector[$K] w@; for (i@ in 1:rows(w@)) w@[i@] = $R; target += -log_sum_exp(w@); }"}}};

  std::mt19937 random_;
};

struct Enumeration {
  long double total = 0;
  std::array<long double, 5> gradient = {};
  /// The weight of each value of z, b and n.
  std::map<Numbers, long double> weights;
};

Enumeration enumerate(const std::string& model, const Numbers& point) {
  const auto program = checked_program(
      fmt::format("{} data {{ {} }} {} parameters {{ {} }} {}", kFunctions, kInts, kData, kReals, model));
  using std::views::iota;
  Enumeration all;
  Numbers gradient(point.size());
  for (const auto [z1, z2, b1, b2, n] :
       std::views::cartesian_product(iota(1, 4), iota(1, 4), iota(0, 2), iota(0, 2), iota(0, 7))) {
    const DataSet data =
        DataSet::from_json(fmt::format(R"({{"z": [{}, {}], "b": [{}, {}], "n": {}}})", z1, z2, b1, b2, n));
    const long double weight = expl(compile(program, data, {.tape = {.native_code = false}})
                                        ->log_density(true)
                                        ->gradient(point, gradient, nullptr));
    if (!(weight > 0)) continue;
    all.total += all.weights[{1.0 * z1, 1.0 * z2, 1.0 * b1, 1.0 * b2, 1.0 * n}] = weight;
    for (std::size_t k = 0; k < point.size(); ++k) all.gradient[k] += weight * gradient[k];
  }
  return all;
}

void expect_draws_follow(Compiled& summed, const Numbers& point, const Enumeration& all) {
  constexpr int kDraws = 2000;
  const std::unique_ptr<OutputWriter> writer = summed.model->output_writer();
  Numbers row(summed.model->columns().size());
  std::map<Numbers, double> shares;
  for (int draw = 0; draw < kDraws; ++draw) {
    writer->write(point, row, {&summed.rng});
    const Numbers ints(row.begin() + 5, row.end());
    ASSERT_TRUE(all.weights.contains(ints));
    shares[ints] += 1.0 / kDraws;
  }
  // The distribution functions of the joint values differ by more than this with a chance of 1e-6.
  long double gap = 0;
  for (const auto& [ints, weight] : all.weights)
    ASSERT_LT(std::abs(gap += shares[ints] - weight / all.total), 0.06);
}

TEST(IntParameters, AgreeWithEnumerationInRandomPrograms) {
  const char* const asked = std::getenv("MINI_STANC_INT_PROGRAMS");
  const unsigned count = asked != nullptr ? std::stoi(asked) : 100;
  for (unsigned seed = 0; seed < count; ++seed) {
    Writer writer(seed);
    std::string model = "model {";
    for (unsigned statement = 0; statement <= seed % 5; ++statement) model += "\n" + writer.expand('S');
    model += "}";
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, model));
    Rng rng(seed);
    Numbers point(5);
    for (double& coordinate : point) coordinate = 2 * rng.uniform() - 1;

    const Enumeration all = enumerate(model, point);
    Compiled summed(fmt::format("{} {} parameters {{ {} {} }} {}", kFunctions, kData, kReals, kInts, model));
    double found = NAN;
    EXPECT_EQ(complaint([&] { found = summed.lp(point); }), "");
    if (all.total == 0) {
      // A long double's exp underflows below this.
      EXPECT_FALSE(found > -11'000);
      continue;
    }
    EXPECT_NEAR(found, std::log(all.total), 1e-9 * (1 + std::abs(found)));
    if (!std::isfinite(found)) continue;
    for (std::size_t k = 0; k < point.size(); ++k)
      EXPECT_NEAR(summed.gradient[k], all.gradient[k] / all.total, 1e-8 * (1 + std::abs(summed.gradient[k])))
          << k;
    expect_draws_follow(summed, point, all);
  }
}

}  // namespace
}  // namespace stanc
