#include "workflow/placeholders.hpp"

#include <algorithm>
#include <cmath>

#include "eval/bound_program.hpp"
#include "eval/constraints.hpp"
#include "eval/usage.hpp"
#include "factors/variates.hpp"

namespace stanc {

using namespace checked;

namespace {

Slots candidates(const Program& program) {
  Slots slots;
  for (const Slot variate : factors::find_variates(program).all) slots.merge(sources_of(program, variate));
  for (const Statement& statement : program.block(Origin::Data)) {
    for (const Expression& size : std::get<Declaration>(statement.node).type.sizes) {
      for (const eval::Access& access : eval::usage_of(program, size).accesses) slots.erase(access.slot);
    }
  }
  std::erase_if(slots, [&](Slot slot) { return !factors::holds_numbers(program.globals[slot].type); });
  return slots;
}

/// Reals differ from each other, so that they have a spread, and free ones lie between 0 and 1, where most
/// functions are defined. Ints are as near to 1 as they may be.
Value placeholder(eval::Interpreter& interpreter, const SizedType& type) {
  const DataType sizes = interpreter.evaluate_sizes(type);
  if (sizes.kind == Kind::Int) {
    Value ints(Kind::Int, sizes.shape, 1.0);
    for (const bool is_lower : {true, false}) {
      const ExpressionPtr& expression = is_lower ? type.lower : type.upper;
      if (!expression) continue;
      const Value bound = interpreter.evaluate(*expression);
      for (std::size_t k = 0; Real & x : ints.mutable_reals())
        x = (is_lower ? fmax : fmin)(x, bound.reals()[k++ % bound.reals().size()]);
    }
    return ints.reshaped(Kind::Real, sizes.shape);
  }
  std::vector<Real> coordinates(eval::count_coordinates(type, sizes));
  Rng rng;
  for (Real& x : coordinates) x = 0.25 + rng.uniform() / 2;
  Reals rest = coordinates;
  return eval::Constraints(interpreter, type)
      .constrain(sizes, rest, nullptr)
      .reshaped(Kind::Real, sizes.shape);
}

}  // namespace

Slots add_placeholders(const Program& program, DataSet& data) {
  Slots missing = candidates(program);
  std::erase_if(missing, [&](Slot slot) { return data.contains(program.globals[slot].name); });
  if (missing.empty()) return missing;
  const ImmediateScope scope({});
  eval::Frame frame(program, nullptr);
  eval::read_data(program, data, frame, [&](eval::Interpreter& interpreter, const Declaration& declaration) {
    if (!missing.contains(declaration.slot)) return;
    Value value = placeholder(interpreter, declaration.type);
    if (value.reals().empty()) missing.erase(declaration.slot);
    data.add(program.globals[declaration.slot].name,
             {std::move(value), "the placeholders for missing outcomes", {}, {}});
  });
  return missing;
}

DataSet without_stale_outcomes(const Program& program, DataSet data, const DataSet& fitted) try {
  validate_data(program, data);
  return data;
} catch (const EvaluationError&) {
  for (const Slot slot : candidates(program)) {
    const std::string& name = program.globals[slot].name;
    const DataEntry *given = data.find(name), *old = fitted.find(name);
    if (given != nullptr && old != nullptr && given->value.reals().data() == old->value.reals().data())
      data.erase(name);
  }
  return data;
}

}  // namespace stanc
