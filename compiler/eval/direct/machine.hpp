// The memory in which one caller runs a routine.
#pragma once

#include <bit>
#include <exception>
#include <map>
#include <memory>
#include <vector>

#include "eval/direct/handover.hpp"
#include "eval/direct/routine.hpp"

namespace stanc::eval::direct {

class Machine {
 public:
  explicit Machine(std::shared_ptr<const Routine> routine);

  /// Whether the variables have the sizes that the routine was compiled for.
  bool suits(const Frame& frame) const;
  Outcome run(Frame& frame, Real earlier_target);

  /// For native code, which cannot pass exceptions on.
  static StepResult run_step(Machine* machine, const Step* step) noexcept;

  const Routine& routine() const { return *routine_; }
  std::span<Cell> cells() { return cells_; }
  /// A call points these at Values of its own.
  std::span<Value*> values() { return values_; }

  std::int64_t& integer(const Variable& variable) { return cells_[variable.cell]; }
  std::int64_t integer_value(const Variable& variable) const {
    return variable.fixed_int().value_or(cells_[variable.cell]);
  }
  Real real(const Variable& variable) const { return std::bit_cast<Real>(cells_[variable.cell]); }
  void set(const Variable& variable, Real value) { cells_[variable.cell] = std::bit_cast<Cell>(value); }
  void add_to_target(Real term) { set(*routine_->target, real(*routine_->target) + term); }
  /// Of a variable that is neither a scalar nor a tuple.
  const Value& container(const Variable& variable) const {
    return variable.fixed ? *variable.fixed : *values_[variable.value];
  }
  int first_size(const Variable& variable) const { return container(variable.first_part()).size(); }

  Value read(const Variable& variable) const;
  /// Leaves the variable without a value, unless it is preallocated.
  Value take(const Variable& variable);
  /// Unless the variable is borrowed, it gets Reals of its own.
  void write(const Variable& variable, Value value);
  /// Reuses the Reals that `to` has, or those of a temporary.
  void copy(const Variable& to, const Variable& from, bool uses_up);
  /// Gives a container this shape, and any values.
  std::span<Real> resize(const Variable& variable, const Shape& shape);
  /// Fills the cells of a container in from its Value.
  void describe(const Variable& variable);
  /// A solver's block may keep a view of a variable that native code goes on to change. This parts them.
  void reclaim(const Variable& variable);

  /// For tasks. Its variables are empty in between.
  Frame& frame_for(const checked::Function* function);
  /// A step's own state, made on first use.
  template <class State, class... Arguments>
  State& state(std::uint32_t index, Arguments&&... arguments) {
    if (!states_[index]) states_[index] = std::make_shared<State>(std::forward<Arguments>(arguments)...);
    return *static_cast<State*>(states_[index].get());
  }

 private:
  std::shared_ptr<const Routine> routine_;
  std::vector<Cell> cells_;
  std::vector<Value> own_values_;
  std::vector<std::vector<Value>> by_length_;
  std::vector<Value*> values_;
  std::vector<std::shared_ptr<void>> states_;
  std::map<const checked::Function*, Frame> frames_;
  std::exception_ptr failure_;
};

}  // namespace stanc::eval::direct
