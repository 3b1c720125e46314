// The log likelihood of each observation or group, computed from the factors when it is needed.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "factors/factors.hpp"
#include "io/draws.hpp"
#include "tape/tape.hpp"
#include "workflow/posterior_points.hpp"

namespace stanc {

/// A data variable that gives each observation a label.
struct Grouping {
  std::string name = {};
  std::vector<double> labels = {};
  /// Unless empty, the texts that the labels 0, 1, ... stand for.
  std::vector<std::string> texts = {};
};

/// Its entries are the observations, in their order, or the groups, in the order of their labels. It refers
/// to the factors and the points. Threads may share it.
class Pointwise {
 public:
  /// Throws Underivable if there are fewer than two observations or the factors do not sum to the model's log
  /// density, and std::invalid_argument if the labels do not suit the observations.
  Pointwise(const factors::Factors& factors, const PosteriorPoints& points, const Grouping& grouping = {});

  const factors::Factors& factors() const { return factors_; }
  const PosteriorPoints& points() const { return points_; }
  /// Empty without groups.
  const std::string& group() const { return group_; }

  std::size_t size() const { return group_.empty() ? factors_.observations.size() : groups_.size(); }
  /// 0, 1, ...
  std::vector<std::size_t> all() const;
  /// "y[3]", or "site = 2".
  const std::string& name(std::size_t entry) const;
  /// The observations of all these entries.
  std::vector<std::size_t> observations_of(std::span<const std::size_t> entries) const;

  /// From a point where the model has a density to the log likelihoods of these entries.
  Tape tape(std::span<const std::size_t> entries) const;

  /// One entry at each of points().
  std::vector<double> at_draws(std::size_t entry) const;

  /// `block` has a column for each of a run of the entries, from position `first` among them.
  using BlockVisitor = std::function<void(std::size_t first, Draws& block)>;
  /// Computes the entries at any points, as many at a time as fit in a fixed amount of memory.
  void for_each_block(std::span<const std::size_t> entries, const PosteriorPoints& points, int threads,
                      const BlockVisitor& visit) const;

 private:
  struct Group {
    std::string name;
    std::vector<std::size_t> observations;
  };

  const factors::Factors& factors_;
  const PosteriorPoints& points_;
  std::string group_;
  std::vector<Group> groups_;
};

/// Up to `count` positions among `draws` draws, evenly spread.
std::vector<std::size_t> spread_draws(std::size_t draws, std::size_t count);

}  // namespace stanc
