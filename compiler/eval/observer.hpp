// Follows one recording of the log density, and may record some of its calls in a way of its own.
#pragma once

#include <functional>
#include <optional>

#include "discrete/ints.hpp"
#include "eval/frame.hpp"

namespace stanc::eval {

class Interpreter;

/// With an observer, statements are unrolled whatever their size. It sees nothing inside direct code.
class Observer {
 public:
  virtual ~Observer() = default;

  /// The parameters are set, and no statement has run. It may put nodes in the place of data.
  virtual void begin(Frame& globals) = 0;
  /// The constants of a global that begin() has replaced, or null.
  virtual const Value* constants_of(checked::Slot global) const = 0;
  /// The latest block is direct code that reads such constants.
  virtual void note_block_with_data() = 0;

  virtual void enter(const checked::Statement& statement, const Frame& frame) = 0;
  /// Of the latest statement that has not been left, however it ends.
  virtual void leave() = 0;
  /// The value of a call, or nothing if the interpreter is to make it.
  virtual std::optional<Value> call(Interpreter& interpreter, const checked::Expression& expression) = 0;
  /// Returns what to add to the target in the term's place.
  virtual Real increment(Real term, bool is_jacobian) = 0;

  /// The least and the most that a node can be, if int parameters alone decide it.
  virtual std::optional<discrete::IntBounds> bounds_of(Real /*node*/) { return std::nullopt; }
  /// After NeedsValue, if int parameters would give that value: calls `visit` for each value of one of them,
  /// with the condition that it has it, and meanwhile takes it as known. Otherwise false.
  virtual bool for_each_case(const std::function<void(Real condition)>& /*visit*/) { return false; }
};

}  // namespace stanc::eval
