#include "solvers/recorded_function.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "graph/checks.hpp"
#include "graph/recorder.hpp"
#include "graph/subgraph.hpp"

namespace stanc::solvers {
namespace {

/// `pattern` with its nodes, which belong to another recording, replaced by the next inputs.
Value with_inputs(const Value& pattern, Reals& inputs) {
  if (pattern.is_constant()) return pattern;
  std::vector<Real> reals;
  pattern.flatten_into(reals);
  for (Real& real : reals) {
    if (real.is_constant()) continue;
    real = inputs.front();
    inputs = inputs.subspan(1);
  }
  Reals source = reals;
  return pattern.refilled(source);
}

using Partials = std::vector<std::pair<RecordedFunction::Entry, Real>>;

/// The partial derivatives that are not always zero, by rising input; nothing if they have no formula.
std::optional<Partials> differentiate_all(Reals outputs, Reals inputs, std::size_t first_variable) {
  const RecordingMark mark = mark_recording();
  Partials partials;
  try {
    for (std::uint32_t output = 0; output < outputs.size() && first_variable < inputs.size(); ++output) {
      auto input = static_cast<std::uint32_t>(first_variable);
      for (const Real partial : differentiate(outputs[output], inputs.subspan(first_variable))) {
        if (!partial.is(0)) partials.push_back({{output, input}, partial});
        ++input;
      }
    }
  } catch (const EvaluationError&) {
    roll_back(mark);
    return std::nullopt;
  }
  std::ranges::stable_sort(partials, {}, [](const auto& partial) { return partial.first.input; });
  return partials;
}

}  // namespace

Tape quickest_tape(Recording recording, TapeMode mode) {
  constexpr std::size_t kMostScalarNodes = 20'000;
  const Graph& graph = *recording.graph;
  if (graph.weight() > kMostScalarNodes) return {std::move(recording), mode};
  Recording copy = record(graph.input_count(), [&](Reals inputs) {
    Subgraph all(graph, inputs);
    all.copy_with_checks(ancestors(graph, roots_of(graph, recording.outputs)));
    return all(recording.outputs);
  });
  const Tape batched(std::move(recording), mode);
  if (std::ranges::all_of(batched.program().loops, [](const Loop& loop) { return loop.lanes == 1; }))
    return batched;
  const Tape scalar(std::move(copy), mode, {.batch = false});
  return scalar.cost() < batched.cost() ? scalar : batched;
}

std::vector<Real> parameters_in(std::span<const Value> arguments) {
  std::vector<Real> parameters;
  for (const Value& argument : arguments) {
    if (!argument.is_constant()) argument.flatten_into(parameters);
  }
  std::erase_if(parameters, [](Real real) { return real.is_constant(); });
  return parameters;
}

Formula as_formula(Callback callback, std::vector<Value> leading, std::vector<Value> passed,
                   std::size_t output_count) {
  return [callback = std::move(callback), leading = std::move(leading), passed = std::move(passed),
          output_count](Reals inputs) {
    std::vector<Value> arguments;
    for (const Value& pattern : leading) arguments.push_back(pattern.refilled(inputs));
    for (const Value& pattern : passed) arguments.push_back(with_inputs(pattern, inputs));
    std::vector<Real> outputs;
    callback(arguments).flatten_into(outputs);
    if (outputs.size() != output_count) {
      throw EvaluationError(fmt::format("the function returns {} values, but there are {} unknowns",
                                        outputs.size(), output_count));
    }
    return outputs;
  };
}

void repeat_checks(const Formula& formula, Doubles inputs) {
  const ImmediateScope scope({});
  formula(std::vector<Real>(inputs.begin(), inputs.end()));
}

bool prints(const Recording& recording) {
  // Abandoned calls count too: the direct code that took their place will make them again.
  return std::ranges::any_of(recording.graph->block_calls(),
                             [](const BlockCall& call) { return call.block->has_effects(); });
}

double control(const Value& argument, std::string_view what) {
  const double value = decide(argument.scalar());
  check(value, Domain::PositiveFinite, what);
  return value;
}

bool all_finite(Doubles values) {
  return std::ranges::all_of(values, [](double x) { return std::isfinite(x); });
}

RecordedFunction::RecordedFunction(const Callback& callback, std::vector<Value> leading,
                                   std::span<const Value> passed, std::size_t output_count,
                                   std::size_t first_variable, std::size_t state_count)
    : shared_([&] {
        auto shared = std::make_shared<Shared>();
        for (const Value& argument : leading) shared->leading_count += argument.reals().size();
        shared->input_count = shared->leading_count + parameters_in(passed).size();
        shared->output_count = output_count;
        // Given the size of its result as a last argument, a callback can always be recorded.
        std::vector<Value> rest(passed.begin(), passed.end());
        rest.push_back(Value::integer(static_cast<double>(output_count)));
        shared->formula = as_formula(callback, std::move(leading), std::move(rest), output_count);
        return shared;
      }()),
      executor_(compile(*shared_, first_variable, state_count)) {
  shared_->places = shared_->cells = output_cells(executor_.program());
  if (!shared_->needs_sweeps) return;
  swept_.resize(output_count + shared_->entries.size());
  output_adjoints_.resize(output_count);
  input_adjoints_.resize(shared_->input_count);
  shared_->places.resize(swept_.size());
  std::iota(shared_->places.begin(), shared_->places.end(), 0);
}

Tape RecordedFunction::compile(Shared& shared, std::size_t first_variable, std::size_t state_count) {
  // The finder does not see a switch that only a derivative has.
  std::vector<bool> surveyed;
  Recording recording = record(shared.input_count, [&](Reals inputs) {
    std::vector<Real> outputs = shared.formula(inputs);
    surveyed = ancestors(current_recorder->graph, roots_of(current_recorder->graph, outputs));
    const std::optional<Partials> partials = differentiate_all(outputs, inputs, first_variable);
    shared.needs_sweeps = !partials;
    for (const auto& [entry, partial] : partials.value_or(Partials{})) {
      shared.entries.push_back(entry);
      outputs.push_back(partial);
    }
    return outputs;
  });
  shared.prints = prints(recording);
  if (state_count > 0 && !shared.needs_sweeps)
    steady_part_ = SteadyPart::take_from(recording, state_count, surveyed);
  Tape tape =
      quickest_tape(std::move(recording), shared.needs_sweeps ? TapeMode::Pullback : TapeMode::Values);
  shared.cost = tape.cost() * static_cast<double>(shared.needs_sweeps ? shared.output_count : 1);
  if (steady_part_) shared.cost += steady_part_->cost();
  if (!shared.needs_sweeps) return tape;

  for (auto input = static_cast<std::uint32_t>(first_variable); input < shared.input_count; ++input) {
    for (std::uint32_t output = 0; output < shared.output_count; ++output)
      shared.entries.push_back({output, input});
  }
  return tape;
}

void RecordedFunction::begin(Doubles block_inputs, Effects effects) {
  std::ranges::copy(block_inputs.last(parameter_count()), inputs().last(parameter_count()).begin());
  effects_ = {.printed = effects.printed};
  release();
}

void RecordedFunction::fail() const {
  repeat_checks(shared_->formula, {memory(), shared_->input_count});
  throw Rejection("the function or its derivative cannot be evaluated at a point that the solver tried");
}

void RecordedFunction::sweep_backwards(bool with_jacobian) {
  const std::size_t count = shared_->output_count;
  for (std::size_t output = 0; output < count; ++output) {
    swept_[output] = memory()[shared_->cells[output]];
    if (!with_jacobian) continue;
    std::ranges::fill(output_adjoints_, 0);
    output_adjoints_[output] = 1;
    executor_.reverse(output_adjoints_, input_adjoints_);
    for (std::size_t k = output; k < shared_->entries.size(); k += count) {
      swept_[count + k] = input_adjoints_[shared_->entries[k].input];
    }
  }
}

}  // namespace stanc::solvers
