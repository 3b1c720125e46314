// CmdStan's protocol, as far as it can be checked without its clients.
#include <cmath>

#include "io/data_set.hpp"
#include "shell_test.hpp"

namespace stanc {
namespace {

class CmdStan : public ShellTest {
 protected:
  CmdStan() {
    folder_.write("m.stan",
                  "data { real centre; }\nparameters { real<lower=0> s; vector[2] x; }\n"
                  "model {\n  s ~ exponential(1);\n#include part.stan\n}\n"
                  "generated quantities { real twice = 2 * s; real u = uniform_rng(0, 1); }");
    folder_.write("part.stan", "\nx ~ normal(centre, 2);");
    folder_.write("d.json", R"({"centre": 1})");
    run("mini-stanc cmdstan-home home; make -C home \"$PWD/m\"");
  }

  std::string model(const std::string& arguments, int expected_code = 0) {
    return run("./m random seed=1 data file=d.json " + arguments, expected_code);
  }
  std::string setting(const std::string& fit, const std::string& key) const {
    return draws(fit).chains[0].settings.at(key);
  }
};

TEST_F(CmdStan, HomeReplacesOnlyItself) {
  run("echo 'STAN_THREADS = true' > home/make/local; mini-stanc cmdstan-home home; make -C home \"$PWD/m\"");
  EXPECT_HAS(run("./m info"), "stan_version_minor = 39\nstan_version_patch = 0\nSTAN_THREADS=true\n");
  EXPECT_HAS(run("mkdir other; echo mine > other/makefile; mini-stanc cmdstan-home other", 1),
             "something else");
  EXPECT_EQ(read_file(folder_ / "other/makefile"), "mine\n");
}

TEST_F(CmdStan, ExecutableStandsAloneAndKnowsItsLines) {
  run("mkdir away; mv m away/stanc; rm -r home m.stan part.stan; away/stanc sample data file=d.json");
  EXPECT_HAS(run(R"(echo '{"centre": "NaN"}' > nan.json; away/stanc sample data file=nan.json)", 1),
             "part.stan:2:");
}

TEST_F(CmdStan, ChecksAndFormatsWhatItCannotRun) {
  folder_.write(
      "open.stan",
      "functions { real outside(real x); } parameters { real a; } model { a ~ normal(outside(1), 1); }");
  run("home/bin/stanc --allow-undefined open.stan; home/bin/stanc --allow-undefined --info open.stan");
  EXPECT_HAS(
      run("home/bin/stanc --allow-undefined --auto-format \"--canonicalize='deprecations'\" open.stan"),
      "real outside(real x);");
  EXPECT_HAS(run("home/bin/stanc open.stan", 1), "never defined");
  EXPECT_HAS(run("make -C home \"$PWD/open\" STANCFLAGS=--allow-undefined", 2), "never defined");
}

TEST_F(CmdStan, ListsAMethodsDefaults) {
  const std::string printed = run("./m sample help-all");
  EXPECT_TRUE(printed.starts_with("sample\n  num_samples=<value>\n    Defaults to 1000\n")) << printed;
  EXPECT_HAS(printed, "  adapt\n    engaged=<value>\n      Defaults to true\n");
  EXPECT_HAS(printed, "      nuts\n          max_depth=<value>\n            Defaults to 10\n");
}

TEST_F(CmdStan, GeneratesQuantitiesForEveryRow) {
  model("sample num_warmup=50 num_samples=20 save_warmup=1 output file=warm.csv");
  model("variational output_samples=20 output file=mean.csv");
  for (const auto& [fit, rows] : {std::pair{"warm", 70U}, {"mean", 21U}}) {
    EXPECT_HAS(model(fmt::format("generate_quantities fitted_params={}.csv output file=more.csv", fit)),
               "seconds (Generated Quantities)");
    EXPECT_EQ(draws("more.csv").common_rows(), rows);
  }
}

TEST_F(CmdStan, LimitsPrinting) {
  folder_.write("loud.stan", R"(generated quantities { int one = 1; print("noise"); })");
  run("make -C home \"$PWD/loud\"");
  EXPECT_EQ(run("./loud sample | grep -c noise"), "100\n");
  EXPECT_EQ(run("MINI_STANC_PRINT_LIMIT=0 ./loud sample | grep -c noise"), "1000\n");
}

TEST_F(CmdStan, AnIntVariatePrefersTheMassFunction) {
  folder_.write("both.stan", R"(functions {
    real foo_lpdf(real y, int a) { return 1; } real foo_lpmf(int y, real a) { return 2; } }
    parameters { real a; } model { 1 ~ foo(3); print("target ", target()); })");
  folder_.write("a.json", R"({"a": 0})");
  EXPECT_HAS(run("make -C home \"$PWD/both\"; ./both log_prob constrained_params=a.json"), "target 2\n");
}

TEST_F(CmdStan, PathsStayText) {
  for (const std::string name : {"a b", "it's", "\"$HOME\" `touch hit` $(shell touch hit);#%:*[x]\\y"}) {
    folder_.write("name", name);
    run(R"sh(d=$PWD/$(cat name); mkdir "$d" "$d.parts"; cp m.stan "$d/$(cat name).stan"; cp part.stan "$d.parts"
           make -C home "$d/$(cat name)" "STANCFLAGS += --include-paths=$d.parts --name='it'"
           "$d/$(cat name)" sample num_chains=2 data file=d.json output "file=$d/a,b.csv"
           test -s "$d/a,b_2.csv"; test ! -e hit; test ! -e home/hit)sh");
    EXPECT_EQ(setting(name + "/a,b_1.csv", "model"), "it");
  }
  EXPECT_HAS(run("make -C home \"$PWD/a=b/m\"", 2), "'='");
}

TEST_F(CmdStan, MakeBuildsTheModelThatIsNamedOrRefuses) {
  run("echo 'parameters { real neighbour; }' | tee home/model.stan >home/model");
  const auto make = [&](const std::string& name, const std::string& folder) {
    folder_.write("name", name);
    folder_.write("home/" + name + ".stan", "parameters { real wanted; } model { wanted ~ std_normal(); }");
    return run(fmt::format(R"sh(
      name=$(cat name)
      if make -s -C home "{}$name" 2>&1; then "home/$name" optimize >/dev/null; grep -c wanted output.csv; fi
      rm -f "home/$name.stan" "home/$name" output.csv; grep -q neighbour home/model)sh",
                           folder));
  };
  for (const std::string name :
       {"model(2)", "model( )", "model(a b)", "model(1)(2)", "(model)", "%", "a\\"}) {
    EXPECT_EQ(make(name, "$PWD/home/"), "1\n") << name;
    EXPECT_EQ(make(name, ""), "1\n") << name;
  }
  for (const std::string name :
       {"print-x", "print-x(2)", "print-a b", "build", "clean", "always", ".PHONY"}) {
    EXPECT_EQ(make(name, "$PWD/home/"), "1\n") << name;
    EXPECT_HAS(make(name, "./"), "Give the model's whole path") << name;
  }
  run("make -C home \"$PWD/print-absent\"", 2);
  EXPECT_EQ(run("make -s -C home build print-CMDSTAN_VERSION"), "CMDSTAN_VERSION = 2.39.0\n");
}

