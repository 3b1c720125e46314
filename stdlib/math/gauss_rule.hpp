// A fixed quadrature rule, for integrands that fall smoothly from one end.
#pragma once

#include <cstddef>

#include <boost/math/quadrature/gauss.hpp>

#include "graph/packs.hpp"

namespace stanc {

/// An integrand is cut off where it has fallen by exp(-kNegligibleFall). The rule integrates that much decay,
/// whether exponential or Gaussian, to rounding.
inline constexpr double kNegligibleFall = 45;

using GaussRule = boost::math::quadrature::gauss<double, 30>;

/// The integral from `from` to `to`, of doubles or of Duals.
template <class Integrand>
auto gauss_rule(const Integrand& integrand, double from, double to) {
  const double radius = 0.5 * (to - from);
  decltype(integrand(from)) total = 0;
  for (std::size_t k = 0; k < GaussRule::abscissa().size(); ++k) {
    const double offset = radius * GaussRule::abscissa()[k];
    const auto pair = integrand(from + (radius - offset)) + integrand(from + (radius + offset));
    total = total + GaussRule::weights()[k] * pair;
  }
  return radius * total;
}

/// The same for a finite integrand that takes several points at once.
double gauss_rule_in_packs(const auto& integrand, double from, double to) {
  const double radius = 0.5 * (to - from);
  const std::size_t count = GaussRule::abscissa().size();
  packs::Pack total = {};
  for (std::size_t k = 0; k < count; k += packs::kWidth) {
    const packs::Pack offset = radius * packs::load_some(&GaussRule::abscissa()[k], count - k, 0);
    total += packs::load_some(&GaussRule::weights()[k], count - k, 0) *
             (integrand(from + (radius - offset)) + integrand(from + (radius + offset)));
  }
  return radius * packs::total(total);
}

}  // namespace stanc
