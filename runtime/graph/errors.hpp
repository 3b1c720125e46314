// The ways in which running a Stan program can fail.
#pragma once

#include <stdexcept>

namespace stanc {

/// The program cannot go on: an index out of range, sizes that differ, a limit passed.
class EvaluationError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The current point has no density: a failed argument check or bound, `reject`, a solver that failed.
class Rejection : public EvaluationError {
 public:
  using EvaluationError::EvaluationError;
};

/// Thrown by decide() when recording needs a value that depends on parameters or draws. The evaluator
/// answers by running the enclosing statement as direct code.
struct NeedsValue {};

/// Thrown when a recording outgrows what its maker allows it, with the same answer.
struct TooLarge {};

}  // namespace stanc
