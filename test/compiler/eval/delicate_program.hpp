// Seeded Stan programs whose answers depend on each rounding being done as written.
#pragma once

#include <array>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

namespace stanc {

/// A term for each observation, which is of moderate size however far its parts saturate. The parameters are
/// a, b and c, and at `point` the products a * w[n] round to the data in `edge`.
class DelicateProgram {
 public:
  explicit DelicateProgram(unsigned seed) : random_(seed) {
    point = {uniform(0.2, 1), uniform(0.5, 1.5), uniform(-1, 1)};
    std::vector<double> x(std::array{2, 9, 21, 60}[below(4)]);
    std::vector<double> w;
    std::vector<double> edge;
    for (double& each : x) {
      each = std::array{0.0, 2.0, 2.0, 40.0, 150.0, 2000.0}[below(6)] * uniform(-1, 1);
      edge.push_back(point[0] * w.emplace_back(uniform(0.1, 4)));
    }
    data = fmt::format(R"({{"N": {}, "x": [{}], "w": [{}], "edge": [{}]}})", x.size(), fmt::join(x, ","),
                       fmt::join(w, ","), fmt::join(edge, ","));
    const std::array parts{expand('E'), expand('P'), expand('P'), expand('T')};
    text = fmt::format(R"(
      functions {{
        real term(real a, real b, real c, int n, vector x, vector w, vector edge) {{
          real u = {};
          real p = {};
          real q = {};
          return {};
        }}
        vector slope(real t, vector y, real a, real b, real c, int n, vector x, vector w, vector edge) {{
          return [term(a, b, c, n, x, w, edge)]';
        }}
      }}
      data {{ int N; vector[N] x; vector[N] w; vector[N] edge; }}
      parameters {{ real a; real b; real c; }}
      )",
                       parts[0], parts[1], parts[2], parts[3]);
    text += expand('B');
  }

  std::string text;
  std::string data;
  std::vector<double> point;

 private:
  std::size_t below(std::size_t count) { return random_() % count; }
  double uniform(double low, double high) {
    return low + (high - low) * static_cast<double>(random_()) / 0x1p32;
  }

  /// What a symbol can stand for. In these texts a symbol follows a dollar sign.
  static std::vector<std::string_view> choices(char symbol) {
    switch (symbol) {
      case 'E':  // A linear predictor.
        return {"b * x[n]", "c + b * x[n]", "(x[n] - c) / b", "a * w[n] + (x[n] * b - c)",
                "dot_product([x[n], w[n], 1], [b, c, a])"};
      case 'S':  // A probability that saturates.
        return {"inv_logit(u)",
                "inv_logit($E)",
                "Phi(u)",
                "1 / (1 + exp(-u))",
                "inv_cloglog(u)",
                "exp(-exp(u))",
                "0.5 * (1 + tanh(u))",
                "exp(-abs(u))",
                "0.5 + 0.5 * erf(u)",
                "logistic_cdf(u | 0, b)",
                "softmax([u, 0, -u]')[1]",
                "inv_logit(u) * 49 / 49",
                "(1 + w[n]) / (1 + w[n] + exp(u))"};
      case 'P':  // Any probability.
        return {"$S", "$S", "1 - $S", "($S) * ($S)", "($S) ^ (1 + b)", "fmin($S, $S)"};
      case 'e':
        return {"1e-12", "1e-15", "1e-20", "1e-30", "1e-100"};
      case 'G':  // A positive number that may be no more than its guard.
        return {"p + $e",
                "1 - p + $e",
                "$e + (1 - p)",
                "-p + 1 + $e",
                "(1 - p) * q + $e",
                "p * exp(-40 * b) + (1 - p)",
                "p - p * q + $e",
                "Phi(u + 0.5) - Phi(u - 0.5) + $e",
                "inv_logit(u + a) - inv_logit(u) + $e",
                "exp(c + a * (x[n] != 0)) - exp(c) + $e",
                "abs(a * w[n] - edge[n]) + $e",
                "fmax(1 - p, $e)",
                R"(1 - 0.125 * p - 0.125 * p - 0.125 * q - 0.125 * q
                     - 0.125 * p - 0.125 * p - 0.125 * q - 0.125 * q + $e)"};
      case 'C':  // A condition that often holds with equality.
        return {"a * w[n] - edge[n] >= 0",
                "edge[n] - a * w[n] > 0",
                "a * w[n] == edge[n]",
                "a * w[n] / w[n] < a",
                "p < 1",
                "1 - p > 0",
                "exp(c + b * x[n]) > exp(c)",
                "log(a * w[n]) <= log(edge[n])",
                "(c + 1e16) - 1e16 == c",
                "floor(a * w[n] - edge[n]) == 0",
                "round(0.5 + 1e16 * (a * w[n] - edge[n])) == 1"};
      case 'T':
        return {"log($G)",
                "log($G) - log($G)",
                "w[n] * log(($G) / ($G))",
                "log(sqrt($G))",
                "($G) ^ 0.01",
                "lgamma($G)",
                "log10($G)",
                "tanh(1e-15 / ($G))",
                "atan(($G) / ($G))",
                "atan(($G) * inv($G))",
                "atan(1e20 * ($G))",
                "log1m(p * (1 - 1e-15))",
                "normal_lpdf(w[n] | log($G), b)",
                "exponential_lpdf(w[n] | $G)",
                "log(cholesky_decompose(diag_matrix(rep_vector($G, 6)))[2, 2])",
                "($C) ? a : -b",
                "($C) * c + log($G)"};
      default:  // The blocks that use the term.
        return {"model { for (n in 1:N) target += term(a, b, c, n, x, w, edge); }",
                "model { real s = 0; for (n in 1:N) s -= term(a, b, c, n, x, w, edge); target += s / 3; }",
                R"(transformed parameters { vector[N] t; for (n in 1:N) t[n] = term(a, b, c, n, x, w, edge); }
                   model { t ~ normal(c, b); })",
                "generated quantities { vector[N] t; for (n in 1:N) t[n] = term(a, b, c, n, x, w, edge); }",
                R"(model {
                     real left = a;
                     while (left > 0) { for (n in 1:N) target += term(a, b, c, n, x, w, edge); left -= 1; }
                   })",
                R"(model {
                     for (n in 1:2) target += ode_rk45(slope, [0]', 0, {1}, a, b, c, n, x, w, edge)[1, 1];
                   })"};
    }
  }

  std::string expand(char symbol) {
    const std::vector<std::string_view> all = choices(symbol);
    const std::string_view chosen = all[below(all.size())];
    std::string result;
    for (std::size_t i = 0; i < chosen.size(); ++i)
      result += chosen[i] == '$' ? expand(chosen[++i]) : std::string(1, chosen[i]);
    return result;
  }

  std::mt19937 random_;
};

}  // namespace stanc
