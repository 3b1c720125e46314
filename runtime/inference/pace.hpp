// How far a chain goes between draws, and how warmup chooses that.
#pragma once

#include "inference/metric_fit.hpp"
#include "inference/model.hpp"
#include "inference/window.hpp"

namespace stanc {

/// Plain data.
struct Pace {
  /// As in Stepping.
  double frequency = 0;
  /// The time of a trajectory, or 0 if each one runs until it turns.
  double duration = 0;
  /// For each draw.
  int transitions = 1;

  /// The step size, or the longest that is of use.
  double capped(double step_size) const;
};

/// The correlation from one draw to the next of the coordinate that mixes most slowly, less what chance
/// explains.
double slowest_correlation(const Model& model, const Window& draws);

/// The time in which the widest direction forgets its start, or 0 if the posterior is too far from a normal
/// for one time to suit all of it.
double choose_duration(const FitQuality& quality);

/// What warmup has counted.
struct Effort {
  /// Nanoseconds.
  double step;
  double steps_of_transition;
  double steps_of_warmup;
};

/// Counted nanoseconds.
struct DrawCosts {
  static DrawCosts of(const Model& model, Effort effort);

  double transition;
  /// All else that a run takes, for each of its draws.
  double rest;
};

/// The number of transitions that gives the most effective draws a second; or more, if R-hat would otherwise
/// warn of slow mixing alone and they take little time.
int choose_transitions(double correlation, DrawCosts costs);

}  // namespace stanc
