// Stan's semantics, written once on Real. On constants the interpreter computes, and on nodes it records.
//
// Where control flow depends on a node, it records both ways and selects (branches.cpp). Where that cannot
// work, NeedsValue is thrown, and the smallest enclosing statements become a dynamic region (regions.cpp).
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "eval/frame.hpp"
#include "eval/selection.hpp"
#include "graph/checks.hpp"
#include "graph/recording.hpp"
#include "io/data_set.hpp"
#include "types/checked_program.hpp"

namespace stanc::eval {

using Statements = std::span<const checked::Statement>;
struct Usage;

inline bool is_scalar(const Type& type) { return type.array_rank == 0 && type.kind <= Kind::Real; }

/// The conditions under which a statement has left the rest of its scope, of its loop and of its function
/// undone. Each implies those before it.
struct Exits {
  Real scope = 0.0;
  Real loop = 0.0;
  Real function = 0.0;
};

/// Thrown when a recording passes Settings::dynamic_budget.
struct TooDynamic {};

struct Settings {
  bool jacobian = true;
  /// Sees each increment of the target, and decides whether it counts. May be empty.
  std::function<bool(const checked::Statement&, Real term, const Frame&)> watch = {};
  /// Called after each print statement. May be empty.
  std::function<void()> after_print = {};
  /// Receives the statement at which each dynamic region begins. May be null.
  std::vector<Site>* regions = nullptr;
  /// Unless null, long sums of products may be recorded as dot products. Receives their totals.
  std::vector<Real>* regrouped_sums = nullptr;
  /// Caps the values that varying indices choose among and that regions pass in and out, all told.
  std::size_t dynamic_budget = SIZE_MAX;
};

class Interpreter {
 public:
  /// Both must outlive the interpreter.
  Interpreter(const checked::Program& program, Frame& frame, Settings settings = {})
      : program_(program),
        frame_(&frame),
        settings_(std::move(settings)),
        may_be_long_sum_(settings_.regrouped_sums ? program.sites.size() : 0, true) {}

  /// Failures name their statement.
  Exits execute(Statements statements);
  /// Does other work on behalf of a statement, which any failure then names.
  void on_behalf_of(const checked::Statement& statement, const std::function<void()>& work);
  /// Must end each recording.
  void finish();

  Value evaluate(const checked::Expression& expression);
  /// `outer` holds the dimensions of enclosing arrays of tuples.
  DataType evaluate_sizes(const checked::SizedType& type, const Shape& outer = {});

  void add_to_target(Real term);
  Real target();

 private:
  /// What an abandoned attempt must forget, variables aside.
  struct Checkpoint {
    RecordingMark recording;
    std::size_t target_terms, target_readings, range_errors, results, regions;
  };
  /// A return statement's value, and the condition under which it is reached.
  struct Result {
    Real guard;
    Value value;
  };
  struct ActiveCall {
    const checked::Function* function;
    Span span;
    Real guard;
  };
  /// The arms of a branch that can end without an error.
  enum class Survivors : std::uint8_t { Both, IfTrue, IfFalse };
  /// The body `place += left * right` of a loop that does not otherwise touch the place.
  struct SummingLoop {
    const checked::Statement* statement;
    const checked::Place* place;
    /// The addition or subtraction.
    const checked::Expression* total;
    /// For each factor: whether it is x[..., k] for the loop's variable k, with the other indices fixed.
    std::array<bool, 2> is_row;
  };
  /// One term of a + b * x - ...
  struct Summand {
    const checked::Expression* term;
    /// Set if the term is a product, element by element.
    const checked::BuiltinCall* product;
    bool is_subtracted;
    /// Of the addition.
    Site site;
  };
  using Arm = std::function<void()>;
  using Work = std::function<Exits(Interpreter&)>;
  struct Region;

  // expressions.cpp
  Real scalar(const checked::Expression& expression);
  Real scalar_builtin(const checked::BuiltinCall& call, Site site);
  Real scalar_element(const checked::Indexing& indexing, const checked::Expression& expression);
  Real scalar_sum(std::span<const Summand> summands);
  Real scalar_by_value(const checked::Expression& expression);
  /// A variable or a field of one in place, and anything else in `storage`.
  const Value& borrow(const checked::Expression& expression, std::optional<Value>& storage);
  std::vector<Value> evaluate_all(std::span<const checked::Expression> expressions);
  template <class Node>
  Value value_of(const Node& node, const checked::Expression& expression);