TEST_F(CmdStan, GivesTheDrawsOfOurOwnCommands) {
  model("sample num_chains=2 id=3 output file=x.csv");
  run("mini-stanc sample m.stan --data d.json --seed 1 --chain-id 4 -o own");
  EXPECT_EQ(draws("x_4.csv").chains[0].values, draws("own").chains[0].values);
  EXPECT_EQ(setting("x_4.csv", "id"), "4");
  for (const std::string method : {"pathfinder", "variational"}) {
    model(method);
    run(fmt::format("mini-stanc {0} m.stan --data d.json --seed 1 -o {0}", method));
    EXPECT_EQ(draws("output.csv").chains[0].values, draws(method).chains[0].values) << method;
  }
}

TEST_F(CmdStan, TakesOneThreadForEachChainUnlessTold) {
  const auto threads = [&](const std::string& variable, const std::string& arguments) {
    run(fmt::format("env -u STAN_NUM_THREADS {} ./m data file=d.json {}", variable, arguments));
    return setting("output.csv", "num_threads");
  };
  EXPECT_EQ(threads("", "sample"), "1");
  EXPECT_EQ(threads("", "pathfinder num_paths=3"), "3");
  EXPECT_EQ(threads("STAN_NUM_THREADS=5", "sample"), "5");
  EXPECT_EQ(threads("STAN_NUM_THREADS=5", "optimize num_threads=2"), "2");
  EXPECT_HAS(model("sample num_chains=3"), "num_threads = 3");
  EXPECT_HAS(model("sample num_threads=0", 1), "num_threads must be positive");
}

TEST_F(CmdStan, UsesStansWarmupOnlyOnRequest) {
  for (const std::string request :
       {"", "adapt delta=0.9", "algorithm=hmc metric=diag_e", "adapt window=30"}) {
    model("sample " + request);
    EXPECT_EQ(draws("output.csv").chains[0].settings.contains("metric_rank"),
              request.empty() || request.ends_with("0.9"))
        << request;
  }
  model("sample num_warmup=700");
  EXPECT_EQ(setting("output.csv", "warmup_iterations"), "700");
}

