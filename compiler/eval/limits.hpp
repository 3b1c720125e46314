// Limits on running a program, far above real use. Shape has those on containers.
#pragma once

#include <cstddef>

namespace stanc::eval {

/// Calls of a program's own functions within each other.
inline constexpr int kMaxCallDepth = 1'000'000;
/// Columns of output.
inline constexpr std::size_t kMaxColumns = 20'000'000;

/// One level of an interpreted call, which uses the thread's stack. Throws EvaluationError if that is full.
class CallDepth {
 public:
  explicit CallDepth(const char* function);
  CallDepth(const CallDepth&) = delete;
  CallDepth& operator=(const CallDepth&) = delete;
  ~CallDepth();

  /// If so, direct code should take over, since its calls use the heap.
  bool is_near_limit() const { return is_near_limit_; }

 private:
  bool is_near_limit_ = false;
};

}  // namespace stanc::eval
