#include "eval/direct/machine.hpp"

#include <algorithm>
#include <utility>

#include "graph/recorder.hpp"

namespace stanc::eval::direct {
namespace {

bool has_sizes_of(const Variable& variable, const Value& value) {
  if (variable.is_tuple()) {
    return std::ranges::equal(variable.fields, value.fields(), [](const Variable* field, const Value& part) {
      return has_sizes_of(*field, part);
    });
  }
  return !variable.has_known_sizes() || std::ranges::equal(variable.sizes, value.shape());
}

Value joined(const Variable& tuple, const auto& value_of) {
  std::vector<Value> fields;
  fields.reserve(tuple.fields.size());
  for (const Variable* const field : tuple.fields) fields.push_back(value_of(*field));
  const Shape shape = fields.front().shape().first(tuple.type.array_rank);
  return Value::tuple(std::move(fields), shape);
}

}  // namespace

Machine::Machine(std::shared_ptr<const Routine> routine)
    : routine_(std::move(routine)),
      cells_(routine_->cell_count),
      own_values_(routine_->value_count),
      by_length_(routine_->value_count),
      states_(routine_->state_count) {
  for (const auto& [cell, content] : routine_->initial_cells) cells_[cell] = content;
  for (Value& value : own_values_) values_.push_back(&value);
  for (const Variable& variable : routine_->variables) {
    if (variable.is_preallocated) resize(variable, Shape(variable.sizes));
  }
}

bool Machine::suits(const Frame& frame) const {
  return std::ranges::all_of(routine_->imports, [&](const Binding& import) {
    return has_sizes_of(*import.variable, frame[import.slot]);
  });
}

Outcome Machine::run(Frame& frame, Real earlier_target) {
  const Routine& routine = *routine_;
  if (routine.draws && immediate_effects.rng == nullptr)
    throw EvaluationError("random numbers cannot be drawn here");
  for (const auto& [slot, variable, is_written] : routine.imports)
    write(*variable, is_written ? std::move(frame.value(slot)) : Value(frame[slot]));
  set(*routine.target, 0.0);
  set(*routine.earlier_target, earlier_target);
  integer(*routine.call_depth) = 0;

  const Ending ending = routine.entry(
      cells_.data(), this, current_stack != nullptr ? &current_stack->top() : nullptr, immediate_effects.rng);
  for (const auto& [slot, variable, is_written] : routine.imports) {
    if (is_written) {
      frame.value(slot) = take(*variable);
    } else if (!variable->is_scalar()) {
      take(*variable);
    }
  }
  if (ending == Ending::Failure) std::rethrow_exception(std::exchange(failure_, nullptr));

  Outcome outcome{{ending >= Ending::Continue, ending >= Ending::Break, ending == Ending::Return},
                  real(*routine.target),
                  {}};
  if (ending == Ending::Return && routine.result != nullptr) outcome.result = take(*routine.result);
  if (ending != Ending::Last) return outcome;
  for (const Binding& declared : routine.declared) {
    Value value = take(*declared.variable);
    if (!declared.variable->fixed) value.unshare();
    frame.declare(declared.slot, std::move(value));
  }
  return outcome;
}

StepResult Machine::run_step(Machine* machine, const Step* step) noexcept {
  try {
    return (*step)(*machine) ? StepResult::Done : StepResult::Declined;
  } catch (...) {
    machine->failure_ = std::current_exception();
    return StepResult::Threw;
  }
}

Value Machine::read(const Variable& variable) const {
  if (variable.fixed) return *variable.fixed;
  if (variable.is_tuple()) return joined(variable, [&](const Variable& field) { return read(field); });
  if (!variable.is_scalar()) return *values_[variable.value];
  if (variable.type.kind == Kind::Int) return Value::integer(static_cast<double>(cells_[variable.cell]));
  return variable.is_part_of_target ? 0.0 : real(variable);
}

Value Machine::take(const Variable& variable) {
  if (variable.fixed || variable.is_scalar() || variable.is_preallocated) return read(variable);
  if (variable.is_tuple()) return joined(variable, [&](const Variable& field) { return take(field); });
  return std::exchange(*values_[variable.value], Value());
}

void Machine::write(const Variable& variable, Value value) {
  if (variable.is_part_of_target) return add_to_target(value.scalar());
  if (variable.is_tuple()) {
    for (std::size_t k = 0; k < variable.fields.size(); ++k)
      write(*variable.fields[k], std::move(value.fields()[k]));
  } else if (variable.type == Type{Kind::Int}) {
    integer(variable) = static_cast<Cell>(decide(value.scalar()));
  } else if (variable.is_scalar()) {
    set(variable, variable.is_active ? value.scalar() : decide(value.scalar()));
  } else {
    if (!variable.is_borrowed) value.unshare();
    // A block's inputs are all on the stack, its ints too.
    if (variable.type.kind == Kind::Int && current_stack != nullptr && !value.is_constant()) {
      for (Real& element : value.mutable_reals()) element = decide(element);
    }
    *values_[variable.value] = std::move(value);
    describe(variable);
  }
}

void Machine::copy(const Variable& to, const Variable& from, bool uses_up) {
  if (uses_up && !from.fixed && !from.is_preallocated && !from.is_borrowed) {
    std::swap(*values_[to.value], *values_[from.value]);
    describe(to);
  } else if (&to != &from) {
    std::ranges::copy(container(from).reals(), resize(to, container(from).shape()).begin());
  }
}

void Machine::describe(const Variable& variable) {
  const Value& value = *values_[variable.value];
  cells_[variable.cell] = std::bit_cast<Cell>(value.reals().data());
  std::ranges::copy(value.shape(), cells_.begin() + variable.size_cell(0));
}

std::span<Real> Machine::resize(const Variable& variable, const Shape& shape) {
  Value* value = values_[variable.value];
  if (value->kind() != variable.type.kind || !(value->shape() == shape)) {
    constexpr int kLongestKept = 32;
    // A short vector whose length keeps changing has a Value for each length. A call's own must stay its own.
    if (shape.rank() == 1 && shape[0] <= kLongestKept && integer(*routine_->call_depth) == 0) {
      std::vector<Value>& kept = by_length_[variable.value];
      kept.resize(kLongestKept + 1);
      values_[variable.value] = value = &kept[shape[0]];
    }
    if (value->kind() != variable.type.kind || !(value->shape() == shape))
      *value = Value(variable.type.kind, shape);
  }
  const std::span<Real> reals = value->mutable_reals();
  describe(variable);
  return reals;
}

void Machine::reclaim(const Variable& variable) {
  for (const Variable* const field : variable.fields) reclaim(*field);
  if (variable.is_tuple() || variable.is_scalar() || !(variable.is_assigned || variable.is_preallocated))
    return;
  cells_[variable.cell] = std::bit_cast<Cell>(values_[variable.value]->mutable_reals().data());
}

Frame& Machine::frame_for(const checked::Function* function) {
  return frames_.try_emplace(function, routine_->program, function).first->second;
}

}  // namespace stanc::eval::direct
