#include "eval/direct/machine.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include <fmt/format.h>

#include "eval/limits.hpp"
#include "graph/recorder.hpp"

namespace stanc::eval::direct {
namespace {

class Substitution : public Storage {
 public:
  Substitution(Machine& machine, const Task& task) : machine_(machine), task_(task) {}

  std::optional<Value> read(Interpreter& /*interpreter*/, const checked::Expression& expression) override {
    const Substitute* const substitute = task_.substitute_for(expression);
    if (substitute == nullptr) return std::nullopt;
    const Variable& variable = *substitute->variable;
    if (substitute->is_by_row)
      return machine_.read(variable).slice(static_cast<int>(machine_.integer(*task_.row)) - 1, 1);
    return variable.is_temporary && task_.row == nullptr ? machine_.take(variable) : machine_.read(variable);
  }

 private:
  Machine& machine_;
  const Task& task_;
};

}  // namespace

Machine::Machine(std::shared_ptr<const Routine> routine)
    : routine_(std::move(routine)),
      cells_(routine_->cell_count),
      values_(routine_->value_count),
      states_(routine_->state_count) {
  for (const Variable& variable : routine_->variables) {
    if (variable.is_preallocated) resize(variable, Shape(variable.sizes));
  }
}

bool Machine::suits(const Frame& frame) const {
  return std::ranges::all_of(routine_->imports, [&](const Binding& import) {
    const Variable& variable = *import.variable;
    return !variable.has_known_sizes() || std::ranges::equal(variable.sizes, frame[import.slot].shape());
  });
}

Outcome Machine::run(Frame& frame, Real earlier_target) {
  const Routine& routine = *routine_;
  if (routine.draws && immediate_effects.rng == nullptr)
    throw EvaluationError("random numbers cannot be drawn here");
  for (const auto& [slot, variable, is_written] : routine.imports) {
    is_written ? write(*variable, std::move(frame.value(slot))) : share(*variable, frame[slot]);
  }
  cells_[routine.target->cell] = std::bit_cast<Cell>(0.0);
  cells_[routine.earlier_target->cell] = std::bit_cast<Cell>(earlier_target);

  const Ending ending = routine.entry(
      cells(), this, current_stack != nullptr ? &current_stack->top() : nullptr, immediate_effects.rng);
  // A failure leaves its calls open.
  cells_aside_.clear();
  values_aside_.clear();
  depth_ = 0;
  for (const auto& [slot, variable, is_written] : routine.imports) {
    Value value = take(*variable);
    if (is_written) frame.value(slot) = std::move(value);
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
  if (!variable.is_scalar()) return values_[variable.value];
  if (variable.type.kind == Kind::Int) return Value::integer(static_cast<double>(cells_[variable.cell]));
  return variable.is_part_of_target ? 0.0 : real(variable);
}

Value Machine::take(const Variable& variable) {
  if (variable.fixed || variable.is_scalar() || variable.is_preallocated) return read(variable);
  return std::exchange(values_[variable.value], Value());
}

void Machine::write(const Variable& variable, Value value) {
  value.unshare();
  share(variable, std::move(value));
}

void Machine::share(const Variable& variable, Value value) {
  if (variable.is_part_of_target) return add(*routine_->target, value.scalar());
  if (variable.is_scalar()) {
    const Real scalar = variable.is_active ? value.scalar() : decide(value.scalar());
    cells_[variable.cell] =
        variable.type.kind == Kind::Int ? static_cast<Cell>(scalar.constant()) : std::bit_cast<Cell>(scalar);
    return;
  }
  const Value& kept = values_[variable.value] = std::move(value);
  cells_[variable.cell] = std::bit_cast<Cell>(kept.reals().data());
  std::ranges::copy(kept.shape(), &cells_[variable.size_cell(0)]);
}

std::span<Real> Machine::resize(const Variable& variable, const Shape& shape) {
  Value& value = values_[variable.value];
  if (!(value.shape() == shape)) write(variable, Value(variable.type.kind, shape));
  const std::span<Real> reals = value.mutable_reals();
  cells_[variable.cell] = std::bit_cast<Cell>(reals.data());
  return reals;
}

Frame& Machine::frame_for(const checked::Function* function) {
  return frames_.try_emplace(function, routine_->program, function).first->second;
}

void Machine::interpret(const Task& task) {
  Frame& frame = frame_for(task.function);
  const auto clear = [&](const std::vector<Binding>& bindings) {
    for (const Binding& binding : bindings) frame.declare(binding.slot, {});
  };
  for (const auto& [slot, variable, is_written] : task.bindings) {
    const bool moves = is_written && !variable->is_scalar();
    frame.declare(slot, moves ? std::move(values_[variable->value]) : read(*variable));
  }
  const auto unbind = [&] {
    for (const auto& [slot, variable, is_written] : task.bindings) {
      if (is_written) write(*variable, std::move(frame.value(slot)));
    }
    clear(task.bindings);
  };

  Substitution substitution(*this, task);
  Settings settings = routine_->settings;
  settings.storage = task.substitutes.empty() ? nullptr : &substitution;
  Interpreter interpreter(routine_->program, frame, std::move(settings));
  Progress& progress = interpreter.progress();
  if (task.call.known()) progress.calls.push_back({nullptr, task.call, 1.0});
  if (task.reads_target) progress.target.add(real(*routine_->earlier_target) + real(*routine_->target));
  Value value;
  const auto work = [&] {
    try {
      value = task.perform(interpreter);
    } catch (const EvaluationError&) {
      for (const Binding& binding : task.context) frame.declare(binding.slot, read(*binding.variable));
      throw;
    }
  };
  try {
    interpreter.on_behalf_of(*task.statement, std::cref(work));
  } catch (...) {
    unbind();
    clear(task.context);
    throw;
  }
  unbind();
  const std::size_t first_term = task.reads_target ? 1 : 0;
  if (progress.target.term_count() > first_term) add(*routine_->target, progress.target.sum_from(first_term));
  deliver(task, std::move(value));
  for (const Binding& binding : task.bindings) reclaim(*binding.variable);
  for (const Substitute& substitute : task.substitutes) reclaim(*substitute.variable);
}

/// A solver's block may keep a view of a variable that native code goes on to change.
void Machine::reclaim(const Variable& variable) {
  if (variable.fixed || variable.is_scalar() || variable.is_borrowed || variable.is_opaque()) return;
  cells_[variable.cell] = std::bit_cast<Cell>(values_[variable.value].mutable_reals().data());
}

void Machine::deliver(const Task& task, Value value) {
  const Variable* const destination = task.destination;
  switch (task.delivery) {
    case Delivery::None:
      return;
    case Delivery::Assign:
    case Delivery::Decide:
      return write(*destination, std::move(value));
    case Delivery::AssignRow:
      std::ranges::copy(value.reals(), values_[destination->value].mutable_reals().data() +
                                           (integer(*task.row) - 1) * std::ssize(value.reals()));
      return;
    case Delivery::Add:
      return write(*destination, read(*destination).scalar() + sum(value.reals()));
    case Delivery::AddToTarget:
      return add(*routine_->target, sum(value.reals()));
  }
}

void Machine::enter(const Extent& extent, const checked::Function& function,
                    std::span<const Variable* const> arguments, std::span<Variable* const> given) {
  if (++depth_ > kMaxCallDepth) {
    throw EvaluationError(fmt::format("{}: the recursion of {} is too deep: the limit is {} nested calls",
                                      routine_->program.sources->describe(function.span), function.name,
                                      kMaxCallDepth));
  }
  const std::size_t first_cell = cells_aside_.size(), first_value = values_aside_.size();
  cells_aside_.insert(cells_aside_.end(), cells_.begin() + extent.first_cell,
                      cells_.begin() + extent.end_cell);
  for (std::uint32_t k = extent.first_value; k < extent.end_value; ++k)
    values_aside_.push_back(std::exchange(values_[k], Value()));
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    const Variable& source = *given[k];
    if (source.fixed || source.cell < extent.first_cell || source.cell >= extent.end_cell) {
      share(*arguments[k], read(source));
    } else if (source.is_scalar()) {
      cells_[arguments[k]->cell] = cells_aside_[first_cell + source.cell - extent.first_cell];
    } else {
      share(*arguments[k], values_aside_[first_value + source.value - extent.first_value]);
    }
  }
}

void Machine::leave(const Extent& extent, const Variable* destination, const Variable* result) {
  --depth_;
  const Cell scalar = result != nullptr ? cells_[result->cell] : 0;
  std::optional<Value> container;
  if (result != nullptr && !result->is_scalar()) container = take(*result);
  const auto cells = cells_aside_.end() - (extent.end_cell - extent.first_cell);
  std::copy(cells, cells_aside_.end(), cells_.begin() + extent.first_cell);
  cells_aside_.erase(cells, cells_aside_.end());
  for (std::uint32_t k = extent.end_value; k-- > extent.first_value; values_aside_.pop_back())
    values_[k] = std::move(values_aside_.back());
  if (container) {
    write(*destination, std::move(*container));
  } else if (result != nullptr) {
    cells_[destination->cell] = scalar;
  }
}

}  // namespace stanc::eval::direct
