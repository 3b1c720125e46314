#include "inference/peak.hpp"

#include <algorithm>

#include "graph/errors.hpp"
#include "inference/approximate/lbfgs.hpp"

namespace stanc {

bool Peak::is_negligible_beside(const Peak& other) const {
  const double margin = 15 + static_cast<double>(foot.size());
  return std::min(other.height - height, other.log_mass - log_mass) > margin;
}

std::optional<Peak> find_peak(const Model& model, Doubles start) {
  constexpr int kMostSteps = 200;
  const Objective objective = objective_of(model, true, {});
  try {
    Lbfgs climber(objective, to_vector(start), {.iterations = kMostSteps, .tolerance = 1e-4});
    const Eigen::VectorXd foot =
        climb(climber, 2.0 * static_cast<double>(start.size() + 2), kMostSteps).point;
    const double height = climber.current().value;
    return Peak{height,
                height + 0.5 * climber.diagonal().array().log().sum(),
                {foot.begin(), foot.end()},
                climber.status() == OptimiserStatus::Converged};
  } catch (const EvaluationError&) {
    // A line search goes where no chain may. One that does meets the error itself.
    return std::nullopt;
  }
}

}  // namespace stanc
