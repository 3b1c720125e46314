#include "workflow/laws/variate_map.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "math/special.hpp"

namespace stanc::laws {
namespace {

/// shift + scale * core
struct Affine {
  Real shift, scale, core;
};

/// Goes as far towards y as the steps are linear.
Affine peel_affine(TermAlgebra& terms, Real x, Elements y) {
  Affine form{0.0, 1.0, x};
  const auto reads = [&](Real node) { return terms.reads(node, y); };
  while (!terms.holds(form.core, Op::Input)) {
    std::vector<Summand> rest = terms.summands(form.core);
    const auto varying = std::ranges::partition(rest, std::not_fn(reads), &Summand::term);
    if (varying.size() != 1) break;
    const Summand own = rest.back();
    rest.pop_back();
    if (!rest.empty()) form.shift += form.scale * sum_of(rest);
    form = {form.shift, form.scale * own.coefficient, own.term};

    const bool is_product = terms.holds(form.core, Op::Mul);
    if (!is_product && !terms.holds(form.core, Op::Div)) break;
    std::vector<Real> parts = terms.operands(form.core);
    if (is_product && reads(parts[1])) std::swap(parts[0], parts[1]);
    if (reads(parts[1])) break;
    form = {form.shift, is_product ? form.scale * parts[1] : form.scale / parts[1], parts[0]};
  }
  return form;
}

/// The p of p / (1 - p).
std::optional<Real> odds_of(const TermAlgebra& terms, Real x) {
  if (!terms.holds(x, Op::Div)) return std::nullopt;
  const std::vector<Real> ratio = terms.operands(x);
  if (!terms.holds(ratio[1], Op::Sub)) return std::nullopt;
  const std::vector<Real> complement = terms.operands(ratio[1]);
  return complement[0].is(1) && complement[1].bits() == ratio[0].bits() ? std::optional(ratio[0])
                                                                        : std::nullopt;
}

}  // namespace

double VariateMap::invert_link(double value) const {
  if (link == Link::Identity) return value;
  return ((link == Link::Log ? exp(Real(value)) : inv_logit(value)).constant() - inner_shift) / inner_scale;
}

double VariateMap::log_link_slope(double value) const {
  if (link == Link::Identity) return 0;
  const Real log_slope_of_inverse = link == Link::Log ? value : log_inv_logit(value) + log1m_inv_logit(value);
  return std::log(std::abs(inner_scale)) - log_slope_of_inverse.constant();
}

std::optional<VariateMap> find_variate_map(TermAlgebra& terms, Real variate, NodeId y) {
  const auto is_y = [&](Real x) { return !x.is_constant() && x.node() == y; };
  if (is_y(variate)) return VariateMap{};
  if (!terms.reads(variate, {&y, 1})) return std::nullopt;
  const Affine outer = peel_affine(terms, variate, {&y, 1});
  if (outer.scale.is(0)) return std::nullopt;
  if (is_y(outer.core)) return VariateMap{outer.shift, outer.scale};

  const bool adds_one = terms.holds(outer.core, Op::Log1p);
  if (!adds_one && !terms.holds(outer.core, Op::Log)) return std::nullopt;
  const Real argument = terms.operands(outer.core).front();
  const std::optional<Real> probability = adds_one ? std::nullopt : odds_of(terms, argument);
  const Affine inner = peel_affine(terms, probability.value_or(argument), {&y, 1});
  if (!is_y(inner.core) || !inner.shift.is_constant() || !inner.scale.is_constant() || inner.scale.is(0))
    return std::nullopt;
  return VariateMap{outer.shift, outer.scale, probability ? VariateMap::Link::Logit : VariateMap::Link::Log,
                    inner.shift.constant() + (adds_one ? 1 : 0), inner.scale.constant()};
}

}  // namespace stanc::laws
