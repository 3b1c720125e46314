#include "math/special.hpp"

namespace stanc {

Real log1m(Real x) { return log1p(-x); }

// Maechler (2012), "Accurately computing log(1 - exp(-|a|))".
Real log1m_exp(Real x) { return select(x > -std::numbers::ln2, log(-expm1(x)), log1p(-exp(x))); }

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

Real log_mix(Real theta, Real a, Real b) { return log_sum_exp(log(theta) + a, log1m(theta) + b); }

std::vector<Real> log_softmax(Reals x) {
  std::vector<Real> result(x.begin(), x.end());
  if (x.empty()) return result;
  const Real normaliser = log_sum_exp(x);
  for (Real& element : result) element -= normaliser;
  return result;
}

std::vector<Real> softmax(Reals x) {
  std::vector<Real> result = log_softmax(x);
  for (Real& element : result) element = exp(element);
  return result;
}

}  // namespace stanc
