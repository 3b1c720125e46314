// Dynamic regions: statements that need the values of nodes, recorded as one block that interprets them again
// when it runs. Its inputs are the nodes that they can read, and its outputs all that they can write.
#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "eval/interpreter.hpp"
#include "eval/messages.hpp"
#include "eval/sizes.hpp"
#include "eval/usage.hpp"
#include "tape/dynamic_region.hpp"

namespace stanc::eval {

using namespace checked;

namespace {

/// A region costs about as much as passing this many values.
constexpr std::size_t kRegionCost = 500;

/// A variable, or one position along its first dimension. The latter keeps a region in a loop over
/// observations from passing all of them.
struct Piece {
  Slot slot;
  std::optional<int> row;
  /// Of the whole variable.
  DataType sizes;
  /// Its nodes belong to the enclosing recording, and only mark where the inputs go.
  Value value;
  bool is_written;
  /// Needs no search for nodes, and is shared instead of copied.
  bool is_fixed_data;

  Value current(const Frame& frame) const { return row ? frame[slot][*row] : frame[slot]; }
  void store(Frame& frame, const Value& source) const {
    if (!row) return frame.overwrite(slot, frame.value(slot), source);
    frame.write(slot, frame.value(slot), *row * source.reals().size(), source.reals());
  }
};

bool is_fixed_data(const Frame& frame, Slot slot) {
  return frame.variable(slot).origin <= Origin::TransformedData;
}

Real take(Reals& source) {
  const Real first = source.front();
  source = source.subspan(1);
  return first;
}

Value with_inputs(const Value& pattern, Reals& inputs) {
  std::vector<Real> reals;
  pattern.flatten_into(reals);
  for (Real& real : reals) {
    if (!real.is_constant()) real = take(inputs);
  }
  Reals source = reals;
  return pattern.refilled(source);
}

/// The sizes of a type that has none to choose, such as real or tuple(int, complex).
std::optional<DataType> inherent_sizes(const Type& type) {
  if (type.array_rank > 0 || rank_of(type.kind) > 0) return std::nullopt;
  DataType sizes{type.kind, {}};
  for (const Type& field : type.fields) {
    const std::optional<DataType> field_sizes = inherent_sizes(field);
    if (!field_sizes) return std::nullopt;
    sizes.fields.push_back(*field_sizes);
  }
  return sizes;
}

}  // namespace

struct Interpreter::Region {
  const checked::Program& program;
  const Function* function;
  const Statement& start;
  Settings settings;
  Work work;
  SideEffects effects;
  std::vector<Piece> pieces = {};
  /// Set if the region can return a value.
  std::optional<DataType> result = {};

  /// Inputs: the pieces' nodes, then the target if it is read. Outputs: the written pieces, the result, the
  /// increment of the target, and the exits.
  std::vector<Real> operator()(Reals inputs) const {
    Frame frame(program, function);
    for (const Piece& piece : pieces) load(piece, frame, inputs);
    Interpreter inner(program, frame, settings);
    inner.target_terms_.push_back(effects.reads_target ? take(inputs) : 0.0);

    std::vector<Real> outputs;
    inner.on_behalf_of(start, [&] {
      const Exits exits = run(inner);
      for (const Piece& piece : pieces) {
        if (!piece.is_written) continue;
        if (!has_sizes(frame[piece.slot], piece.sizes)) {
          throw EvaluationError(fmt::format("the size of {} cannot depend on parameters here",
                                            frame.variable(piece.slot).name));
        }
        piece.current(frame).flatten_into(outputs);
      }
      if (result) (inner.results_.empty() ? unassigned(*result) : inner.take_result()).flatten_into(outputs);
      outputs.insert(outputs.end(),
                     {sum(Reals(inner.target_terms_).subspan(1)), exits.scope, exits.loop, exits.function});
    });
    inner.finish();
    return outputs;
  }

  static void load(const Piece& piece, Frame& frame, Reals& inputs) {
    Value& variable = frame.value(piece.slot);
    if (piece.is_fixed_data) {
      variable = piece.value;
      pin_constants(variable.reals());
    } else if (piece.row) {
      if (variable.is_scalar()) variable = unassigned(piece.sizes);
      piece.store(frame, with_inputs(piece.value, inputs));
    } else {
      variable = with_inputs(piece.value, inputs);
    }
  }

