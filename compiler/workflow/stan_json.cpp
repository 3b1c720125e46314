#include "workflow/stan_json.hpp"

#include <fmt/format.h>

#include "eval/bound_program.hpp"
#include "eval/sizes.hpp"
#include "io/text.hpp"

namespace stanc {
namespace {

std::string json_of(const Value& value) {
  if (is_complex(value.kind())) return json_of(value.reshaped(Kind::Real, value.shape() + Shape{2}));
  if (value.is_scalar()) return json_number(value.scalar().constant());
  std::vector<std::string> parts;
  if (value.shape().rank() > 0) {
    for (int k = 0; k < value.size(); ++k) parts.push_back(json_of(value[k]));
    return fmt::format("[{}]", fmt::join(parts, ", "));
  }
  for (const Value& field : value.fields())
    parts.push_back(fmt::format(R"("{}": {})", parts.size() + 1, json_of(field)));
  return fmt::format("{{{}}}", fmt::join(parts, ", "));
}

std::string member(const std::string& name, const Value& value) {
  return fmt::format("\n  {}: {}", json_text(name), json_of(value));
}
std::string object(const std::vector<std::string>& members) {
  return fmt::format("{{{}\n}}\n", fmt::join(members, ","));
}

}  // namespace

std::string data_json(const checked::Program& program, const DataSet& data) {
  const ImmediateScope scope({});
  eval::Frame frame(program, nullptr);
  eval::read_data(program, data, frame);
  std::vector<std::string> members;
  for (const checked::Statement& statement : program.block(checked::Origin::Data)) {
    const checked::Slot slot = std::get<checked::Declaration>(statement.node).slot;
    members.push_back(member(program.globals[slot].name, frame[slot]));
  }
  return object(members);
}

std::string parameters_json(const CompiledModel& model, Doubles columns) {
  std::vector<std::string> members;
  for (const eval::BoundProgram::Output& output : model.bound().outputs()) {
    if (output.variable->origin == checked::Origin::Parameters)
      members.push_back(member(output.variable->name, eval::from_columns(output.sizes, columns)));
  }
  return object(members);
}

}  // namespace stanc
