#include "laplace/likelihood.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "algebra/real_matrix.hpp"
#include "graph/errors.hpp"
#include "graph/plain_evaluator.hpp"
#include "solvers/recorded_function.hpp"

namespace stanc::laplace {
namespace {

/// `value`, its gradient, and the elements of W for which `keeps(entry, element)` holds.
template <class Filter>
std::vector<Real> with_derivatives(Real value, Reals theta, const Filter& keeps) {
  const std::vector<Real> gradient = differentiate(value, theta);
  std::vector<Real> outputs = concatenated({&value, 1}, gradient);
  for (std::size_t col = 0; col < theta.size(); ++col) {
    const std::vector<Real> second = differentiate(gradient[col], theta.subspan(col));
    for (std::size_t k = 0; k < second.size(); ++k) {
      if (keeps(Entry{col + k, col}, second[k])) outputs.push_back(-second[k]);
    }
  }
  return outputs;
}

/// Keeps the elements of W that are not always zero. Gives nothing if control flow depends on the inputs.
std::optional<std::vector<Real>> record_statically(const Formula& formula, Reals inputs, std::size_t size,
                                                   std::vector<Entry>& entries) {
  try {
    const Real value = formula(inputs).front();
    try {
      return with_derivatives(value, inputs.first(size), [&](Entry entry, Real element) {
        if (!element.is(0)) entries.push_back(entry);
        return !element.is(0);
      });
    } catch (const EvaluationError&) {
      return std::nullopt;  // Direct code has no derivative as a formula.
    }
  } catch (const NeedsValue&) {
    return std::nullopt;
  }
}

/// Traces its formula at each evaluation, as one that calls differentiate() along a varying path needs.
class TracedBlock : public Block {
 public:
  explicit TracedBlock(Formula formula) : formula_(std::move(formula)) {}

  std::unique_ptr<Block> clone() const override { return std::make_unique<TracedBlock>(formula_); }
  std::string name() const override { return "a likelihood"; }
  bool hides_control_flow() const override { return true; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects& effects) override {
    path_ = trace(inputs, formula_);
    evaluator_.emplace(*path_->graph, inputs, effects);
    std::ranges::transform(path_->outputs, outputs.begin(), [&](Real x) { return evaluator_->value(x); });
  }
  void reverse(Doubles /*inputs*/, Doubles /*outputs*/, Doubles output_adjoints,
               MutableDoubles input_adjoints) override {
    evaluator_->reverse(path_->outputs, output_adjoints, input_adjoints);
  }

 private:
  Formula formula_;
  std::optional<Recording> path_;
  std::optional<PlainEvaluator> evaluator_;
};

/// Takes the derivatives along each path as it is traced. Paths may differ in their zeros, so W is dense.
std::vector<Real> record_dynamically(const Formula& formula, Reals inputs, std::size_t size,
                                     std::vector<Entry>& entries) {
  entries.clear();
  for (std::size_t col = 0; col < size; ++col) {
    for (std::size_t row = col; row < size; ++row) entries.push_back({row, col});
  }
  const Formula traced = [formula, size](Reals point) {
    return with_derivatives(formula(point).front(), point.first(size), [](Entry, Real) { return true; });
  };
  return call(std::make_unique<TracedBlock>(traced), inputs, 1 + size + entries.size());
}

}  // namespace

Likelihood::Likelihood(const Callback& callback, int size, std::span<const Value> passed)
    : size_(size),
      inputs_(size_ + solvers::parameters_in(passed).size()),
      shared_(std::make_shared<Shared>(Shared{
          solvers::as_formula(callback, {Value(Kind::Vector, {size})}, {passed.begin(), passed.end()}, 1),
          {}})),
      workspace_(compile(*shared_, size_, inputs_.size())),
      outputs_(1 + size_ + shared_->entries.size()),
      output_adjoints_(outputs_.size()),
      input_adjoints_(inputs_.size()) {}

Tape Likelihood::compile(Shared& shared, std::size_t size, std::size_t input_count) {
  const auto recorder = [&](Reals inputs) {
    const RecordingMark mark = mark_recording();
    if (auto outputs = record_statically(shared.formula, inputs, size, shared.entries)) return *outputs;
    roll_back(mark);
    return record_dynamically(shared.formula, inputs, size, shared.entries);
  };
  Recording recording = record(input_count, recorder);
  shared.prints = solvers::prints(recording);
  Tape tape(std::move(recording), TapeMode::Pullback);
  shared.cost = tape.cost();
  return tape;
}

void Likelihood::begin(Doubles block_inputs, Effects effects) {
  std::ranges::copy(block_inputs.last(inputs_.size() - size_), inputs_.data() + size_);
  effects_ = {.printed = effects.printed};
}

bool Likelihood::evaluate(Doubles theta) {
  std::ranges::copy(theta, inputs_.begin());
  return workspace_.forward(inputs_, outputs_, effects_) && solvers::all_finite(outputs_);
}

void Likelihood::fail() const {
  solvers::repeat_checks(shared_->formula, inputs_);
  throw Rejection("the likelihood or its derivatives are not finite at a point that the solver tried");
}

Doubles Likelihood::pull_back(double value_weight, Doubles gradient_weights, Doubles curvature_weights) {
  std::ranges::fill(output_adjoints_, 0);
  output_adjoints_[0] = value_weight;
  std::ranges::copy(gradient_weights, output_adjoints_.data() + 1);
  std::ranges::copy(curvature_weights, output_adjoints_.data() + 1 + size_);
  workspace_.reverse(output_adjoints_, input_adjoints_);
  return input_adjoints_;
}

}  // namespace stanc::laplace
