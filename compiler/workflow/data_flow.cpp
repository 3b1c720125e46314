#include "workflow/data_flow.hpp"

#include <algorithm>

#include "eval/bound_program.hpp"
#include "eval/usage.hpp"
#include "factors/variates.hpp"

namespace stanc {

using namespace checked;

namespace {

bool is_size(const Expression& expression) {
  const auto* call = std::get_if<BuiltinCall>(&expression.node);
  return call != nullptr && (call->name == "size" || call->name == "num_elements" || call->name == "rows" ||
                             call->name == "cols" || call->name == "dims");
}

}  // namespace

DataFlow trace_data(const Program& program, const DataSet& data, std::uint64_t seed, const Slots& inputs,
                    eval::Observer* observer) {
  DataFlow flow{{.recording = {nullptr, {}}}, eval::Frame(program, nullptr)};
  {
    const ImmediateScope scope({});
    eval::read_data(program, data, flow.variables);
  }
  NodeId count = 0;
  for (const Slot slot : inputs) {
    const Value& value = flow.variables[slot];
    if (!factors::holds_numbers(type_of(value)) || value.reals().empty()) continue;
    flow.trace.data.push_back({slot, value, count});
    count += value.reals().size();
  }
  const auto run = [&](Reals nodes) {
    for (const factors::DataInput& input : flow.trace.data)
      flow.variables.value(input.slot) = input.value.refilled(nodes);
    eval::Interpreter(program, flow.variables,
                      {.differentiates = false, .compiles = false, .observer = observer})
        .execute(program.block(Origin::TransformedData));
    return std::vector<Real>();
  };
  Rng rng = eval::transformed_data_rng(seed);
  flow.trace.recording = trace(flow.trace.data_values(), run, {&rng});
  return flow;
}

Slots sources_of(const Program& program, Slot variable) {
  Slots reached = {variable};
  const std::vector<Statement>& block = program.block(Origin::TransformedData);
  for (auto statement = block.rbegin(); statement != block.rend(); ++statement) {
    const eval::Usage usage = eval::usage_of(program, {&*statement, 1}, is_size);
    const auto is_reached = [&](Slot slot) { return reached.contains(slot); };
    if (std::ranges::none_of(usage.assigned, is_reached) && std::ranges::none_of(usage.declared, is_reached))
      continue;
    for (const eval::Access& access : usage.accesses) reached.insert(access.slot);
  }
  // A lone int is a size or a setting.
  std::erase_if(reached, [&](Slot slot) {
    const Variable& source = program.globals[slot];
    return source.origin != Origin::Data || (slot != variable && source.type == Type{Kind::Int});
  });
  return reached;
}

Slots values_read_by(const Program& program, Origin block) {
  Slots slots;
  for (const eval::Access& access : eval::usage_of(program, program.block(block), is_size).accesses) {
    if (program.globals[access.slot].origin <= Origin::TransformedData) slots.insert(access.slot);
  }
  return slots;
}

Slots values_read_by_density(const Program& program) {
  Slots slots;
  for (const Origin block : {Origin::Parameters, Origin::TransformedParameters, Origin::Model})
    slots.merge(values_read_by(program, block));
  return slots;
}

const Statement& declaration_of(const Program& program, Slot slot) {
  return *std::ranges::find(program.block(program.globals[slot].origin), slot, declared_by);
}

}  // namespace stanc
