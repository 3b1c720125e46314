// All use of threads: whole jobs such as chains, and the halves of one job's work.
#pragma once

#include <cstddef>
#include <functional>

namespace stanc {

/// The cores that this process may use.
int available_threads();

/// Runs job(0) to job(count - 1) on up to `threads` threads, this one among them, starting them in that
/// order. Threads that have no job help with fork_join(). When all jobs have ended, it throws what the first
/// failed one threw.
void for_each_on_threads(int threads, std::size_t count, const std::function<void(std::size_t)>& job);

/// The same for one job, which runs on this thread.
inline void with_threads(int threads, const std::function<void()>& job) {
  for_each_on_threads(threads, 1, [&](std::size_t) { job(); });
}

/// Runs both, side by side if the enclosing for_each_on_threads() has a thread to spare. If both throw, it
/// throws what `left` threw; `right` may then not have run.
void fork_join(const std::function<void()>& left, const std::function<void()>& right);

/// Halves the range through fork_join(), and calls work(begin, end) for pieces of at most `longest`.
void for_each_piece(std::size_t begin, std::size_t end, std::size_t longest, const auto& work) {
  if (end - begin <= longest) return work(begin, end);
  const std::size_t middle = begin + (end - begin) / 2;
  fork_join([&] { for_each_piece(begin, middle, longest, work); },
            [&] { for_each_piece(middle, end, longest, work); });
}

}  // namespace stanc
