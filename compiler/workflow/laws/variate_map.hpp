// A variate that is an invertible function of one element of the data, such as log(y) or y - mu.
#pragma once

#include <cstdint>
#include <optional>

#include "workflow/laws/term_algebra.hpp"

namespace stanc::laws {

/// variate = shift + scale * link(inner_shift + inner_scale * y). Each link takes every real value, so any
/// draw of the variate has a y.
struct VariateMap {
  enum class Link : std::uint8_t { Identity, Log, Logit };

  Real shift = 0.0, scale = 1.0;
  Link link = Link::Identity;
  double inner_shift = 0, inner_scale = 1;

  bool is_identity() const { return shift.is(0) && scale.is(1) && link == Link::Identity; }
  /// The y at which the link has this value.
  double invert_link(double value) const;
  /// The log of the link's slope in y there.
  double log_link_slope(double value) const;
};

/// Nothing if the variate is no such function of y. Its shift and scale do not read y.
std::optional<VariateMap> find_variate_map(TermAlgebra& terms, Real variate, NodeId y);

}  // namespace stanc::laws
