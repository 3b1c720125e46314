// The places at which a solver must not trust its samples of a function, as read from the function's
// recording.
//
// The function's inputs are the solver's variable (t or x), any states, and parameters. Each place is where a
// *level*, a node of the recording, crosses zero or a whole number. At a *switch* the function may jump or
// have a kink. At a *landmark* it is smooth, but may have a peak or a ramp so narrow that samples would miss
// it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "solvers/outline.hpp"

namespace stanc::solvers {

struct Level {
  enum class Kind : std::uint8_t {
    Sign,   ///< A switch at zero: a comparison, abs.
    Whole,  ///< A switch at each whole number: floor, round, fmod.
    Zero,   ///< A landmark at zero, on no known scale.
    Ramp,   ///< The argument of a sigmoid, whose width is 1 / slope.
    Peak,   ///< The slope of an exponent. The peak's width is 1 / sqrt(curvature).
    Phase,  ///< A landmark at each whole number: the quarter turns of a sine.
  };

  Kind kind;
  bool reads_state;
  /// Not linear in the variable between other switches, so it may cross and cross back.
  bool is_curved;
  /// It depends on other switches.
  bool is_pieced;
  /// It depends on something periodic, and may cross without end.
  bool repeats;
  /// The function may take another path beyond it.
  bool steers;
  /// The switching operation, if other levels depend on it; or else a constant.
  Real operation;

  bool is_switch() const { return kind <= Kind::Whole; }
  bool counts() const { return kind == Kind::Whole || kind == Kind::Phase; }
};

/// What the function's regions that read no state are certain to yield from one cut to the next. Unless it is
/// None, the function's straight nodes (see motion.hpp) are indeed so.
enum class Steadiness : std::uint8_t { None, Lines, Constants };

/// Of a function between two cuts.
struct Character {
  Steadiness steadiness = Steadiness::None;
  /// The variable passes through a block, in which peaks cannot be seen.
  bool is_opaque = false;
  /// See steepness.hpp. Null without states, or if no part of the function is a curve in the variable alone.
  std::shared_ptr<const Recording> steepness;
};

struct Switches {
  /// Has the function's inputs, an output for each level, and no checks.
  Recording recording;
  std::vector<Level> levels;
  /// Whether the levels, or which levels there are, depend on each input.
  std::vector<bool> reads;
  /// Which levels there are changes only where one that steers does.
  bool is_steered_steadily;
  Character character;

  /// With just these levels.
  Switches only(const std::vector<std::size_t>& kept) const;
};

/// The path's decisions count as results.
Switches find_switches(Path path, std::size_t state_count);

}  // namespace stanc::solvers
