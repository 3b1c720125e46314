// A fixed quadrature rule, for integrands that fall smoothly from one end.
#pragma once

#include <cstddef>

#include <boost/math/quadrature/gauss.hpp>

namespace stanc {

/// An integrand is cut off where it has fallen by exp(-kNegligibleFall). The rule integrates that much decay,
/// whether exponential or Gaussian, to rounding.
inline constexpr double kNegligibleFall = 45;

/// The integral from `from` to `to`, of doubles or of Duals.
template <class Integrand>
auto gauss_rule(const Integrand& integrand, double from, double to) {
  using Rule = boost::math::quadrature::gauss<double, 30>;
  const double radius = 0.5 * (to - from);
  decltype(integrand(from)) total = 0;
  for (std::size_t k = 0; k < Rule::abscissa().size(); ++k) {
    const double offset = radius * Rule::abscissa()[k];
    const auto pair = integrand(from + (radius - offset)) + integrand(from + (radius + offset));
    total = total + Rule::weights()[k] * pair;
  }
  return radius * total;
}

}  // namespace stanc
