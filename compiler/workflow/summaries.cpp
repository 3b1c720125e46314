#include "workflow/summaries.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include <fmt/core.h>

#include "eval/bound_program.hpp"
#include "eval/messages.hpp"
#include "factors/dependence.hpp"
#include "factors/factors.hpp"
#include "factors/variates.hpp"
#include "graph/plain_evaluator.hpp"
#include "graph/recorder.hpp"
#include "graph/subgraph.hpp"

namespace stanc {

using namespace checked;

namespace {

/// Changed variables that have the same rows.
struct Table {
  /// For each, the dimension along which the rows run. The int that counts them has none.
  std::map<Slot, std::optional<int>> axes = {};
  NodeId rows = 0;
};

/// The first and the last row of a table that a node depends on.
using Rows = factors::Reads;
bool are_several(const Rows& rows) { return rows.lowest < rows.highest; }

bool is_constant(const std::vector<double>& values) {
  return std::ranges::adjacent_find(values, std::not_equal_to{}) == values.end();
}

[[noreturn]] void refuse(const Program& program, Site site, std::string_view what) {
  throw factors::Underivable(fmt::format(
      "{}\n  {}, so with new data the fitted parameters would not mean the same.\n  Compute centres and "
      "scales in transformed data with mean, sd, variance, min, max or quantile, whose fitted values are "
      "kept, or give "
      "them as data",
      factors::describe_site(program, site), what));
}

std::vector<Table> changed_tables(const Program& program, const DataSet& fitted, const DataSet& changed) {
  const ImmediateScope scope({});
  eval::Frame before(program, nullptr), after(program, nullptr);
  eval::read_data(program, fitted, before);
  eval::read_data(program, changed, after);
  std::map<std::string, Table> tables;
  for (const Statement& statement : program.block(Origin::Data)) {
    const auto& [slot, type, initial] = std::get<Declaration>(statement.node);
    const Shape& shape = before[slot].shape();
    const auto bits = [](Real x) { return x.bits(); };
    if (shape.rank() == 0 || !factors::holds_numbers(type.type) ||
        (shape == after[slot].shape() &&
         std::ranges::equal(before[slot].reals(), after[slot].reals(), {}, bits, bits)))
      continue;
    int axis = static_cast<int>(std::ranges::mismatch(shape, after[slot].shape()).in1 - shape.begin());
    const bool is_resized = axis < shape.rank();
    if (!is_resized) axis = static_cast<int>(std::ranges::max_element(shape) - shape.begin());
    Table& table = tables[eval::excerpt(program, type.sizes[axis].span)];
    table.axes.emplace(slot, axis);
    table.rows = shape[axis];
    if (const auto* count = std::get_if<Read>(&type.sizes[axis].node); count != nullptr && is_resized)
      table.axes.emplace(count->slot, std::nullopt);
  }
  std::vector<Table> list;
  for (auto& [size, table] : tables) list.push_back(std::move(table));
  return list;
}

void append_rows(const Table& table, const Shape& shape, std::optional<int> axis, std::vector<Rows>& rows) {
  const std::size_t stride = axis ? shape.without_first(*axis + 1).count() : 1;
  for (std::size_t k = 0; k < shape.count(); ++k) {
    const auto row = static_cast<NodeId>(axis ? k / stride % shape[*axis] : 0);
    rows.push_back({row, axis ? row : std::max<NodeId>(table.rows, 2) - 1});
  }
}

/// Follows the rows of a table through transformed data, and replaces summaries of all of them by constants.
class SummaryFinder final : public CallObserver {
 public:
  /// `rows` are those of the inputs.
  SummaryFinder(const Table& table, std::vector<Rows> rows, const Summaries& known)
      : table_(table), rows_(std::move(rows)), known_(known) {}

