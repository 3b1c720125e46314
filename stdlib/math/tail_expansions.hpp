// One tail of the gamma or the beta distribution on the log scale, with its derivative in the shapes.
#pragma once

#include "math/dual.hpp"
#include "math/special.hpp"

namespace stanc {

/// Whichever tail converges quickly. The other follows from it without cancellation.
struct TailExpansion {
  Tail tail;
  Dual log_probability;
  /// The log of the probability over the kernel, which keeps its digits where both logs are huge.
  double log_ratio;

  Dual log_tail(Tail wanted) const { return wanted == tail ? log_probability : log1m_exp(log_probability); }
  double log_ratio_of(Tail wanted) const {
    return log_ratio + (log_tail(wanted).value - log_probability.value);
  }
  Dual lower_log_odds() const { return log_tail(Tail::Lower) - log_tail(Tail::Upper); }
};

/// A gamma distribution of unit scale at x. Everything is positive and finite.
struct GammaPoint {
  Dual a;
  double x;

  /// log(x^a exp(-x) / Gamma(a))
  Dual log_kernel() const;
  TailExpansion expand() const;
};

/// x + w = 1. Both are kept, since the smaller has digits that the larger lacks.
template <class Number>
struct BetaArguments {
  Number a, b;
  ValueOf<Number> x, w;
  /// a w - b x
  Number gap;
};

/// A beta distribution at x.
class BetaPoint {
 public:
  /// Everything is positive and finite, and only the ratio of the weights counts.
  BetaPoint(Dual a, Dual b, double x_weight, double w_weight);

  /// log(x^a w^b / B(a, b))
  Dual log_kernel() const;
  TailExpansion expand() const;
  /// The derivative of log_kernel() in log(x / w).
  double kernel_slope() const { return at_.gap.value; }

 private:
  BetaArguments<Dual> at_;
};

// The same for several points side by side. They must be ordinary: such that the series and the fractions
// serve, and that nothing overflows.

struct GammaPoints {
  static packs::Mask are_ordinary(packs::Pack a, packs::Pack x);

  PackDual a;
  packs::Pack x;

  PackDual log_kernel() const;
  PackDual lower_log_odds() const;
};

class BetaPoints {
 public:
  static packs::Mask are_ordinary(packs::Pack a, packs::Pack b, packs::Pack x_weight, packs::Pack w_weight);

  BetaPoints(PackDual a, PackDual b, packs::Pack x_weight, packs::Pack w_weight);

  PackDual log_kernel() const;
  PackDual lower_log_odds() const;

 private:
  BetaArguments<PackDual> at_;
};

}  // namespace stanc
