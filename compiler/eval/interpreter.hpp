// Stan's semantics, written once on Real. On constants the interpreter computes, on nodes it records, and on
// the variables of an AdjointStack it computes with derivatives.
//
// This class walks expressions and statements. The jobs that it calls on each have a header:
//   indexing.hpp    indices and assignment
//   calls.hpp       the program's own functions
//   branches.hpp    conditions that are nodes: both arms are recorded, and their results selected
//   long_sums.hpp   long sums of products, as one node
//   regions.hpp     statements that cannot be recorded, or would be too large, and run as direct code
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "eval/column_reader.hpp"
#include "eval/frame.hpp"
#include "eval/long_sums.hpp"
#include "eval/target.hpp"
#include "graph/checks.hpp"
#include "graph/recording.hpp"
#include "io/data_set.hpp"
#include "types/checked_program.hpp"

namespace stanc {
class Ranks;
}

namespace stanc::eval {

using Statements = std::span<const checked::Statement>;
class Interpreter;
class Observer;
class Plan;

inline bool is_scalar(const Type& type) { return type.array_rank == 0 && type.kind <= Kind::Real; }

Real settle_node(Real x);
/// A condition or an index at its present value, unless it is a node that has none.
inline Real settle(Real x) { return x.is_constant() ? x : settle_node(x); }

/// The conditions under which a statement has left the rest of its scope, of its loop and of its function
/// undone. Each implies those before it.
struct Exits {
  Real scope = 0.0;
  Real loop = 0.0;
  Real function = 0.0;
};

/// Lets direct code keep variables of the interpreter's first frame in its own memory.
class Storage {
 public:
  virtual ~Storage() = default;
  /// Nothing if the interpreter is to evaluate it as usual.
  virtual std::optional<Value> read(Interpreter& interpreter, const checked::Expression& expression) = 0;
  /// False if the variable is the frame's own.
  virtual bool write(Interpreter& /*interpreter*/, const checked::Place& /*place*/, const Value& /*value*/) {
    return false;
  }
  /// A node that is a built-in's int result, and may have overflowed.
  virtual void note_int(Real /*node*/) {}
  /// A message is about to show the variables of a statement.
  virtual void fill_frame() {}
};

struct Settings {
  bool jacobian = true;
  /// Whether the recording will be differentiated.
  bool differentiates = true;
  /// Whether loops may be compiled to native code.
  bool compiles = true;
  /// Sees each increment of the target, and decides whether it counts. May be empty; it rules native code
  /// out.
  std::function<bool(const checked::Statement&, Real term, const Frame&)> watch = {};
  /// Called after each print statement. May be empty.
  std::function<void()> after_print = {};
  /// Whether anything after direct code may compare what it stores.
  bool has_exact_users = true;
  /// If set, these all run the same direct code at the same time, and share its long sums.
  Ranks* ranks = nullptr;
  /// Receives the statement at which each region begins. May be null.
  std::vector<Site>* regions = nullptr;
  /// Unless null, long sums of products may be recorded as dot products. Receives their totals.
  std::vector<Real>* regrouped_sums = nullptr;
  /// Without one there are no regions, and NeedsValue and TooLarge pass to the caller.
  Plan* plan = nullptr;
  Storage* storage = nullptr;
  Observer* observer = nullptr;

  /// Those that are about the program's meaning, for a later run.
  Settings lasting() const { return {jacobian, differentiates, compiles, watch, after_print}; }
};

/// How far a run has come.
struct Progress {
  /// A return statement's value, and the condition under which it is reached.
  struct Result {
    Real guard;
    Value value;
  };
  struct ActiveCall {
    const checked::Function* function;
    Span span;
    Real guard;
    /// `passes` when it began.
    std::int64_t passes = 0;
  };