  std::optional<Value> call(eval::Interpreter& interpreter, const Expression& expression) override {
    constexpr std::array<std::string_view, 6> kSummaries = {"mean", "sd",  "variance",
                                                            "min",  "max", "quantile"};
    if (std::optional<Value> kept = known_.call(interpreter, expression)) return kept;
    const auto* builtin = std::get_if<BuiltinCall>(&expression.node);
    if (builtin == nullptr || expression.type != Type{} || std::ranges::count(kSummaries, builtin->name) == 0)
      return std::nullopt;
    std::vector<Value> arguments;
    for (const Expression& argument : builtin->arguments) arguments.push_back(interpreter.evaluate(argument));
    const Rows rows = rows_of(current_recorder->graph, arguments[0].reals());
    const bool is_summary = !arguments[0].is_scalar() && rows.lowest == 0 && rows.highest + 1 == table_.rows;
    for (Value& argument : is_summary ? std::span(arguments) : std::span<Value>()) {
      for (Real& x : argument.mutable_reals()) x = current_recorder->tracer->value(x);
    }
    Value result = (*builtin->overload->implementation)({arguments, expression.type});
    is_summary ? found_.values[expression.id].push_back(result.scalar().constant())
               : void(others_.insert(expression.id));
    return result;
  }

  Rows rows_of(const Graph& graph, Reals nodes) {
    const auto joined = [&](Reals all) {
      Rows rows;
      for (const Real x : all) rows = x.is_constant() ? rows : rows | rows_[x.node()];
      return rows;
    };
    while (rows_.size() < graph.size())
      rows_.push_back(joined(graph.operands(static_cast<NodeId>(rows_.size()))));
    return joined(nodes);
  }

  Summaries take(const Program& program) {
    for (const Site site : others_) {
      if (found_.values.contains(site))
        refuse(program, site, "this summarises now all rows of the data, and now some");
    }
    return std::move(found_);
  }

