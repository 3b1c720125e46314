#include "inference/approximate/objective.hpp"

#include <cmath>
#include <memory>
#include <string>

#include "parallel/heartbeat.hpp"

namespace stanc {

Objective objective_of(const Model& model, bool jacobian, const Listener& listener) {
  return [density = std::shared_ptr(model.log_density(jacobian)), print = listener.print](
             const Eigen::VectorXd& point, Eigen::VectorXd& gradient) mutable {
    gradient.resize(point.size());
    if (!point.allFinite()) return kUnusable;
    std::string printed;
    const double value =
        density->gradient(view(point), {gradient.data(), view(gradient).size()}, print ? &printed : nullptr);
    heartbeat::beat();
    if (!printed.empty() && !print(printed)) print = nullptr;
    return std::isfinite(value) && gradient.allFinite() ? value : kUnusable;
  };
}

Evaluation Evaluation::of(const Objective& objective, Eigen::VectorXd point) {
  Evaluation evaluation{std::move(point), {}, 0};
  evaluation.value = objective(evaluation.point, evaluation.gradient);
  return evaluation;
}

}  // namespace stanc
