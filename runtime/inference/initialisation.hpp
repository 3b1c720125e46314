// Finding a point at which to start.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/rng.hpp"
#include "inference/model.hpp"

namespace stanc {

struct InitSettings {
  static constexpr double kDefaultRadius = 2;

  /// Coordinates are uniform from -radius to radius. If there is none it is kDefaultRadius, and other scales
  /// are searched when that gives no start, or a hopeless one.
  std::optional<double> radius = {};
  /// Values for some or all parameters; may be null.
  std::shared_ptr<const DataSet> values = {};
  /// Whether to go on from there to a draw of Pathfinder's approximation.
  bool pathfinder = false;
  /// How many points to try at the first radius.
  int tries = 100;
};

/// Unconstrained coordinates at which the log density and its gradient are finite. Throws EvaluationError,
/// saying why the points tried had none. What the program prints is appended to `printed`, if not null.
std::vector<double> find_start(const Model& model, LogDensity& density, const InitSettings& settings,
                               Rng& rng, std::string* printed = nullptr);
/// A start for each of `settings`, with the Jacobian. If that fails, `print` first gets what the program
/// printed.
std::vector<std::vector<double>> find_starts(const Model& model, const std::vector<InitSettings>& settings,
                                             Rng& rng, const std::function<void(std::string_view)>& print);

}  // namespace stanc
