// No exception may reach oneTBB: it would cancel other jobs' work, which would then return unfinished.
#include "parallel/threads.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <span>
#include <utility>
#include <vector>

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#ifdef MINI_STANC_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

namespace stanc {
namespace {

/// As large as a main thread's usually is, so that a program recurses as deep on any thread.
constexpr std::size_t kStackBytes = std::size_t{8} << 20;

/// Outside for_each_on_threads(), oneTBB would use every core unasked.
constinit thread_local bool is_in_team = false;

/// What comes before leave() happens before what follows arrive(). oneTBB sees to that, but ThreadSanitizer
/// cannot look into it, and must be told.
struct Handover {
#ifdef MINI_STANC_THREAD_SANITIZER
  void leave() { __tsan_release(this); }
  void arrive() { __tsan_acquire(this); }
#else
  void leave() {}
  void arrive() {}
#endif
};

/// Runs `here` on this thread, and `elsewhere` `count` times on any. Neither may throw.
void run_side_by_side(const auto& here, std::size_t count, const auto& elsewhere) {
  Handover fork, join;
  tbb::task_group others;
  fork.leave();
  for (std::size_t k = 0; k < count; ++k) {
    others.run([&] {
      fork.arrive();
      elsewhere();
      join.leave();
    });
  }
  others.run_and_wait(here);
  join.arrive();
}

std::exception_ptr failure_of(const auto& work) {
  try {
    work();
  } catch (...) {
    return std::current_exception();
  }
  return nullptr;
}

std::exception_ptr run_in_team(const auto& work) {
  const bool was_in_team = std::exchange(is_in_team, true);
  std::exception_ptr failure = failure_of(work);
  is_in_team = was_in_team;
  return failure;
}

void throw_first(std::span<const std::exception_ptr> failures) {
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace

int available_threads() { return tbb::info::default_concurrency(); }

void for_each_on_threads(int threads, std::size_t count, const std::function<void(std::size_t)>& job) {
  std::vector<std::exception_ptr> failures(count);
  if (threads > 1) threads = std::min(threads, available_threads());
  if (threads <= 1) {
    for (std::size_t index = 0; index < count; ++index) failures[index] = failure_of([&] { job(index); });
    return throw_first(failures);
  }

  std::atomic<std::size_t> next = 0;
  const auto take_jobs = [&] {
    for (std::size_t index = next++; index < count; index = next++)
      failures[index] = run_in_team([&] { job(index); });
  };
  const tbb::global_control stack(tbb::global_control::thread_stack_size, kStackBytes);
  const std::size_t helpers = std::clamp<std::size_t>(count, 1, threads) - 1;
  tbb::task_arena(threads).execute([&] { run_side_by_side(take_jobs, helpers, take_jobs); });
  throw_first(failures);
}

void fork_join(const std::function<void()>& left, const std::function<void()>& right) {
  if (!is_in_team) {
    left();
    return right();
  }
  std::array<std::exception_ptr, 2> failures;
  // While it waits, this thread must not take on a whole other job.
  tbb::this_task_arena::isolate([&] {
    run_side_by_side([&] { failures[0] = run_in_team(left); }, 1, [&] { failures[1] = run_in_team(right); });
  });
  throw_first(failures);
}

}  // namespace stanc
