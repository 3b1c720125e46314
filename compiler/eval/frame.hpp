// The variables of one function call, or of a program's blocks.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "graph/value.hpp"
#include "types/checked_program.hpp"

namespace stanc::eval {

/// select(), but without a node where the arms agree.
inline Real merge(Real condition, Real if_true, Real if_false) {
  return if_true.bits() == if_false.bits() ? if_true : select(condition, if_true, if_false);
}

/// While an arm of a branch is recorded, writes to older variables go into a journal, so that the other arm
/// can start from the same state and the two results can be merged.
class Frame {
 public:
  /// One Real of a variable. `part` is the variable itself or, in a tuple, a field.
  struct Change {
    checked::Slot slot;
    Value* part;
    std::size_t offset;
    Real value;
  };

  /// `function` is null for the program's blocks.
  Frame(const checked::Program& program, const checked::Function* function)
      : function_(function),
        variables_(function ? function->frame : program.globals),
        cells_(variables_.size()) {}

  const checked::Function* function() const { return function_; }
  const checked::Variable& variable(checked::Slot slot) const { return variables_[slot]; }
  const Value& operator[](checked::Slot slot) const { return cells_[slot].value; }
  /// To pass to write(), or to change freely unless is_journaled().
  Value& value(checked::Slot slot) { return cells_[slot].value; }

  void declare(checked::Slot slot, Value value) { cells_[slot] = {std::move(value), open_arms_}; }
  bool is_journaled(checked::Slot slot) const { return cells_[slot].open_arms < open_arms_; }
  void write(checked::Slot slot, Value& part, std::size_t offset, Reals reals) {
    Real* out = part.mutable_reals().data() + offset;
    for (const Real real : reals) {
      if (is_journaled(slot)) journal_.push_back({slot, &part, offset++, *out});
      *out++ = real;
    }
  }
  /// Writes all of `source`, which has the sizes of `part`.
  void overwrite(checked::Slot slot, Value& part, const Value& source);

  /// Returns the mark that close_arm() needs.
  std::size_t open_arm();
  /// Undoes the arm's writes, and returns what they had come to.
  std::vector<Change> close_arm(std::size_t mark);
  void apply(std::span<const Change> changes);
  /// Applies the changes of the arm that `condition` chooses.
  void apply_either(Real condition, std::vector<Change> if_true, std::vector<Change> if_false);

 private:
  struct Cell {
    Value value;
    /// At its declaration.
    int open_arms = 0;
  };

  const checked::Function* function_;
  std::span<const checked::Variable> variables_;
  std::vector<Cell> cells_;
  int open_arms_ = 0;
  /// Holds the values that were overwritten.
  std::vector<Change> journal_;
};

}  // namespace stanc::eval