  Exits run(Interpreter& inner) const {
    try {
      return work(inner);
    } catch (const NeedsValue&) {
      throw EvaluationError(
          "a function that is passed to a solver cannot return a container from a loop or "
          "scope whose length depends on its arguments");
    }
  }
};

void Interpreter::restore(const Checkpoint& checkpoint) {
  roll_back(checkpoint.recording);
  target_terms_.resize(checkpoint.target_terms);
  target_readings_.resize(checkpoint.target_readings);
  range_errors_.resize(checkpoint.range_errors);
  results_.resize(checkpoint.results);
  if (settings_.regions) settings_.regions->resize(checkpoint.regions);
}

Exits Interpreter::recover(Statements& statements) {
  const Statement& first = statements.front();
  // A variable whose size is not known cannot leave a region, so the region takes in the rest of its scope.
  bool takes_rest = std::holds_alternative<Let>(first.node);
  const auto* declaration = std::get_if<Declaration>(&first.node);
  if (declaration) {
    const Checkpoint start = checkpoint();
    try {
      frame_->declare(declaration->slot, unassigned(evaluate_sizes(declaration->type)));
    } catch (const NeedsValue&) {
      takes_rest = true;
    }
    restore(start);
  }
  const Statements dynamic = takes_rest ? statements : statements.first(1);
  Usage usage = usage_of(program_, dynamic);
  if (declaration && !takes_rest) usage.accesses.push_back({declaration->slot, nullptr, true});
  statements = statements.subspan(dynamic.size());
  return run_region(first, usage, [dynamic](Interpreter& inner) { return inner.execute(dynamic); });
}

bool Interpreter::can_be_region(const Usage& usage) const {
  if (is_tracing()) return false;
  return !usage.returns || !frame_->function()->result || inherent_sizes(*frame_->function()->result);
}

std::optional<int> Interpreter::fixed_row(const Expression& index, const Usage& region, int size) {
  const Usage usage = usage_of(program_, index);
  if (usage.calls_user_function || usage.effects != SideEffects{}) return std::nullopt;
  for (const Access& access : usage.accesses) {
    const auto changes_it = [&](const Access& other) { return other.writes && other.slot == access.slot; };
    if (std::ranges::binary_search(region.declared, access.slot) ||
        std::ranges::any_of(region.accesses, changes_it) ||
        !(is_fixed_data(*frame_, access.slot) || (*frame_)[access.slot].is_constant())) {
      return std::nullopt;
    }
  }
  try {
    const double row = scalar(index).constant();
    if (row >= 1 && row <= size) return static_cast<int>(row) - 1;
  } catch (const EvaluationError&) {
    // The region may never evaluate this index.
  }
  return std::nullopt;
}

Exits Interpreter::run_region(const Statement& start, const Usage& usage, Work work) {
  if (!can_be_region(usage)) throw NeedsValue{};
  const auto region = std::make_shared<Region>(Region{program_,
                                                      frame_->function(),
                                                      start,
                                                      {settings_.jacobian, settings_.watch},
                                                      std::move(work),
                                                      usage.effects});
  if (usage.returns && region->function->result) region->result = inherent_sizes(*region->function->result);

  // For each variable, whether each row is written. No row stands for the whole, and sorts first.
  std::map<Slot, std::map<std::optional<int>, bool>> touched;
  for (const Access& access : usage.accesses) {
    const Value& variable = (*frame_)[access.slot];
    const bool has_rows =
        access.row && variable.kind() != Kind::Tuple && !is_fixed_data(*frame_, access.slot);
    touched[access.slot][has_rows ? fixed_row(*access.row, usage, variable.size()) : std::nullopt] |=
        access.writes;
  }
  std::vector<Real> inputs;
  std::size_t output_count = 4 + (region->result ? count_reals(*region->result) : 0);
  for (auto& [slot, rows] : touched) {
    if (rows.contains(std::nullopt)) {
      rows = {{std::nullopt, std::ranges::any_of(rows, [](const auto& row) { return row.second; })}};
    }
    for (const auto& [row, is_written] : rows) {
      Piece piece{slot, row, sizes_of((*frame_)[slot]), {}, is_written, is_fixed_data(*frame_, slot)};
      piece.value = piece.current(*frame_);
      if (!piece.is_fixed_data) {
        std::vector<Real> reals;
        piece.value.flatten_into(reals);
        std::ranges::copy_if(reals, std::back_inserter(inputs),
                             [](Real real) { return !real.is_constant(); });
        if (is_written) output_count += reals.size();
        // A whole argument is often data, which a copy for each region would multiply.
        if (row || frame_->variable(slot).origin != Origin::Argument) piece.value.unshare();
      }
      region->pieces.push_back(std::move(piece));
    }
  }
  current_site = start.id;
  if (usage.effects.reads_target) inputs.push_back(read_target());
  spend(kRegionCost + inputs.size() + output_count);
  if (settings_.regions) settings_.regions->push_back(start.id);

  const std::string name = program_.sources->describe(start.span);
  const Formula formula = [region](Reals given) { return (*region)(given); };
  const std::vector<Real> results =
      call(usage.effects.draws ? make_drawing_region(name, formula)
                               : make_dynamic_region(name, formula, usage.effects.prints),
           inputs, output_count);

  Reals outputs = results;
  for (const Piece& piece : region->pieces) {
    if (piece.is_written) piece.store(*frame_, piece.value.refilled(outputs));
  }
  std::optional<Value> result;
  if (region->result) result = unassigned(*region->result).refilled(outputs);
  const Real term = take(outputs);
  if (usage.effects.adds_target || usage.effects.adds_jacobian) target_terms_.push_back(term);

  Exits exits;
  if (usage.returns) exits.function = outputs[2];
  exits.loop = usage.breaks ? outputs[1] : exits.function;
  exits.scope = usage.continues ? outputs[0] : exits.loop;
  if (result) results_.push_back({logical_and(guard_, exits.function), std::move(*result)});
  return exits;
}

void Interpreter::spend(std::size_t dynamic_work) {
  if (dynamic_work > settings_.dynamic_budget) throw TooDynamic{};
  settings_.dynamic_budget -= dynamic_work;
}

}  // namespace stanc::eval
