// Times the gradient of a CmdStan model. bench.py has CmdStan's make link this in place of CmdStan's main.
//
// Usage: PROGRAM DATA POINT_COUNT SECONDS
// Prints JSON: the random points that it chose, their gradients, and the time of one gradient.
#include <chrono>
#include <cmath>
#include <fstream>
#include <iostream>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include <stan/io/json/json_data.hpp>
#include <stan/model/log_prob_grad.hpp>
#include <stan/model/model_base.hpp>

stan::model::model_base& new_model(stan::io::var_context& data, unsigned int seed, std::ostream* messages);

namespace {

using Model = stan::model::model_base;
using Vectors = std::vector<Eigen::VectorXd>;

double evaluate(const Model& model, Eigen::VectorXd& point, Eigen::VectorXd& gradient) {
  return stan::model::log_prob_grad<true, true>(model, point, gradient);
}

/// Uniform on (-2, 2), as Stan starts its chains, and nearer to 0 after each point that the model rejects.
void choose_points(const Model& model, std::size_t count, Vectors& points, Vectors& gradients) {
  std::mt19937 engine(1);
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (double radius = 2; points.size() < count;) {
    if (radius < 1e-3) throw std::runtime_error("found no point with a finite gradient");
    Eigen::VectorXd point(model.num_params_r());
    for (double& x : point) x = radius * uniform(engine);
    Eigen::VectorXd gradient;
    bool is_finite = false;
    try {
      is_finite = std::isfinite(evaluate(model, point, gradient)) && gradient.allFinite();
    } catch (const std::domain_error&) {
      is_finite = false;
    }
    if (is_finite) {
      points.push_back(point);
      gradients.push_back(gradient);
    } else {
      radius *= 0.9;
    }
  }
}

double seconds_per_gradient(const Model& model, Vectors& points, double seconds) {
  using Clock = std::chrono::steady_clock;
  Eigen::VectorXd gradient;
  const Clock::time_point start = Clock::now();
  std::chrono::duration<double> elapsed{};
  std::size_t rounds = 0;
  // The clock is read ever less often, so that it costs a small model nothing.
  for (; elapsed.count() < seconds; elapsed = Clock::now() - start) {
    for (const std::size_t last = rounds + 1 + rounds / 8; rounds < last; ++rounds) {
      for (Eigen::VectorXd& point : points) evaluate(model, point, gradient);
    }
  }
  return rounds == 0 ? 0 : elapsed.count() / static_cast<double>(rounds * points.size());
}

void print_list(const Vectors& vectors) {
  const Eigen::IOFormat list(17, Eigen::DontAlignCols, "", ",", "", "", "[", "]");
  for (std::size_t k = 0; k < vectors.size(); ++k)
    std::cout << (k == 0 ? "[" : ",") << vectors[k].format(list);
  std::cout << "]";
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("expected DATA POINT_COUNT SECONDS");
  std::ifstream file(argv[1]);
  stan::json::json_data data(file);
  const Model& model = new_model(data, 1, &std::cerr);
  Vectors points;
  Vectors gradients;
  choose_points(model, std::stoul(argv[2]), points, gradients);
  std::cout << "{\"points\":";
  print_list(points);
  std::cout << ",\"gradients\":";
  print_list(gradients);
  std::cout << ",\"ns_per_gradient\":" << 1e9 * seconds_per_gradient(model, points, std::stod(argv[3]))
            << "}\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
