// Our own draws, read back as parameters.
#include <algorithm>
#include <cmath>

#include "shell_test.hpp"

namespace stanc {
namespace {

/// Every prior crowds its parameter against the edge of the constraint.
constexpr const char* kEdgyProgram = R"(
parameters {
  real<lower=0, upper=1> a;
  vector<lower=0, upper=1 - a>[3] rest;
  real<lower=1.0 / 3> third;
  real<upper=exp(40 * third)> steep;
  ordered[4] cuts;
  real<lower=cuts[1], upper=cuts[2]> between;
  positive_ordered[3] steps;
  simplex[4] p;
  row_stochastic_matrix[2, 3] by_rows;
  column_stochastic_matrix[3, 2] by_columns;
  unit_vector[3] direction;
  sum_to_zero_vector[3] z;
  sum_to_zero_matrix[2, 3] Z;
  cholesky_factor_corr[4] L;
  cholesky_factor_cov[3, 2] F;
  corr_matrix[5] C;
  cov_matrix[4] S;
  array[2] tuple(real<lower=7.0 / 9>, corr_matrix[2]) pairs;
  real<offset=a, multiplier=1 - a> shifted;
}
generated quantities {
  real total = a + sum(p) + sum(cholesky_decompose(C)) + sum(L) + sum(direction);
})";

class RoundedDraws : public ShellTest {
 protected:
  /// The largest difference between two fits' values, relative to the largest of the same variable and draw.
  double largest_difference(const std::string& one, const std::string& other, const std::string& name) const {
    const Draws first = draws(one);
    const Draws second = draws(other);
    std::vector<double> sizes(first.common_rows());
    std::vector<double> differences(sizes.size());
    for (const std::size_t index : select_columns(first.columns, std::vector{name})) {
      const std::vector<double> xs = first.column(index);
      const std::vector<double> ys = second.column(second.find(first.columns[index]).value());
      for (std::size_t row = 0; row < xs.size(); ++row) {
        EXPECT_TRUE(std::isfinite(ys.at(row))) << first.columns[index];
        sizes[row] = std::max(sizes[row], std::abs(xs[row]));
        differences[row] = std::max(differences[row], std::abs(xs[row] - ys[row]));
      }
    }
    std::ranges::transform(differences, sizes, differences.begin(), std::divides());
    return std::ranges::max(differences);
  }
};

TEST_F(RoundedDraws, EveryTypeReadsBackAtAnyDigits) {
  // The program's own outputs at wild points stand for a fit, since no sampler would stay there.
  folder_.write("m.stan", kEdgyProgram);
  run("mini-stanc cmdstan-home home; make -C home \"$PWD/m\"");
  for (const int digits : {1, 2, 3, 6, 8, 17}) {
    SCOPED_TRACE(digits);
    run(fmt::format(R"sh(
      rm -rf starts fit again; mkdir starts fit
      ./m sample algorithm=fixed_param num_chains=40 num_samples=1 init=5 random seed=1 \
          output file=starts/x.csv sig_figs={}
      {{ grep '^#' starts/x_1.csv | grep sig_figs; grep -m 1 lp__, starts/x_1.csv; grep -h '^[-0-9]' starts/*; }} \
          >fit/chain-1.csv
      mini-stanc generate-quantities m.stan --fit fit -o again --digits 17 --threads 1
      ./m generate_quantities fitted_params=fit/chain-1.csv
      ./m log_prob constrained_params=fit/chain-1.csv output file=lp.csv)sh",
                    digits));
    EXPECT_EQ(column("lp.csv", "lp__").size(), 40U);
    for (const double lp : column("lp.csv", "lp__")) EXPECT_TRUE(std::isfinite(lp));
    const double rounding = std::max(5 * std::pow(10, -digits), 1e-11);
    for (const char* name : {"a", "third", "cuts", "between", "steps", "p", "by_rows", "by_columns",
                             "direction", "z", "Z", "L", "F", "C", "S", "pairs"})
      EXPECT_LT(largest_difference("fit", "again", name), 4 * rounding) << name;
  }
}

TEST_F(RoundedDraws, SaysWhenRoundingMatters) {
  folder_.write("edge.stan", "parameters { corr_matrix[5] C; } model { C ~ lkj_corr(0.5); }");
  folder_.write("far.stan",
                "parameters { real<offset=1e9> t; real x; } model { t ~ normal(1e9, 1); x ~ std_normal(); }");
  const auto read_back = [&](const std::string& fitting, const std::string& program) {
    return run(
        fmt::format("rm -rf fit; mini-stanc {} {} --seed 1 -o fit --threads 1 >/dev/null 2>&1\n"
                    "mini-stanc generate-quantities {} --fit fit --threads 1",
                    fitting, program, program));
  };
  EXPECT_HAS(read_back("sample --chains 1 --digits 3", "edge.stan"), "on or past the edge of a constraint");
  EXPECT_HAS(read_back("laplace --digits 1", "edge.stan"), "on or past the edge of a constraint");
  EXPECT_HAS(read_back("sample --chains 1", "far.stan"), "more than their rounding for 1 parameter: t.");
  EXPECT_EQ(read_back("sample --chains 1 --digits 14", "far.stan").find("warning"), std::string::npos);
}

TEST_F(RoundedDraws, WhatRoundingCannotExplainIsRefused) {
  const auto refusal = [&](const std::string& declarations, const std::string& table) {
    folder_.write("m.stan", "parameters { " + declarations + " }");
    folder_.write("fit.csv", "# sig_figs = 8\n" + table + '\n');
    return run("mini-stanc generate-quantities m.stan --fit fit.csv", 1);
  };
  EXPECT_HAS(refusal("real<lower=0> x;", "x\n-1e-30"), "x is -1e-30, but must be at least 0");
  EXPECT_HAS(refusal("real<lower=1000003> x;", "x\n1000002"), "must be at least 1000003");
  EXPECT_HAS(refusal("real a; real<upper=1 - a> b;", "a,b\n0.5,0.50001"), "must be at most 0.5");
  EXPECT_HAS(refusal("ordered[3] c;", "c.1,c.2,c.3\n-1e9,5,4.9999"), "is not ordered");
  EXPECT_HAS(refusal("simplex[2] p;", "p.1,p.2\n1,-1e-20"), "draw 1 of chain 1");
  EXPECT_HAS(refusal("cov_matrix[2] S;", "S.1.1,S.2.1,S.1.2,S.2.2\n1e10,1.0001,1.0001,1e-10"),
             "positive definite");
}

TEST_F(RoundedDraws, ARejectedDrawStaysOne) {
  folder_.write("m.stan", "parameters { real<lower=0> x; } generated quantities { real y = 2 * x; }");
  folder_.write("fit.csv", "x\n1.5\nnan\n");
  run("mini-stanc generate-quantities m.stan --fit fit.csv -o again");
  EXPECT_EQ(column("again", "y").at(0), 3);
  EXPECT_TRUE(std::isnan(column("again", "y").at(1)));
}

}  // namespace
}  // namespace stanc