  Frame* frame;
  const checked::Statement* statement = nullptr;
  /// The conditions of the open arms, joined.
  Real guard = 1.0;
  Target target = {};
  /// Each is 1 where a varying index is out of range.
  std::vector<Real> range_errors = {};
  std::vector<Result> results = {};
  std::vector<ActiveCall> calls = {};
  int open_loops = 0;
  /// Of all loops so far, and calls.
  std::int64_t passes = 0;
  bool failure_is_located = false;
  /// A compilation has been in vain.
  bool lacks_native_code = false;
};

class Interpreter {
 public:
  /// What an abandoned attempt must forget, variables aside.
  struct Checkpoint {
    RecordingMark recording;
    std::size_t target_terms, range_errors, results, regions;
  };

  /// Both must outlive the interpreter.
  Interpreter(const checked::Program& program, Frame& frame, Settings settings = {});

  /// Failures name their statement.
  Exits execute(Statements statements);
  Exits execute(const checked::Statement& statement) { return execute({&statement, 1}); }
  /// Does other work on behalf of a statement, which any failure then names.
  void on_behalf_of(const checked::Statement& statement, const std::function<void()>& work);
  /// Must end each recording.
  void finish();

  Value evaluate(const checked::Expression& expression);
  /// The path of lone ints and reals, which builds no Value.
  Real scalar(const checked::Expression& expression);
  /// `outer` holds the dimensions of enclosing arrays of tuples.
  DataType evaluate_sizes(const checked::SizedType& type, const Shape& outer = {});

  void add_to_target(Real term, bool is_jacobian);
  Real target() const { return progress_.target.sum_from(0); }
  /// Stops the run wherever `condition` holds.
  void fail_where(Real condition, std::string message) const;
  void count_pass();

  const checked::Program& program() const { return program_; }
  const Settings& settings() const { return settings_; }
  Progress& progress() { return progress_; }
  ColumnReader& column_reader() { return column_reader_; }
  Frame& frame() const { return *progress_.frame; }
  /// Null inside calls.
  Storage* storage() const { return progress_.frame == first_frame_ ? settings_.storage : nullptr; }
  Checkpoint checkpoint() const;
  void restore(const Checkpoint& checkpoint);

 private:
  /// What a pass of a loop counts for, while recording.
  static constexpr int kPassesToANode = 8;

  // expressions.cpp
  /// Without asking the storage for the expression itself.
  Real own_scalar(const checked::Expression& expression);
  Real scalar_builtin(const checked::BuiltinCall& call, const checked::Expression& expression);
  Real scalar_element(const checked::Indexing& indexing, const checked::Expression& expression);
  Real scalar_by_value(const checked::Expression& expression);
  Real int_result(Real result) const;
  /// A variable or a field of one in place, and anything else in `kept`.
  const Value& borrow(const checked::Expression& expression, std::optional<Value>& kept);
  std::vector<Value> evaluate_all(std::span<const checked::Expression> expressions);
  template <class Node>
  Value value_of(const Node& node, const checked::Expression& expression);

  // statements.cpp
  template <class Node>
  Exits run(const Node& node, const checked::Statement& statement);
  /// Runs the first of `rest`, the end of `scope`, and leaves those that are still to do.
  Exits run_next(Statements scope, Statements& rest);
  /// The passes of a for loop, each after set_variable(index).
  Exits run_passes(const checked::Statement& loop, const checked::Statement& body, std::int64_t first,
                   std::int64_t last, const auto& set_variable, const Value* container);
  /// Where int parameters set a loop's ends: every pass that it may make, under the condition that it does.
  std::optional<Exits> run_guarded_passes(const checked::For& loop, Real from, Real to);
  /// Like run_next(), once for each value of an int parameter that the statement needs, if there is one.
  std::optional<Exits> run_cases(Statements& rest);
  /// One pass of a loop, where the passes so far have not left it.
  Exits run_pass(const checked::Statement& body, const Exits& earlier);
  [[noreturn]] void rethrow_at(const checked::Statement& statement, const EvaluationError& error);

  const checked::Program& program_;
  const Frame* first_frame_;
  Settings settings_;
  Progress progress_;
  LongSums long_sums_;
  ColumnReader column_reader_;
};

}  // namespace stanc::eval
