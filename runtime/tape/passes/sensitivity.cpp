// Works back from the roots, and asks of each operation what error in an operand it can bear, given the error
// that its own users can bear. Regrouping a sum errs by a rounding of its largest term. That is harmless
// under exp, but under log only if the terms cannot cancel; if they can, the sum keeps its order, and its
// terms their last bits.
#include "tape/passes/sensitivity.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <unordered_map>

#include "tape/passes/linear.hpp"
#include "tape/passes/ranges.hpp"

namespace stanc {
namespace {

/// The accuracy that a value's users need. Each includes those before it.
enum class Need : std::uint8_t {
  Unused,
  /// Absolute, and about to be squared: it is measured against the data, whatever their size.
  Residual,
  /// To a rounding of its largest term.
  Absolute,
  /// To its own last few digits, however small it is.
  Relative,
  /// The same for both x and 1 - x.
  Complement,
  AsWritten,
  Exact,
};

/// A constant beyond these bounds costs an ordinary value half its digits when added to it.
constexpr double kLarge = 0x1p26;
constexpr double kTiny = 1 / kLarge;

bool is_large(Real x) { return std::fabs(x.constant()) > kLarge && std::isfinite(x.constant()); }
bool is_tiny(Real x) { return std::fabs(x.constant()) < kTiny && !x.is(0); }

/// How a function passes an error in its arguments on.
enum class Response : std::uint8_t {
  /// An absolute error becomes a relative one.
  LikeExp,
  /// The same, for 1 - y too.
  LikeInvLogit,
  /// A relative error becomes an absolute one.
  LikeLog,
  /// Its only zero is at 0, so either kind of error stays what it is.
  LikeTanh,
  /// An absolute error stays one.
  LikeSin,
  /// It may have poles or branch points anywhere.
  Unknown,
  Jumps,
};

Response response_of(const Primitive& function) {
  using enum Response;
  static const std::unordered_map<std::string_view, Response> kResponses = {
      {"erfc", LikeExp},   {"log_Phi", LikeExp},   {"cosh", LikeExp},
      {"lgamma", LikeLog}, {"digamma", LikeLog},   {"lbeta", LikeLog},
      {"log2", LikeLog},   {"log10", LikeLog},     {"log_rising_factorial", LikeLog},
      {"erf", LikeTanh},   {"log1m_exp", LikeLog}, {"tanh", LikeTanh},
      {"atan", LikeTanh},  {"expm1", LikeTanh},    {"sinh", LikeTanh},
      {"asinh", LikeTanh}, {"sin", LikeSin},       {"cos", LikeSin},
      {"round", Jumps},    {"fmod", Jumps},        {"large_gamma_kernel", LikeLog}};
  const auto found = kResponses.find(function.name);
  return found != kResponses.end() ? found->second : Unknown;
}

Need need_of_argument(Response response, Need result) {
  using enum Need;
  if (response == Response::Jumps) return Exact;
  if (result >= AsWritten) return result;
  switch (response) {
    case Response::LikeExp:
      return result <= Relative ? Absolute : AsWritten;
    case Response::LikeInvLogit:
      return Absolute;
    case Response::LikeLog:
      return result <= Absolute ? Relative : AsWritten;
    case Response::LikeTanh:
      return result <= Relative ? std::max(result, Absolute) : AsWritten;
    case Response::LikeSin:
      return result <= Absolute ? Absolute : AsWritten;
    default:
      return AsWritten;
  }
}

class Analysis {
 public:
  Analysis(const Graph& graph, const Roots& roots, OutputRounding outputs)
      : graph_(graph), ranges_(graph), needs_(graph.size()), sign_matters_(graph.size()) {
    for (const Term& term : roots.target.terms) demand(Real::of_node(term.node), Absolute);
    for (const Real output : roots.outputs)
      demand(output, outputs == OutputRounding::Exact ? Exact : AsWritten);
    for (const BlockCall& call : graph.block_calls()) {
      if (!call.abandoned) demand(Real::of_node(call.node), Absolute);
    }
  }

  Roundings run() && {
    for (auto id = static_cast<NodeId>(graph_.size()); id-- > 0;) {
      if (graph_[id].op == Op::Input) {
        if (needs_[id] == Exact || sign_matters_[id]) roundings_.require(id, Rounding::Exact);
        continue;
      }
      apply_checks(id);
      if (sign_matters_[id]) keep_sign(id);
      const Need need = needs_[id];
      if (need == Unused) continue;
      const bool is_free = pass_back(id, need);
      if (!is_free) roundings_.require(id, need == Exact ? Rounding::Exact : Rounding::AsWritten);
    }
    return std::move(roundings_);
  }

