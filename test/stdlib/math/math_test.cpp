#include <cmath>

#include <gtest/gtest.h>

#include "math/elementwise.hpp"
#include "math/special.hpp"
#include "stdlib/built_in.hpp"
#include "tape/tape.hpp"

namespace stanc {
namespace {

constexpr double kPi = std::numbers::pi;

Real log_i0(Real x) { return log_modified_bessel_first_kind(0, x); }
Real log_gamma_p(Real a, Real x) { return log_inv_logit(gamma_log_odds(a, x)); }
Real log_gamma_q(Real a, Real x) { return log1m_inv_logit(gamma_log_odds(a, x)); }
Real log_inc_beta(Real a, Real b, Real x) { return log_inv_logit(beta_log_odds(a, b, x, 1 - x)); }
Real log1m_inc_beta(Real a, Real b, Real x) { return log1m_inv_logit(beta_log_odds(a, b, x, 1 - x)); }
Real gauss_series(Reals x) { return built_in("hypergeometric_2F1", {x.begin(), x.end()}).scalar(); }

struct Reference {
  ScalarFunction function;
  Numbers arguments;
  double value;
  Numbers gradient;
};

// From the definitions, in 50-digit arithmetic.
TEST(SpecialFunctions, KeepTheirRelativeAccuracyInTheTails) {
  const std::vector<Reference> references = {
      {unary<log1m_exp>, {-1e-12}, -27.631021115929, {-1.0e+12}},
      {unary<log1m_exp>, {-40}, -4.24835425529159e-18, {-4.2483542553e-18}},
      {binary<log_inv_logit_diff>, {52, 49}, -49.0510691809427, {0.052395696491, -1.0523956965}},
      {unary<log_Phi>, {-40}, -804.608442013754, {40.024968847}},
      {unary<log_Phi>, {-1e+06}, -500000000014.734, {1000000.0}},
      {unary<log_Phi>, {9}, -1.12858840595384e-19, {1.0279773572e-18}},
      {unary<log_Phi>, {-1.5}, -2.70594440082389, {1.9386771666}},
      {unary<log_Phi>, {0.25}, -0.51298407540943, {0.64583937102}},
      {binary<log_rising_factorial>, {1e+10, -9999999980}, -220258509249.471, {-20.055326938, 2.9705239922}},
      {unary<log_i0>, {19.5}, 17.1024384245652, {0.97401186761}},
      {unary<log_i0>, {20.5}, 18.0771035041485, {0.97529656993}},
      {binary<log_modified_bessel_first_kind>, {1, 0.001}, -7.60090233454208, {-8.0236868571, 1000.00025}},
      {unary<inv_log_Phi>, {-5000}, -99.9447481748411, {0.010004526878}},
      {unary<inv_log_Phi>, {-1e-12}, 7.0344838253012, {1.3944273852e+11}},
      {binary<owens_t>, {1.5, -2}, -0.0333832453621673, {0.064583962285, 0.00011480047013}},
      {binary<lbeta>, {1e+12, 2.5}, -68.7928699193503, {-2.5e-12, -26.927864475}},
      {binary<lbeta>, {20, 30}, -33.9688207919774, {-0.93146568119, -0.51755154074}},
      {binary<lchoose>, {1e+12, 3}, 81.1013038785546, {3.0e-12, 26.374903447}},
      {binary<log_rising_factorial>, {1e+09, 0.5}, 10.3616329183482, {5.0000000012e-10, 20.723265837}},
      {binary<log_gamma_p>, {300, 2}, -1208.95502923387, {-5.0123232558, 149.00334433}},
      {binary<log_gamma_p>, {3, 50}, -2.50930355220106e-19, {-7.5520569174e-19, 2.41093731e-19}},
      {binary<log_gamma_q>, {2.5, 2000}, -1988.88257927496, {6.8982459437, -0.99925037491}},
      {binary<log_gamma_q>, {1000, 990}, -0.477264128658599, {0.019432981038, -0.019527708076}},
      {binary<log_gamma_q>, {0.001, 0.5}, -7.48745475190646, {1000.5226943, -2.1656702545}},
      {ternary<log_inc_beta>, {400, 3, 0.01}, -1830.79085835248, {-4.6001889838, 5.0648858733, 39997.984887}},
      {ternary<log_inc_beta>,
       {2, 3, 0.9},
       -0.00370686193132647,
       {-0.0037344993977, 0.0076478619332, 0.10840108401}},
      {ternary<log1m_inc_beta>,
       {2.5, 4000, 0.3},
       -1416.34800004622,
       {6.3880034298, -0.35630027966, -5709.2898787}},
      {ternary<log1m_inc_beta>,
       {2, 5, 1e-09},
       -1.499999996e-17,
       {2.9659898677e-16, -5.4999999753e-18, -2.999999988e-8}},
      {binary<log_modified_bessel_first_kind>, {1.5, 3}, 1.1312354707446, {-0.56876704501, 0.98890064033}},
      {binary<log_modified_bessel_first_kind>, {2, 900}, 895.677779593911, {-0.0022234564437, 0.99944676183}},
      {binary<log_modified_bessel_first_kind>, {600, 20}, -1860.55791321794, {-4.0954544036, 30.016634339}},
      {gauss_series,
       {0.5, 1.5, 2.25, -30},
       0.240352449542849,
       {-0.66151074456, -0.11898979197, 0.067596766035, 0.0036578939634}},
      {gauss_series,
       {0.5, 0.75, 3, 0.99},
       1.2148082949383,
       {0.536342563, 0.38137901496, -0.12185766001, 0.5306928653}},
      {gauss_series, {-2, 1.5, 3, 0.5}, 0.578125, {0.14295206984, -0.25, 0.12109375, -0.6875}},
  };
  for (const Reference& reference : references) {
    SCOPED_TRACE(testing::PrintToString(reference.arguments));
    const Formula formula = [&](Reals x) { return std::vector{reference.function(x)}; };
    Workspace workspace(Tape(record(reference.arguments.size(), formula), TapeMode::Pullback));
    Numbers value(1);
    Numbers gradient(reference.gradient.size());
    ASSERT_TRUE(workspace.forward(reference.arguments, value));
    workspace.reverse(Numbers{1}, gradient);
    EXPECT_NEAR(value[0] / reference.value, 1, 1e-12);
    for (std::size_t k = 0; k < gradient.size(); ++k)
      EXPECT_NEAR(gradient[k] / reference.gradient[k], 1, 1e-9) << k;
  }
}

TEST(SpecialFunctions, AgreeOnLanesAndOnConstants) {
  const Numbers points = {-kInfinity, -1e6, -38.2, -3.5, -0.6, -1e-9, 0,   1e-12, 0.3,       1,   2,
                          7.5,        14.9, 15,    19.9, 21,   36,    800, 1e9,   kInfinity, kNaN};
  const std::vector<ScalarFunction> functions = {
      [](Reals x) { return log_Phi(x[0] + x[1]); },
      [](Reals x) { return log1m_exp(x[0] + x[1]); },
      [](Reals x) { return log_modified_bessel_first_kind(0, x[0] + x[1]); },
      [](Reals x) { return log_modified_bessel_first_kind(1, x[0] + x[1]); },
      [](Reals x) { return atan(x[0]) + asinh(x[1]); },
      [](Reals x) { return cbrt(x[0]) + log2(x[1]); },
      [](Reals x) { return log10(x[0] + x[1]); },
      binary<log_modified_bessel_first_kind>,
      binary<log_rising_factorial>,
      binary<lbeta>,
      binary<gamma_log_odds>,
      [](Reals x) { return beta_log_odds(x[0], 2.5, x[1], 1); },
      [](Reals x) { return beta_log_odds(x[0], x[1], 0.3, 0.7); }};
  Numbers pairs;
  for (const double a : points) {
    for (const double b : points) pairs.insert(pairs.end(), {a, b});
  }
  for (std::size_t f = 0; f < functions.size(); ++f) {
    const Formula formula = [&](Reals x) {
      std::vector<Real> results;
      for (std::size_t k = 0; k < x.size(); k += 2) results.push_back(functions[f](x.subspan(k, 2)));
      return results;
    };
    const std::vector<Real> expected = formula(std::vector<Real>(pairs.begin(), pairs.end()));
    Numbers actual(expected.size());
    ASSERT_TRUE(Workspace(Tape(record(pairs.size(), formula), TapeMode::Pullback)).forward(pairs, actual));
    for (std::size_t k = 0; k < actual.size(); ++k) {
      const double value = expected[k].constant();
      EXPECT_TRUE(std::isfinite(value) ? std::abs(actual[k] - value) < 1e-13 * (1 + std::abs(value))
                                       : actual[k] == value || (std::isnan(actual[k]) && std::isnan(value)))
          << "function " << f << " at " << pairs[2 * k] << ", " << pairs[2 * k + 1] << " gives " << actual[k]
          << ", not " << value;
    }
  }
}

TEST(SpecialFunctions, IncompleteOnesHaveTheSameValuesAndSlopesOnLanes) {
  constexpr std::size_t kPoints = 3000, kArity = 3;
  Rng rng(11);
  const auto spread = [&](double width) { return std::exp(width * (2 * rng.uniform() - 1)); };
  Numbers x;
  for (std::size_t k = 0; k < kPoints; ++k) {
    // Ordinary points lie beside tiny and huge shapes, and whole ones, at which a fraction ends.
    const double a = k % 5 == 0 ? std::ceil(5 * spread(3)) : 6 * spread(5.5);
    x.insert(x.end(),
             {a, k % 3 == 0 ? std::ceil(5 * spread(3)) : 20 * spread(7), spread(k % 2 == 0 ? 0.3 : 6)});
  }
  const std::vector<ScalarFunction> functions = {
      [](Reals at) { return gamma_log_odds(at[0], at[0] * at[2]); },
      [](Reals at) { return beta_log_odds(at[0], at[1], at[0] * at[2], at[1]); }};
  for (const ScalarFunction& function : functions) {
    const auto run = [&](bool in_lanes) {
      const Formula formula = [&](Reals all) {
        std::vector<Real> results;
        for (std::size_t k = 0; k < kPoints; ++k)
          results.push_back(function(all.subspan(kArity * k, kArity)));
        return results;
      };
      Workspace workspace(Tape(record(x.size(), formula), TapeMode::Pullback, {.batch = in_lanes}));
      Numbers values(kPoints), slopes(x.size());
      EXPECT_TRUE(workspace.forward(x, values));
      workspace.reverse(Numbers(kPoints, 1), slopes);
      return std::pair(values, slopes);
    };
    const auto [values, slopes] = run(true);
    const auto [want_values, want_slopes] = run(false);
    for (std::size_t k = 0; k < x.size(); ++k) {
      const double size = 1 + std::abs(want_values[k / kArity]);
      ASSERT_NEAR(values[k / kArity], want_values[k / kArity], 1e-13 * size) << k;
      ASSERT_NEAR(x[k] * slopes[k], x[k] * want_slopes[k], 1e-10 * size) << k;
    }
  }
}

TEST(Math, GivesExactValuesAtTheEdges) {
  expect_results({
      {"divide", {whole(-7), whole(2)}, {-3}},
      {"modulus", {whole(-7), whole(2)}, {-1}},
      {"choose", {whole(33), whole(16)}, {1166803110}},
      {"choose", {whole(3), whole(5)}, {0}},
      {"lchoose", {real(-1), real(0)}, {0}},
      {"falling_factorial", {whole(6), whole(3)}, {120}},
      {"falling_factorial", {real(2), whole(4)}, {0}},
      {"rising_factorial", {real(-2.5), whole(3)}, {-1.875}},
      {"round", {Value::vector({-2.5, 0.49999999999999994})}, {-3, 0}},
      {"log2", {real(0x1p29)}, {29}},
      {"log10", {real(1000)}, {3}},
      {"ldexp", {real(0x1p-1000), whole(1030)}, {0x1p30}},
      {"step", {real(NAN)}, {1}},
      {"int_step", {real(0)}, {0}},
      {"lmultiply", {real(0), real(0)}, {0}},
      {"log_diff_exp", {real(-kInfinity), real(-kInfinity)}, {-kInfinity}},
      {"log_inv_logit_diff", {real(kInfinity), real(-kInfinity)}, {0}},
      {"inv_Phi", {Value::vector({0, 0.5, 1})}, {-kInfinity, 0, kInfinity}},
      {"gamma_q", {real(2), Value::vector({0, kInfinity})}, {1, 0}},
      {"log_modified_bessel_first_kind", {Value::vector({0, 1}), real(0)}, {0, -kInfinity}},
      {"sqrt", {Value::complex(-4, -0.0)}, {0, -2}},
      {"pow", {Value::complex(0, 0), Value::complex(2, 1)}, {0, 0}},
      {"proj", {Value::complex(1, kInfinity)}, {kInfinity, 0}},
      {"divide", {Value::complex(0x1p600, 0), Value::complex(0, 0x1p600)}, {0, -1}},
  });
  EXPECT_FALSE(std::signbit(numbers("divide", {whole(-1), whole(2)})[0]));
  EXPECT_TRUE(std::isnan(numbers("log1p", {real(NAN)})[0]));
  EXPECT_TRUE(std::isnan(numbers("lmultiply", {real(0), real(-1)})[0]));
}

TEST(Math, LambertsLowerBranchReachesTheSmallestNumbers) {
  for (const double x : {-1e-300, -2e-308, -1e-315, -5e-324}) {
    const double w = lambert_wm1(x).constant();
    EXPECT_NEAR(w + std::log(-w), std::log(-x), 1e-12) << x;
  }
}

TEST(Math, SumsSlowAndAlternatingHypergeometricSeries) {
  const auto series = [](const std::vector<Real>& a, const std::vector<Real>& b, double z) {
    return number("hypergeometric_pFq", {Value::vector(a), Value::vector(b), real(z)});
  };
  EXPECT_NEAR(series({1, 1, 1}, {2, 2}, 1), kPi * kPi / 6, 1e-12);
  EXPECT_NEAR(series({1, 1, 1}, {2, 2}, -1), kPi * kPi / 12, 1e-12);
  EXPECT_NEAR(series({1}, {2}, -60), 1.0 / 60, 1e-14);
  EXPECT_NEAR(series({-2, 1}, {1}, 5), 16, 1e-12);
}

TEST(Math, NeverReturnsAHypergeometricSumThatHasCancelled) {
  // These are (1 - z)^30, whose terms reach 1e7.
  EXPECT_NEAR(gauss_series(std::vector<Real>{-30, 5, 5, 0.8}).constant() / std::pow(0.2, 30), 1, 1e-12);
  EXPECT_THROW(number("hypergeometric_3F2", {Value::vector({-30, 5, 2}), Value::vector({5, 2}), real(0.8)}),
               Rejection);
  // A root is no loss of digits.
  EXPECT_EQ(number("hypergeometric_3F2", {Value::vector({-1, 2, 3}), Value::vector({1, 3}), real(0.5)}), 0);
}

TEST(Math, AMixtureHasAGradientWhereAProportionHasRoundedToZero) {
  const Formula mixtures = [](Reals x) {
    const Real theta = inv_logit(x[0]);
    return std::vector{
        log_mix(theta, x[1], x[2]) +
        built_in("log_mix", {Value::vector({theta, 1 - theta}), Value::vector({x[1], x[2]})}).scalar()};
  };
  Workspace workspace(Tape(record(3, mixtures), TapeMode::LogDensity));
  for (const auto& [log_odds, expected] : {std::pair{40.0, Numbers{0, 2, 0}}, {-800.0, Numbers{0, 0, 2}}}) {
    Numbers gradient(3);
    EXPECT_NEAR(workspace.gradient(Numbers{log_odds, 1, -3}, gradient), expected[1] - 3 * expected[2], 1e-14);
    for (std::size_t k = 0; k < 3; ++k) EXPECT_NEAR(gradient[k], expected[k], 1e-14) << log_odds;
  }
}

TEST(Math, BinomialCoefficientsOfWholeNumbersFollowPascalsTriangle) {
  std::vector<long double> row = {1};
  for (int n = 0; n < 600; ++n) {
    for (int k = 0; k <= n; ++k) {
      const auto expected = static_cast<double>(std::log(row[k]));
      ASSERT_NEAR(lchoose(n, k).constant(), expected, 1e-14 * expected) << n << ' ' << k;
    }
    row.push_back(0);
    for (int k = n + 1; k > 0; --k) row[k] += row[k - 1];
  }
}

TEST(Math, RefusesArgumentsOutsideTheDomain) {
  expect_refusals({
      {"divide", {whole(1), whole(0)}},
      {"modulus", {whole(1), whole(0)}},
      {"add", {whole(2147483647), whole(1)}},
      {"add", {Value::vector({1, 2}), Value::vector({1})}},
      {"choose", {whole(100), whole(50)}},
      {"to_int", {real(3e9)}},
      {"to_int", {real(NAN)}},
      {"acosh", {real(0.5)}},
      {"atanh", {real(-1.5)}},
      {"log1p", {real(-2)}},
      {"log1m", {real(2)}},
      {"Phi", {real(NAN)}},
      {"inv_Phi", {real(1.5)}},
      {"inv_erfc", {real(3)}},
      {"std_normal_log_qf", {real(0.1)}},
      {"tgamma", {real(-2)}},
      {"lambert_w0", {real(-1)}},
      {"lambert_wm1", {real(1)}},
      {"lbeta", {real(1), real(-1)}},
      {"lchoose", {real(2), real(4)}},
      {"gamma_p", {real(0), real(1)}},
      {"rising_factorial", {real(1), whole(-1)}},
      {"bessel_second_kind", {whole(1), real(-1)}},
      {"inc_beta", {real(1), real(1), real(2)}},
      {"log_mix", {real(1.5), real(0), real(0)}},
      {"hypergeometric_1F0", {real(1), real(1)}},
      {"hypergeometric_2F1", {real(1), real(1), real(2), real(1)}},
  });
}

}  // namespace
}  // namespace stanc
