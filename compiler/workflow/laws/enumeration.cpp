#include "workflow/laws/enumeration.hpp"

#include <algorithm>
#include <cmath>

#include "eval/calls.hpp"

namespace stanc::laws {
namespace {

/// The most values for which a user's function is recorded.
constexpr int kMostCategories = 100;

/// Runs the nodes between the observation and its term for one int after another.
class Enumeration final : public Law {
 public:
  Enumeration(TermAlgebra& terms, const Outcome& outcome, Real term, double lowest, double observed)
      : Law(outcome.elements),
        term_(term),
        readers_(terms.readers(term, outcome.elements)),
        lowest_(lowest),
        highest_(std::min(outcome.highest, lowest + kMostValues)),
        observed_(observed) {
    for (const NodeId node : readers_) {
      for (const Real x : terms.trace().graph().operands(node)) {
        if (!x.is_constant() && !terms.reads(x, outcome.elements)) arguments_.push_back(x);
      }
    }
  }

  std::vector<Real> arguments() const override { return arguments_; }

  void draw(NodeValues& values, Rng& rng, MutableDoubles results) const override {
    constexpr double kUnseenMass = 1e-9;
    constexpr double kNegligible = 1e-15;
    const double level = rng.uniform();
    double total = 0;
    double y = lowest_;
    for (; y <= highest_ && total < 1 - kUnseenMass; ++y) {
      const double mass = mass_at(values, y);
      if (total < level && mass > 0) results[0] = y;
      total += mass;
      if (total > 1 - kMassTolerance && mass < kNegligible) break;
    }
    // The sum may have reached 1 before the values did that the data take. This also restores the nodes.
    const double at_observed = mass_at(values, observed_);
    require_unit_mass(total + (observed_ >= y || observed_ < lowest_ ? at_observed : 0));
  }

 private:
  static constexpr double kMostValues = 1e6;

  double mass_at(NodeValues& values, double y) const {
    values.set(variates().front(), y);
    for (const NodeId node : readers_) values.compute(node);
    // Formulas give NaN outside their support.
    return std::isnan(values(term_)) ? 0 : std::exp(values(term_));
  }

  Real term_;
  std::vector<NodeId> readers_;
  std::vector<Real> arguments_;
  double lowest_, highest_, observed_;
};

/// A term that is one row of a user's _lpmf, whose variate is the observation.
class UsersMass {
 public:
  UsersMass(TermAlgebra& terms, const checked::Program& program, NodeId y, Real term) : program_(program) {
    const factors::Trace& trace = terms.trace();
    while (trace.row_at(term) == nullptr && !term.is_constant() &&
           factors::is_marker(trace.graph(), term.node()))
      term = terms.operands(term).front();
    const factors::DensityRow* row = trace.row_at(term);
    if (row == nullptr || trace.calls[row->call].part != factors::DensityCall::Part::Density) return;
    arguments_ = trace.arguments_of(*row);
    std::vector<Real> others;
    for (const Value& argument : std::span(arguments_).subspan(1)) argument.flatten_into(others);
    if (arguments_[0].is_scalar() && arguments_[0].scalar().bits() == Real::of_node(y).bits() &&
        std::ranges::none_of(others, [&](Real x) {
          return terms.reads(x, {&y, 1});
        }))
      call_ = &trace.calls[row->call];
  }

  explicit operator bool() const { return call_ != nullptr && call_->function != nullptr; }

  /// Nothing if the function fails there, as on an index out of range.
  std::optional<Real> at(double y) {
    arguments_[0] = Value::integer(y);
    eval::Frame globals(program_, nullptr);
    eval::Interpreter interpreter(program_, globals, {.compiles = false});
    try {
      return eval::invoke(interpreter, *call_->function, arguments_, call_->source->span).scalar();
    } catch (const EvaluationError&) {
      return std::nullopt;
    } catch (const NeedsValue&) {
      throw Undrawable("its density has a loop that depends on parameters");
    }
  }

 private:
  const checked::Program& program_;
  const factors::DensityCall* call_ = nullptr;
  std::vector<Value> arguments_;
};

std::unique_ptr<Law> list_points(UsersMass& mass, const Outcome& outcome, double lowest) {
  std::vector<Component> points;
  for (int k = 0; k < kMostCategories && lowest + k <= outcome.highest; ++k) {
    const std::optional<Real> log_mass = mass.at(lowest + k);
    if (!log_mass) break;
    points.push_back({.log_weight = *log_mass, .point = lowest + k});
  }
  if (points.empty()) throw Undrawable("its density fails for every value");
  return std::make_unique<Mixture>(outcome.elements, std::move(points), Mixture::Mass::Checked);
}

}  // namespace

std::unique_ptr<Law> enumerate(TermAlgebra& terms, const checked::Program& program, const Outcome& outcome,
                               Real term, bool is_steered) {
  const NodeId y = outcome.elements.front();
  const factors::DataInput& data = terms.trace().data_at(y);
  const double observed = data.value.reals()[y - data.first].constant();
  double lowest = outcome.lowest;
  if (UsersMass mass(terms, program, y, term); mass) {
    if (std::isinf(lowest)) lowest = 0;
    if (lowest < observed && !mass.at(lowest)) ++lowest;
    const bool has_few_values = !mass.at(lowest + kMostCategories) && observed < lowest + kMostCategories;
    if (is_steered || has_few_values) return list_points(mass, outcome, lowest);
  }
  if (is_steered) throw Undrawable("its value sets a size or the end of a loop");
  if (std::isinf(lowest)) throw Undrawable("its term is written out, and it is declared with no lower bound");
  return std::make_unique<Enumeration>(terms, outcome, term, lowest, observed);
}

}  // namespace stanc::laws
