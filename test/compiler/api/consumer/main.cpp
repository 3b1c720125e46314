// Another project's program. The posterior is beta(8, 4), whose mean is 2/3.
#include <cmath>
#include <cstdio>
#include <numeric>

#include <mini_stanc.hpp>

int main() {
  using namespace mini_stanc;
  const Model model = Model::from_text(
      "data { int y; } parameters { real<lower=0, upper=1> p; } model { y ~ binomial(10, p); }",
      Data::from_json(R"({"y": 7})"));
  const std::vector<double> draws = model.sample({.seed = 1}).column("p");
  const double mean = std::reduce(draws.begin(), draws.end()) / static_cast<double>(draws.size());
  std::printf("mean %.3f\n", mean);
  try {
    Model::from_text("no program");
  } catch (const Error&) {
    return std::abs(mean - 2.0 / 3) < 0.02 ? 0 : 1;
  }
  return 1;
}
