// Records a Trace, as the observer of the one interpreter.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include <boost/scope_exit.hpp>

#include "eval/bound_program.hpp"
#include "eval/calls.hpp"
#include "eval/observer.hpp"
#include "eval/plan.hpp"
#include "factors/density_calls.hpp"
#include "factors/int_cases.hpp"
#include "factors/int_errors.hpp"
#include "graph/plain_evaluator.hpp"
#include "graph/recorder.hpp"

namespace stanc::factors {

using namespace checked;

namespace {

using ScopeKind = TraceScope::Kind;

/// The second argument keeps equal values apart.
constexpr Primitive kMarker{"marker", [](const double* x) { return x[0]; },
                            [](std::size_t which, Reals, Real) { return Real(which == 0 ? 1.0 : 0.0); }};

NodeId next_node() { return static_cast<NodeId>(current_recorder->graph.size()); }

NodeId mark(Real value) {
  const std::array<Real, 2> operands = {value, static_cast<double>(next_node())};
  return current_recorder->graph.add(Op::Call, operands, &kMarker).node();
}

const Statement* body_of(const Statement& statement) {
  if (const auto* loop = std::get_if<For>(&statement.node)) return loop->body.get();
  if (const auto* loop = std::get_if<ForEach>(&statement.node)) return loop->body.get();
  const auto* loop = std::get_if<While>(&statement.node);
  return loop != nullptr ? loop->body.get() : nullptr;
}

/// Whether a user's function of a container may be taken as its overload for each element.
enum class RowFunctions : std::uint8_t { Used, Unused };

class Tracer final : public eval::Observer {
 public:
  Tracer(const eval::BoundProgram& bound, Trace& trace, RowFunctions row_functions)
      : bound_(bound), trace_(trace), row_functions_(row_functions) {}

  bool has_used_row_functions() const { return has_used_row_functions_; }

  Real log_density(Reals inputs, eval::Plan& plan, DataBranches branches) {
    KnownValues known(current_recorder->graph, trace_.data_values());
    cases_.emplace(current_recorder->graph, bound_.ints());
    current_recorder->resolve = [&](Real x) {
      const Real value = known(x);
      if (value.is_constant() && open_ != TraceScope::kNone) trace_.scopes[open_].steering.push_back(x);
      return value.is_constant() ? value : cases_->resolve(x, known);
    };
    current_recorder->resolves_branches = branches == DataBranches::Followed;
    return bound_.log_density(inputs.first(trace_.dimension), {.plan = &plan, .observer = this});
  }

  void begin(eval::Frame& globals) override {
    for (const auto& output : bound_.outputs()) {
      if (output.variable->origin == Origin::Parameters)
        trace_.parameters.push_back(globals[output.declaration->slot]);
    }
    for (const DataInput& input : trace_.data) {
      NodeId node = input.first;
      for (Real& element : globals.value(input.slot).mutable_reals()) element = Real::of_node(node++);
    }
  }

  const Value* constants_of(Slot global) const override {
    const auto found = std::ranges::find(trace_.data, global, &DataInput::slot);
    return found != trace_.data.end() ? &found->value : nullptr;
  }

  void note_block_with_data() override {
    trace_.blocks_with_data.push_back(current_recorder->graph.block_calls().back().node);
  }

  void enter(const Statement& statement, const eval::Frame& frame) override {
    const Statement* const body = body_of(statement);
    if (body != nullptr) bodies_.insert(body);
    open(body != nullptr                ? ScopeKind::Loop
         : bodies_.contains(&statement) ? ScopeKind::Pass
                                        : ScopeKind::Statement,
         statement.id);
    const auto* assignment = std::get_if<Assignment>(&statement.node);
    if (assignment != nullptr && frame[assignment->place.slot].is_scalar())
      trace_.scopes.back().overwritten = frame[assignment->place.slot].scalar();
  }

  void leave() override {
    TraceScope& scope = trace_.scopes[open_];
    scope.end = next_node();
    open_ = scope.parent;
    if (scope.first == scope.end && scope.steering.empty() && &scope == &trace_.scopes.back())
      trace_.scopes.pop_back();
  }

  Real increment(Real term, bool is_jacobian) override {
    return Real::of_node(trace_.increments.emplace_back(Increment{mark(term), is_jacobian}).node);
  }

