#pragma once

#include <limits>
#include <string>

namespace stanc {

/// How close an approximation came to the posterior. What was not measured is NaN.
struct Quality {
  static constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();
  static constexpr double kMostReliableK = 0.7;

  /// The worst case among the variables.
  struct Discrepancy {
    double size = kUnknown;
    std::string variable = {};
  };

  /// Against short runs of NUTS.
  struct Comparison {
    /// The distance between the means, in sds.
    Discrepancy mean_error = {};
    /// The approximation's sd over that of the chains.
    Discrepancy sd_ratio = {};
    /// The chains are a reference only if these two are low.
    double rhat = kUnknown;
    double divergent_share = kUnknown;
  };

  /// Of the importance ratios from it to the posterior.
  double pareto_k = kUnknown;
  /// How many of the draws tried had no density under the model.
  int rejected = 0;
  Comparison nuts = {};
};

}  // namespace stanc
