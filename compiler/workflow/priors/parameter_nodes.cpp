#include "workflow/priors/parameter_nodes.hpp"

#include <functional>
#include <unordered_map>

#include "factors/dependence.hpp"

namespace stanc::priors {

ParameterNodes::ParameterNodes(const factors::Factors& factors) : is_element_(factors.trace.graph().size()) {
  const factors::Trace& trace = factors.trace;
  const checked::Program& program = factors.model.program();
  std::unordered_map<NodeId, std::uint32_t> owners;
  for (const checked::Statement& statement : program.block(checked::Origin::Parameters)) {
    const auto parameter = static_cast<std::uint32_t>(size());
    declarations_.push_back(&std::get<checked::Declaration>(statement.node));
    names_.push_back(program.globals[declarations_.back()->slot].name);
    for (const Real x : reals_of({&trace.parameters[parameter], 1})) {
      if (x.is_constant()) continue;
      owners.emplace(x.node(), parameter);
      is_element_[x.node()] = true;
    }
  }
  contents_ = factors::propagate<Contents>(trace.graph(), std::bit_or{}, [&](NodeId id, Contents operands) {
    if (is_element_[id]) return Contents{owners[id], owners[id]};
    if (const factors::DensityRow* row = trace.row_at(Real::of_node(id))) {
      const bool is_density = trace.calls[row->call].part == factors::DensityCall::Part::Density;
      (is_density ? operands.has_density : operands.has_tail) = true;
    }
    return operands;
  });
}

ParameterNodes::Contents ParameterNodes::operator()(std::span<const Value> values) const {
  Contents contents;
  for (const Real x : reals_of(values)) contents = contents | (*this)(x);
  return contents;
}

std::vector<Real> reals_of(std::span<const Value> values) {
  std::vector<Real> reals;
  for (const Value& value : values) value.flatten_into(reals);
  return reals;
}

}  // namespace stanc::priors
