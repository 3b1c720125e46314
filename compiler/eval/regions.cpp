#include "eval/regions.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <ranges>

#include <fmt/format.h>

#include "eval/direct/handover.hpp"
#include "eval/observer.hpp"
#include "eval/plan.hpp"
#include "eval/sizes.hpp"
#include "graph/recorder.hpp"
#include "graph/stacked_block.hpp"
#include "tape/passes/sensitivity.hpp"

namespace stanc::eval {

using namespace checked;

namespace {

using Yield = StackedBlock::Yield;

/// What a region counts for, in nodes. A loop with more than a few becomes one region itself.
constexpr std::size_t kRegionWeight = 50'000;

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

Real take(Reals& source) {
  const Real first = source.front();
  source = source.subspan(1);
  return first;
}

/// Makes `variable` a copy of `pattern`, with the next inputs in the places of its nodes.
void fill(Value& variable, const Value& pattern, Reals& inputs) {
  std::ranges::transform(pattern.reals(), variable.mutable_reals().begin(),
                         [&](Real x) { return x.is_constant() ? x : take(inputs); });
  for (std::size_t k = 0; k < pattern.fields().size(); ++k)
    fill(variable.fields()[k], pattern.fields()[k], inputs);
}

/// The inputs are the variables' nodes, then the target if it is read. The outputs are the written variables,
/// the result, the increment of the target, and the exits.
struct Region {
  struct Variable {
    Slot slot;
    bool is_written;
    /// It is written, and may be read afterwards.
    bool comes_out;
  };

  const checked::Program& program;
  Statements statements;
  Settings settings;
  Usage usage;
  /// As the region begins. Its nodes belong to the enclosing recording, and only mark where the inputs go.
  Frame frame;
  /// Those that are written or hold nodes.
  std::vector<Variable> variables = {};
  /// Set if the region can return a value.
  std::optional<DataType> result = {};
  /// For each output.
  std::vector<Yield> yields = {};
  mutable std::once_flag compiled = {};
  mutable std::shared_ptr<const direct::Routine> code = {};

  /// Compiled by the first thread that asks. Null if there is no native code.
  const std::shared_ptr<const direct::Routine>& routine() const {
    std::call_once(compiled, [&] { code = direct::compile(program, frame, {statements}, settings); });
    return code;
  }

  /// Whether anything but ints comes out of it.
  bool gives_reals() const {
    const auto is_written_real = [&](const Variable& variable) {
      return variable.comes_out && frame[variable.slot].kind() != Kind::Int;
    };
    return usage.effects.adds_target || usage.effects.adds_jacobian ||
           (result && result->kind != Kind::Int) || std::ranges::any_of(variables, is_written_real);
  }
};

std::vector<Yield> list_yields(const Region& region) {
  std::vector<Yield> yields;
  const auto add = [&](const DataType& sizes) {
    yields.insert(yields.end(), count_reals(sizes), sizes.kind == Kind::Int ? Yield::Int : Yield::Real);
  };
  for (const auto [slot, is_written, comes_out] : region.variables) {
    if (comes_out) add(sizes_of(region.frame[slot]));
  }
  if (region.result) add(*region.result);
  yields.insert(yields.end(), {Yield::Real, Yield::Exit, Yield::Exit, Yield::Exit});
  return yields;
}

class RegionBlock : public StackedBlock {
 public:
  explicit RegionBlock(std::shared_ptr<Region> region) : region_(std::move(region)) {}

  std::unique_ptr<Block> clone() const override { return std::make_unique<RegionBlock>(region_); }
  std::string name() const override {
    return region_->program.sources->describe(region_->statements.front().span);
  }
  void release_from_exactness() const { region_->settings.has_exact_users = false; }
  bool has_effects() const override {
    return region_->settings.ranks != nullptr || region_->usage.effects.draws ||
           region_->usage.effects.prints;
  }
  bool differentiable() const override { return region_->settings.differentiates; }
  Yield yield(std::size_t output) const override { return region_->yields[output]; }

