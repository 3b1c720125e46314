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

/// The cells and Values of one function, which a call of it sets aside.
struct Extent {
  std::uint32_t first_cell = 0, end_cell = 0;
  std::uint32_t first_value = 0, end_value = 0;
};

class Machine {
 public:
  explicit Machine(std::shared_ptr<const Routine> routine);

  /// Whether the variables have the sizes that the routine was compiled for.
  bool suits(const Frame& frame) const;
  Outcome run(Frame& frame, Real earlier_target);

  /// For native code, which cannot pass exceptions on.
  static StepResult run_step(Machine* machine, const Step* step) noexcept;

  const Routine& routine() const { return *routine_; }
  Cell* cells() { return cells_.data(); }
  std::int64_t& integer(const Variable& variable) { return cells_[variable.cell]; }
  std::int64_t integer_value(const Variable& variable) const {
    return variable.fixed ? static_cast<std::int64_t>(variable.fixed->scalar().constant())
                          : cells_[variable.cell];
  }
  /// Of a container.
  int first_size(const Variable& variable) const {
    return variable.fixed ? variable.fixed->size() : static_cast<int>(cells_[variable.size_cell(0)]);
  }
  Real real(const Variable& variable) const { return std::bit_cast<Real>(cells_[variable.cell]); }
  void add(const Variable& variable, Real term) {
    cells_[variable.cell] = std::bit_cast<Cell>(real(variable) + term);
  }

  Value read(const Variable& variable) const;
  /// Leaves the variable without a value, unless it is preallocated.
  Value take(const Variable& variable);
  /// Native code may then write to it.
  void write(const Variable& variable, Value value);
  /// Native code must then only read it.
  void share(const Variable& variable, Value value);
  /// Gives a container that is not opaque this shape, and any values.
  std::span<Real> resize(const Variable& variable, const Shape& shape);

  void interpret(const Task& task);

  /// Sets the function's variables aside, and gives it its arguments. Throws EvaluationError past
  /// kMaxCallDepth.
  void enter(const Extent& extent, const checked::Function& function,
             std::span<const Variable* const> arguments, std::span<Variable* const> given);
  /// Brings those variables back, and then hands the result over unless it is null.
  void leave(const Extent& extent, const Variable* destination, const Variable* result);

  /// A step's own state.
  std::shared_ptr<void>& state(std::uint32_t index) { return states_[index]; }

 private:
  void deliver(const Task& task, Value value);
  void reclaim(const Variable& variable);
  Frame& frame_for(const checked::Function* function);

  std::shared_ptr<const Routine> routine_;
  std::vector<Cell> cells_;
  std::vector<Value> values_;
  std::vector<std::shared_ptr<void>> states_;
  /// For tasks. Their variables are empty in between.
  std::map<const checked::Function*, Frame> frames_;
  std::vector<Cell> cells_aside_;
  std::vector<Value> values_aside_;
  int depth_ = 0;
  std::exception_ptr failure_;
};

}  // namespace stanc::eval::direct