  std::optional<discrete::IntBounds> bounds_of(Real node) override { return cases_->bounds_of(node); }
  bool for_each_case(const std::function<void(Real)>& visit) override { return cases_->for_each_case(visit); }

  std::optional<Value> call(eval::Interpreter& interpreter, const Expression& expression) override {
    if (const auto* higher = std::get_if<HigherOrderCall>(&expression.node)) {
      if (!higher->name.starts_with("reduce_sum") && higher->name != "map_rect") return std::nullopt;
      return call_in_place(interpreter, *higher, expression);
    }
    if (arguments_of(expression).empty()) return std::nullopt;
    const auto [entry, is_new] = names_.try_emplace(&expression);
    if (is_new) entry->second = density_name(bound_.program(), expression);
    const std::optional<DensityName>& name = entry->second;
    if (!name) return std::nullopt;
    DensityCall call{
        &expression, name->family, name->part, nullptr, evaluate_arguments(interpreter, expression), {}};
    const auto* builtin = std::get_if<BuiltinCall>(&expression.node);
    return builtin != nullptr ? call_builtin(std::move(call), *builtin, *name)
                              : call_user(interpreter, std::move(call), *name);
  }

 private:
  void open(ScopeKind kind, Site site) {
    trace_.scopes.push_back({kind, site, open_, next_node(), next_node()});
    open_ = static_cast<std::uint32_t>(trace_.scopes.size() - 1);
  }

  static std::vector<Value> evaluate_arguments(eval::Interpreter& interpreter, const Expression& call) {
    std::vector<Value> arguments;
    for (const Expression& argument : arguments_of(call)) {
      // A kept view would make the next write to its variable copy the whole of that.
      arguments.emplace_back(interpreter.evaluate(argument)).unshare();
    }
    return arguments;
  }

  /// A callback would have an interpreter of its own.
  Value call_in_place(eval::Interpreter& interpreter, const HigherOrderCall& call,
                      const Expression& expression) {
    const std::vector<Value> arguments = evaluate_arguments(interpreter, expression);
    const Function& function = bound_.program().functions[call.callbacks.front()];
    const Callback callback = [&](std::span<const Value> given) {
      std::vector<Value> promoted;
      for (std::size_t k = 0; k < given.size(); ++k)
        promoted.push_back(promote(given[k], function.frame[k].type));
      return eval::invoke(interpreter, function, promoted, expression.span);
    };
    return (*call.implementation)({arguments, expression.type, {&callback, 1}});
  }

  /// value_of(call, row) gives each row, and may make calls of its own.
  Real add_rows(DensityCall call, const DensityName& name, const auto& value_of) {
    const std::optional<int> count = row_count(call.arguments, call.is_cut);
    if (!count) call.is_cut.assign(call.arguments.size(), false);
    const Site site = call.source->id;
    const auto position = static_cast<std::uint32_t>(trace_.calls.size());
    trace_.calls.push_back(call);
    std::vector<Real> values;
    for (int row = 0; row < count.value_or(1); ++row) {
      open(ScopeKind::Density, site);
      BOOST_SCOPE_EXIT_ALL(&) { leave(); };
      current_site = site;
      const Real value = value_of(call, row);
      current_site = site;
      const bool has_nodes = !value.is_constant() || !call.arguments.front().is_constant();
      if (has_nodes) trace_.rows.push_back({position, static_cast<std::uint32_t>(row), mark(value)});
      values.push_back(has_nodes ? Real::of_node(trace_.rows.back().node) : value);
    }
    if (!name.is_product) return sum(values);
    return std::accumulate(values.begin(), values.end(), Real(1.0), std::multiplies{});
  }

  Real call_builtin(DensityCall call, const BuiltinCall& builtin, const DensityName& name) {
    const auto [entry, is_new] = cuts_.try_emplace(&builtin);
    if (is_new) entry->second = cut_arguments(builtin, name);
    call.is_cut = entry->second;
    std::vector<Value> arguments = call.arguments;
    return add_rows(std::move(call), name, [&](const DensityCall& whole, int row) {
      for (std::size_t k = 0; k < arguments.size(); ++k) {
        if (whole.is_cut[k]) arguments[k] = whole.arguments[k].slice(row, 1);
      }
      return (*builtin.overload->implementation)({arguments, whole.source->type}).scalar();
    });
  }

