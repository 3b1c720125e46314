// Limits on running a program, far above real use. Shape has those on containers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stanc::eval {

/// Calls of a program's own functions within each other.
inline constexpr int kMaxCallDepth = 5'000;
/// Passes of one while loop, and of all the loops inside it together.
inline constexpr std::int64_t kMaxWhilePasses = 30'000'000;
inline constexpr std::int64_t kMaxPassesWithinWhile = 1'000'000'000;
/// Columns of output.
inline constexpr std::size_t kMaxColumns = 20'000'000;

/// One level of function call. Throws EvaluationError past kMaxCallDepth, or sooner if the thread's stack is
/// nearly used up.
class CallDepth {
 public:
  explicit CallDepth(const char* function);
  CallDepth(const CallDepth&) = delete;
  CallDepth& operator=(const CallDepth&) = delete;
  ~CallDepth();
};

}  // namespace stanc::eval