 private:
  using enum Need;

  void demand(Real x, Need need) {
    if (!x.is_constant()) needs_[x.node()] = std::max(needs_[x.node()], need);
  }

  void demand_all(Reals operands, Need need) {
    if (LastLongList::is_long(operands)) {
      if (last_list_.repeats(operands) && need <= need_of_list_) return;
      need_of_list_ = need;
    }
    for (const Real x : operands) demand(x, need);
  }

  static bool has_one_sign(Range range) { return range.low >= 0 || range.high <= 0; }
  static bool is_probability(Range range) { return range.low >= 0 && range.high <= 1; }

  void demand_sign(Real x) {
    if (!x.is_constant()) sign_matters_[x.node()] = true;
  }

  void apply_checks(NodeId id) {
    const Domain checks = graph_[id].checks;
    if (checks == Domain::Any) return;
    const Real x = Real::of_node(id);
    demand(x, Residual);
    if (!demands(Domain::Finite, checks)) demand_sign(x);
    if (demands(checks, Domain::AtMostOne))
      demand(x, is_probability(ranges_.unchecked(id)) ? Complement : Exact);
  }

  /// A relative error changes no sign, so only where a sign comes about must the bits be exact.
  void keep_sign(NodeId id) {
    demand(Real::of_node(id), Relative);
    if (has_one_sign(ranges_.unchecked(id))) return;
    const Op op = graph_[id].op;
    if (op == Op::Mul || op == Op::Div || op == Op::Neg || op == Op::Select) {
      for (const Real x : graph_.operands(id).subspan(op == Op::Select ? 1 : 0)) demand_sign(x);
    } else {
      // A block rounds in an order of its own, so nothing is gained by exact inputs.
      demand(Real::of_node(id), op == Op::Output ? AsWritten : Exact);
    }
  }

  /// Gives the node's operands their needs, and returns whether the node itself is free.
  bool pass_back(NodeId id, Need need) {
    const Reals x = graph_.operands(id);
    const auto respond = [&](Response response) { demand_all(x, need_of_argument(response, need)); };
    switch (const Op op = graph_[id].op) {
      case Op::Add:
      case Op::Sub:
      case Op::Linear:
        return pass_through_sum(id, need);
      case Op::Mul:
        pass_through_product(x[0], x[1], need);
        break;
      case Op::Div:
        return pass_through_quotient(x[0], x[1], need);
      case Op::Square:
        pass_through_product(x[0], x[0], need);
        break;
      case Op::Neg:
      case Op::Abs:
        demand(x[0], need == Complement ? AsWritten : need);
        break;
      case Op::Sqrt:
        demand(x[0], std::max(need, Relative));
        break;
      case Op::Select:
        if (!picks_extreme(x)) test_truth(x[0]);
        demand_all(x.subspan(1), std::max(need, Absolute));
        break;
      case Op::Larger:
      case Op::Output:
        demand_all(x, std::max(need, Absolute));
        break;
      case Op::Floor:
      case Op::Trunc:
        demand(x[0], Exact);
        break;
      case Op::Less:
      case Op::LessEqual:
      case Op::Equal:
      case Op::NotEqual:
        compare(x[0], x[1]);
        break;
      case Op::Exp:
        need == Complement ? demand(x[0], Relative) : respond(Response::LikeExp);
        break;
      case Op::Log:
        need == Relative ? demand(x[0], Complement) : respond(Response::LikeLog);
        return need <= Absolute;
      case Op::Log1p:
        pass_through_log1p(x[0], need);
        return need <= Absolute;
      case Op::Log1pExp:
      case Op::LogSumExp:
        respond(op == Op::Log1pExp ? Response::LikeExp : Response::LikeSin);
        return need <= Absolute;
      case Op::InvLogit:
        respond(Response::LikeInvLogit);
        break;
      case Op::Pow:
      case Op::NonNegativePow:
        demand(x[0], std::max(need, Relative));
        // A negative base needs an exponent that is exactly whole.
        demand(x[1], need <= Complement && ranges_(x[0]).low >= 0 ? Relative : std::max(need, AsWritten));
        return need <= Complement;
      case Op::Call:
        respond(response_of(graph_.primitive(id)));
        break;
      case Op::Block:
        test_truth(x[0]);
        demand_all(x.subspan(1), need_of_inputs(*graph_.block_call(id).block, need));
        break;
      case Op::Input:
        break;
    }
    return need <= Relative;
  }

