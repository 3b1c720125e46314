// mini-stanc log-prob: the log density, its gradient and the outputs at given points, as JSON.
#include <chrono>
#include <cmath>

#include <fmt/format.h>

#include "cli/model_loader.hpp"
#include "cli/run_options.hpp"
#include "graph/errors.hpp"
#include "io/data_set.hpp"
#include "io/file.hpp"
#include "io/text.hpp"
#include "parallel/threads.hpp"

namespace stanc {
namespace {

using Point = std::vector<double>;

std::vector<Point> read_points(const std::string& path, std::size_t dimension) {
  const std::string text = fmt::format(R"({{"points": {}}})", without_byte_order_mark(read_file(path)));
  const DataSet file = DataSet::from_json(text, path);
  const Shape& given = file.find("points")->value.shape();
  const int count = given.rank() > 0 ? given[0] : 1;
  const Value table = file.read("points", {Kind::Real, {count, static_cast<int>(dimension)}});
  std::vector<Point> points;
  for (int k = 0; k < count; ++k) {
    const Doubles row = as_doubles(table.reals()).subspan(k * dimension, dimension);
    points.emplace_back(row.begin(), row.end());
  }
  return points;
}

/// Cycles through the points, and reads the clock seldom enough not to count it.
double nanoseconds_per_gradient(LogDensity& density, const std::vector<Point>& points, double seconds) {
  using Clock = std::chrono::steady_clock;
  const auto rounds = static_cast<std::size_t>(1 + 1e4 / density.cost());
  Point gradient(points.front().size());
  const Clock::time_point start = Clock::now();
  std::chrono::duration<double> elapsed{};
  std::size_t count = 0;
  for (; count == 0 || elapsed.count() < seconds; elapsed = Clock::now() - start) {
    for (std::size_t round = 0; round < rounds; ++round, count += points.size()) {
      for (const Point& point : points) density.gradient(point, gradient, nullptr);
    }
  }
  return 1e9 * elapsed.count() / static_cast<double>(count);
}

class LogProbCommand : public Command {
 public:
  std::vector<Option> options() override {
    return loader_.options({
        {"--points", &points_path_, "A JSON list of unconstrained points", "FILE", true},
        {"--time", &seconds_, "Also time gradients at those points for this long", "SECONDS", false, 0},
        threads_option(&threads_),
    });
  }
  std::vector<std::string> examples() const override {
    return {"log-prob model.stan --data data.json --points points.json"};
  }

  int run() override {
    with_threads(threads_.value_or(available_threads()), [this] { evaluate(); });
    return 0;
  }

 private:
  void evaluate() {
    loader_.set_default_seed(0);
    const std::unique_ptr<CompiledModel> model = loader_.load();
    const std::vector<Point> points = read_points(points_path_, model->dimension());
    const std::unique_ptr<LogDensity> density = model->log_density(true);
    const std::unique_ptr<OutputWriter> writer = model->output_writer();
    Rng rng(loader_.seed());

    std::vector<std::string> names;
    for (const std::string& name : model->columns()) names.push_back(json_text(name));
    std::vector<std::string> answers;
    for (const Point& point : points) answers.push_back(answer(*model, *density, *writer, point, rng));
    std::string json =
        fmt::format(R"("names": [{}], "points": [{}])", fmt::join(names, ", "), fmt::join(answers, ", "));
    if (seconds_ && !points.empty())
      json += R"(, "ns_per_gradient": )" + json_number(nanoseconds_per_gradient(*density, points, *seconds_));
    fmt::print("{{{}}}\n", json);
  }

  std::string answer(const Model& model, LogDensity& density, OutputWriter& writer, const Point& point,
                     Rng& rng) {
    std::string printed;
    Point gradient(point.size());
    double lp = -INFINITY;
    try {
      lp = density.gradient(point, gradient, &printed);
    } catch (const EvaluationError&) {
      // What would stop a sampler is here one point's answer, and explained below like a rejection.
    }
    std::string json = R"({"lp": )" + json_number(lp);
    try {
      if (lp == -INFINITY) throw Rejection(model.explain_rejection(point));
      json += R"(, "gradient": )" + json_numbers(gradient);
      std::vector<double> values(model.columns().size());
      writer.write(point, values, {&rng, &printed});
      json += R"(, "values": )" + json_numbers(values);
    } catch (const EvaluationError& error) {
      json += R"(, "error": )" + json_text(error.what());
    }
    loader_.print(printed);
    return json + '}';
  }

  ModelLoader loader_;
  std::string points_path_;
  std::optional<double> seconds_;
  std::optional<int> threads_;
};

}  // namespace

std::unique_ptr<Command> make_log_prob_command() { return std::make_unique<LogProbCommand>(); }

}  // namespace stanc
