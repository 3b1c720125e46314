#include "graph/recording.hpp"

#include <algorithm>
#include <utility>

#include "graph/adjoint_stack.hpp"
#include "graph/plain_evaluator.hpp"
#include "graph/recorder.hpp"

namespace stanc {

Recording::Recording(std::unique_ptr<Graph> graph, std::vector<Real> outputs)
    : graph(std::move(graph)), outputs(std::move(outputs)) {}
Recording::Recording(Recording&&) noexcept = default;
Recording& Recording::operator=(Recording&&) noexcept = default;
Recording::~Recording() = default;

Recorder::Recorder(Graph& graph, Rewriter rewriter)
    : graph(graph),
      rewriter(rewriter),
      outer_(std::exchange(current_recorder, this)),
      outer_site_(current_site) {}

Recorder::~Recorder() {
  current_recorder = outer_;
  current_site = outer_site_;
}

Recording record(std::size_t input_count, const Formula& formula) {
  Recording recording(std::make_unique<Graph>(input_count), {});
  Recorder recorder(*recording.graph);
  recording.outputs = formula(recording.graph->inputs());
  recording.priors = std::move(recorder.priors);
  recording.decisions = std::move(recorder.decisions);
  return recording;
}

Recording trace(Doubles inputs, const Formula& formula, Effects effects) {
  return record(inputs.size(), [&](Reals nodes) {
    PlainEvaluator tracer(current_recorder->graph, inputs, effects);
    current_recorder->tracer = &tracer;
    return formula(nodes);
  });
}

ImmediateScope::ImmediateScope(Effects effects, AdjointStack* stack)
    : outer_recorder_(std::exchange(current_recorder, nullptr)),
      outer_stack_(std::exchange(current_stack, stack)),
      outer_effects_(std::exchange(immediate_effects, effects)) {}

ImmediateScope::~ImmediateScope() {
  current_recorder = outer_recorder_;
  current_stack = outer_stack_;
  immediate_effects = outer_effects_;
}

GuardScope::GuardScope(Real condition) {
  if (current_recorder == nullptr) return;
  outer_guard_ = current_recorder->guard;
  current_recorder->guard = logical_and(outer_guard_, condition);
}

GuardScope::~GuardScope() {
  if (current_recorder != nullptr) current_recorder->guard = outer_guard_;
}

bool is_recording() { return current_recorder != nullptr; }
bool is_tracing() { return current_recorder != nullptr && current_recorder->tracer != nullptr; }

RecordingMark mark_recording() {
  if (current_recorder == nullptr) return {};
  const auto& [scalars, vectors, isometries] = current_recorder->priors;
  return {current_recorder->graph.size(), scalars.size(), vectors.size(), isometries.size()};
}

void roll_back(RecordingMark mark) {
  if (current_recorder == nullptr) return;
  current_recorder->graph.roll_back(mark.node_count);
  auto& [scalars, vectors, isometries] = current_recorder->priors;
  scalars.resize(mark.scalar_priors);
  vectors.resize(mark.vector_priors);
  isometries.resize(mark.isometries);
}

void pin_constants(Reals constants) {
  if (current_recorder != nullptr && constants.size() > 1) current_recorder->graph.pin(as_doubles(constants));
}

void note_location_scale(Real variate, Real location, Real scale) {
  if (variate.is_constant() || !is_recording() || !current_recorder->guard.is(1)) return;
  current_recorder->priors.scalars.push_back({variate, location, scale});
}

void note_vector_prior(Reals variates, Reals locations, Reals factor, VectorPrior::Form form) {
  // Its change of coordinates is scalar code, with a product for each element of the factor and each vector.
  constexpr std::size_t kLargestFactor = std::size_t{128} * 128;
  if (!is_recording() || !current_recorder->guard.is(1) || factor.size() > kLargestFactor ||
      variates.size() < locations.size() || all_constant(variates) || all_constant(factor))
    return;
  current_recorder->priors.vectors.push_back({{variates.begin(), variates.end()},
                                              {locations.begin(), locations.end()},
                                              {factor.begin(), factor.end()},
                                              form});
}

void note_isometry(Reals coordinates, Reals image) {
  if (!is_recording() || all_constant(coordinates)) return;
  current_recorder->priors.isometries.push_back(
      {{coordinates.begin(), coordinates.end()}, {image.begin(), image.end()}});
}

}  // namespace stanc