TEST_F(CmdStan, ReadsBackTheMetricThatItSaves) {
  model("sample num_chains=2 adapt save_metric=1 algorithm=hmc metric=dense_e output file=a.csv");
  model(
      "sample num_chains=2 adapt engaged=0 save_metric=1 algorithm=hmc metric=dense_e "
      "metric_file=a_metric.json output file=b.csv,c.csv");
  const auto metric = [&](const char* name) {
    return DataSet::load(folder_ / name).read("inv_metric", {Kind::Matrix, {3, 3}});
  };
  const Value saved = metric("a_metric_2.json");
  const Value used = metric("c_metric.json");
  EXPECT_NEAR(saved(1, 1).constant(), 4, 2);
  for (int k = 0; k < 9; ++k) EXPECT_NEAR(used.reals()[k].constant(), saved.reals()[k].constant(), 1e-9);
}

TEST_F(CmdStan, FixedParametersKeepEachChainsStart) {
  folder_.write("i_1.json", R"({"s": 2})");
  folder_.write("i_2.json", R"({"s": 3})");
  model("init=i.json sample algorithm=fixed_param num_samples=5 num_chains=2");
  EXPECT_EQ(column("output_2.csv", "twice"), std::vector(5, 6.0));
  EXPECT_GT(summary("output_1.csv", "u").sd, 0);
  model("generate_quantities fitted_params=output_1.csv");
  EXPECT_EQ(draws("output.csv").columns, (std::vector<std::string>{"twice", "u"}));
  EXPECT_EQ(column("output.csv", "twice"), std::vector(5, 4.0));
  EXPECT_HAS(model("generate_quantities fitted_params=output.csv", 1), "would replace the input");
}

TEST_F(CmdStan, LogProbKeepsConstants) {
  folder_.write("p.json", R"({"params_r": [[0, 1, 1], [1, 1, 5]]})");
  model("log_prob unconstrained_params=p.json");
  EXPECT_NEAR(column("output.csv", "lp__")[0], -1 - std::log(8 * M_PI), 1e-6);
  EXPECT_EQ(column("output.csv", "g_x.2"), (std::vector{0.0, -1.0}));
  folder_.write("c.json", R"({"s": 1})");
  EXPECT_HAS(model("log_prob constrained_params=c.json", 1), "no value for the parameter x");
}

TEST_F(CmdStan, RefusesByNameAndThenClaimsNoSuccess) {
  const std::pair<const char*, const char*> refusals[] = {
      {"sample algorithm=hmc engine=static", "engine=static"},
      {"sample delta=0.9", "delta=0.9"},
      {"sample adapt delta=1", "delta must be"},
      {"sample thin=1.5", "thin must be"},
      {"sample num_warmup=0", "num_warmup must be"},
      {"sample thin=2 thin=3", "thin is given"},
      {"sample init=-1", "init takes"},
      {"sample opencl device=0", "opencl"},
      {"sample output diagnostic_file=x.csv", "diagnostic_file"},
      {"sample output file=/dev/full", "/dev/full"},
      {"optimize algorithm=lbfgs tol_param=0.1", "tol_param"},
      {"variational eta=0.1", "eta=0.1"},
      {"laplace", "needs mode"},
      {"", "name a method"}};
  for (const auto& [arguments, name] : refusals) {
    const std::string printed = model(arguments, 1);
    EXPECT_HAS(printed.substr(printed.find("Error: ")), name);
    for (const char* success : {"[100%]", "Elapsed"})
      EXPECT_EQ(printed.find(success), std::string::npos) << arguments;
  }
  EXPECT_HAS(run("make -C home \"$PWD/m\" USER_HEADER=x.hpp", 2), "USER_HEADER");
  EXPECT_HAS(run("make -C home \"$PWD/m\" STANCFLAGS+=--use-opencl", 2), "--use-opencl");
}

TEST_F(CmdStan, StancDescribesAndFormats) {
  folder_.write(
      "t.stan",
      "data { array[2] tuple(int, complex_matrix[1, 1]) t; }\n"
      "model { if (((1))) target += (exp(1) * 2) + (3 - 4); else for (i in 1:2) 1 ~ normal(0, 1); }");
  const std::string info = run("home/bin/stanc t.stan --info");
  EXPECT_HAS(
      info,
      R"("t": {"type": [{"type": "int", "dimensions": 0}, {"type": "complex", "dimensions": 2}], "dimensions": 1})");
  EXPECT_HAS(info, R"("functions": ["exp"])");
  EXPECT_HAS(run("home/bin/stanc t.stan --print-canonical --max-line-length 30"),
             "  if (1) {\n    target += exp(1) * 2\n              + (3 - 4);\n  } else {\n    for (i in 1:2) "
             "{\n      1 ~ normal(0, 1);\n    }\n  }\n");
}

}  // namespace
}  // namespace stanc
