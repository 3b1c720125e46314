// Where a log density's time goes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tape/tape.hpp"

namespace stanc {

struct StepProfile {
  std::string description;
  double nanoseconds;
  /// The site of each batch in the step. Known only if the tape was compiled with a log.
  std::vector<Site> sites;
};

/// Times each step alone, on the values at `point`.
std::vector<StepProfile> profile_steps(const Tape& tape, Doubles point);

/// The nanoseconds of one gradient at `point`, by site. The tape must have been compiled with a log, and
/// without splitting.
std::map<Site, double> profile_sites(const Tape& tape, Doubles point);

/// Times whole gradients for about `seconds`, and gives the fastest round's mean in nanoseconds.
double time_gradient(const Tape& tape, Doubles point, double seconds);

}  // namespace stanc
