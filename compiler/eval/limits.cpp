#include "eval/limits.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "graph/errors.hpp"
#include "platform/platform.hpp"

namespace stanc::eval {
namespace {

/// Asking for the main thread's stack reads a file, which programs without recursion are spared.
constexpr int kUncheckedDepth = 8;
/// A count, so that a stack's size seldom decides how a program runs.
constexpr int kDeepestInterpreted = 500;
/// Room for one function's nested statements, and for whatever built-in it calls.
constexpr std::size_t kStackReserve = 512 << 10;

constinit thread_local int depth = 0;

std::uintptr_t lowest_safe_address() {
  const std::span<const std::byte> stack = platform::stack();
  return reinterpret_cast<std::uintptr_t>(stack.data()) + std::min(kStackReserve, stack.size() / 2);
}

/// Whether fewer bytes than these are left above the reserve.
bool stack_is_below(std::size_t bytes) {
  static thread_local const std::uintptr_t lowest = lowest_safe_address();
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) < lowest + bytes;
}

}  // namespace

CallDepth::CallDepth(const char* function) {
  if (depth >= kUncheckedDepth && stack_is_below(0)) {
    throw EvaluationError(fmt::format("the recursion of {} is too deep: the stack is full at {} nested calls",
                                      function, depth));
  }
  is_near_limit_ =
      depth >= kDeepestInterpreted || (depth >= kUncheckedDepth && stack_is_below(kStackReserve));
  ++depth;
}

CallDepth::~CallDepth() { --depth; }

}  // namespace stanc::eval
