#include "factors/int_cases.hpp"

#include <algorithm>
#include <climits>
#include <set>
#include <utility>

#include <boost/scope_exit.hpp>

#include "graph/recorder.hpp"

namespace stanc::factors {
namespace {

/// In nodes, for all the cases of one statement.
constexpr std::size_t kMostWork = 20'000'000;

/// The node and all that it depends on, short of those for which `stops` holds, in rising order.
std::set<NodeId> nodes_under(const Graph& graph, NodeId top, const auto& stops) {
  std::set<NodeId> nodes = {top};
  for (auto next = nodes.end(); next != nodes.begin();) {
    --next;
    for (const Real x : stops(*next) ? Reals() : graph.operands(*next)) {
      if (!x.is_constant()) nodes.insert(x.node());
    }
  }
  return nodes;
}

}  // namespace

Real IntCases::resolve(Real x, KnownValues& known) {
  if (ints_.bounds.empty() || intervals_.reads_reals(x)) return x;
  unresolved_ = x;
  if (fixed_.empty()) return x;
  const auto is_known = [&](NodeId id) { return known(Real::of_node(id)).is_constant(); };
  std::map<NodeId, Real> values;
  std::vector<Real> operands;
  for (const NodeId id : nodes_under(graph_, x.node(), is_known)) {
    Real& value = values[id] = fixed_.contains(id) ? fixed_.at(id) : known(Real::of_node(id));
    if (value.is_constant()) continue;
    operands.assign(graph_.operands(id).begin(), graph_.operands(id).end());
    for (Real& operand : operands) operand = operand.is_constant() ? operand : values.at(operand.node());
    const Op op = graph_[id].op;
    if (discrete::is_pick(graph_, id) && operands[1].is_constant()) {
      const double last = static_cast<double>(operands.size()) - 3;
      value = operands[2 + static_cast<std::size_t>(std::clamp(operands[1].constant(), 0.0, last))];
    } else if (op == Op::Output) {
      value = operands.front().is_constant() ? operands.front() : value;
    } else if (op == Op::Select && operands.front().is_constant()) {
      value = operands[operands.front().is(0) ? 2 : 1];
    } else if (op <= Op::Linear && all_constant(operands)) {
      value = reapply(graph_, id, operands);
    }
  }
  const Real value = values.at(x.node());
  return value.is_constant() ? value : x;
}

std::optional<NodeId> IntCases::free_int_in(Real x) const {
  if (x.is_constant()) return std::nullopt;
  for (const NodeId id : nodes_under(graph_, x.node(), [](NodeId) { return false; })) {
    if (ints_.has(id) && !fixed_.contains(id)) return id;
  }
  return std::nullopt;
}

std::optional<discrete::IntBounds> IntCases::bounds_of(Real x) {
  if (ints_.bounds.empty() || intervals_.reads_reals(x) || (!x.is_constant() && !free_int_in(x)))
    return std::nullopt;
  const discrete::Known interval = intervals_(x);
  if (!interval || interval->low < INT_MIN || interval->high > INT_MAX ||
      interval->high - interval->low > discrete::kLargestTable)
    return std::nullopt;
  return discrete::IntBounds{static_cast<int>(interval->low), static_cast<int>(interval->high)};
}

bool IntCases::for_each_case(const std::function<void(Real)>& visit) {
  const std::optional<NodeId> input = free_int_in(std::exchange(unresolved_, 0.0));
  if (!input) return false;
  Recorder& recorder = *current_recorder;
  const std::size_t most_weight = recorder.most_weight;
  const Site site = current_site;
  if (fixed_.empty()) recorder.allow(kMostWork);
  BOOST_SCOPE_EXIT_ALL(&) {
    fixed_.erase(*input);
    recorder.most_weight = most_weight;
  };
  const auto [lowest, highest] = ints_.bounds[*input - ints_.first];
  fixed_[*input] = lowest;
  discrete::Scope scope;
  for (const auto& [each, value] : fixed_) scope.push_back(each - ints_.first);
  try {
    if (ints_.combinations(scope) > discrete::kLargestTable) throw TooLarge{};
    for (double value = lowest; value <= highest; ++value) {
      fixed_[*input] = value;
      current_site = site;
      recorder.spend(20);
      visit(equal(Real::of_node(*input), value));
    }
  } catch (const TooLarge&) {
    throw discrete::TooManyValues{scope, site};
  }
  return true;
}

}  // namespace stanc::factors
