#include "solvers/steepness.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "graph/chain_rule.hpp"
#include "graph/subgraph.hpp"

namespace stanc::solvers {
namespace {

/// A polynomial of a higher degree can be a narrow pulse itself.
constexpr int kMostFactors = 6;

/// Bounds the speed of each node over the step, and adds up the steepness that those bounds assume.
class Bounds {
 public:
  Bounds(const Graph& graph, Motions& motions, const Subgraph& values, Real longest_step)
      : graph_(graph),
        motions_(motions),
        values_(values),
        longest_step_(longest_step),
        bounds_(graph.size()) {
    bounds_[0] = {1.0, 1};
  }

  void visit(NodeId id) {
    const Motion moves = motions_(Real::of_node(id));
    if (moves.degree == 0) return;
    bounds_[id] = bound(id);
    if (bounds_[id].factors > kMostFactors) give_up();
  }
  Real steepness() const { return steepness_; }

 private:
  struct Bound {
    Real speed;
    /// Its degree as a polynomial in lines and other curves.
    int factors = 0;
  };

  Bound of(Real x) const { return x.is_constant() ? Bound{} : bounds_[x.node()]; }
  Real size(Real x) const { return abs(values_(x)); }
  Bound give_up() {
    steepness_ = INFINITY;
    return {};
  }

  /// Keeps the change of something with this speed below 1.
  Real limit(Real speed) {
    if (!steepness_.is(INFINITY)) accumulate(steepness_, speed);
    return speed;
  }
  /// Keeps x within half of its value, and gives the speed of its logarithm.
  Real log_speed(Real x) { return of(x).speed.is(0) ? 0.0 : limit(2.0 * of(x).speed / size(x)); }
  /// For the exponential of something with this speed.
  Bound exponential(NodeId id, Real speed) {
    return {std::numbers::e * size(Real::of_node(id)) * limit(speed), 1};
  }

  Real product_speed(Real a_size, Real a_speed, Real b_size, Real b_speed) const {
    Real speed = scale(a_size, b_speed);
    accumulate(speed, scale(b_size, a_speed));
    accumulate(speed, scale(scale(a_speed, b_speed), longest_step_));
    return speed;
  }
  Bound product(Real a, Real b) const {
    return {product_speed(size(a), of(a).speed, size(b), of(b).speed), of(a).factors + of(b).factors};
  }

  Bound sum_of(NodeId id) const {
    const Reals terms = graph_.operands(id);
    Bound total;
    for (std::size_t k = 0; k < terms.size(); ++k) {
      const double weight = graph_[id].op == Op::Linear ? std::abs(graph_.coefficient(id, k)) : 1;
      accumulate(total.speed, scale(weight, of(terms[k]).speed));
      total.factors = std::max(total.factors, of(terms[k]).factors);
    }
    return total;
  }

  Bound bound(NodeId id) {
    const Reals x = graph_.operands(id);
    switch (graph_[id].op) {
      case Op::Add:
      case Op::Sub:
      case Op::Neg:
      case Op::Abs:
      case Op::Linear:
        return sum_of(id);
      case Op::Mul:
        return product(x[0], x[1]);
      case Op::Square:
        return product(x[0], x[0]);
      case Op::Div: {
        const Real inverse = 1.0 / size(x[1]);
        return {product_speed(size(x[0]), of(x[0]).speed, inverse, scale(inverse, log_speed(x[1]))),
                of(x[0]).factors + of(x[1]).factors};
      }
      case Op::Select: {
        const Bound a = of(x[1]), b = of(x[2]);
        return {motions_(x[0]).is_steady() ? select(values_(x[0]), a.speed, b.speed) : a.speed + b.speed,
                std::max(a.factors, b.factors)};
      }
      case Op::Exp:
        return exponential(id, of(x[0]).speed);
      case Op::Log:
        return {log_speed(x[0]), 1};
      case Op::Sqrt:
        return exponential(id, log_speed(x[0]));
      case Op::Pow:
        return exponential(id,
                           product_speed(size(x[1]), of(x[1]).speed, abs(log(size(x[0]))), log_speed(x[0])));
      case Op::InvLogit:
      case Op::Log1pExp:
        return {limit(of(x[0]).speed), 1};
      default:
        if (calls(graph_, id, {"sin", "cos", "tanh", "atan", "erf", "erfc"}))
          return {2 * std::numbers::inv_sqrtpi * limit(of(x[0]).speed), 1};
        return calls(graph_, id, {"fmod"}) && of(x[1]).factors == 0 ? of(x[0]) : give_up();
    }
  }

  const Graph& graph_;
  Motions& motions_;
  const Subgraph& values_;
  Real longest_step_;
  std::vector<Bound> bounds_;
  Real steepness_ = 0.0;
};

}  // namespace

std::shared_ptr<const Recording> record_steepness(const Graph& graph, Motions& motions, Reals curves) {
  if (curves.empty()) return nullptr;
  const Recording whole = record(graph.input_count() + 1, [&](Reals inputs) {
    const std::vector<bool> needed = ancestors(graph, curves);
    Subgraph values(graph, inputs);
    values.copy(needed);
    Bounds bounds(graph, motions, values, inputs.back());
    for (auto id = static_cast<NodeId>(graph.input_count()); id < needed.size(); ++id) {
      if (needed[id]) bounds.visit(id);
    }
    return std::vector{bounds.steepness()};
  });
  // Most values and speeds go unused.
  return std::make_shared<const Recording>(needed_part(whole));
}

bool reads_parameters(const Recording& steepness) {
  const std::vector<bool> needed = ancestors(*steepness.graph, steepness.outputs);
  for (std::size_t input = 1; input + 1 < steepness.graph->input_count(); ++input) {
    if (needed[input]) return true;
  }
  return false;
}

}  // namespace stanc::solvers