 private:
  const Table& table_;
  std::vector<Rows> rows_;
  SummaryReplay known_;
  Summaries found_;
  std::set<Site> others_;
};

/// The rows that each node reads through reals. Ints are also counts and positions, which new data bring
/// along.
std::vector<Rows> rows_of_reals(const factors::Trace& trace, const std::function<Rows(NodeId)>& of_input) {
  return factors::propagate<Rows>(trace.graph(), std::bit_or{}, [&](NodeId id, Rows operands) {
    if (id < trace.dimension || id >= trace.graph().input_count()) return operands;
    return trace.data_at(id).value.kind() == Kind::Int ? Rows{} : of_input(id);
  });
}

void check_decisions(const Program& program, const Graph& graph, Reals decisions,
                     std::span<const Rows> reals) {
  for (const Real x : decisions) {
    if (are_several(reals[x.node()]))
      refuse(program, graph[x.node()].site, "this decides by several rows of the data");
  }
}

/// Refuses a value that an observation's density computes from several rows of the data alone. `rows` has
/// those of the elements of some variables.
void check_model(const CompiledModel& model, std::map<Slot, std::vector<Rows>> rows) {
  const std::vector<Slot> variates = factors::find_variates(model.program()).all;
  Slots inputs(variates.begin(), variates.end());
  // An observation may depend on earlier ones.
  std::erase_if(rows, [&](const auto& entry) { return inputs.contains(entry.first); });
  if (rows.empty()) return;
  for (const auto& [slot, own] : rows) inputs.insert(slot);
  std::erase_if(inputs, [&](Slot slot) { return model.bound().constants()[slot].reals().empty(); });
  const factors::Trace trace =
      factors::trace_model(model, std::vector(inputs.begin(), inputs.end()), factors::DataBranches::Followed);
  const Graph& graph = trace.graph();
  const auto of_input = [&](NodeId id) {
    const factors::DataInput& input = trace.data_at(id);
    return rows.contains(input.slot) ? rows[input.slot][id - input.first] : Rows{};
  };
  const std::vector<Rows> read =
      factors::propagate<Rows>(graph, std::bit_or{}, [&](NodeId id, Rows operands) {
        return id < trace.dimension || id >= graph.input_count() ? operands : of_input(id);
      });
  const std::vector<Rows> reals = rows_of_reals(trace, of_input);
  for (const factors::TraceScope& scope : trace.scopes)
    check_decisions(model.program(), graph, scope.steering, reals);
  std::vector<bool> is_variate;
  for (const factors::DataInput& input : trace.data) is_variate.push_back(!rows.contains(input.slot));
  const factors::DataReads reads_variate(trace, is_variate);
  std::vector<Real> likelihood;
  for (const factors::DensityRow& row : trace.rows) {
    if (reads_variate(trace.arguments_of(row).front().reals()).any())
      likelihood.push_back(Real::of_node(row.node));
  }
  const std::vector<bool> matters = ancestors(graph, likelihood);
  const std::vector<bool> varies = factors::varying_nodes(trace);
  for (auto id = static_cast<NodeId>(graph.input_count()); id < graph.size(); ++id) {
    if (matters[id] && !varies[id] && are_several(read[id]))
      refuse(model.program(), graph[id].site, "this depends on several rows of the data, or on their number");
  }
  // With parameters, a row may follow from those before it, as in a series. The first has none.
  if (likelihood.size() < 2) return;
  const NodeId first = likelihood.front().node();
  if (reals[first].lowest == 0 && reals[first].highest + 1 == likelihood.size())
    refuse(model.program(), graph[first].site, "one observation depends on several rows of the data");
}

Summaries find_in_table(const CompiledModel& model, const DataSet& fitted, std::uint64_t seed,
                        const Table& table, const Summaries& known) {
  const Program& program = model.program();
  Slots inputs;
  std::vector<Rows> input_rows;
  const DataFlow plain = trace_data(program, fitted, seed, {});
  for (const auto& [slot, axis] : table.axes) {
    inputs.insert(slot);
    append_rows(table, plain.variables[slot].shape(), axis, input_rows);
  }
  SummaryFinder finder(table, input_rows, known);
  const DataFlow flow = trace_data(program, fitted, seed, inputs, &finder);
  const std::vector<Rows> reals = rows_of_reals(flow.trace, [&](NodeId id) { return input_rows[id]; });
  std::map<Slot, std::vector<Rows>> read_by_model;
  for (const Slot slot : values_read_by_density(program)) {
    const Value& value = flow.variables[slot];
    const bool is_transformed = program.globals[slot].origin == Origin::TransformedData;
    if (value.is_constant() || !factors::holds_numbers(type_of(value))) continue;
    const auto mixes_reals = [&](Real x) { return !x.is_constant() && are_several(reals[x.node()]); };
    // Other transformed ints are the new data's own counts and positions.
    if (is_transformed && value.kind() == Kind::Int &&
        (value.is_scalar() || std::ranges::none_of(value.reals(), mixes_reals)))
      continue;
    for (const Real x : value.reals()) {
      const Rows rows = read_by_model[slot].emplace_back(finder.rows_of(flow.trace.graph(), {&x, 1}));
      if (is_transformed && (are_several(rows) || (rows.any() && value.is_scalar()))) {
        refuse(program, declaration_of(program, slot).id,
               fmt::format("{} is computed across the rows of the data, or from their number",
                           program.globals[slot].name));
      }
    }
  }
  check_decisions(program, flow.trace.graph(), flow.trace.recording.decisions, reals);
  check_model(model, std::move(read_by_model));
  return finder.take(program);
}

}  // namespace

Summaries find_summaries(const CompiledModel& model, const DataSet& fitted, const DataSet& changed,
                         std::uint64_t seed) {
  Summaries summaries;
  for (const Table& table : changed_tables(model.program(), fitted, changed))
    summaries.values.merge(find_in_table(model, fitted, seed, table, summaries).values);
  return summaries;
}

std::optional<Value> SummaryReplay::call(eval::Interpreter&, const Expression& expression) {
  const auto found = summaries_.values.find(expression.id);
  if (found == summaries_.values.end()) return std::nullopt;
  return Real(found->second[std::min(counts_[expression.id]++, found->second.size() - 1)]);
}

void SummaryReplay::finish(const Program& program) const {
  for (const auto& [site, count] : counts_) {
    const std::vector<double>& values = summaries_.values.at(site);
    if (count != values.size() && !is_constant(values))
      refuse(program, site,
             fmt::format("this summary was taken {} times for the fit, and now {}", values.size(), count));
  }
}

}  // namespace stanc