  Real call_user(eval::Interpreter& interpreter, DensityCall call, const DensityName& name) {
    call.function = &bound_.program().functions[std::get<UserCall>(call.source->node).function];
    call.is_cut.assign(call.arguments.size(), false);
    if (row_functions_ == RowFunctions::Used) {
      if (std::optional<RowFunction> rows =
              find_row_function(bound_.program(), *call.function, call.arguments)) {
        call.function = rows->function;
        call.is_cut = std::move(rows->is_cut);
        has_used_row_functions_ = true;
      }
    }
    std::vector<Value> arguments = call.arguments;
    return add_rows(std::move(call), name, [&](const DensityCall& whole, int row) {
      for (std::size_t k = 0; k < arguments.size(); ++k) {
        if (whole.is_cut[k]) arguments[k] = whole.arguments[k][row];
      }
      return eval::invoke(interpreter, *whole.function, arguments, whole.source->span).scalar();
    });
  }

  const eval::BoundProgram& bound_;
  Trace& trace_;
  RowFunctions row_functions_;
  std::optional<IntCases> cases_;
  bool has_used_row_functions_ = false;
  std::uint32_t open_ = TraceScope::kNone;
  std::unordered_set<const Statement*> bodies_;
  std::unordered_map<const Expression*, std::optional<DensityName>> names_;
  std::unordered_map<const BuiltinCall*, std::vector<bool>> cuts_;
};

/// Whether the trace has the program's own density, at the first of some points that has one.
bool has_same_density(const eval::BoundProgram& bound, const Trace& trace) {
  constexpr int kPoints = 20;
  constexpr double kTolerance = 1e-10;
  std::vector<double> inputs = trace.data_values();
  inputs.insert(inputs.begin(), trace.dimension, 0.0);
  const MutableDoubles point = MutableDoubles(inputs).first(trace.dimension);
  Rng rng(0, 0);
  for (int attempt = 0; attempt < kPoints; ++attempt) {
    for (double& coordinate : point) coordinate = 2 * rng.uniform() - 1;
    for (std::size_t k = bound.coordinate_count(); const discrete::IntBounds& bounds : bound.ints().bounds)
      point[k++] = bounds.lowest + std::floor(rng.uniform() * static_cast<double>(bounds.size()));
    try {
      const ImmediateScope scope({});
      const double own = bound.log_density(std::vector<Real>(point.begin(), point.end()), {}).constant();
      if (!std::isfinite(own)) continue;
      const double traced = PlainEvaluator(trace.graph(), inputs).value(trace.recording.outputs.front());
      return std::abs(traced - own) <= kTolerance * (1 + std::abs(own));
    } catch (const Rejection&) {
      continue;
    }
  }
  return false;
}

Trace record_trace(const eval::BoundProgram& bound, std::span<const Slot> inputs, DataBranches branches,
                   RowFunctions row_functions) {
  eval::Plan plan;
  while (true) {
    Trace trace{.recording = {nullptr, {}}, .dimension = bound.dimension()};
    std::size_t input_count = trace.dimension;
    for (const Slot slot : inputs) {
      trace.data.push_back({slot, bound.constants()[slot], static_cast<NodeId>(input_count)});
      input_count += trace.data.back().value.reals().size();
    }
    Tracer tracer(bound, trace, row_functions);
    try {
      trace.recording = record(
          input_count, [&](Reals nodes) { return std::vector{tracer.log_density(nodes, plan, branches)}; });
    } catch (const eval::Replanned&) {
      continue;
    }
    if (!tracer.has_used_row_functions() || has_same_density(bound, trace)) return trace;
    row_functions = RowFunctions::Unused;
  }
}

}  // namespace

bool is_marker(const Graph& graph, NodeId node) {
  return graph[node].op == Op::Call && &graph.primitive(node) == &kMarker;
}

Trace trace_model(const CompiledModel& model, std::span<const Slot> inputs, DataBranches branches) {
  try {
    return naming_ints(model.bound(),
                       [&] { return record_trace(model.bound(), inputs, branches, RowFunctions::Used); });
  } catch (const NeedsValue&) {
    throw EvaluationError("the model cannot be unrolled, since a bound or a size depends on parameters");
  } catch (const TooLarge&) {
    throw EvaluationError("the model cannot be unrolled, since its recursion is too deep");
  }
}

}  // namespace stanc::factors
