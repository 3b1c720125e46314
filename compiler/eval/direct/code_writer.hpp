// Writes a routine: its variables, its steps, and the code of its fragments and counted loops.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "eval/direct/interpreting.hpp"
#include "eval/direct/scalar_code.hpp"
#include "eval/direct/strategy.hpp"
#include "eval/direct/taped_fragment.hpp"

namespace stanc::eval::direct {

struct LoopLabels {
  native::Label next, done;
};

class CodeWriter {
 public:
  CodeWriter(std::unique_ptr<native::Assembler> assembler, const checked::Program& program,
             const Settings& settings);

  native::Assembler& out() { return *out_; }
  const Registers& registers() const { return registers_; }
  Routine& routine() { return *routine_; }
  const checked::Program& program() const { return routine_->program; }
  /// Whether the order in which the target's terms are added can be seen only in its rounding.
  bool may_regroup_terms() const { return may_regroup_terms_; }

  /// It is active only if it holds reals and the routine differentiates.
  Variable& add_variable(const Type& type, std::vector<int> sizes, bool may_be_active);
  /// With the sizes of `like`, but for those of empty containers if they `may_change`.
  Variable& add_like(const Type& type, const Value& like, bool may_change, bool may_be_active);
  Variable& add_fixed(const Type& type, Value value);
  Variable& add_int() { return add_variable({Kind::Int}, {}, false); }

  /// Of a lone int.
  native::WordOrConstant load_int(const Variable& variable);
  void store_int(const Variable& variable, native::WordOrConstant value);
  void copy(const Variable& to, const Variable& from);

  /// Goes on whether or not the step declines.
  void call(Step step);
  void interpret(const Task& task);
  /// `instead` must do the fragment's work. False, with no code written, if it suits neither scalar code nor
  /// a tape. With a jump, `instead` returns the decision.
  bool write(const std::shared_ptr<Fragment>& fragment, const Task& task, Step instead,
             const std::optional<Jump>& jump = {});

  /// Runs `pass` for each value of body.row, which is set, up to `last`. `body` is the same work as one task,
  /// and `fragment` its recording, or null.
  void count(const Task& body, const std::shared_ptr<Fragment>& fragment, const Variable& last,
             std::optional<std::int64_t> rows, const std::function<void(LoopLabels)>& pass);
  /// The same for a body that only adds to one active real, whose partials then all belong to one variable of
  /// the stack. False, with no code written, for any other.
  bool count_sum(const Task& body, const Fragment& fragment, const Variable& last,
                 std::optional<std::int64_t> rows, const Step& instead);
  /// Of a task that is to be interpreted, and so may do anything with what it reads.
  void note_interpreted(const Task& task);
  /// Of a loop that count() does not write.
  void note_other_loop() { has_other_work_ = true; }

  native::Label ending(Ending ending) const { return endings_[static_cast<std::size_t>(ending)]; }
  /// Code that seldom runs, or that cannot be written yet, for the end of the function.
  void defer(std::function<void()> code) { deferred_.push_back(std::move(code)); }
  /// Null if executable memory cannot be had.
  std::shared_ptr<const Routine> finish();

 private:
  /// Returns the StepResult.
  native::Word call_step(Step step);
  void write_scalar_code(Fragment& fragment, Step instead, const std::optional<Jump>& jump);
  std::shared_ptr<TapedFragment> add_taped(const std::shared_ptr<Fragment>& fragment, std::uint32_t lanes);
  /// What does many passes of a loop at once, or null.
  std::shared_ptr<TapedFragment> add_tiles(Task body, const std::shared_ptr<Fragment>& fragment,
                                           std::optional<std::int64_t> rows);
  void note_degree(const Fragment* body, std::optional<std::int64_t> rows);

  std::unique_ptr<native::Assembler> out_;
  std::shared_ptr<Routine> routine_;
  bool may_regroup_terms_;
  native::Label entry_ = {};
  native::Word machine_ = {};
  Registers registers_ = {};
  std::vector<native::Label> endings_;
  std::vector<std::function<void()>> deferred_;
  std::vector<std::shared_ptr<TapedFragment>> taped_;
  /// All that have been written.
  std::vector<std::shared_ptr<const Fragment>> fragments_;
  bool has_exact_users_;
  int open_loops_ = 0;
  bool has_squares_ = false, has_other_work_ = false;
};

}  // namespace stanc::eval::direct
