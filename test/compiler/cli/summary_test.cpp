// Expressions of the draws, and chains that start from them.
#include <set>

#include "cli/starts.hpp"
#include "shell_test.hpp"
#include "types/front_end.hpp"
#include "workflow/draw_expression.hpp"

namespace stanc {
namespace {

class EarlierFit : public ShellTest {
 protected:
  EarlierFit() {
    folder_.write("m.stan", R"(
      data { real x; }
      parameters { vector[3] a; array[2] vector[2] z; simplex[4] p; complex c; tuple(real, vector[2]) t; }
      model { a ~ normal(x, 1); z[1] ~ std_normal(); z[2] ~ normal(5, 1); t.1 ~ std_normal(); t.2 ~ std_normal();
              get_real(c) ~ std_normal(); get_imag(c) ~ normal(9, 1); }
      generated quantities { int k = categorical_rng([0.5, 0.5]'); })");
    run("mini-stanc sample m.stan --set x=2 --seed 1 --chains 2 --draws 40 --digits 4 -o fit");
  }

  Draws evaluate(const std::string& text, const checked::Program* program = nullptr) {
    FitFiles files(std::vector{folder_ / "fit"});
    return evaluate_at_draws(text, files, {program}, 2);
  }
};

TEST_F(EarlierFit, ExpressionsHaveTheValueOfEachDraw) {
  const Draws difference = evaluate("a[1] - 0.5 * a[2]"), product = evaluate("z * a[2:3]");
  EXPECT_EQ(difference.columns, std::vector<std::string>{"a[1] - 0.5 * a[2]"});
  EXPECT_EQ(display_name(product.columns.at(1)), "(z * a[2:3])[2]");
  const auto of = [&](const char* name) { return column("fit", name); };
  const auto a1 = of("a.1"), a2 = of("a.2"), a3 = of("a.3"), z21 = of("z.2.1"), z22 = of("z.2.2");
  for (std::size_t k = 0; k < 80; ++k) {
    EXPECT_DOUBLE_EQ(difference.column(0).at(k), a1[k] - 0.5 * a2[k]);
    EXPECT_NEAR(product.column(1).at(k), z21[k] * a2[k] + z22[k] * a3[k], 1e-12);
  }
  EXPECT_EQ(evaluate("get_imag(c)").column(0), of("c.imag"));
  EXPECT_EQ(evaluate("t.2[2]").column(0), of("t:2.2"));

  const auto program = check_file(folder_ / "m.stan").program;
  const std::vector<double> chosen = evaluate("a[k]", program.get()).column(0), indices = of("k");
  for (std::size_t k = 0; k < 80; ++k) EXPECT_EQ(chosen.at(k), indices[k] == 1 ? a1[k] : a2[k]);
  EXPECT_THROW(evaluate("a[k]"), std::invalid_argument);
}

TEST_F(EarlierFit, SummaryShowsExpressionsAndNamesTheirMistakes) {
  const std::string table =
      run("rm m.stan; mini-stanc summary fit --vars 'a[2:]' --expr 'x * 1.5' --expr \"z[1]' * z[2]\"");
  for (const char* part : {"a[2]", "a[3]", "x * 1.5", " 3 ", "z[1]' * z[2]"}) EXPECT_HAS(table, part);
  EXPECT_EQ(table.find("a[1]"), std::string::npos);
  const auto refusal = [&](const std::string& text) {
    return run("mini-stanc summary fit --expr '" + text + "'", 1);
  };
  EXPECT_HAS(refusal("a[1] - b"), "expression:1:8");
  EXPECT_HAS(refusal("a[1] -"), "expression");
  EXPECT_HAS(refusal("a[4]"), "fails at draw 1 of chain 1");
  EXPECT_HAS(refusal("a[1:k]"), "its size differs");
  EXPECT_HAS(refusal("1), (2"), "not one expression");
}

TEST_F(EarlierFit, AVariableSavedInPartIsNotTakenForTheWhole) {
  run("mini-stanc sample m.stan --set x=2 --draws 20 --save 'a[1:2],p' -o part");
  EXPECT_HAS(run("mini-stanc summary part --expr 'a[1] - a[2] + sum(p)'"), "sum(p)");
  EXPECT_HAS(run("mini-stanc summary part --expr 'sum(a)'", 1), "only some elements of a were saved");
}

TEST_F(EarlierFit, EachChainStartsAtAnotherDraw) {
  const std::string text = "parameters { real fresh; simplex[4] p; vector[3] a; vector[3] z; complex c; }";
  const auto model = compile(check_text(text).program, {});
  const Starts starts(folder_ / "fit", *model);
  const std::vector<double> a3 = column("fit", "a.3"), p2 = column("fit", "p.2"), c = column("fit", "c.imag");
  std::set<std::size_t> taken;
  for (int id = 1; id <= 80; ++id) {
    const DataSet values = *starts.for_chain(id).values;
    EXPECT_EQ(values.names(), (std::vector<std::string>{"a", "c", "p"}));
    std::vector<double> point(model->dimension());
    model->unconstrain(values, point);
    for (std::size_t k = 0; k < a3.size(); ++k) {
      if (a3[k] == point[6] && c[k] == point.back() &&
          std::abs(values.find("p")->value.reals()[1].constant() - p2[k]) < 1e-3)
        taken.insert(k);
    }
  }
  EXPECT_EQ(taken.size(), 80U);
}

TEST_F(EarlierFit, CommandsStartFromIt) {
  run(R"sh(
    again="mini-stanc sample m.stan --set x=2 --seed 2 --draws 20 --init fit --save a"
    $again -o all; $again -o all --resume; $again --chain-id 3 -o third
    grep -v '^#' all/chain-3.csv >one; grep -v '^#' third/chain-3.csv | cmp - one
    mini-stanc optimize m.stan --set x=2 --jacobian --init fit/chain-2.csv --save a
    echo 'parameters { real b; } model { b ~ std_normal(); }' >other.stan)sh");
  EXPECT_HAS(run("mini-stanc sample other.stan --init fit", 1), "none of this program's parameters");
}

}  // namespace
}  // namespace stanc
