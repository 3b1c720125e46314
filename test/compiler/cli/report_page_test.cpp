// The jobs that people do with a report, in Chromium.
#include <algorithm>
#include <optional>
#include <random>

#include "analysis/report/rank_plots.hpp"
#include "analysis/report/report.hpp"
#include "browser.hpp"
#include "shell_test.hpp"

namespace stanc {
namespace {

class ReportPage : public ShellTest {
 protected:
  void SetUp() override {
    if (!Browser::is_installed()) GTEST_SKIP() << "chromium is not installed";
  }

  Browser& open(const std::string& page = "report.html") {
    if (!browser_) browser_.emplace(folder_ / "browser");
    browser_->open(folder_ / page);
    return *browser_;
  }

  /// A JavaScript function of the layers that a figure has drawn.
  std::string of_layers(const std::string& figure, const std::string& function) {
    return browser_.value().evaluate(fmt::format(
        "({})(drawings.get(document.querySelector({})).chart.layers)", function, json_text(figure)));
  }

  /// Four chains, whose rows `fill` makes from standard normal values.
  void write_fit(const std::vector<std::string>& columns, int rows, const std::string& settings,
                 const std::function<void(int chain, int row, std::vector<double>&)>& fill) {
    std::filesystem::create_directory(folder_ / "fit");
    std::mt19937 random(1);
    std::normal_distribution normal;
    for (int chain = 1; chain <= 4; ++chain) {
      StanCsvWriter writer(folder_ / fmt::format("fit/chain-{}.csv", chain));
      writer.comment("model = made_up_model\n" + settings);
      writer.header(columns);
      std::vector<double> values(columns.size());
      for (int row = 0; row < rows; ++row) {
        for (double& value : values) value = normal(random);
        fill(chain, row, values);
        writer.row(values);
      }
      writer.close();
    }
  }

  std::optional<Browser> browser_;
};

std::vector<std::string> with_elements(std::vector<std::string> columns, const std::string& name, int count) {
  for (int k = 1; k <= count; ++k) columns.push_back(fmt::format("{}.{}", name, k));
  return columns;
}

constexpr const char* kOverlaps = R"js([...document.querySelectorAll('figure')].filter(figure =>
    Math.abs(figure.querySelector('canvas').getBoundingClientRect().width - figure.clientWidth) > 2).length +
    Math.max(0, document.documentElement.scrollWidth - innerWidth))js";

