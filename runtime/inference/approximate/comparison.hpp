// Importance ratios see the posterior only where an approximation has draws. Markov chains go beyond: some
// start from its draws, and find the tails, ridges and funnels that it cut off; others start at random, and
// find modes.
#pragma once

#include <functional>

#include "inference/approximate/objective.hpp"

namespace stanc {

/// Makes an independent draw. Threads may call it at the same time.
using PointSource = std::function<void(Rng& rng, Eigen::VectorXd& point)>;

/// Adds the comparison with short runs of NUTS, unless the Pareto k already shows the approximation to be
/// poor or the program fails on the way.
Quality compare_with_nuts(Quality quality, const Model& model, const PointSource& approximation, Rng& rng,
                          const Listener& listener);

}  // namespace stanc
