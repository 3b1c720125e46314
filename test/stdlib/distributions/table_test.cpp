// Properties that every entry of the tables must have, at seeded random parameters.
#include <algorithm>
#include <numbers>
#include <utility>

#include "calculus.hpp"
#include "complaint.hpp"
#include "distributions/elementwise.hpp"
#include "expect_has.hpp"

namespace stanc {
namespace {

constexpr int kParameterSets = 4;

class EveryDistribution : public testing::TestWithParam<std::size_t> {
 protected:
  bool is_discrete() const { return distribution.variate.is_discrete; }

  double at(Aspect aspect, double y) const {
    std::vector<Real> arguments{y};
    arguments.insert(arguments.end(), parameters.begin(), parameters.end());
    return evaluate(distribution, aspect, arguments).constant();
  }
  double density(double y) const { return std::exp(at(Aspect::LogDensity, y)); }
  Support support() const { return distribution.variate.support(parameters.data()); }

  void choose_parameters() {
    while (true) {
      parameters.clear();
      for (const Parameter& parameter : distribution.parameters()) {
        const double u = rng.uniform();
        if (parameter.types.starts_with("int") && parameter.types != kIntsOrReals) {
          parameters.emplace_back(std::floor(3 + 30 * u));
        } else if (demands(parameter.domain, Domain::Probability)) {
          parameters.emplace_back(0.1 + 0.8 * u);
        } else {
          parameters.emplace_back(demands(parameter.domain, Domain::NonNegative) ? 0.6 * std::pow(10, u)
                                                                                 : 4 * u - 2);
        }
      }
      try {
        if (distribution.check_parameters) distribution.check_parameters(parameters.data());
        return;
      } catch (const Rejection&) {
        continue;
      }
    }
  }

  double draw_variate() {
    if (!distribution.sample) return 2;
    const double y = evaluate(distribution, Aspect::Draw, parameters).constant();
    return distribution.name == "von_mises" ? std::remainder(y, 2 * std::numbers::pi) : y;
  }

  /// Finite differences need room, which a single draw may not leave at an end of the support.
  double median_variate() {
    std::array<double, 15> draws{};
    for (double& y : draws) y = draw_variate();
    std::ranges::sort(draws);
    return draws[draws.size() / 2];
  }

  /// P(from < Y <= to), from the density.
  double mass_between(double from, double to) const {
    if (!is_discrete()) return integral([&](double y) { return density(y); }, from, to);
    double total = 0;
    for (double n = from + 1; n <= to; ++n) total += density(n);
    return total;
  }

  std::vector<Aspect> probability_aspects() const {
    if (!distribution.log_tail) return {Aspect::LogDensity};
    return {Aspect::LogDensity, Aspect::Cdf, Aspect::LogCdf, Aspect::LogCcdf};
  }

