// Seeded Stan programs with loops, branches, exits, calls and containers of every kind of size.
#include <string>
#include <vector>

#include <fmt/format.h>

#include "compiler/eval/direct/engines.hpp"

namespace stanc {
namespace {

/// Every body has the same variables. Their values stay moderate, and k stays within 1 to 3.
class ProgramWriter {
 public:
  explicit ProgramWriter(std::uint64_t seed) : rng_(seed) {}

  std::string program() {
    const std::string scalar = body("return %;", "target += %;", false);
    const std::string container = body("return v * %;", "x = %;", false);
    const std::string drawing = body("return %;", "print(%, \" \", k);", true);
    return R"(functions {
real down(int n, vector v) { if (n == 0 || v[1] > 1.5) return v[2]; vector[3] u = sin(v + n); return u[n] + down(n - 1, u) * down(0, v); }
vector halved(vector v) { vector[rows(v)] u = v; while (max(abs(u)) > 0.4) u /= 2; return u; }
real total(vector y, real mu) { real lp = 0.1; for (i in 1:rows(y)) { if (y[i] > 0.9) continue; lp += normal_lpdf(y[i] | mu, 2); } return lp - mu; }
real part(array[] int g, int from, int to, vector p, vector d) { return normal_lpdf(d[from:to] | p[g], 3); }
tuple(real, vector) both(tuple(real, vector) t, real x) { if (x > 0.3) return t; return (sin(t.1 + x), cos(t.2)); }
real f_lp(vector p, data vector d, array[] int g, data matrix X) {)" +
           scalar + "return $; }\nvector h(vector p, data vector d, array[] int g, data matrix X) {" +
           container +
           "return v + $; }\nreal r_rng(vector p, data vector d, array[] int g, data matrix X) {" + drawing +
           R"(return $; }
}
transformed data { vector[70] d = sin(linspaced_vector(70, 1, 300)); array[70] int g; for (n in 1:70) g[n] = 1 + n * n % 3;
  matrix[70, 9] X = to_matrix(cos(linspaced_vector(630, 1, 999)), 70, 9); }
parameters { vector[3] p; }
transformed parameters { vector[3] q = h(p, d, g, X); }
model { target += f_lp(p, d, g, X); for (n in 1:2) target += n * sin(q); }
generated quantities { real r = r_rng(p, d, g, X); real after = std_normal_rng(); })";
  }

  static std::string finished(std::string text) {
    const std::string all =
        "x + k * v[1] - v[2] * v[3] + sum(sin(w)) + sum(m) + t.1 * t.2[k] + get_imag(z) + sum(c)";
    for (std::size_t at = text.find('$'); at != std::string::npos; at = text.find('$'))
      text.replace(at, 1, all);
    return text;
  }

 private:
  int below(std::size_t count) { return static_cast<int>(rng_() % count); }
  std::string one_of(std::initializer_list<const char*> patterns) {
    return *(patterns.begin() + below(patterns.size()));
  }

  std::string body(std::string return_pattern, std::string effect, bool draws) {
    return_pattern_ = std::move(return_pattern);
    effect_ = std::move(effect);
    draws_ = draws;
    return "real x = 0.3; int k = 1; vector[3] v = p; vector[70] w = d * p[1]; matrix[3, 3] m = p * p' / 4;"
           "array[3] int c = {3, 1, 2}; tuple(real, vector[3]) t = (0.5, p); complex z = to_complex(p[1], "
           "1);\n" +
           statements(3, false) + statements(2, false);
  }

  /// % is a real, @ an index up to 3, # one up to 70, ~ a condition, and ` a new name.
  std::string expand(const std::string& pattern, int depth) {
    const std::string name = "a" + std::to_string(++names_);
    std::string text;
    for (const char symbol : pattern) {
      text += symbol == '%'   ? real(depth)
              : symbol == '@' ? index()
              : symbol == '#' ? row()
              : symbol == '~' ? condition(depth)
              : symbol == '`' ? name
              : symbol == '&' ? "%"
                              : std::string(1, symbol);
    }
    return text;
  }

  std::string index() {
    return expand(below(300) == 0 ? "k + 1" : one_of({"1", "2", "3", "k", "k", "4 - k", "c[k]", "g[#]"}), 0);
  }
  std::string row() {
    if (rows_.empty() || below(5) == 0) return one_of({"1", "70", "k", "20 * k + 3"});
    const std::string& counter = rows_[below(rows_.size())];
    return below(6) == 0 ? counter + " - 1" : counter;
  }

  std::string condition(int depth) {
    const std::string simple = below(5) == 0
                                   ? expand(one_of({"k == 2", "!(@ < 2)", "g[#] > 1"}), 0)
                                   : fmt::format("{} > 0.{}17", real(std::max(depth - 1, 0)), below(10));
    return below(4) > 0 ? simple : simple + (below(2) == 0 ? " && " : " || ") + condition(0);
  }

