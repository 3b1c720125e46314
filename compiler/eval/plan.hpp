// Which statements of a recording are unrolled, and which run as direct code.
//
// Unrolling gives the fastest gradients, but takes time and memory for each operation. So each statement that
// is not inside a loop may record only so many nodes. One that needs more is noted here, and the recording
// starts again. The choice depends on counts alone.
#pragma once

#include <cstddef>
#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "eval/interpreter.hpp"

namespace stanc::eval {

/// The plan has changed, and the recording must start again.
struct Replanned {};

class Plan {
 public:
  /// In nodes, for one statement. That many take about half a second and 200 MB.
  static constexpr std::size_t kUsualAllowance = 1'500'000;
  /// For a statement that gains much by unrolling. That many nodes take about 3 GB while compiling.
  static constexpr std::size_t kLargestAllowance = 20'000'000;

  explicit Plan(std::size_t allowance = kUsualAllowance);

  /// How many statements, from this one on, make a region.
  std::size_t region_length(const checked::Statement& first) const;
  /// Lets the statement record its share from now on, unless that of an enclosing one applies.
  void begin(const Progress& progress, const checked::Statement& statement);
  /// Of a statement that begin() was called for, however it has ended.
  void end(const Progress& progress, const checked::Statement& statement);

  /// Throws Replanned, unless the statement, which is in `scope`, can only be part of a larger region.
  void answer_too_large(Interpreter& interpreter, Statements scope, const checked::Statement& statement);
  [[noreturn]] void make_region(Statements statements);
  /// Whether the region was made for its size, and has not had the largest allowance yet.
  bool may_unroll(const checked::Statement& first) const { return untried_.contains(&first); }
  [[noreturn]] void unroll(Statements statements);

 private:
  std::optional<Statements> find_stretch(Interpreter& interpreter, Statements scope,
                                         const checked::Statement& statement,
                                         std::size_t largest_count) const;
  bool is_free_to_allow(const Progress& progress) const { return progress.open_loops == 0 && !is_nested_; }

  std::size_t allowance_;
  /// The recording belongs to a statement of another plan, as for the function of a reduce_sum.
  bool is_nested_;
  std::unordered_map<const checked::Statement*, std::size_t> regions_;
  std::unordered_set<const checked::Statement*> untried_, unrolled_;
  /// The outermost of `unrolled_` that is being recorded.
  const checked::Statement* unrolling_ = nullptr;
};

/// Gives up on a loop as soon as it is clear that the loop will be too large.
class Forecast {
 public:
  /// While recording, before each pass. Throws TooLarge.
  void check(std::int64_t passes_done, std::int64_t passes_left) {
    if ((passes_done & (passes_done - 1)) == 0) extrapolate(passes_done, passes_left);
  }

 private:
  void extrapolate(std::int64_t passes_done, std::int64_t passes_left);

  /// When half as many passes were done.
  std::size_t earlier_weight_ = 0;
};

/// Spots a long recurrence of matrix algebra, such as a Kalman filter. Unrolled, its many small steps would
/// outgrow the caches, where direct code runs one tape again and again.
class MatrixRecurrence {
 public:
  /// While recording, before each pass. True at most once.
  bool is_found(std::int64_t passes_done, std::int64_t passes_left) {
    if (passes_done == kSampledPass - 1) earlier_pass_ = mark_recording().node_count;
    if (passes_done == kSampledPass) sampled_pass_ = mark_recording().node_count;
    return passes_done == kSampledPass + 1 && judge(passes_left);
  }

 private:
  /// By then, few of the first state's constants are left.
  static constexpr std::int64_t kSampledPass = 7;
  bool judge(std::int64_t passes_left) const;

  /// The first node of each.
  std::size_t earlier_pass_ = 0, sampled_pass_ = 0;
};

/// Calls `attempt`, within the current recording, until it does not throw Replanned.
void record_by_plan(const std::function<void(Plan*)>& attempt);

}  // namespace stanc::eval
