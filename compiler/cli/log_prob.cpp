// mini-stanc log-prob: the log density, its gradient and the outputs at given points, as JSON.
#include <chrono>
#include <cmath>
#include <cstdio>

#include <fmt/format.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include "cli/model_loader.hpp"
#include "cli/run_options.hpp"
#include "graph/errors.hpp"
#include "graph/threads.hpp"
#include "io/data_set.hpp"
#include "io/file.hpp"

namespace stanc {
namespace {

using Point = std::vector<double>;
using JsonWriter = rapidjson::Writer<rapidjson::StringBuffer>;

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

void write_number(JsonWriter& json, double x) {
  std::isfinite(x) ? json.Double(x) : json.String(std::isnan(x) ? "NaN" : x > 0 ? "Inf" : "-Inf");
}

void write_numbers(JsonWriter& json, const char* key, Doubles numbers) {
  json.Key(key);
  json.StartArray();
  for (const double x : numbers) write_number(json, x);
  json.EndArray();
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

    rapidjson::StringBuffer text;
    JsonWriter json(text);
    json.StartObject();
    json.Key("names");
    json.StartArray();
    for (const std::string& name : model->columns()) json.String(name.c_str());
    json.EndArray();
    json.Key("points");
    json.StartArray();
    for (const Point& point : points) answer(json, *model, *density, *writer, point, rng);
    json.EndArray();
    if (seconds_ && !points.empty()) {
      json.Key("ns_per_gradient");
      json.Double(nanoseconds_per_gradient(*density, points, *seconds_));
    }
    json.EndObject();
    fmt::print("{}\n", text.GetString());
  }

  void answer(JsonWriter& json, const Model& model, LogDensity& density, OutputWriter& writer,
              const Point& point, Rng& rng) {
    std::string printed;
    Point gradient(point.size());
    double lp = -INFINITY;
    try {
      lp = density.gradient(point, gradient, &printed);
    } catch (const EvaluationError&) {
      // What would stop a sampler is here one point's answer, and explained below like a rejection.
    }
    json.StartObject();
    json.Key("lp");
    write_number(json, lp);
    try {
      if (lp == -INFINITY) throw Rejection(model.explain_rejection(point));
      write_numbers(json, "gradient", gradient);
      std::vector<double> values(model.columns().size());
      writer.write(point, values, {&rng, &printed});
      write_numbers(json, "values", values);
    } catch (const EvaluationError& error) {
      json.Key("error");
      json.String(error.what());
    }
    json.EndObject();
    loader_.print(printed);
  }

  ModelLoader loader_;
  std::string points_path_;
  std::optional<double> seconds_;
  std::optional<int> threads_;
};

}  // namespace

std::unique_ptr<Command> make_log_prob_command() { return std::make_unique<LogProbCommand>(); }

}  // namespace stanc