  bool pass_through_sum(NodeId id, Need need) {
    const Reals x = graph_.operands(id);
    const Op op = graph_[id].op;
    if (op != Op::Linear && (x[1].is(0) || (op == Op::Add && x[0].is(0)))) {
      demand_all(x, need);
      return need <= Relative;
    }
    // 1 - p is written to keep what is small, so whatever is added to it must not meet the 1.
    const bool is_complement = op == Op::Sub && x[0].is(1);
    if (is_complement && need <= Complement &&
        (need >= Relative || (need == Absolute && is_probability(ranges_(x[1]))))) {
      demand(x[1], Complement);
      return false;
    }
    if (op == Op::Add && (guards(x[0], x[1], need) || guards(x[1], x[0], need))) {
      demand_all(x, Exact);
      return false;
    }
    if (need <= Absolute) {
      demand_all(x, op == Op::Linear && has_large_coefficient(id) ? Relative : Absolute);
      return op == Op::Linear || need == Residual || !removes_offset(x[0], x[1]);
    }
    if (need == Relative && !may_cancel(id)) {
      demand_all(x, Relative);
      return true;
    }
    demand_all(x, std::max(need, AsWritten));
    return false;
  }

  /// A tiny constant shows that the rest is expected to cancel to nothing, and that this matters. Where no
  /// user seems to care, it is believed only beside a difference of probabilities: it may be data.
  bool guards(Real constant, Real rest, Need need) {
    if (!is_tiny(constant)) return false;
    const Range range = ranges_(rest);
    return range.low < 0 && (need >= Relative || (range.low >= -1 && range.high <= 1));
  }

  bool may_cancel(NodeId sum) {
    const Reals x = graph_.operands(sum);
    bool may_add = false;
    bool may_take = false;
    for (std::size_t k = 0; k < x.size() && !(may_add && may_take); ++k) {
      const Op op = graph_[sum].op;
      const double sign = op == Op::Linear ? graph_.coefficient(sum, k) : op == Op::Sub && k == 1 ? -1 : 1;
      const Range range = ranges_(x[k]);
      may_add |= (sign > 0 && range.high > 0) || (sign < 0 && range.low < 0);
      may_take |= (sign > 0 && range.low < 0) || (sign < 0 && range.high > 0);
    }
    return may_add && may_take && x.size() > 1;
  }

  bool has_large_coefficient(NodeId linear) const {
    return std::ranges::any_of(graph_.coefficients(linear), [](double c) { return std::fabs(c) > kLarge; });
  }

  /// As t - 1.7e9 does, exactly. Regrouped, its small neighbours would be rounded to the offset's last place.
  bool removes_offset(Real a, Real b) const {
    if (is_large(a)) std::swap(a, b);
    return is_large(b) && !graph_.holds(a, Op::Add) && !graph_.holds(a, Op::Sub) &&
           !graph_.holds(a, Op::Linear);
  }

  /// Whether the divisor is far from zero, or else the scale of a distribution, which sets what is small.
  bool is_safe_divisor(Real divisor) {
    if (!divisor.is_constant() && demands(graph_[divisor.node()].checks, Domain::Positive)) return true;
    const Range range = ranges_(divisor);
    return range.low >= kTiny || range.high <= -kTiny;
  }

  /// Whether a quotient can magnify an absolute error. A positive parameter counts as a scale, and so does
  /// its square; a computed divisor may be a probability, or a difference, that is all but zero.
  bool may_vanish(Real divisor) {
    if (is_safe_divisor(divisor)) return false;
    if (graph_.holds(divisor, Op::Square)) divisor = graph_.operands(divisor.node())[0];
    const auto [inner, factor] = strip_factors(graph_, divisor);
    return factor != 1 || !graph_.holds(inner, Op::Exp) ||
           !graph_.holds(graph_.operands(inner.node())[0], Op::Input);
  }

  void pass_through_product(Real a, Real b, Need need) {
    if (need > Absolute) {
      const bool is_lost = need == Complement && !(is_probability(ranges_(a)) && is_probability(ranges_(b)));
      demand(a, is_lost ? AsWritten : need);
      return demand(b, is_lost ? AsWritten : need);
    }
    if (a.bits() == b.bits()) return demand(a, Residual);
    const auto magnifies = [&](Real factor) {
      return is_large(factor) || (need == Absolute && graph_.holds(factor, Op::Div) &&
                                  may_vanish(graph_.operands(factor.node())[1]));
    };
    if (!a.is_constant()) demand(a, magnifies(b) ? Relative : need);
    if (!b.is_constant()) demand(b, magnifies(a) ? Relative : need);
  }