  // indexing.cpp
  /// The place in storage that single indices name, unless one varies or is out of range. Then `axes`,
  /// otherwise left empty, receives them instead, or an error is thrown.
  std::size_t locate_element(const Value& container, std::span<const checked::Index> indices, Span source,
                             Site site, std::vector<Axis>& axes);
  Real element_of(const Value& container, const checked::Indexing& indexing, Site site);
  /// Appends to `axes`, which hold the container's earlier dimensions.
  void resolve(const Value& container, std::span<const checked::Index> indices, Span source, Site site,
               std::vector<Axis>& axes);
  Real checked_position(Real index, const Value& container, std::size_t axis, Span source);
  void assign(const checked::Assignment& assignment, Site site);
  void assign_scalar(const checked::Place& place, Real value, Site site);
  void assign_part(const checked::Place& place, const Value& value, Site site);
  void assign_whole(const checked::Place& place, Value& variable, Value value);
  [[noreturn]] void refuse_sizes(std::string_view name, const Value& expected, const Value& given) const;

  // calls.cpp
  /// Leaves the result, if there is one, on top of `results_`.
  void invoke(const checked::UserCall& call, Span span);
  void enter(Frame& callee, Span span);
  void merge_results(const checked::Function& function, std::size_t first);
  Value take_result();
  Callback make_callback(const checked::Function& function) const;

  // statements.cpp
  Exits execute(const checked::Statement& statement) { return execute({&statement, 1}); }
  template <class Node>
  Exits run(const Node& node, const checked::Statement& statement);
  Exits run_range(const checked::For& loop, const checked::Statement& statement, std::int64_t first,
                  std::int64_t last);
  /// One pass of a loop, where the passes so far have not left it.
  Exits run_pass(const checked::Statement& body, const Exits& earlier);
  [[noreturn]] void rethrow_at(const checked::Statement& statement, const EvaluationError& error);

  // product_sums.cpp
  /// The terms of a long sum of products, if the call is one and may be regrouped.
  std::span<const Summand> long_sum(const checked::BuiltinCall& call, Site site) {
    if (site >= may_be_long_sum_.size() || !may_be_long_sum_[site]) return {};
    return find_summands(call, site);
  }
  std::span<const Summand> find_summands(const checked::BuiltinCall& call, Site site);
  Value add_up(std::span<const Summand> summands, Kind kind);
  /// Does the whole loop at once, if it is a SummingLoop.
  bool run_summing_loop(const checked::For& loop, int first, int last);
  std::optional<SummingLoop> as_summing_loop(const checked::For& loop) const;
  /// The elements first to last in place, unless an index varies or is out of range.
  std::optional<Reals> row_of(const checked::Expression& element, int first, int last);

  // branches.cpp
  /// Inside a dynamic region, conditions and indices take their present values.
  static Real settle(Real x) { return x.is_constant() || !is_tracing() ? x : Real(decide(x)); }
  /// Records both arms, and merges their variables and targets. Throws only if both do.
  Survivors branch(Real condition, const Arm& if_true, const Arm& if_false);
  Exits run_either(Real condition, const checked::If& choice);
  /// Does `work` except where `left`, one of the conditions of `earlier`, holds.
  Exits run_unless(Real left, const Exits& earlier, const Work& work);
  Exits run_rest(Statements rest, const Exits& earlier);
  Value choose(Real condition, const checked::Conditional& choice, Site site);
  Real short_circuit(Real left, const checked::ShortCircuit& logic, Site site);
  static Value merge_values(Real condition, const Value& if_true, const Value& if_false);

  /// What the program sees. It adds only the terms since the last reading, so a loop of readings takes linear
  /// time.
  Real read_target();

  // regions.cpp
  Checkpoint checkpoint() const {
    return {mark_recording(),     target_terms_.size(), target_readings_.size(),
            range_errors_.size(), results_.size(),      settings_.regions ? settings_.regions->size() : 0};
  }
  void restore(const Checkpoint& checkpoint);
  /// Executes the first of `statements` after it needed a value, and leaves those that are still to do.
  Exits recover(Statements& statements);
  bool can_be_region(const Usage& usage) const;
  /// Records `work`, which does no more than `usage` says, as a region. Throws NeedsValue if it cannot be
  /// one.
  Exits run_region(const checked::Statement& start, const Usage& usage, Work work);
  std::optional<int> fixed_row(const checked::Expression& index, const Usage& region, int size);
  void spend(std::size_t dynamic_work);

  const checked::Program& program_;
  Frame* frame_;
  Settings settings_;
  /// For each site, until it proves not to be one.
  std::vector<bool> may_be_long_sum_;

  /// The conditions of the open arms, joined.
  Real guard_ = 1.0;
  std::vector<Real> target_terms_;
  /// For each time that the program has read the target: how many terms it had, and their sum.
  std::vector<std::pair<std::size_t, Real>> target_readings_;
  /// Each is 1 where a varying index is out of range.
  std::vector<Real> range_errors_;
  std::vector<Result> results_;
  std::vector<ActiveCall> calls_;
  std::unordered_map<const checked::For*, std::optional<SummingLoop>> summing_loops_;
  std::unordered_map<Site, std::vector<Summand>> long_sums_;
  const checked::Statement* statement_ = nullptr;
  std::int64_t passes_ = 0;
  bool failure_is_located_ = false;
};

}  // namespace stanc::eval
