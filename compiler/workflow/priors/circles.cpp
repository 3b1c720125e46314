#include "workflow/priors/circles.hpp"

#include <algorithm>
#include <cstdint>

namespace stanc::priors {

std::optional<NodeId> find_circle(const Graph& graph, const Parents& parents) {
  enum class State : std::uint8_t { New, OnPath, Done };
  struct Step {
    NodeId node;
    Reals left;
  };
  std::vector<State> states(graph.size());
  std::vector<Step> path;
  const auto enter = [&](NodeId node) {
    states[node] = State::OnPath;
    path.push_back({node, parents.contains(node) ? Reals(parents.at(node)) : graph.operands(node)});
  };
  for (NodeId start = 0; start < graph.size(); ++start) {
    if (states[start] == State::New && parents.contains(start)) enter(start);
    while (!path.empty()) {
      if (path.back().left.empty()) {
        states[path.back().node] = State::Done;
        path.pop_back();
        continue;
      }
      const Real next = path.back().left.front();
      path.back().left = path.back().left.subspan(1);
      if (next.is_constant() || states[next.node()] == State::Done) continue;
      // The graph itself has no circle, so the latest element on the path is in this one.
      if (states[next.node()] == State::OnPath)
        return std::find_if(path.rbegin(), path.rend(),
                            [&](const Step& step) { return parents.contains(step.node); })
            ->node;
      enter(next.node());
    }
  }
  return std::nullopt;
}

}  // namespace stanc::priors