  /// A quotient is free only if its divisor's reciprocal is not expected to overflow.
  bool pass_through_quotient(Real dividend, Real divisor, Need need) {
    if (need >= Complement) {
      demand(dividend, std::max(need, AsWritten));
      demand(divisor, std::max(need, AsWritten));
      return false;
    }
    const bool is_standardised = need == Residual && !divisor.is_constant();
    demand(dividend, is_standardised || !may_vanish(divisor) ? need : Relative);
    demand(divisor, Relative);
    return is_standardised || is_safe_divisor(divisor);
  }

  void pass_through_log1p(Real x, Need need) {
    if (need >= Complement) return demand(x, std::max(need, AsWritten));
    if (ranges_(x).low >= 0) return demand(x, std::max(need, Absolute));
    graph_.holds(x, Op::Neg) ? demand(look_through(x), Complement) : demand(x, AsWritten);
  }

  /// The operand of a negation. A free negation takes in a constant factor, which is exact but for a divisor.
  Real look_through(Real negation) {
    const Real operand = graph_.operands(negation.node())[0];
    if (graph_.holds(operand, Op::Div)) roundings_.require(negation.node(), Rounding::AsWritten);
    return operand;
  }

  void test_truth(Real x) {
    if (x.is_constant()) return;
    const bool is_boolean = is_comparison(graph_[x.node()].op);
    demand(x, is_boolean || has_one_sign(ranges_(x)) ? Relative : AsWritten);
  }

  /// Whether a select is the larger or smaller of its arms, as in fmin and fmax. Its value then does not jump
  /// where the comparison flips.
  bool picks_extreme(Reals select) const {
    Real condition = select[0];
    if (graph_.holds(condition, Op::Select)) {
      const Reals either = graph_.operands(condition.node());
      if (!either[1].is(1) || !graph_.holds(either[2], Op::NotEqual)) return false;
      const Reals nan_test = graph_.operands(either[2].node());
      if (nan_test[0].bits() != nan_test[1].bits()) return false;
      condition = either[0];
    }
    if (!graph_.holds(condition, Op::Less) && !graph_.holds(condition, Op::LessEqual)) return false;
    return std::ranges::is_permutation(graph_.operands(condition.node()), select.subspan(1), {}, &Real::bits,
                                       &Real::bits);
  }

  void compare(Real a, Real b) {
    if (a.is_constant()) std::swap(a, b);
    for (; b.is_constant() && graph_.holds(a, Op::Neg); b = -b) a = look_through(a);
    if (b.is(0)) return demand_sign(a);
    const Need need = a.bits() == b.bits() ? Relative
                      : b.is_constant()    ? need_beside(a, b.constant())
                                           : Exact;
    demand(a, need);
    demand(b, need);
  }

  /// Of a value that is compared with a constant.
  Need need_beside(Real x, double bound) {
    if (!std::isfinite(bound)) return Relative;
    // |a - b| <= 1e-8 is written to forgive rounding.
    if (graph_.holds(x, Op::Abs) && bound >= 1e-9 && bound <= 1e-4) return Absolute;
    const Range range = ranges_(x);
    const double margin = kTiny * std::fabs(bound);
    if (bound + margin <= range.low || bound - margin >= range.high) return Relative;
    return bound == 1 && is_probability(range) ? Complement : Exact;
  }

  /// Only pure algebra is mergeable. Any other block may compare its inputs, as direct code does.
  static Need need_of_inputs(const Block& block, Need outputs) {
    if (block.sampler() != nullptr) return Absolute;
    if (!block.mergeable() || !block.differentiable()) return Exact;
    return need_of_argument(Response::LikeLog, outputs);
  }

  const Graph& graph_;
  Ranges ranges_;
  std::vector<Need> needs_;
  /// Whether a check or a comparison asks if the node is negative, zero or positive.
  std::vector<bool> sign_matters_;
  Roundings roundings_;
  LastLongList last_list_;
  Need need_of_list_ = Unused;
};

}  // namespace

Roundings find_roundings(const Graph& graph, const Roots& roots, OutputRounding outputs) {
  return Analysis(graph, roots, outputs).run();
}

}  // namespace stanc
