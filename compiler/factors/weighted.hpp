// Sums of a model's factors: to evaluate at draws, or to sample with some of them left out.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "factors/factors.hpp"
#include "graph/subgraph.hpp"
#include "tape/tape.hpp"

namespace stanc::factors {

/// Copies the marked nodes without their markers. Unless `jacobian`, what was added as one becomes 0.
Subgraph copy_marked(const Trace& trace, Reals inputs, const std::vector<bool>& marks, bool jacobian = true);

/// The traced log density at its own data, with its checks.
Recording whole_density(const Trace& trace, bool jacobian);

/// Copies nodes of a trace, with what they depend on, into the current recording, and returns their
/// counterparts. `inputs` has one for each of the graph's inputs. Markers are left out, and so are checks.
std::vector<Real> copy_nodes(const Trace& trace, Reals inputs, Reals nodes);

/// A tape from a point to the values of these nodes, at the trace's own data. It checks nothing.
Tape values_tape(const Trace& trace, Reals nodes);

/// A tape from a point to `count` sums of factors. `sum_of` gives the one that a factor belongs to, if any.
/// It checks nothing, so use it where the model has a density.
Tape sums_tape(const Factors& factors, std::size_t count,
               const std::function<std::optional<std::size_t>(const Factor&)>& sum_of);
/// From the unconstrained coordinates to the log likelihood of each of these sets of observations.
Tape likelihood_tape(const Factors& factors, std::span<const std::vector<std::size_t>> sets);

struct Weights {
  /// One for each observation. With 0, it no longer restricts the parameters either.
  std::vector<double> observations;
  /// In place of Trace::data_values(), unless empty. The trace must not be steered.
  std::vector<double> data = {};
};

/// Its inputs are those of the trace before the data.
Recording weighted_density(const Factors& factors, const Weights& weights, bool jacobian);

/// The model with its likelihood weighted. Its coordinates and columns are those of the whole model, and
/// generated quantities see the original data. It does not refer to `factors`.
std::unique_ptr<CompiledModel> reweigh(const Factors& factors, const Weights& weights);

}  // namespace stanc::factors
