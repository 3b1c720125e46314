#include "workflow/priors/top_level.hpp"

#include <algorithm>
#include <functional>
#include <stdexcept>

#include <fmt/format.h>

#include "factors/dependence.hpp"
#include "workflow/priors/parameter_nodes.hpp"

namespace stanc::priors {
namespace {

using factors::DensityRow;
using factors::Trace;

/// Marks the nodes that are linear in one parameter, or that matrix algebra makes of it alone.
std::vector<bool> linear_images(const Graph& graph, const ParameterNodes& parameters) {
  return factors::propagate<bool>(graph, std::logical_or{}, [&](NodeId id, bool operands) {
    const Real x = Real::of_node(id);
    const Op op = graph[id].op;
    const bool keeps = op == Op::Add || op == Op::Sub || op == Op::Neg || op == Op::Mul || op >= Op::Linear;
    return parameters.is_element(x) || (operands && keeps && parameters(x).sole());
  });
}

/// For each parameter, whether the program multiplies it by another before it reaches a density.
std::vector<bool> find_multiplied(const Trace& trace, const ParameterNodes& parameters) {
  const Graph& graph = trace.graph();
  const std::vector<bool> is_image = linear_images(graph, parameters);
  std::vector<bool> is_multiplied(parameters.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if ((graph[id].op != Op::Mul && graph[id].op != Op::Block) || parameters(Real::of_node(id)).sole())
      continue;
    const std::uint32_t scope = trace.scope_of(id);
    if (scope != factors::TraceScope::kNone && trace.scopes[scope].kind == factors::TraceScope::Kind::Density)
      continue;
    // Direct code and solvers do anything with their inputs.
    if (graph[id].op == Op::Block && !graph.block_call(id).block->mergeable()) continue;
    for (const Real x : graph.operands(id)) {
      if (!x.is_constant() && is_image[x.node()]) is_multiplied[parameters(x).first] = true;
    }
  }
  return is_multiplied;
}

bool is_standard_normal(const Trace& trace, const DensityRow& row) {
  const std::string& family = trace.calls[row.call].family;
  if (family != "normal") return family == "std_normal";
  const std::vector<Real> arguments = reals_of(trace.arguments_of(row));
  return arguments[1].is(0) && arguments[2].is(1);
}

}  // namespace

ChosenPriors choose_priors(const factors::Factors& factors, std::span<const std::string> names) {
  const Trace& trace = factors.trace;
  const ParameterNodes parameters(factors);
  const std::vector<bool> is_multiplied = find_multiplied(trace, parameters);
  const auto may_be_effects = [&](std::uint32_t parameter) {
    return is_multiplied[parameter] && trace.parameters[parameter].reals().size() > 1 &&
           parameters.declaration(parameter).type.constraint != ConstraintKind::Bounds;
  };

  ChosenPriors priors{std::vector<bool>(factors.factors.size())};
  for (std::size_t k = 0; k < factors.factors.size(); ++k) {
    const factors::Factor& factor = factors.factors[k];
    const ParameterNodes::Contents whole = parameters(factor.term);
    if (!is_prior(factor) || !whole.varies() || (whole.has_tail && !whole.has_density)) continue;
    // A term that is not one distribution is at the top if it reads one parameter.
    ParameterNodes::Contents variate = whole;
    bool is_top = whole.sole().has_value();
    const DensityRow* const row = trace.row_at(factor.term);
    if (row != nullptr) {
      const std::vector<Value> arguments = trace.arguments_of(*row);
      variate = parameters({arguments.data(), 1});
      is_top = variate.sole() && !parameters(std::span(arguments).subspan(1)).varies();
    }
    if (!variate.varies()) continue;
    const std::string& name = parameters.name(variate.last);
    const bool is_effect =
        is_top && row != nullptr && may_be_effects(variate.last) && is_standard_normal(trace, *row);
    priors.is_chosen[k] = names.empty() ? is_top && !is_effect : std::ranges::count(names, name) > 0;
    std::vector<std::string>& list = priors.is_chosen[k] ? priors.chosen
                                     : !names.empty()    ? priors.unnamed
                                     : is_effect         ? priors.standardised
                                                         : priors.conditional;
    if (std::ranges::count(list, name) == 0) list.push_back(name);
  }
  for (const std::string& name : names) {
    if (std::ranges::count(priors.chosen, name) > 0) continue;
    priors.unnamed.insert(priors.unnamed.end(), priors.chosen.begin(), priors.chosen.end());
    throw std::invalid_argument(fmt::format("{} is not a parameter with a prior; those are: {}", name,
                                            fmt::join(priors.unnamed, ", ")));
  }
  return priors;
}

}  // namespace stanc::priors
