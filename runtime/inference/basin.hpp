// A part of the posterior in which a chain stays, and how much mass it holds.
#pragma once

#include <cstddef>
#include <vector>

#include "inference/metric_fit.hpp"
#include "inference/window.hpp"

namespace stanc {

/// An interval for each of the model's coordinates, and last one for the log density.
struct Box {
  std::vector<double> lowest;
  std::vector<double> highest;

  void include(Doubles position, double log_density);
  bool overlaps(const Box& other) const;
};

/// Plain data.
struct Basin {
  /// Means and standard deviations, in the order of a Box.
  std::vector<double> centre;
  std::vector<double> spread;
  LogMass mass;

  /// Of draws in the model's coordinates.
  static Basin of(const Window& draws, LogMass mass);

  /// Whether it would get less than one draw of a default run, whatever the errors of the two masses.
  bool is_negligible_beside(const Basin& other) const;
  /// Whether it is likely to hold a thousandth of the other's mass, or more.
  bool could_rival(const Basin& other) const;

  /// Two standard deviations each way.
  Box core() const;
  /// The coordinate in which they overlap least.
  std::size_t most_different_coordinate(const Basin& other) const;
  /// Whether a point this high may be the top of this basin, or on the way there.
  bool holds_summit(Doubles position, double height) const;
};

}  // namespace stanc
