#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include <gtest/gtest.h>

#include "analysis/columns.hpp"
#include "analysis/convergence.hpp"
#include "analysis/loo.hpp"
#include "analysis/pareto_smoothing.hpp"
#include "expect_has.hpp"
#include "graph/rng.hpp"
#include "io/stan_csv.hpp"
#include "scratch_folder.hpp"

namespace stanc {
namespace {

using Numbers = std::vector<double>;
using Chains = std::vector<Numbers>;

double normal(Rng& rng) {
  const double radius = std::sqrt(-2 * std::log(rng.uniform()));
  return radius * std::cos(2 * std::numbers::pi * rng.uniform());
}

/// Standard normal, with this correlation between neighbours.
Numbers autoregression(std::size_t length, double correlation, Rng& rng) {
  Numbers values = {normal(rng)};
  while (values.size() < length)
    values.push_back(correlation * values.back() + std::sqrt(1 - correlation * correlation) * normal(rng));
  return values;
}

// The definitions written out plainly, to hold the fast code against.

Numbers pooled(const Chains& chains) {
  Numbers all;
  for (const Numbers& chain : chains) all.insert(all.end(), chain.begin(), chain.end());
  return all;
}

template <class Function>
Chains mapped(Chains chains, Function function) {
  for (Numbers& chain : chains) std::ranges::transform(chain, chain.begin(), function);
  return chains;
}

double mean(const Numbers& x) { return std::accumulate(x.begin(), x.end(), 0.0) / x.size(); }

double covariance(const Numbers& x, std::size_t lag) {
  const double centre = mean(x);
  double sum = 0;
  for (std::size_t k = lag; k < x.size(); ++k) sum += (x[k] - centre) * (x[k - lag] - centre);
  return sum / x.size();
}

double variance(const Numbers& x) { return covariance(x, 0) * x.size() / (x.size() - 1); }

Chains halves(const Chains& chains) {
  Chains result;
  for (const Numbers& chain : chains) {
    result.emplace_back(chain.begin(), chain.begin() + chain.size() / 2);
    result.emplace_back(chain.end() - chain.size() / 2, chain.end());
  }
  return result;
}

Chains normal_scores(const Chains& chains) {
  Numbers all = pooled(chains);
  std::ranges::sort(all);
  return mapped(chains, [&](double x) {
    const auto [first, last] = std::ranges::equal_range(all, x);
    const double rank = ((first - all.begin()) + (last - all.begin()) + 1) / 2.0;
    const double probability = (rank - 0.375) / (all.size() + 0.25);
    double z = 0;
    for (double step = 4; step > 1e-13; step /= 2)
      z += std::erfc(-z / std::numbers::sqrt2) / 2 < probability ? step : -step;
    return z;
  });
}

struct Spread {
  explicit Spread(const Chains& chains) {
    Numbers means;
    for (const Numbers& chain : chains) {
      means.push_back(mean(chain));
      within += variance(chain) / chains.size();
    }
    total = within * (1 - 1.0 / chains[0].size()) + variance(means);
  }
  double rhat() const { return std::sqrt(total / within); }