 private:
  void run(Reals inputs, std::vector<Real>& outputs) override {
    const Region& region = *region_;
    if (!frame_) {
      frame_.emplace(region.frame);
      runner_.emplace(is_tracing() ? nullptr : region.routine());
    }
    for (const auto [slot, is_written, comes_out] : region.variables) {
      if (is_written && region.frame[slot].reals().empty()) frame_->value(slot) = region.frame[slot];
      fill(frame_->value(slot), region.frame[slot], inputs);
    }
    const Real earlier_target = region.usage.effects.reads_target ? take(inputs) : 0.0;
    const direct::Outcome outcome =
        runner_->run(region.program, *frame_, region.statements, region.settings, earlier_target);

    for (const auto [slot, is_written, comes_out] : region.variables) {
      if (!comes_out) continue;
      if (region.frame[slot].reals().empty() && !same_sizes((*frame_)[slot], region.frame[slot])) {
        throw EvaluationError(fmt::format("{}: the size of {} cannot depend on parameters here", name(),
                                          frame_->variable(slot).name));
      }
      (*frame_)[slot].flatten_into(outputs);
    }
    if (region.result && outcome.result && !has_sizes(*outcome.result, *region.result)) {
      throw EvaluationError(fmt::format("{}: the function returns {} values, but there are {} unknowns",
                                        name(), outcome.result->reals().size(), count_reals(*region.result)));
    }
    if (region.result) (outcome.result ? *outcome.result : unassigned(*region.result)).flatten_into(outputs);
    outputs.insert(outputs.end(),
                   {outcome.target, outcome.exits.scope, outcome.exits.loop, outcome.exits.function});
  }

