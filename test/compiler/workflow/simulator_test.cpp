// Outcomes for data that lack them, and for data that were not fitted.
#include "workflow/simulator.hpp"

#include "compiler/eval/compiled.hpp"
#include "compiler/workflow/distributed.hpp"

namespace stanc {
namespace {

constexpr const char* kFitted = R"({"N": 3, "x": [1, 2, 6], "y": [2, 4, 6]})";
constexpr const char* kNew = R"({"N": 2, "x": [10, 20]})";

/// The last column at b = 1. With a scale of 1e-9, that is its location.
double predicted(const std::string& transformed, const std::string& model, const std::string& json = kNew,
                 const std::string& column = "y.2") {
  const DataSet fitted = DataSet::from_json(kFitted);
  const Simulator simulator(checked_program("data { int N; vector[N] x; vector[N] y; }\ntransformed data {" +
                                            transformed + "}\nparameters { real b; }\nmodel {" + model + "}"),
                            DataSet::from_json(json), {.fitted = &fitted});
  Numbers replicates(simulator.replicator().elements().size());
  Rng rng(1);
  Replicator::Drawer(simulator.replicator()).draw(Numbers{1}, rng, replicates);
  const std::vector<std::string> columns = simulator.columns();
  return simulator.column_values(replicates).at(std::ranges::find(columns, column) - columns.begin());
}

std::string refusal(const std::string& transformed, const std::string& model,
                    const std::string& json = kNew) try {
  return "gave " + std::to_string(predicted(transformed, model, json));
} catch (const factors::Underivable& error) {
  return error.what();
}

TEST(Prediction, KeepsTheFittedCentresAndScales) {
  const std::string model = "y ~ normal(b * z, 1e-9);";
  EXPECT_NEAR(predicted("vector[N] z = x;", model), 20, 1e-6);
  EXPECT_NEAR(predicted("vector[N] z = (x - mean(x)) / max(x);", model), 17.0 / 6, 1e-6);
  EXPECT_NEAR(predicted("vector[N] z; for (n in 1:N) z[n] = x[n] - mean(x);", model), 17, 1e-6);
  EXPECT_NEAR(predicted("matrix[N, 2] X = append_col(x, 2 * x); for (k in 1:2) X[, k] -= mean(X[, k]);"
                        "vector[N] z = X[, 1] + X[, 2];",
                        model),
              51, 1e-6);
  EXPECT_NEAR(predicted("vector[N] z = x - mean(x);", model, R"({"N": 1, "x": [10]})", "y.1"), 7, 1e-6);
  // A summary of one row belongs to that row.
  EXPECT_NEAR(predicted("vector[N] z; for (n in 1:N) z[n] = mean([x[n], 0]);", model), 10, 1e-6);
}

TEST(Prediction, KeepsACentreThroughALongLoop) {
  std::string json = R"({"N": 5000, "x": [0)";
  for (int n = 2; n <= 5000; ++n) json += ",20";
  EXPECT_NEAR(predicted("vector[N] z; for (n in 1:N) z[n] = x[n] - mean(x);", "y ~ normal(b * z, 1e-9);",
                        json + "]}", "y.5000"),
              17, 1e-6);
}

TEST(Prediction, IsOnTheScaleOfTheData) {
  EXPECT_NEAR(predicted("vector[N] z = log(y);", "z ~ normal(b * x / 10, 1e-9);"), std::exp(2), 1e-6);
  EXPECT_NEAR(predicted("vector[N] z = (y - mean(y)) / sd(y);", "z ~ normal(b * x, 1e-9);"), 44, 1e-6);
  EXPECT_NEAR(predicted("real s = sd(y);", "y ~ normal(b * s * x, 1e-9);"), 40, 1e-6);
}

TEST(Prediction, RefusesWhatNewDataWouldChange) {
  const std::string model = "y ~ normal(b * z, 1);";
  EXPECT_MENTIONS(refusal("vector[N] z = x - sum(x) / N;", model), "z is computed across the rows");
  EXPECT_MENTIONS(refusal("real m = 0; for (n in 1:N) m += x[n]; vector[N] z = x - m;", model),
                  "z is computed across");
  EXPECT_MENTIONS(refusal("vector[N] z = x - x[1];", model), "z is computed across");
  EXPECT_MENTIONS(refusal("vector[N] z = x / N;", model), "z is computed across");
  EXPECT_MENTIONS(refusal("vector[N] z = qr_thin_Q(to_matrix(x))[, 1];", model), "z is computed across");
  EXPECT_MENTIONS(refusal("vector[N] z = x / max(to_int(to_array_1d(x)));", model), "z is computed across");
  EXPECT_MENTIONS(
      refusal("array[N] int z; for (n in 1:N) z[n] = x[n] > sum(x) / N;", "y ~ normal(b * to_vector(z), 1);"),
      "z is computed across");
  EXPECT_MENTIONS(refusal("vector[N] z; for (n in 1:N) z[n] = x[n] > sum(x) / N ? 1 : 0;", model),
                  "several rows");
  EXPECT_MENTIONS(refusal("", "y ~ normal(b * (x - mean(x)), 1);"), "mean(x)");
  EXPECT_MENTIONS(refusal("", "for (n in 1:N) y[n] ~ normal(x[n] > mean(x) ? b : 0, 1);"), "several rows");
  EXPECT_MENTIONS(refusal("", "y ~ normal(b * x - mean(b * x), 1);"), "several rows");
}

TEST(Prediction, NeverDependsOnAPlaceholder) {
  EXPECT_MENTIONS(refusal("", "y[2:N] ~ normal(b * y[1:N - 1], 1);"), "depend on the value of y[1]");
  EXPECT_NEAR(
      predicted("", "y[2:N] ~ normal(b * y[1:N - 1], 1e-9);", R"({"N": 2, "x": [1, 2], "y": [7, 0]})"), 7,
      1e-6);
  EXPECT_NEAR(predicted("", "y[1] ~ normal(5, 1e-9); y[2:N] ~ normal(b + y[1:N - 1], 1e-9);"), 6, 1e-6);
  EXPECT_MENTIONS(refusal("vector[N] lag = append_row(0, y[1:N - 1]);", "y ~ normal(b * lag, 1);"), "lag ");
  EXPECT_MENTIONS(refusal("", "y ~ normal(b, 1); x ~ normal(b, 1) T[, 99]; b ~ normal(0, 1);", R"({"N": 2})"),
                  "gave");
}

}  // namespace
}  // namespace stanc