  double within = 0;
  double total;
};

double ess(const Chains& chains) {
  const Spread spread(chains);
  const auto rho = [&](std::size_t lag) {
    double average = 0;
    for (const Numbers& chain : chains) average += covariance(chain, lag) / chains.size();
    return lag == 0 ? 1 : 1 - (spread.within - average) / spread.total;
  };
  Numbers pairs = {rho(0) + rho(1)};
  while (2 * pairs.size() + 3 < chains[0].size() && pairs.back() > 0)
    pairs.push_back(rho(2 * pairs.size()) + rho(2 * pairs.size() + 1));
  const double last_even = rho(2 * pairs.size() - 2);
  double time = -1 + (pairs.back() >= 0 ? last_even : std::max(last_even, 0.0));
  for (auto end = pairs.begin() + 1; end != pairs.end(); ++end)
    time += 2 * *std::min_element(pairs.begin(), end);
  const double count = pooled(chains).size();
  return count / std::max(time, 1 / std::log10(count));
}

VariableSummary summary_of(const Chains& chains) {
  return VariableSummariser(chains.size(), chains[0].size())
      .summarise(pooled(chains), Numbers{0.05, 0.5, 0.95});
}

TEST(Summary, FollowsTheDefinitions) {
  Rng rng(1);
  for (int trial = 0; trial < 24; ++trial) {
    SCOPED_TRACE(trial);
    // The long, slow chains need more lags than are summed directly.
    const std::size_t length = trial % 8 == 0 ? 700 + trial / 8 : 40 + rng() % 100;
    Chains chains;
    for (int c = 0; c <= trial % 3; ++c)
      chains.push_back(autoregression(length, trial % 8 == 0 ? 0.999 : 1.4 * rng.uniform() - 0.6, rng));
    if (trial % 4 == 1) chains = mapped(chains, [](double x) { return std::round(8 * x); });
    if (trial % 4 == 2) chains = mapped(chains, [](double x) { return std::exp(25 * x); });
    const VariableSummary found = summary_of(chains);

    Numbers sorted = pooled(chains);
    std::ranges::sort(sorted);
    const double median = quantile_of_sorted(sorted, 0.5);
    const auto tail_ess = [&](double probability) {
      return ess(
          halves(mapped(chains, [&](double x) { return x <= quantile_of_sorted(sorted, probability); })));
    };
    const Chains scores = normal_scores(halves(chains));
    const Chains folded =
        normal_scores(halves(mapped(chains, [&](double x) { return std::abs(x - median); })));
    EXPECT_EQ(found.quantiles[1], median);
    EXPECT_NEAR(found.mean, mean(sorted), 1e-12 * found.sd);
    EXPECT_NEAR(found.mcse / std::sqrt(variance(sorted) / ess(halves(chains))), 1, 1e-9);
    EXPECT_NEAR(found.ess_bulk, ess(scores), 1e-6);
    EXPECT_NEAR(found.ess_tail, std::min(tail_ess(0.05), tail_ess(0.95)), 1e-6);
    EXPECT_NEAR(found.rhat, std::max(Spread(scores).rhat(), Spread(folded).rhat()), 1e-9);
  }
}

TEST(Summary, FindsTheEffectiveSizeOfAnAutoregression) {
  Rng rng(2);
  const VariableSummary found =
      summary_of({autoregression(20000, 0.5, rng), autoregression(20000, 0.5, rng)});
  EXPECT_NEAR(found.ess_bulk, 40000 * (1 - 0.5) / (1 + 0.5), 900);
  EXPECT_NEAR(found.quantiles[2], 1.645, 0.05);
}

TEST(Summary, RoundsAlikeWhereverTheDrawsLieInMemory) {
  Rng rng(6);
  for (int trial = 0; trial < 20; ++trial) {
    const Numbers draws = mapped({autoregression(200, 0.5, rng)}, [](double x) { return 1000 + x; })[0];
    const auto ess_at = [&](std::size_t offset) {
      Numbers buffer = pooled({Numbers(offset), draws});
      return effective_sample_size(std::span(buffer).subspan(offset), 2);
    };
    for (const std::size_t offset : {1, 2, 3}) EXPECT_EQ(ess_at(offset), ess_at(0));
  }
}

TEST(Summary, LeavesUndefinedWhatIs) {
  const VariableSummary constant = summary_of({Numbers(10, 0.1)});
  EXPECT_EQ(constant.mean, 0.1);
  EXPECT_EQ(constant.sd, 0);
  EXPECT_TRUE(std::isnan(constant.rhat));
  EXPECT_EQ(summary_of({{1, 2, INFINITY}}).quantiles[1], 2);
  EXPECT_TRUE(std::isnan(summary_of({{1, 2, NAN}}).quantiles[1]));
  EXPECT_TRUE(std::isnan(summary_of({{1}, {2}}).ess_bulk));
  EXPECT_GT(summary_of({Numbers(10, 0), Numbers(10, 1)}).rhat, 100);
}

TEST(Summary, ShortensLongVariablesFirst) {
  const std::vector<std::string> names = {"a.1", "a.2", "a.3", "a.4", "b", "c.1", "c.2", "c.3"};
  const auto all = select_columns(names, {});
  EXPECT_EQ(abridge(names, all, 6), (std::vector<std::size_t>{0, 1, 4, 5, 6}));
  EXPECT_EQ(abridge(names, all, 2), (std::vector<std::size_t>{0, 4}));
}

TEST(Summary, ReadsInSlabsWhatItWouldReadWhole) {
  const ScratchFolder folder;
  FitFiles files(std::vector{folder.write("fit.csv", "a,b,c,d,e\n1,2,3,4,5\n6,7,8,9,10\n")});
  Numbers seen;
  const auto collect = [&](const Draws& slab, std::span<const std::size_t> all) {
    EXPECT_LT(all.size(), 5U);
    for (const std::size_t column : all) seen = pooled({seen, slab.column(column)});
  };
  for_each_slab(files, std::vector<std::size_t>{4, 0, 1, 2, 3}, collect, 20);
  EXPECT_EQ(seen, (Numbers{5, 10, 1, 6, 2, 7, 3, 8, 4, 9}));
}

template <class MakeRow>
Draws make_draws(std::vector<std::string> columns, MakeRow make_row) {
  Draws draws{std::move(columns), std::vector<Chain>(4)};
  for (int draw = 0; draw < 4000; ++draw) {
    for (const double value : make_row(draw / 1000, draw % 1000))
      draws.chains[draw / 1000].values.push_back(value);
  }
  return draws;
}

TEST(Diagnostics, NameEachProblemAndPassAHealthyFit) {
  Rng rng(3);
  const auto problems = [&](bool ill) {
    const Draws draws =
        make_draws({"divergent__", "treedepth__", "energy__", "mu", "tau", "x.1"}, [&](int chain, int row) {
          const double tau = rng.uniform();
          return Numbers{1.0 * (ill && tau < 0.01),
                         ill && row == 0 ? 10.0 : 9.0,
                         normal(rng) + ill * row,
                         normal(rng),
                         tau,
                         normal(rng) + ill * chain};
        });
    std::string text;
    for (const Finding& finding :
         diagnose(draws, summarise(draws, select_columns(draws.columns, {}), {.threads = 2}))) {
      if (finding.is_problem) text += finding.observation;
    }
    return text;
  };
  EXPECT_EQ(problems(false), "");
  const std::string text = problems(true);
  for (const char* part : {"gather where tau is low", "4 of 4000 draws (0.1%) reached the tree depth limit",
                           "E-BFMI is below 0.3 in 4 of 4", "R-hat is above 1.01 for 1 variable: x[1]",
                           "below 400 for 1 variable: x[1]"}) {
    EXPECT_HAS(text, part);
  }
}

TEST(ParetoSmoothing, RecoversTheShapeOfATail) {
  Rng rng(4);
  for (const double shape : {0.3, 0.9}) {
    Numbers log_ratios(50000);
    for (double& log_ratio : log_ratios) log_ratio = -shape * std::log(rng.uniform());
    EXPECT_NEAR(pareto_smooth(log_ratios), shape, 0.15);
    EXPECT_NEAR(log_total(log_ratios), 0, 1e-12);
  }
}

TEST(Loo, MatchesExactCrossValidationOfANormalMean) {
  Rng rng(5);
  const Numbers y = autoregression(20, 0, rng);
  const double n = y.size();
  const auto log_normal = [](double gap, double variance) {
    return -0.5 * (gap * gap / variance + std::log(2 * std::numbers::pi * variance));
  };
  const auto fit = [&](double assumed_variance) {
    const Draws draws = make_draws(std::vector<std::string>(y.size(), "log_lik"), [&](int, int) {
      const double mu = mean(y) + normal(rng) * std::sqrt(assumed_variance / n);
      return mapped({y}, [&](double value) { return log_normal(value - mu, assumed_variance); })[0];
    });
    return leave_one_out(draws, select_columns(draws.columns, {}), 2);
  };
  const Loo loo = fit(1);
  for (std::size_t k = 0; k < y.size(); ++k) {
    EXPECT_NEAR(loo.elpd[k], log_normal(y[k] - (n * mean(y) - y[k]) / (n - 1), n / (n - 1)), 0.03);
  }
  EXPECT_FALSE(check_pareto_k(loo).is_problem);
  EXPECT_TRUE(check_pareto_k(fit(0.001)).is_problem);

  const std::vector<ComparedFit> ranked = rank_fits({{"wide", fit(25)}, {"right", loo}});
  EXPECT_NEAR(ranked[1].difference.estimate,
              total_of(ranked[1].loo.elpd).estimate - total_of(loo.elpd).estimate, 1e-9);
  EXPECT_HAS(format_table(ranked), "right predicts best");
  EXPECT_THROW(rank_fits({{"a", loo}, {"b", {}}}), std::invalid_argument);
}

}  // namespace
}  // namespace stanc