  std::shared_ptr<Region> region_;
  std::optional<Frame> frame_;
  std::optional<direct::Runner> runner_;
};

/// Copies the variables that the statements use, and returns the nodes among them.
std::vector<Real> capture(const Frame& frame, std::span<const Slot> finished, Region& region) {
  std::map<Slot, bool> is_written;
  for (const Access& access : region.usage.accesses) is_written[access.slot] |= access.writes;
  std::vector<Real> inputs;
  for (const auto& [slot, writes] : is_written) {
    const Value& variable = region.frame.value(slot) = frame[slot];
    if (frame.variable(slot).origin <= Origin::TransformedData || (!writes && variable.is_constant()))
      continue;
    std::vector<Real> reals;
    variable.flatten_into(reals);
    std::ranges::copy_if(reals, std::back_inserter(inputs), [](Real real) { return !real.is_constant(); });
    region.variables.push_back({slot, writes, writes && std::ranges::count(finished, slot) == 0});
  }
  return inputs;
}

/// Direct code takes the data for constants. Returns whether the observer had replaced any that it reads.
bool restore_data(const Observer& observer, Region& region) {
  bool has_any = false;
  for (const Access& access : region.usage.accesses) {
    if (const Value* constants = observer.constants_of(access.slot)) {
      region.frame.value(access.slot) = *constants;
      has_any = true;
    }
  }
  return has_any;
}

Exits take_outputs(Interpreter& interpreter, const Region& region, Reals outputs) {
  Frame& frame = interpreter.frame();
  Progress& progress = interpreter.progress();
  for (const auto [slot, is_written, comes_out] : region.variables) {
    if (comes_out) frame.overwrite(slot, frame.value(slot), region.frame[slot].refilled(outputs));
  }
  std::optional<Value> result;
  if (region.result) result = unassigned(*region.result).refilled(outputs);
  const Usage& usage = region.usage;
  const Real term = take(outputs);
  if (usage.effects.adds_target || usage.effects.adds_jacobian) progress.target.add(term);

  Exits exits;
  if (usage.returns) exits.function = outputs[2];
  exits.loop = usage.breaks ? outputs[1] : exits.function;
  exits.scope = usage.continues ? outputs[0] : exits.loop;
  if (result) progress.results.push_back({logical_and(progress.guard, exits.function), std::move(*result)});
  return exits;
}

}  // namespace

void note_exact_users(const Recording& log_density) {
  std::optional<Roundings> roundings;
  for (const BlockCall& call : log_density.graph->block_calls()) {
    const auto* const block = dynamic_cast<const RegionBlock*>(call.block.get());
    if (block == nullptr || call.abandoned) continue;
    if (!roundings) {
      Roots roots;
      roots.target.add(log_density.outputs.front(), 1);
      roundings = find_roundings(*log_density.graph, roots);
    }
    const auto is_exact = [&](NodeId output) { return (*roundings)[output] == Rounding::Exact; };
    if (std::ranges::none_of(std::views::iota(call.node + 1, call.node + 1 + call.output_count), is_exact))
      block->release_from_exactness();
  }
}

bool can_be_region(const Interpreter& interpreter, const Usage& usage) {
  if (interpreter.settings().plan == nullptr) return false;
  const Function* const function = interpreter.frame().function();
  return !usage.returns || !function->result || inherent_sizes(*function->result);
}

std::optional<DataType> known_sizes(Interpreter& interpreter, const Declaration& declaration) {
  const Interpreter::Checkpoint start = interpreter.checkpoint();
  std::optional<DataType> sizes;
  try {
    sizes = interpreter.evaluate_sizes(declaration.type);
  } catch (const NeedsValue&) {
    sizes.reset();
  } catch (const TooLarge&) {
    sizes.reset();
  }
  interpreter.restore(start);
  return sizes;
}

Statements smallest_region(Interpreter& interpreter, Statements rest) {
  // A variable whose size is not known cannot leave a region, so the region takes in the rest of its scope.
  const auto* declaration = std::get_if<Declaration>(&rest.front().node);
  const bool takes_rest =
      declaration ? !known_sizes(interpreter, *declaration) : std::holds_alternative<Let>(rest.front().node);
  return takes_rest ? rest : rest.first(1);
}

std::vector<Slot> finished_after(const Interpreter& interpreter, Statements scope, Statements statements) {
  const auto end = static_cast<std::size_t>(statements.data() + statements.size() - scope.data());
  const Usage later = usage_of(interpreter.program(), scope.subspan(end));
  std::vector<Slot> finished;
  for (const Statement& statement : scope.first(end)) {
    const std::optional<Slot> slot = declared_by(statement);
    if (!slot || std::ranges::count(later.accesses, *slot, &Access::slot) > 0) continue;
    const Origin origin = interpreter.frame().variable(*slot).origin;
    if (origin == Origin::Model || origin == Origin::Local) finished.push_back(*slot);
  }
  return finished;
}

Exits record_region(Interpreter& interpreter, Statements statements, const DataType* result,
                    std::span<const Slot> finished) {
  const checked::Program& program = interpreter.program();
  const Settings& settings = interpreter.settings();
  Frame& frame = interpreter.frame();
  const Statement& first = statements.front();
  Usage usage = usage_of(program, statements);
  if (result == nullptr && !can_be_region(interpreter, usage)) throw NeedsValue{};
  if (const auto* declaration = std::get_if<Declaration>(&first.node);
      declaration && statements.size() == 1) {
    if (const std::optional<DataType> sizes = known_sizes(interpreter, *declaration)) {
      frame.declare(declaration->slot, unassigned(*sizes));
      usage.accesses.push_back({declaration->slot, true});
    }
  }
  const std::shared_ptr<Region> region(new Region{program, statements, settings.lasting(), std::move(usage),
                                                  Frame(program, frame.function())});
  if (region->usage.returns && frame.function()->result)
    region->result = result != nullptr ? *result : inherent_sizes(*frame.function()->result);

  std::vector<Real> inputs = capture(frame, finished, *region);
  const bool hides_data = settings.observer != nullptr && frame.function() == nullptr &&
                          restore_data(*settings.observer, *region);
  current_site = first.id;
  if (region->usage.effects.reads_target) inputs.push_back(interpreter.progress().target.read());
  region->settings.differentiates &= !inputs.empty() && region->gives_reals();
  if (region->settings.differentiates && settings.plan->region_length(first) > 0)
    region->settings.ranks = settings.ranks;
  if (settings.plan->may_unroll(first)) {
    const auto trial = direct::compile(program, region->frame, {statements}, region->settings);
    if (trial && direct::gains_by_unrolling(*trial)) settings.plan->unroll(statements);
  }

  region->yields = list_yields(*region);
  current_recorder->spend(kRegionWeight);
  if (settings.regions) settings.regions->push_back(first.id);
  // Without inputs it would run at once, even in an arm that no point takes.
  if (const Real guard = interpreter.progress().guard; inputs.empty() && !guard.is_constant())
    inputs.push_back(guard);
  try {
    const std::vector<Real> outputs =
        call(std::make_unique<RegionBlock>(region), inputs, region->yields.size());
    if (hides_data && !inputs.empty()) settings.observer->note_block_with_data();
    return take_outputs(interpreter, *region, outputs);
  } catch (const EvaluationError&) {
    interpreter.progress().failure_is_located = true;
    throw;
  }
}

}  // namespace stanc::eval
