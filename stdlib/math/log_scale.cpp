#include <cmath>

#include "graph/bulk.hpp"
#include "graph/op.hpp"
#include "graph/pack_math.hpp"
#include "graph/primitive.hpp"
#include "math/element_loops.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

using packs::Pack;

// Maechler (2012), "Accurately computing log(1 - exp(-|a|))".
double evaluate_log1m_exp(const double* x) {
  return x[0] > -std::numbers::ln2 ? std::log(-std::expm1(x[0])) : std::log1p(-std::exp(x[0]));
}

Pack log1m_exp_of_pack(Pack x) {
  const packs::Mask is_near_zero = x > -std::numbers::ln2;
  const auto [power, less_one] = packs::exponential(packs::min(packs::broadcast(1), x));
  const Pack rest = is_near_zero ? -less_one : 1 - power;
  // The second term restores what rounding 1 - exp(x) lost.
  return packs::log(rest) + (is_near_zero ? Pack{} : (1 - rest) - power);
}

constexpr Primitive kLog1mExp{"log1m_exp", evaluate_log1m_exp,
                              [](std::size_t, Reals x, Real y) { return -exp(x[0] - y); },
                              packs::unary_lanes<log1m_exp_of_pack>};

}  // namespace

Real largest_term(Reals x) {
  if (x.size() >= bulk::kRun && all_constant(x)) return bulk::largest(as_doubles(x));
  const std::size_t half = x.size() / 2;
  return half == 0 ? x.front() : larger(largest_term(x.first(half)), largest_term(x.subspan(half)));
}

Real log1m(Real x) { return log1p(-x); }

Real log1m_exp(Real x) { return call(kLog1mExp, {x}); }

Real logit(Real p) { return log(p / (1 - p)); }
Real log_inv_logit(Real x) { return -log1p_exp(-x); }
Real log1m_inv_logit(Real x) { return -log1p_exp(x); }

Real log_diff_exp(Real a, Real b) { return select(equal(b, -kInfinity), a, a + log1m_exp(b - a)); }

Real log_inv_logit_diff(Real a, Real b) { return log_inv_logit(a) + log1m_inv_logit(b) + log1m_exp(b - a); }

Real lmultiply(Real x, Real y) {
  if (x.is(0)) return 0;
  const bool may_both_vanish = !x.is_constant() && (y.is(0) || !y.is_constant());
  return may_both_vanish ? select(logical_or(x, y), x * log(y), 0) : x * log(y);
}

// The selects keep the log's infinite slope at 0 from meeting that component's adjoint of 0.
Real log_mix(Real theta, Real a, Real b) {
  return log_sum_exp(select(theta, log(theta), -kInfinity) + a,
                     select(1 - theta, log1m(theta), -kInfinity) + b);
}

Real log_mix(Reals proportions, Reals log_densities) {
  std::vector<Real> components(proportions.size());
  for (std::size_t k = 0; k < components.size(); ++k)
    components[k] = select(proportions[k], log(proportions[k]), -kInfinity) + log_densities[k];
  return log_sum_exp(components);
}

std::vector<Real> log_softmax(Reals x) {
  std::vector<Real> result(x.size());
  if (x.empty()) return result;
  // A common offset is taken out first, or the normaliser would be rounded to its size.
  const Real offset = largest_term(x);
  map_elements(binary<(operator-)>, {x, {&offset, 1}}, result);
  std::vector<Real> weights = result;
  for (Real& weight : weights) weight = exp(weight);
  const Real normaliser = log(sum(weights));
  map_elements(binary<(operator-)>, {result, {&normaliser, 1}}, result);
  return result;
}

std::vector<Real> softmax(Reals x) {
  std::vector<Real> result = log_softmax(x);
  for (Real& element : result) element = exp(element);
  return result;
}

}  // namespace stanc
