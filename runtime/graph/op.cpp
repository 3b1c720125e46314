// The value and the derivative of each operation, and the arithmetic on Real that records them.
#include "graph/op.hpp"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <vector>

#include "graph/adjoint_stack.hpp"
#include "graph/bulk.hpp"
#include "graph/lane_math.hpp"
#include "graph/ordered_sums.hpp"
#include "graph/recorder.hpp"

namespace stanc {
namespace {

using X = const double*;
using Index = std::size_t;

Real zero_partial(Index /*which*/, Reals /*x*/, Real /*result*/) { return 0.0; }

// Twice as fast as the C library's. The second term restores what rounding 1 + x lost.
double log1p_value(double x) {
  const double u = 1 + x;
  return u > 0 && u < INFINITY ? std::log(u) + (x - (u - 1)) / u : std::log(u);
}

double log1p_exp_value(double x) { return (x > 0 ? x : 0) + log1p_value(std::exp(-std::fabs(x))); }

// At a base of 0 both derivatives count as 0, as they do in Stan. So they do where the power has underflowed,
// which an infinite base or exponent can cause. The reciprocal of a subnormal base would overflow.
Real pow_partial(Index which, Reals x, Real y) {
  if (which == 1) return x[0].is(0) ? 0.0 : select(x[0], select(y, y * log(x[0]), 0.0), 0.0);
  return select(x[0], select(y, x[1] * (y / x[0]), 0.0), equal(x[1], 1.0));
}

constexpr Primitive kPow{"pow", [](X x) { return std::pow(x[0], x[1]); }, pow_partial, lanes::pow};

// In the order of Op.
constexpr std::array<Primitive, static_cast<std::size_t>(Op::Call)> kPrimitives = {{
    {"add", [](X x) { return x[0] + x[1]; }, [](Index, Reals, Real) { return Real(1.0); }},
    {"sub", [](X x) { return x[0] - x[1]; }, [](Index k, Reals, Real) { return Real(k == 0 ? 1.0 : -1.0); }},
    {"mul", [](X x) { return x[0] * x[1]; }, [](Index k, Reals x, Real) { return x[1 - k]; }},
    {"div", [](X x) { return x[0] / x[1]; },
     [](Index k, Reals x, Real y) { return k == 0 ? 1.0 / x[1] : -(y * (1.0 / x[1])); }},
    {"neg", [](X x) { return -x[0]; }, [](Index, Reals, Real) { return Real(-1.0); }},
    {"square", [](X x) { return x[0] * x[0]; }, [](Index, Reals x, Real) { return 2.0 * x[0]; }},
    // As in Stan, the slope at 0 counts as 0: an operand that has underflowed must not spoil the gradient.
    {"sqrt", [](X x) { return std::sqrt(x[0]); },
     [](Index, Reals, Real y) { return select(y, 0.5 * (1.0 / y), 0.0); }},
    {"abs", [](X x) { return std::fabs(x[0]); },
     [](Index, Reals x, Real y) { return select(x[0] < 0.0, -1.0, select(x[0] > 0.0, 1.0, y)); }},
    {"select", [](X x) { return x[0] != 0 ? x[1] : x[2]; },
     [](Index k, Reals x, Real) { return k == 0 ? Real(0.0) : select(x[0], k == 1, k == 2); }},
    {"floor", [](X x) { return std::floor(x[0]); }, zero_partial},
    {"trunc", [](X x) { return std::trunc(x[0]); }, zero_partial},
    {"less", [](X x) -> double { return x[0] < x[1]; }, zero_partial},
    {"less_equal", [](X x) -> double { return x[0] <= x[1]; }, zero_partial},
    {"equal", [](X x) -> double { return x[0] == x[1]; }, zero_partial},
    {"not_equal", [](X x) -> double { return x[0] != x[1]; }, zero_partial},
    {"larger", [](X x) { return x[0] > x[1] ? x[0] : x[1]; }, zero_partial},
    {"exp", [](X x) { return std::exp(x[0]); }, [](Index, Reals, Real y) { return y; }, lanes::exp},
    {"log", [](X x) { return std::log(x[0]); }, [](Index, Reals x, Real) { return 1.0 / x[0]; }, lanes::log},
    {"log1p", [](X x) { return log1p_value(x[0]); }, [](Index, Reals x, Real) { return 1.0 / (1.0 + x[0]); },
     lanes::log1p},
    {"log1p_exp", [](X x) { return log1p_exp_value(x[0]); },
     [](Index, Reals x, Real) { return inv_logit(x[0]); }},
    {"inv_logit",
     [](X x) {
       const double small = std::exp(-std::fabs(x[0]));
       return (x[0] < 0 ? small : 1) * (1 / (1 + small));
     },
     [](Index, Reals x, Real y) { return y * inv_logit(-x[0]); }},
    {"log_sum_exp",
     [](X x) { return std::max(x[0], x[1]) + log1p_exp_value(x[0] == x[1] ? 0 : -std::fabs(x[0] - x[1])); },
     [](Index k, Reals x, Real) {
       return inv_logit(k == 0 ? log_sum_exp_gap(x[0], x[1]) : -log_sum_exp_gap(x[0], x[1]));
     }},
    kPow,
    kPow,
}};

Graph& growing_graph() {
  current_recorder->spend(0);
  return current_recorder->graph;
}

Real record_node(Op op, Reals operands) {
  if (current_recorder->rewriter != nullptr) {
    if (const std::optional<Real> rewritten = current_recorder->rewriter(op, operands)) return *rewritten;
  }
  return growing_graph().add(op, operands);
}

/// AdjointStack::apply() with the operation's formulas inlined.
template <Op kOp, class... Operands>
[[gnu::noinline]] Real push(Operands... given) {
  static constexpr Primitive kFunction = kPrimitives[static_cast<std::size_t>(kOp)];
  AdjointStack& stack = *current_stack;
  const std::array<double, sizeof...(Operands)> values{stack.value(given)...};
  const double result = kFunction.evaluate(values.data());
  if (has_no_derivative(kOp)) return result;
  const std::array<Real, sizeof...(Operands)> operands{given...}, constants{stack.value(given)...};
  return stack.push(result, operands.size(), [&](const auto& add) {
    for (std::size_t k = 0; k < operands.size(); ++k) {
      if (!operands[k].is_constant()) add(operands[k], kFunction.partial(k, constants, result).constant());
    }
  });
}

template <Op kOp, class... Operands>
Real fold_or_record(Operands... operands) {
  if ((operands.is_constant() && ...)) {
    const std::array<double, sizeof...(Operands)> constants{operands.constant()...};
    return kPrimitives[static_cast<std::size_t>(kOp)].evaluate(constants.data());
  }
  if (current_recorder == nullptr) return push<kOp>(operands...);
  return record_node(kOp, std::array<Real, sizeof...(Operands)>{operands...});
}

bool is_boolean(Real x) {
  if (x.is_constant()) return x.is(0) || x.is(1);
  return current_recorder != nullptr && is_comparison(current_recorder->graph[x.node()].op);
}

Real truth(Real x) { return is_boolean(x) ? x : not_equal(x, 0.0); }

bool are_finite_constants(Reals values) {
  return std::ranges::all_of(values, [](Real x) { return std::isfinite(x.constant()); });
}

/// The largest of the terms, by halves, so that each level is one batch.
Real largest(Reals terms) {
  if (all_constant(terms)) return bulk::largest(as_doubles(terms));
  std::vector<Real> level(terms.begin(), terms.end());
  while (level.size() > 1) {
    const std::size_t kept = (level.size() + 1) / 2;
    for (std::size_t k = kept; k < level.size(); ++k) level[k - kept] = larger(level[k - kept], level[k]);
    level.resize(kept);
  }
  return level.front();
}

}  // namespace

const Primitive& primitive_of(Op op) { return kPrimitives[static_cast<std::size_t>(op)]; }

bool all_constant(Reals values) {
  return bulk::all_of(values, [](Real x) { return x.is_constant(); });
}

Real apply(Op op, Reals operands) {
  if (op == Op::Select) return select(operands[0], operands[1], operands[2]);
  if (all_constant(operands)) return primitive_of(op).evaluate(as_doubles(operands).data());
  return current_recorder != nullptr ? record_node(op, operands)
                                     : current_stack->apply(primitive_of(op), operands);
}

Real call(const Primitive& function, Reals arguments) {
  if (all_constant(arguments)) return function.evaluate(as_doubles(arguments).data());
  if (current_recorder == nullptr) return current_stack->apply(function, arguments);
  return growing_graph().add(Op::Call, arguments, &function);
}

// x + 0 and x * 1 are recorded like any other sum and product: elements whose data happen to be 0 or 1 keep
// the shape of their neighbours, and so batch with them.
Real operator+(Real a, Real b) { return fold_or_record<Op::Add>(a, b); }
Real operator-(Real a, Real b) { return fold_or_record<Op::Sub>(a, b); }
Real operator*(Real a, Real b) { return fold_or_record<Op::Mul>(a, b); }
Real operator/(Real a, Real b) { return fold_or_record<Op::Div>(a, b); }
Real operator-(Real x) { return fold_or_record<Op::Neg>(x); }
Real operator<(Real a, Real b) { return fold_or_record<Op::Less>(a, b); }
Real operator<=(Real a, Real b) { return fold_or_record<Op::LessEqual>(a, b); }
Real equal(Real a, Real b) { return fold_or_record<Op::Equal>(a, b); }
Real not_equal(Real a, Real b) { return fold_or_record<Op::NotEqual>(a, b); }
Real square(Real x) { return fold_or_record<Op::Square>(x); }
Real sqrt(Real x) { return fold_or_record<Op::Sqrt>(x); }
Real abs(Real x) { return fold_or_record<Op::Abs>(x); }
Real floor(Real x) { return fold_or_record<Op::Floor>(x); }
Real trunc(Real x) { return fold_or_record<Op::Trunc>(x); }
Real larger(Real a, Real b) { return fold_or_record<Op::Larger>(a, b); }
Real exp(Real x) { return fold_or_record<Op::Exp>(x); }
Real log(Real x) { return fold_or_record<Op::Log>(x); }
Real pow(Real base, Real exponent) { return fold_or_record<Op::Pow>(base, exponent); }
Real log1p(Real x) { return fold_or_record<Op::Log1p>(x); }
Real log1p_exp(Real x) { return fold_or_record<Op::Log1pExp>(x); }
Real inv_logit(Real x) { return fold_or_record<Op::InvLogit>(x); }
Real log_sum_exp(Real a, Real b) { return fold_or_record<Op::LogSumExp>(a, b); }

Real log_sum_exp_gap(Real a, Real b) { return select(equal(a, b), 0.0, a - b); }

Real select(Real condition, Real if_true, Real if_false) {
  if (condition.is_constant()) return condition.is(0) ? if_false : if_true;
  if (if_true.bits() == if_false.bits()) return if_true;
  if (current_recorder == nullptr) return current_stack->value(condition) == 0 ? if_false : if_true;
  return record_node(Op::Select, std::array{condition, if_true, if_false});
}

Real logical_and(Real a, Real b) {
  if (b.is_constant()) std::swap(a, b);
  return select(a, truth(b), 0.0);
}

Real logical_or(Real a, Real b) {
  if (b.is_constant()) std::swap(a, b);
  return select(a, 1.0, truth(b));
}

Real logical_not(Real x) { return equal(x, 0.0); }

// At a tie the derivative goes to the second argument.
Real fmin(Real a, Real b) { return select(logical_or(a < b, not_equal(b, b)), a, b); }
Real fmax(Real a, Real b) { return select(logical_or(a > b, not_equal(b, b)), a, b); }

Real sum(Reals terms) {
  if (terms.size() == 1) return terms.front();
  if (!all_constant(terms))
    return current_recorder != nullptr ? growing_graph().add_linear({}, terms) : current_stack->sum(terms);
  double total = 0;
  for (const Real term : terms) total += term.constant();
  return total;
}

Real dot(Reals a, Reals b) {
  if (a.size() == 1) return a.front() * b.front();
  if (all_constant(b) && all_constant(a)) return dot_in_order(as_doubles(a), as_doubles(b));
  if (current_recorder == nullptr) return current_stack->dot(a, b);
  // A Linear node passes an adjoint of zero on as zero, as an untaken branch needs, only if it is finite.
  if (are_finite_constants(a)) return growing_graph().add_linear(as_doubles(a), b);
  if (are_finite_constants(b)) return growing_graph().add_linear(as_doubles(b), a);
  std::vector<Real> products(a.size());
  for (std::size_t k = 0; k < a.size(); ++k) products[k] = a[k] * b[k];
  return sum(products);
}

Real log_sum_exp(Reals terms) {
  if (terms.empty()) return -INFINITY;
  if (terms.size() == 1) return terms.front();
  if (terms.size() == 2) return log_sum_exp(terms[0], terms[1]);
  constexpr std::size_t kFewestLanes = 16;
  if (terms.size() >= kFewestLanes && current_recorder == nullptr && !all_constant(terms))
    return current_stack->log_sum_exp(terms);
  // The shift is kept finite, so that infinite terms do not give inf - inf.
  const Real shift = -larger(-larger(largest(terms), -DBL_MAX), -DBL_MAX);
  std::vector<Real> scaled(terms.size());
  for (std::size_t k = 0; k < terms.size(); ++k) scaled[k] = exp(terms[k] - shift);
  return shift + log(sum(scaled));
}

}  // namespace stanc
