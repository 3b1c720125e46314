#include "solvers/lane_integrand.hpp"

#include "graph/subgraph.hpp"

namespace stanc::solvers {

std::optional<LaneIntegrand> LaneIntegrand::of(const RecordedFunction& integrand) {
  constexpr std::size_t kMostNodes = 1000;
  if (integrand.has_blocks()) return std::nullopt;
  const std::size_t parameter_count = integrand.parameter_count();
  const Recording one = record(2 + parameter_count, [&](Reals inputs) {
    std::vector<Real> results = integrand.formula()(inputs);
    if (integrand.entries().empty()) return results;
    const std::vector<Real> partials = differentiate(results[0], inputs.subspan(2));
    for (const RecordedFunction::Entry entry : integrand.entries())
      results.push_back(partials[entry.input - 2]);
    return results;
  });
  const Graph& graph = *one.graph;
  if (graph.weight() > kMostNodes) return std::nullopt;

  const std::vector<bool> is_needed = ancestors(graph, roots_of(graph, one.outputs));
  Recording all = record(2 * kPoints + parameter_count, [&](Reals inputs) {
    std::vector<Real> results(kPoints * one.outputs.size());
    for (std::size_t point = 0; point < kPoints; ++point) {
      std::vector<Real> own{inputs[point], inputs[kPoints + point]};
      own.insert(own.end(), inputs.begin() + 2 * kPoints, inputs.end());
      Subgraph copy(graph, own);
      copy.copy_with_checks(is_needed);
      for (std::size_t which = 0; which < one.outputs.size(); ++which)
        results[which * kPoints + point] = copy(one.outputs[which]);
    }
    return results;
  });
  return LaneIntegrand(Tape(std::move(all), TapeMode::Values));
}

}  // namespace stanc::solvers
