// The distribution of some nodes of a trace, given the values of others.
#pragma once

#include <stdexcept>
#include <utility>
#include <vector>

#include "graph/rng.hpp"
#include "workflow/laws/node_values.hpp"

namespace stanc::laws {

/// The message is a clause that gives the reason. The caller adds what was to be drawn, and where.
class Undrawable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// How far the total probability of a term may be from 1.
inline constexpr double kMassTolerance = 1e-6;

class Law {
 public:
  explicit Law(std::vector<NodeId> variates) : variates_(std::move(variates)) {}
  virtual ~Law() = default;

  const std::vector<NodeId>& variates() const { return variates_; }
  /// The nodes whose values draw() reads.
  virtual std::vector<Real> arguments() const = 0;
  /// Fills one value for each variate, and leaves `values` as they were. It needs an ImmediateScope with the
  /// same `rng`. Throws Undrawable or Rejection.
  virtual void draw(NodeValues& values, Rng& rng, MutableDoubles results) const = 0;

 private:
  std::vector<NodeId> variates_;
};

}  // namespace stanc::laws
