// A log density with its ints summed out, and the means to draw them again.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "discrete/order.hpp"
#include "tape/tape.hpp"

namespace stanc::discrete {

struct Table;

/// Copies of these nodes, which read no int, as a recording of the continuous inputs alone.
Recording continuous_part(const Graph& graph, const Ints& ints, Reals nodes);

class SummedDensity {
 public:
  /// The one output of `joint` is a log density. Throws TooManyValues and ErrorAtValue.
  SummedDensity(Recording joint, Ints ints);
  ~SummedDensity();

  /// Its inputs are the continuous ones.
  Recording log_density() const;
  std::vector<Step> order() const;

 private:
  friend class IntSampler;

  Recording joint_;
  Ints ints_;
  Real total_;
  /// The checked nodes and blocks that read no int.
  std::vector<Real> checked_;
  std::vector<Table> tables_;
};

/// Draws all ints together, given the continuous inputs, from the last table back to the first. A copy has
/// memory of its own, for another thread.
class IntSampler {
 public:
  IntSampler(const SummedDensity& density, const TapeOptions& options);

  /// False if no values are possible at this point. Then some are given all the same.
  bool draw(Doubles point, Rng& rng, MutableDoubles values);

 private:
  struct Plan {
    Ints ints;
    std::vector<Step> steps;
    Tape tape;
  };

  std::shared_ptr<const Plan> plan_;
  Workspace workspace_;
  std::vector<double> log_weights_;
};

}  // namespace stanc::discrete
