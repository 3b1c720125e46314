// A solution at every time, as a polynomial for each step that its integrator took.
#pragma once

#include <cstddef>
#include <vector>

#include "solvers/integrator.hpp"

namespace stanc::solvers {

class DenseSolution {
 public:
  void clear();
  /// The integrator's last step.
  void add_step(const System& system, Integrator& integrator, double from, double to);
  /// False if it has no steps, or more than there was room for.
  bool is_whole() const { return !steps_.empty() && !is_full_; }

  std::size_t step_count() const { return steps_.size(); }
  /// For each state, the largest magnitude in any column of z at the end of a step.
  Doubles largest() const { return largest_; }
  /// The first column of z. It is quick near the last time that was asked for.
  void read(double time, MutableDoubles state);
  /// Where the step began that lies `count` steps before this time's own; minus infinity if there is none.
  double steps_before(double time, std::size_t count);

 private:
  struct Step {
    double from, to;
  };

  void seek(double time);

  std::vector<Step> steps_;
  /// By step, then point, then state.
  std::vector<double> samples_;
  std::vector<double> largest_, z_;
  std::size_t present_ = 0;
  bool is_full_ = false;
};

}  // namespace stanc::solvers
