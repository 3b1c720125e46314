#include "factors/trace.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace stanc::factors {

std::vector<double> Trace::data_values() const {
  std::vector<double> values;
  for (const DataInput& input : data)
    std::ranges::copy(as_doubles(input.value.reals()), std::back_inserter(values));
  return values;
}

const DensityRow* Trace::row_at(Real x) const {
  if (x.is_constant() || !is_marker(graph(), x.node())) return nullptr;
  const auto found = std::ranges::lower_bound(rows, x.node(), {}, &DensityRow::node);
  return found != rows.end() && found->node == x.node() ? &*found : nullptr;
}

std::vector<Value> Trace::arguments_of(const DensityRow& row) const {
  const DensityCall& call = calls[row.call];
  std::vector<Value> arguments;
  arguments.reserve(call.arguments.size());
  for (std::size_t k = 0; k < call.arguments.size(); ++k)
    arguments.push_back(call.is_cut[k] ? call.arguments[k][static_cast<int>(row.row)] : call.arguments[k]);
  return arguments;
}

std::uint32_t Trace::scope_of(NodeId node) const {
  const auto later = std::ranges::upper_bound(scopes, node, {}, &TraceScope::first);
  if (later == scopes.begin()) return TraceScope::kNone;
  auto scope = static_cast<std::uint32_t>(later - scopes.begin() - 1);
  while (scope != TraceScope::kNone && scopes[scope].end <= node) scope = scopes[scope].parent;
  return scope;
}

bool Trace::is_steered() const {
  return !blocks_with_data.empty() ||
         std::ranges::any_of(scopes, [](const TraceScope& scope) { return !scope.steering.empty(); });
}

const DataInput& Trace::data_at(NodeId input) const {
  return *std::prev(std::ranges::upper_bound(data, input, {}, &DataInput::first));
}

std::vector<int> Trace::indices_of(NodeId input) const {
  const DataInput& variable = data_at(input);
  const Shape& shape = variable.value.shape();
  std::vector<int> indices(shape.rank());
  auto offset = static_cast<int>(input - variable.first);
  for (int axis = shape.rank(); axis-- > 0; offset /= shape[axis]) indices[axis] = offset % shape[axis] + 1;
  return indices;
}

std::string Trace::name_of(const checked::Program& program, NodeId input) const {
  const std::string& name = program.globals[data_at(input).slot].name;
  const std::vector<int> indices = indices_of(input);
  return indices.empty() ? name : fmt::format("{}[{}]", name, fmt::join(indices, ","));
}

}  // namespace stanc::factors
