// Direct code: statements compiled to native code with their loops and branches, where a recording would
// unroll them. This is all that the interpreter sees of it. The words used in this folder:
//
//   variable   a Stan variable or a temporary, with what is known of it while compiling   (variable.hpp)
//   task       a statement or an expression without control flow, as work for an interpreter   (task.hpp)
//   fragment   a task, recorded by the interpreter as a graph between loads and stores   (fragment.hpp)
//   step       a C++ function that native code calls   (routine.hpp)
//   routine    the native code of some statements; a machine is the memory in which one runs   (machine.hpp)
//
// A small fragment becomes scalar code, and a wide one a tape. A task that cannot be recorded, or whose
// fragment fails a check, is interpreted. So this folder has no rule of Stan's but control flow and where an
// element lies, and every message is the interpreter's. What it stores has the digits that the interpreter
// would give, unless nothing that follows can tell: see needs_exact_loads().
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "eval/interpreter.hpp"

namespace stanc::eval::direct {

/// Interpreting this many passes of a loop takes about as long as compiling it.
inline constexpr std::int64_t kHotPasses = 3'000;

/// The passes that a for loop has still to make.
struct Resumption {
  std::int64_t first, last;
  /// Of a loop over a container, as as_sequence() gives them.
  const Value* elements;
};

struct Piece {
  Statements statements;
  /// Set if they are one loop, which has begun.
  std::optional<Resumption> resumption = {};
  /// The outermost call that led here, for messages.
  Span call = {};
};

/// Which of the variables that a piece only reads have the same value in every run.
enum class Fixed : std::uint8_t { AllConstants, DataOnly };

struct Routine;
class Machine;

/// `frame` is as the piece will find it. Null if native code is ruled out or cannot be had.
std::shared_ptr<const Routine> compile(const checked::Program& program, const Frame& frame,
                                       const Piece& piece, const Settings& settings,
                                       Fixed fixed = Fixed::AllConstants);

/// Whether all its loops are Gaussian likelihoods, which collapse once they are unrolled.
bool gains_by_unrolling(const Routine& routine);

struct Outcome {
  Exits exits;
  /// What was added to the target.
  Real target;
  std::optional<Value> result;
};

/// Runs the same statements again and again: by their routine if they have one, and else by interpreting.
class Runner {
 public:
  explicit Runner(std::shared_ptr<const Routine> routine);
  Runner(Runner&&) noexcept;
  ~Runner();

  /// Under an ImmediateScope. Failures name their statement.
  Outcome run(const checked::Program& program, Frame& frame, Statements statements, const Settings& settings,
              Real earlier_target);

 private:
  std::unique_ptr<Machine> machine_;
};

/// Compiles the piece and runs it in the interpreter's place. Does nothing if there is no native code.
std::optional<Exits> run_now(Interpreter& interpreter, Piece piece);

}  // namespace stanc::eval::direct
