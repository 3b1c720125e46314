// The part of an ODE's function that is constant between switches, such as the search of a table, or is a
// line that takes a search to find. It need run only once or twice for each stretch.
#pragma once

#include <cmath>
#include <cstddef>
#include <optional>
#include <vector>

#include "solvers/switches.hpp"
#include "tape/tape.hpp"

namespace stanc::solvers {

/// A copy shares the tape and has its own memory.
class SteadyPart {
 public:
  /// Leaves the rest in `function`, with this part's outputs as further inputs. Nothing if it would not pay.
  /// Only among the `surveyed` nodes does a switch end a stretch.
  static std::optional<SteadyPart> take_from(Recording& function, std::size_t state_count,
                                             const std::vector<bool>& surveyed);

  std::size_t output_count() const { return tape_.output_count(); }
  double cost() const { return tape_.cost(); }

  /// Promises that the times will lie in a stretch with this steadiness, and that no parameter will change,
  /// until the next call.
  void hold(double first, double last, Steadiness steadiness);

  /// `values` holds the function's inputs, and then receives the outputs; it must keep them between calls. If
  /// a check fails, the result is false and the time is that of the failure.
  bool update(MutableDoubles values) { return has_constants_ || values[0] == time_ || move_to(values); }

 private:
  /// A time, and the lines' values at it.
  struct Anchor {
    double time = 0;
    std::vector<double> lines;
  };

  SteadyPart(Recording recording, std::size_t line_count, bool has_own_lines, bool reads_time_alone);

  bool run(MutableDoubles values, double time);
  bool recall_or_run(MutableDoubles values, double time);
  bool move_to(MutableDoubles values);
  bool set_anchors(MutableDoubles values);

  Tape tape_;
  Workspace workspace_;
  /// The lines are the last outputs.
  std::size_t line_count_;
  /// Some do not come from regions.
  bool has_own_lines_;
  bool reads_time_alone_;

  Steadiness steadiness_ = Steadiness::None;
  double first_ = 0, last_ = 0;
  /// For which the outputs were last set.
  double time_ = NAN;
  bool has_constants_ = false;
  Anchor early_, late_;
  std::vector<double> slopes_;
  /// If it reads the time alone: rows of a time and its outputs, in the order in which a solve asks for them.
  std::vector<double> rows_;
  std::size_t next_row_ = 0;
};

}  // namespace stanc::solvers