  const Distribution& distribution = *all_distributions()[GetParam()];
  Rng rng{GetParam()};
  ImmediateScope scope{Effects{&rng}};
  std::vector<Real> parameters;
};

TEST_P(EveryDistribution, HasTailsThatAgreeWithItsDensityAndEachOther) {
  for (int set = 0; set < kParameterSets; ++set) {
    choose_parameters();
    const auto [lowest, highest] = support();
    if (!distribution.log_tail) {
      EXPECT_NEAR(mass_between(lowest.constant() - 1, std::min(highest.constant(), 2000.0)), 1, 1e-10);
      continue;
    }
    for (int point = 0; point < 5; ++point) {
      const double y = draw_variate();
      const double cdf = at(Aspect::Cdf, y);
      EXPECT_NEAR(std::exp(at(Aspect::LogCdf, y)), cdf, 1e-12) << y;
      EXPECT_NEAR(std::exp(at(Aspect::LogCcdf, y)), 1 - cdf, 1e-12) << y;
      const double step =
          is_discrete() ? 1 : 1e-3 * std::min({1.0, y - lowest.constant(), highest.constant() - y});
      EXPECT_NEAR(cdf - at(Aspect::Cdf, y - step), mass_between(y - step, y), 1e-11) << y;
    }
    const double below = lowest.constant() - (is_discrete() ? 1 : 0);
    EXPECT_EQ(at(Aspect::Cdf, below), 0);
    EXPECT_EQ(at(Aspect::LogCcdf, below), 0);
    EXPECT_EQ(at(Aspect::LogCdf, highest.constant()), 0);
    EXPECT_EQ(at(Aspect::LogCcdf, highest.constant()), -kInfinity);
  }
}

TEST_P(EveryDistribution, DrawsFollowItsDistributionFunction) {
  constexpr int kDraws = 10'000;
  for (int set = 0; set < kParameterSets && distribution.sample; ++set) {
    choose_parameters();
    std::vector<double> draws(kDraws);
    for (double& y : draws) y = draw_variate();
    std::ranges::sort(draws);
    for (const double level : {0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99}) {
      const double y = draws[static_cast<int>(level * kDraws)];
      const double observed =
          static_cast<double>(std::ranges::upper_bound(draws, y) - draws.begin()) / kDraws;
      const double expected =
          distribution.log_tail ? at(Aspect::Cdf, y) : mass_between(support().lowest.constant() - 1, y);
      EXPECT_NEAR(observed, expected, 4.5 * std::sqrt((std::abs(expected * (1 - expected)) + 1e-6) / kDraws))
          << y;
    }
  }
}

TEST_P(EveryDistribution, HasRightGradients) {
  choose_parameters();
  const double y = median_variate();
  std::vector<Real> arguments{y};
  arguments.insert(arguments.end(), parameters.begin(), parameters.end());
  std::vector<std::size_t> varying;
  std::vector<double> point;
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    const std::string_view types =
        k == 0 ? distribution.variate.types : distribution.parameters()[k - 1].types;
    if (!types.ends_with("reals")) continue;
    varying.push_back(k);
    point.push_back(arguments[k].constant());
  }
  for (const Aspect aspect : probability_aspects()) {
    if (point.empty() || at(aspect, y) == -kInfinity) continue;
    SCOPED_TRACE(static_cast<int>(aspect));
    const auto formula = [&](Reals x) {
      for (std::size_t k = 0; k < x.size(); ++k) arguments[varying[k]] = x[k];
      return evaluate(distribution, aspect, arguments);
    };
    expect_right_gradient(formula, point);
  }
}

TEST_P(EveryDistribution, RejectsEachArgumentOutsideItsDomain) {
  choose_parameters();
  const double y = draw_variate();
  for (const double invalid : {kNaN, -kInfinity, kInfinity, -1.0, 0.0, 2.0}) {
    for (const Aspect aspect : probability_aspects()) {
      const Variate& variate = distribution.variate;
      if (contains(aspect == Aspect::LogDensity ? variate.in_density : variate.in_tails, invalid)) continue;
      EXPECT_THROW(at(aspect, invalid), Rejection) << invalid;
    }
    for (std::size_t k = 0; k < parameters.size(); ++k) {
      if (contains(distribution.parameters()[k].domain, invalid)) continue;
      const Real valid = std::exchange(parameters[k], invalid);
      for (const Aspect aspect : probability_aspects())
        EXPECT_THROW(at(aspect, y), Rejection) << k << " " << invalid;
      if (distribution.sample) {
        EXPECT_THROW(draw_variate(), Rejection) << k << " " << invalid;
      }
      parameters[k] = valid;
    }
  }
}

TEST_P(EveryDistribution, SamplerReturnsForAnyParameters) {
  if (!distribution.sample) return;
  const std::vector<double> extremes{kNaN, -kInfinity, -1, 0, 1e-300, 0.5, 7, 2147483647, 1e300, kInfinity};
  for (int attempt = 0; attempt < 300; ++attempt) {
    std::array<double, Distribution::kMaxParameters> values{};
    for (double& value : values) value = extremes[rng() % extremes.size()];
    const double y = distribution.sample(values.data(), rng);
    EXPECT_TRUE(!is_discrete() || std::isnan(y) || y == std::floor(y)) << y;
  }
}

TEST_P(EveryDistribution, BroadcastsScalarsOverContainers) {
  choose_parameters();
  const double first = draw_variate();
  const double second = draw_variate();
  std::vector<Value> arguments{Value::vector({first, second})};
  arguments.insert(arguments.end(), parameters.begin(), parameters.end());
  for (const Aspect aspect : probability_aspects()) {
    const double a = at(aspect, first);
    const double b = at(aspect, second);
    EXPECT_DOUBLE_EQ(evaluate(distribution, aspect, arguments).scalar().constant(),
                     aspect == Aspect::Cdf ? a * b : a + b);
  }
  arguments[0] = Value::vector({});
  for (const Aspect aspect : probability_aspects())
    EXPECT_EQ(evaluate(distribution, aspect, arguments).scalar().constant(), aspect == Aspect::Cdf ? 1 : 0);
  if (parameters.empty()) return;
  arguments[0] = Value::vector({first, second});
  arguments[1] = Value::vector({parameters[0]});
  EXPECT_THROW(evaluate(distribution, Aspect::LogDensity, arguments), EvaluationError);
}

TEST_P(EveryDistribution, DrawsManyAtOnceAsOneByOne) {
  constexpr int kCount = 20;
  if (!distribution.sample) return;
  choose_parameters();
  for (std::size_t varied = 0; varied < parameters.size(); ++varied) {
    std::vector<Value> arguments(parameters.begin(), parameters.end());
    arguments[varied] = Value(Kind::Vector, {kCount}, parameters[varied]);
    const Rng before = rng;
    const Value many = evaluate(distribution, Aspect::Draw, arguments);
    ASSERT_EQ(many.size(), kCount);
    rng = before;
    for (const Real draw : many.reals())
      EXPECT_EQ(draw.bits(), evaluate(distribution, Aspect::Draw, parameters).bits());
  }
}

TEST(ManyDraws, FollowEachElementAndNameTheOneAtFault) {
  Rng rng(1);
  const ImmediateScope scope({&rng});
  const auto draw = [](std::string_view name, const std::vector<Value>& arguments) {
    return evaluate(distribution_named(name), Aspect::Draw, arguments);
  };
  std::vector<Real> x(20, 1.0);
  x[11] = 1e12;
  EXPECT_GT(draw("normal", {Value::vector(x), Real(1.0)}).reals()[11].constant(), 1e11);
  EXPECT_HAS(complaint([&] { draw("poisson", {Value::vector(x)}); }), "at element 12, the rate is too large");
  EXPECT_HAS(complaint([&] { draw("uniform", {Value::vector(x), Real(2.0)}); }), "at element 12, ");
}

TEST_P(EveryDistribution, RegistersTheSameFunctionForScalars) {
  choose_parameters();
  std::vector<Real> arguments{draw_variate()};
  arguments.insert(arguments.end(), parameters.begin(), parameters.end());
  const auto overloads =
      standard_library().overloads(std::string(distribution.name) + (is_discrete() ? "_lpmf" : "_lpdf"));
  const auto scalar = std::ranges::find_if(
      overloads, [](const Overload& overload) { return overload.on_scalars != nullptr; });
  ASSERT_NE(scalar, overloads.end());
  EXPECT_EQ(scalar->on_scalars(arguments).constant(), at(Aspect::LogDensity, arguments[0].constant()));
}

INSTANTIATE_TEST_SUITE_P(Tables, EveryDistribution,
                         testing::Range<std::size_t>(0, all_distributions().size()), [](const auto& entry) {
                           return std::string(all_distributions()[entry.param]->name);
                         });

}  // namespace
}  // namespace stanc