TEST_F(ReportPage, DrawsEveryPlotAtAnyWidthAndSavesThem) {
  run(R"sh(
    mini-stanc sample models/beverton_holt/model.stan --data models/beverton_holt/data.json --seed 1 --draws 500
    mini-stanc report fit --observed recruits --ribbon median_new --against spawners_new)sh");
  Browser& page = open();
  EXPECT_EQ(page.get("h1"), "beverton_holt");
  EXPECT_HAS(page.get("#source"), "recruits ~ lognormal(");
  EXPECT_EQ(page.count("figure"), 22);
  EXPECT_EQ(page.evaluate(
                "[...document.querySelectorAll('figure')].filter(each => !(each.dataset.points > 1)).length"),
            "0");

  // The grid has another length than the data.
  EXPECT_HAS(page.get("#band"), "Points are recruits against spawners.");
  EXPECT_EQ(of_layers("#band", "layers => layers.at(-1).points.length"),
            page.evaluate("page.checks[0].observations"));
  // Warmup has its plot to itself.
  EXPECT_EQ(of_layers("#step-size", "layers => layers[0].points.length"),
            page.evaluate("page.sampler.tuning[0].warmup"));
  // Capacity is hundreds of times sigma, and both intervals fill their rows.
  EXPECT_EQ(page.get("#own-scales", "checked"), "true");
  EXPECT_EQ(of_layers("#intervals", "layers => layers[0].points.every(({x, x2}) => x2 - x > 0.3)"), "true");

  for (const int width : {500, 800, 1300}) {
    page.resize(width);
    EXPECT_EQ(page.evaluate(kOverlaps), "0") << width;
  }

  const std::string svg = page.download("#trace [name=svg]", "beverton_holt-trace-of-productivity.svg");
  EXPECT_TRUE(svg.starts_with("<svg xmlns"));
  EXPECT_HAS(svg, ">productivity</text>");
  const std::string png = page.download("#band [name=png]", "beverton_holt-ribbon-of-median_new.png");
  EXPECT_TRUE(png.starts_with("\x89PNG"));
  EXPECT_GT(png.size(), 20'000U);
  page.type("#summary [type=search]", "sigma");
  const std::string csv = page.download("#summary [name=csv]", "beverton_holt-summary.csv");
  EXPECT_TRUE(csv.starts_with("\"variable\",\"mean\",\"MCSE\""));
  EXPECT_EQ(std::ranges::count(csv, '\n'), 2);
  EXPECT_NEAR(std::stod(csv.substr(csv.find("\"sigma\",") + 8)), summary("fit", "sigma").mean, 1e-7);
}

TEST_F(ReportPage, AClickShowsAnyOfThousandsOfParametersAndWhatAWarningNames) {
  write_fit(with_elements(with_elements({"lp__"}, "theta", 3000), "derived", 9000), 50,
            "parameter_columns = 3000", [](int chain, int, std::vector<double>& values) {
              values[2718] += 1e6;
              values[11'990] += chain == 2 ? 20 : 0;
            });
  run("mini-stanc report fit");
  EXPECT_LT(std::filesystem::file_size(folder_ / "report.html"), 8'000'000U);
  Browser& page = open();
  EXPECT_EQ(page.get("h1"), "made_up");
  page.type("#summary [type=search]", "THETA[2718");
  EXPECT_EQ(page.count("#summary tbody tr"), 1);
  page.click("#summary tbody td:nth-child(3)");
  EXPECT_EQ(page.get("#trace", "dataset.name"), "trace of theta[2718]");
  EXPECT_EQ(page.get("#chains", "getBoundingClientRect().top < 100"), "true");
  const std::vector<double> draws = column("fit", "theta.2718");
  for (const int draw : {0, 77, 199}) {
    EXPECT_NEAR(std::stod(of_layers("#trace",
                                    fmt::format("layers => layers[{}].points[{}].y", draw / 50, draw % 50))),
                draws[draw], 0.01);
  }

  page.click("#findings .link");
  EXPECT_EQ(page.get("#trace", "dataset.name"), "trace of derived[8990]");
  page.type("#pair-2", "theta[3000]");
  EXPECT_EQ(page.get("#pairs figure", "dataset.name"), "theta[3000] against derived[8990]");
  EXPECT_EQ(page.get("#pairs figure", "dataset.points"), "200");
  page.click("#summary [name=rhat]");
  page.type("#summary [type=search]", "d");
  EXPECT_EQ(page.get("#summary tbody td"), "derived[8990]");
}

TEST_F(ReportPage, AHundredThousandParametersAllHavePlots) {
  write_fit(with_elements({"lp__"}, "theta", 100'000), 6, "", [](int, int, std::vector<double>&) {});
  run("mini-stanc report fit");
  Browser& page = open();
  page.type("#summary [type=search]", "theta[99999]");
  page.click("#summary tbody .link");
  EXPECT_EQ(page.get("#trace", "dataset.name"), "trace of theta[99999]");
  EXPECT_EQ(page.get("#trace", "dataset.points"), "24");
}

TEST_F(ReportPage, AStuckChainIsNamedAndOnlyPositiveVariablesHaveALogScale) {
  write_fit({"lp__", "divergent__", "tau", "mu"}, 500, "",
            [](int chain, int row, std::vector<double>& values) {
              const bool is_stuck = chain == 3 && row >= 300;
              values[1] = (is_stuck && row % 2 == 0) || row == 7;
              values[2] = is_stuck ? 0.01 : std::exp(values[2]);
              if (is_stuck) values[3] = -5;
            });
  run("mini-stanc report fit");
  Browser& page = open();
  const std::string findings = page.get("#findings");
  EXPECT_HAS(findings, "Chain 3 has 101 of them");
  EXPECT_HAS(findings, "Chain 3 was stuck");
  EXPECT_EQ(findings.find("for longer"), std::string::npos);

  page.type("#variable", "mu");
  EXPECT_HAS(page.get("#density"), "chain 3 has 40% of its draws at -5");
  // The rest of that chain is a standard normal of mass 0.6, with nothing near where it stuck.
  EXPECT_EQ(of_layers("#density", "layers => layers[2].points[0].x > -4"), "true");
  EXPECT_NEAR(std::stod(of_layers("#density", "layers => Math.max(...layers[2].points.map(({y}) => y))")),
              0.24, 0.05);

  page.type("#pair-1", "tau");
  page.type("#pair-2", "mu");
  page.click("#pair-2-log");
  EXPECT_EQ(page.get("#pair-2-log", "checked"), "false");
  page.click("#pair-1-log");
  EXPECT_EQ(page.get("#pair-1-log", "checked"), "true");
  EXPECT_EQ(page.get("#pairs figure", "dataset.points"), "2104");
  EXPECT_HAS(page.download("#pairs [name=svg]", "made_up-mu-against-tau.svg"), "log scale");
  page.type("#pair-1", "mu");
  EXPECT_EQ(page.get("#pair-1-log", "checked"), "false");
  EXPECT_EQ(page.get("#pairs figure", "dataset.points"), "2104");
}

TEST_F(ReportPage, ListsEveryHighParetoK) {
  write_fit(with_elements({"lp__"}, "log_lik", 50), 500, "", [](int, int, std::vector<double>& values) {
    for (std::size_t n = 1; n < values.size(); ++n) values[n] *= n > 30 ? -2 * values[n] : 0.1;
  });
  run("mini-stanc report fit");
  Browser& page = open();
  EXPECT_HAS(page.get("#high-k h3"), "20 of 50");
  page.click("#high-k [name=Next]");
  EXPECT_EQ(page.count("#high-k tbody tr"), 5);
  EXPECT_EQ(std::ranges::count(page.download("#high-k [name=csv]", "made_up-high-Pareto-k.csv"), '\n'), 21);
  page.click("#findings .link");
  EXPECT_HAS(page.get("#trace", "dataset.name"), "trace of log_lik[");
  page.click("#high-k tbody .link");
  EXPECT_EQ(page.get("#trace", "dataset.name"), "trace of " + page.get("#high-k tbody .link"));
}

TEST_F(ReportPage, KeepsTextAsTextAndDrawsOddValues) {
  folder_.write("shown.stan", "// <!-- </script><b id=injected>");
  write_fit({"=<i id=named>", "constant", "lost", "count"}, 20, "program_file = <u id=titled>.stan",
            [](int, int row, std::vector<double>& values) {
              values = {values[0], 3, row == 2 ? NAN : values[2], 1.0 * (row % 3)};
            });
  run("mini-stanc report fit --model shown.stan");
  Browser& page = open();
  EXPECT_EQ(page.get("h1"), "<u id=titled>");
  EXPECT_HAS(page.get("#source"), "</script><b id=injected>");
  for (const char* row : {"1", "2", "3", "4"})
    page.click(fmt::format("#summary tbody tr:nth-child({})", row));
  EXPECT_EQ(page.count("#injected, #named, #titled"), 0);
  EXPECT_HAS(page.download("#summary [name=csv]", "u-id-titled-summary.csv"), "\n\"'=<i id=named>\",");
  page.type("#variable", "=<i id=named>");
  EXPECT_HAS(page.download("#trace [name=svg]", "u-id-titled-trace-of-i-id-named.svg"),
             ">=&lt;i id=named&gt;</text>");
}

TEST_F(ReportPage, EachKindOfOutcomeGetsItsOwnDisplays) {
  folder_.write("kinds.stan", R"(
    transformed data {
      array[60] int count = poisson_rng(rep_vector(3, 60));
      array[60] int flag = bernoulli_rng(rep_vector(0.3, 60));
      array[60] real life = exponential_rng(rep_vector(1, 60));
      array[60] real time;
      array[60] int is_cut;
      for (n in 1:60) { is_cut[n] = life[n] > 1; time[n] = fmin(life[n], 1); }
    }
    parameters { real<lower=0> rate, hazard; real<lower=0, upper=1> p; }
    model {
      count ~ poisson(rate);
      flag ~ bernoulli(p);
      for (n in 1:60) target += is_cut[n] ? exponential_lccdf(time[n] | hazard) : exponential_lpdf(time[n] | hazard);
    })");
  run("mini-stanc sample kinds.stan --seed 1 --draws 250; mini-stanc report fit");
  Browser& page = open();
  for (const char* name : {"frequencies of count", "LOO-PIT of count ECDF", "calibration of flag",
                           "replicates of time", "LOO-PIT of time ECDF"})
    EXPECT_EQ(page.count(fmt::format("[data-name='{}']", name)), 1) << name;
  for (const char* name : {"replicates of count", "sd of flag", "mean of time"})
    EXPECT_EQ(page.count(fmt::format("[data-name='{}']", name)), 0) << name;
  EXPECT_HAS(page.get("[data-name='replicates of time']"), "Kaplan-Meier");
}

TEST_F(ReportPage, RankPlotsPutProblemsFirstAndMarkWhatLeavesTheBand) {
  RankPlots plots{.title = "<b>model", .verdict = "One quantity fails.", .max_rank = 99};
  std::vector<std::size_t> even(200);
  for (std::size_t k = 0; k < even.size(); ++k) even[k] = k / 2;
  for (int k = 1; k <= 14; ++k) plots.quantities.push_back({fmt::format("beta[{}]", k), even});
  plots.quantities.push_back({"tau", std::vector<std::size_t>(200, 90), true, "too low"});
  EXPECT_NO_THROW(check_place_for_page(folder_.write("ranks.html", render_rank_plots(plots))));
  Browser& page = open("ranks.html");
  EXPECT_EQ(page.get("h1"), "<b>model");
  EXPECT_EQ(page.get("#verdict.problem"), "One quantity fails.");
  EXPECT_EQ(page.get("h3"), "tau");
  EXPECT_EQ(of_layers("[data-name='tau ECDF']", "layers => layers.at(-1).type"), "symbol");
  page.type("[type=search]", "beta[14]");
  EXPECT_EQ(page.count("figure"), 2);
  EXPECT_EQ(of_layers("[data-name='beta[14] ECDF']", "layers => layers.at(-1).type"), "line");
  EXPECT_EQ(
      of_layers("[data-name='beta[14] histogram']", "layers => layers[1].points.every(({y}) => y === 10)"),
      "true");
}

}  // namespace
}  // namespace stanc
