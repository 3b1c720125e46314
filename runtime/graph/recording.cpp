#include "graph/recording.hpp"

#include <algorithm>
#include <utility>

#include "graph/graph.hpp"

namespace stanc {

Recording::Recording(std::unique_ptr<Graph> graph, std::vector<Real> outputs)
    : graph(std::move(graph)), outputs(std::move(outputs)) {}
Recording::Recording(Recording&&) noexcept = default;
Recording& Recording::operator=(Recording&&) noexcept = default;
Recording::~Recording() = default;

Recording record(std::size_t input_count, const Formula& formula) {
  auto graph = std::make_unique<Graph>(input_count);
  const GraphScope scope(*graph);
  std::vector<Real> outputs = formula(graph->inputs());
  return {std::move(graph), std::move(outputs)};
}

ImmediateScope::ImmediateScope(Effects effects)
    : outer_graph_(std::exchange(current_graph, nullptr)),
      outer_effects_(std::exchange(immediate_effects, effects)) {}

ImmediateScope::~ImmediateScope() {
  current_graph = outer_graph_;
  immediate_effects = outer_effects_;
}

GuardScope::GuardScope(Real condition) {
  if (current_graph == nullptr) return;
  outer_guard_ = current_graph->guard;
  current_graph->guard = logical_and(outer_guard_, condition);
}

GuardScope::~GuardScope() {
  if (current_graph != nullptr) current_graph->guard = outer_guard_;
}

bool is_tracing() { return current_graph != nullptr && current_graph->tracer != nullptr; }

RecordingMark mark_recording() {
  if (current_graph == nullptr) return {};
  return {current_graph->size(), current_graph->priors.size()};
}

void roll_back(RecordingMark mark) {
  if (current_graph == nullptr) return;
  current_graph->roll_back(mark.node_count);
  current_graph->priors.resize(mark.prior_count);
}

void pin_constants(Reals constants) {
  if (current_graph != nullptr && constants.size() > 1) current_graph->pin(as_doubles(constants));
}

void note_location_scale(Real variate, Real location, Real scale) {
  if (variate.is_constant() || !current_graph->guard.is(1)) return;
  current_graph->priors.push_back({variate, location, scale});
}

}  // namespace stanc