  std::string real(int depth) {
    if (depth == 0)
      return expand(
          one_of({"x", "p[@]", "v[@]", "w[#]", "d[#]", "m[@, @]", "t.1", "t.2[@]", "0.7", "get_real(z)"}), 0);
    if (draws_ && below(4) == 0) {
      return expand(
          one_of({"sin(normal_rng(%, 1))", "(0.5 * bernoulli_logit_rng(%))", "v[categorical_logit_rng(v)]",
                  "sin(sum(normal_rng(w[1:(9 * k)], 1)))", "w[categorical_logit_rng(w)]"}),
          depth - 1);
    }
    return expand(one_of({"(~ ? % : %)",
                          "(x > 0.01 ? sqrt(x) : %)",
                          "sin(% - %)",
                          "(% * %)",
                          "inv_logit(%)",
                          "sin(log_sum_exp(%, %))",
                          "sin(sum(v[1:k]))",
                          "sin(log_sum_exp(w[#:70]))",
                          "sin(dot_product(m[@], v))",
                          "sin(m[@] * m[:, @])",
                          "sin(down(@, v))",
                          "halved(v)[@]",
                          "sin(total(w[1:#], %))",
                          "fmin(%, %)",
                          "sin(X[#] * to_vector(m))",
                          "sin(normal_lpdf(segment(w, @, 20 * k) | %, 2))",
                          "sin(poisson_log_lpmf(@ | %))",
                          "sin(rank(v, @) * %)",
                          "sin(abs(z * %))",
                          "(0.1 * (k * 7 &/& 2 - c[@] & 2))",
                          "sort_asc(v)[@]",
                          "sin(size(w[k:#]))"}),
                  depth - 1);
  }

  std::string statements(int depth, bool in_loop) {
    std::string text;
    for (int count = 1 + below(3); count > 0; --count) text += statement(depth, in_loop) + "\n";
    return text;
  }

  std::string exit(bool in_loop) {
    if (in_loop && below(3) > 0) return one_of({"break;", "continue;"});
    return below(4) == 0 ? "if (p[2] > 1.5) reject(\"k is \", k);" : expand(return_pattern_, 1);
  }

  std::string simple_statement() {
    if (below(5) == 0) {
      const bool adds = effect_.starts_with("target");
      return expand(!adds || below(2) == 0
                        ? effect_
                        : one_of({"target += total(w, %);",
                                  "target += normal_lpdf(d | X * to_vector(m) + v[g], exp(%));",
                                  "target += reduce_sum(part, g, 1, v, d);", "target += -square(w[k:70]);",
                                  "target += poisson_log_glm_lpmf(g | X, w, to_vector(m) / 9);"}),
                    1);
    }
    return expand(one_of({"x = %;",
                          "x = sin(x + %);",
                          "v[@] = %;",
                          "w[#] = %;",
                          "m[@, @] = %;",
                          "k = 1 + (k + (~)) & 3;",
                          "c[k] = @;",
                          "v = v[{k, 3, 1}];",
                          "v = sin(m * v);",
                          "m[@] = cos(v');",
                          "m[:, @] = v;",
                          "m = sin(m * m');",
                          "w = sin(w + % * d);",
                          "w[2:70] = w[1:69];",
                          "w[1:(9 * k)] = cos(w[k:(10 * k - 1)] - v[g[1:(9 * k)]]);",
                          "w = sin(X * to_vector(m) + w);",
                          "t = both(t, %);",
                          "t.2[@] = %;",
                          "z = to_complex(%, 0.5) * z / (1 + abs(z));",
                          "v = ~ ? halved(v) : t.2;"}),
                  below(3));
  }

  std::string loop_over_rows(int depth) {
    const std::string counter = "n" + std::to_string(++names_);
    const std::string last = one_of({"70", "70", "60 + k", "3"});
    rows_.push_back(counter);
    const bool adds = effect_.starts_with("target");
    const std::string inner =
        below(2) == 0 ? statements(std::min(depth - 1, 1), true)
                      : expand(adds && below(2) == 0 ? "if (~) target += %; target += X[#] * to_vector(m);"
                                                     : "w[#] = sin(X[#] * to_vector(m) + %);",
                               1);
    rows_.pop_back();
    return fmt::format("for ({} in 2:({})) {{ {} }}", counter, last, inner);
  }

  std::string statement(int depth, bool in_loop) {
    const int choice = below(depth == 0 ? 5 : 13);
    if (choice < 4) return simple_statement();
    if (choice == 4) return expand("if (~) ", 1) + exit(in_loop);
    if (choice >= 11 && rows_.empty()) return loop_over_rows(depth);
    const std::string inner = statements(depth - 1, in_loop || choice > 7);
    const std::string test = expand("if (~) {", 1);
    if (choice == 5) return test + inner + "} else {" + statements(depth - 1, in_loop) + "}";
    if (choice == 6) return test + inner + exit(in_loop) + "}";
    const std::string around = expand(
        choice == 7 ? one_of({"{ vector[k] ` = v[1:k]; ^ x = sin(sum(`)); }",
                              "{ array[k] real `; `[k] = %; ^ x = `[size(`)]; }"})
                    : one_of({"for (` in 1:@) { ^ x += 0.1 * `; }", "for (` in p) { ^ x = sin(x + `); }",
                              "int ` = 0; while (` < @) { ` += 1; ^ }"}),
        1);
    return around.substr(0, around.find('^')) + inner + around.substr(around.find('^') + 1);
  }

  Rng rng_;
  std::string return_pattern_, effect_;
  bool draws_ = false;
  /// The counters of the open loops over rows.
  std::vector<std::string> rows_;
  int names_ = 0;
};

// --gtest_random_seed=N takes another batch of programs.
TEST(DirectCode, RandomProgramsAgreeWithTapesAndTheInterpreter) {
  constexpr int kCount = 120, kPoints = 3;
  const int first = kCount * GTEST_FLAG_GET(random_seed);
  int accepted = 0;
  for (int seed = first; seed < first + kCount && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    accepted += expect_engines_agree(ProgramWriter::finished(ProgramWriter(seed).program()), kPoints);
  }
  EXPECT_GT(accepted, kCount * kPoints * 2 / 3);
}

}  // namespace
}  // namespace stanc
