#include "eval/direct/interpreting.hpp"

#include <utility>

#include "graph/recorder.hpp"
#include "registry/prepared.hpp"

namespace stanc::eval::direct {
namespace {

void deliver(Machine& machine, const Task& task, Value value) {
  const Variable* const destination = task.destination;
  switch (task.delivery) {
    case Delivery::None:
      return;
    case Delivery::Assign:
    case Delivery::Decide:
      return machine.write(*destination, std::move(value));
    case Delivery::AssignRow:
      std::ranges::copy(value.reals(), machine.values()[destination->value]->mutable_reals().data() +
                                           (machine.integer(*task.row) - 1) * std::ssize(value.reals()));
      return;
    case Delivery::Add:
      return machine.write(*destination, machine.real(*destination) + sum(value.reals()));
    case Delivery::AddToTarget:
      return machine.add_to_target(sum(value.reals()));
  }
}

/// Puts the task's variables in a frame, and stands in for its substitutes.
class Lending : public Storage {
 public:
  Lending(Machine& machine, const Task& task)
      : frame(machine.frame_for(task.function)), machine_(machine), task_(task) {
    for (const auto& [slot, variable, is_written] : task.bindings)
      frame.value(slot) = is_written ? machine.take(*variable) : machine.read(*variable);
  }

  std::optional<Value> read(Interpreter& /*interpreter*/, const checked::Expression& expression) override {
    const Substitute* const substitute = task_.substitute_for(expression);
    if (substitute == nullptr) return std::nullopt;
    const Variable& variable = *substitute->variable;
    if (substitute->is_by_row)
      return machine_.read(variable).slice(static_cast<int>(machine_.integer(*task_.row)) - 1, 1);
    return variable.is_temporary && task_.row == nullptr ? machine_.take(variable) : machine_.read(variable);
  }

  void fill_frame() override {
    for (const Binding& binding : task_.context) frame.value(binding.slot) = machine_.read(*binding.variable);
    has_context_ = true;
  }

  /// However the task has ended.
  void give_back() {
    for (const auto& [slot, variable, is_written] : task_.bindings) {
      if (is_written) machine_.write(*variable, std::move(frame.value(slot)));
      if (!variable->is_scalar()) frame.value(slot) = Value();
    }
    for (std::size_t k = 0; has_context_ && k < task_.context.size(); ++k)
      frame.value(task_.context[k].slot) = Value();
  }

  Frame& frame;

 private:
  Machine& machine_;
  const Task& task_;
  bool has_context_ = false;
};

/// Calls a built-in through its preparation, once the same first argument has come a few times.
class PreparedCall {
 public:
  /// Nothing if it is not prepared, or fails.
  std::optional<Real> run(Machine& machine, std::span<const Variable* const> arguments,
                          Preparation preparation) {
    constexpr int kCallsBeforePreparing = 8;
    const Value& first = machine.container(*arguments.front());
    if (first.reals().data() != seen_.reals().data() || first.reals().size() != seen_.reals().size()) {
      seen_ = first;
      repeats_ = 0;
      prepared_ = nullptr;
    }
    if (!prepared_ && ++repeats_ < kCallsBeforePreparing) return std::nullopt;
    others_.resize(arguments.size() - 1);
    for (std::size_t k = 0; k < others_.size(); ++k)
      others_[k] = static_cast<double>(machine.integer_value(*arguments[k + 1]));
    try {
      if (!prepared_) prepared_ = preparation(first);
      return prepared_(others_);
    } catch (const EvaluationError&) {
      return std::nullopt;
    }
  }

 private:
  /// It shares its Reals, so whatever gives the variable new values must give it new Reals.
  Value seen_;
  int repeats_ = 0;
  Prepared prepared_;
  std::vector<Real> others_;
};

struct CallMemory {
  explicit CallMemory(std::size_t count) : arguments(count) {}

  std::vector<Value> arguments;
  PreparedCall prepared;
};

}  // namespace

void interpret(Machine& machine, const Task& task) {
  const Routine& routine = machine.routine();
  Lending lending(machine, task);
  Settings settings = routine.settings.lasting();
  settings.storage = task.substitutes.empty() && task.context.empty() ? nullptr : &lending;
  Interpreter interpreter(routine.program, lending.frame, std::move(settings));
  Progress& progress = interpreter.progress();
  if (task.call.known()) progress.calls.push_back({nullptr, task.call, 1.0});
  if (task.reads_target)
    progress.target.add(machine.real(*routine.earlier_target) + machine.real(*routine.target));
  Value value;
  const auto work = [&] { value = task.perform(interpreter); };
  try {
    interpreter.on_behalf_of(*task.statement, std::cref(work));
  } catch (...) {
    lending.give_back();
    throw;
  }
  lending.give_back();
  const std::size_t first_term = task.reads_target ? 1 : 0;
  if (progress.target.term_count() > first_term) machine.add_to_target(progress.target.sum_from(first_term));
  deliver(machine, task, std::move(value));
  for (const Binding& binding : task.bindings) machine.reclaim(*binding.variable);
  for (const Substitute& substitute : task.substitutes) machine.reclaim(*substitute.variable);
}

Step interpreting(Task task) {
  return [task = std::move(task)](Machine& machine) {
    interpret(machine, task);
    return task.delivery != Delivery::Decide || machine.integer(*task.destination) != 0;
  };
}

Step calling(Task task, const checked::BuiltinCall& call, std::vector<const Variable*> arguments,
             std::uint32_t state) {
  const Variable* const first = arguments.empty() ? nullptr : arguments.front();
  // Native code could change any other in place.
  const bool is_steady = first != nullptr && !first->is_assigned && !first->is_preallocated &&
                         !first->is_active && !first->is_temporary;
  const Preparation preparation = is_steady ? preparation_of(call.name) : nullptr;
  return [task = std::move(task), &call, arguments = std::move(arguments), state,
          preparation](Machine& machine) {
    auto& memory = machine.state<CallMemory>(state, arguments.size());
    if (const auto result =
            preparation != nullptr ? memory.prepared.run(machine, arguments, preparation) : std::nullopt) {
      machine.integer(*task.destination) = static_cast<Cell>(result->constant());
      return true;
    }
    std::vector<Value>& values = memory.arguments;
    const auto exchange = [&] {
      for (std::size_t k = 0; k < arguments.size(); ++k) {
        if (!arguments[k]->fixed && !arguments[k]->is_scalar())
          std::swap(values[k], *machine.values()[arguments[k]->value]);
      }
    };
    for (std::size_t k = 0; k < arguments.size(); ++k) {
      if (arguments[k]->is_scalar() || (arguments[k]->fixed && values[k].is_scalar()))
        values[k] = machine.read(*arguments[k]);
    }
    Rng* const rng = immediate_effects.rng;
    const Rng::State before = rng != nullptr ? rng->state() : Rng::State();
    std::optional<Value> result;
    exchange();
    try {
      result = (*call.overload->implementation)({values, task.expression->type});
    } catch (const EvaluationError&) {
      // The interpreter meets it again, and can say where.
      if (rng != nullptr) rng->state() = before;
    } catch (...) {
      exchange();
      throw;
    }
    exchange();
    result ? deliver(machine, task, std::move(*result)) : interpret(machine, task);
    return true;
  };
}

}  // namespace stanc::eval::direct
