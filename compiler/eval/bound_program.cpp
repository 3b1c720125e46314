#include "eval/bound_program.hpp"

#include <algorithm>
#include <limits>
#include <ranges>

#include <fmt/format.h>

#include "eval/constraints.hpp"
#include "eval/int_parameters.hpp"
#include "eval/limits.hpp"
#include "eval/messages.hpp"
#include "eval/observer.hpp"
#include "eval/plan.hpp"
#include "eval/regions.hpp"
#include "eval/sizes.hpp"
#include "eval/usage.hpp"
#include "eval/whole_program.hpp"
#include "io/draws.hpp"
#include "tape/passes/sensitivity.hpp"

namespace stanc::eval {

using namespace checked;

namespace {

void for_each_declaration(Interpreter& interpreter, Statements block,
                          const std::function<void(const Declaration&, const Statement&)>& work) {
  for (const Statement& statement : block) {
    if (const auto* declaration = std::get_if<Declaration>(&statement.node)) {
      interpreter.on_behalf_of(statement, [&] { work(*declaration, statement); });
    }
  }
}

void check_variable(Interpreter& interpreter, const Frame& frame, const Declaration& declaration) {
  Constraints(interpreter, declaration.type)
      .check(frame[declaration.slot], frame.variable(declaration.slot).name);
}

/// Constraints hold at the end of a block, not on the way.
void run_and_check(Interpreter& interpreter, Origin origin, DirectBlocks* direct = nullptr) {
  const Statements block = interpreter.program().block(origin);
  direct != nullptr ? direct->run(interpreter, origin) : void(interpreter.execute(block));
  if (origin == Origin::Model) return;
  for_each_declaration(interpreter, block, [&](const Declaration& declaration, const Statement&) {
    check_variable(interpreter, interpreter.frame(), declaration);
  });
}

/// The number of rows, or of columns, of a table that fills a variable which is declared with this size.
std::optional<int> size_from_table(const checked::Program& program, const DataSet& data, Slot size) {
  for (const Statement& statement : program.block(Origin::Data)) {
    const auto& declaration = std::get<Declaration>(statement.node);
    const DataEntry* entry = data.find(program.globals[declaration.slot].name);
    const std::vector<Expression>& sizes = declaration.type.sizes;
    if (entry == nullptr || !entry->table_rows) continue;
    for (int axis = 0; axis < std::ssize(sizes); ++axis) {
      const auto* read = std::get_if<Read>(&sizes[axis].node);
      if (read == nullptr || read->slot != size) continue;
      if (std::ssize(sizes) == entry->value.shape().rank()) return entry->value.shape()[axis];
      // Reading the variable will say what is wrong with it.
      if (!entry->problem.empty()) return entry->table_rows;
    }
  }
  return std::nullopt;
}

/// For a variable that has no value, if labels could have given it one.
void explain_missing_bound(const checked::Program& program, const DataSet& data, Slot bound) {
  for (const Statement& statement : program.block(Origin::Data)) {
    const auto& declaration = std::get<Declaration>(statement.node);
    const std::string& name = program.globals[declaration.slot].name;
    const auto* read = declaration.type.upper ? std::get_if<Read>(&declaration.type.upper->node) : nullptr;
    const DataEntry* entry = data.find(name);
    if (read == nullptr || read->slot != bound || entry == nullptr || !entry->table_rows) continue;
    throw EvaluationError(fmt::format(
        "{0} has no value, and the column {1} has no labels to count{2}. Give it with --set {0}=...",
        program.globals[bound].name, name, entry->problem.empty() ? "" : ": " + entry->problem));
  }
}

void pin(const Value& value) {
  if (!value.is_scalar() && !value.reals().empty()) pin_constants(value.reals());
  for (const Value& field : value.fields()) pin(field);
}

/// Whether the sums may stay regrouped. Like the target, a value that is only written out can bear that.
bool are_free(const Recording& recording, Reals sums) {
  if (sums.empty()) return true;
  Roots roots;
  for (const Real output : recording.outputs) roots.target.add(output, 1);
  const Roundings roundings = find_roundings(*recording.graph, roots);
  return std::ranges::all_of(sums, [&](Real x) { return roundings.is_free(x.node()); });
}

bool is_density(Computation computation) {
  return computation == Computation::LogDensity || computation == Computation::LogDensityWithoutJacobian;
}

bool is_drawn(const BoundProgram::Output& output) {
  return output.imputation != nullptr && output.imputation->is_drawn;
}
bool is_summed(const BoundProgram::Output& output) {
  return output.variable->origin == Origin::Parameters && output.sizes.kind == Kind::Int && !is_drawn(output);
}

Origin last_block(Computation outputs) {
  if (outputs == Computation::OutputsBeforeTransformed) return Origin::Parameters;
  return outputs == Computation::Outputs ? Origin::GeneratedQuantities : Origin::TransformedParameters;
}

}  // namespace

void read_data(const checked::Program& program, const DataSet& data, Frame& frame,
               const std::function<void(Interpreter&, const Declaration&)>& before_each) {
  Interpreter interpreter(program, frame);
  for_each_declaration(
      interpreter, program.block(Origin::Data), [&](const Declaration& declaration, const Statement&) {
        if (before_each) before_each(interpreter, declaration);
        const std::string& name = program.globals[declaration.slot].name;
        const auto rows =
            data.contains(name) ? std::nullopt : size_from_table(program, data, declaration.slot);
        if (!rows && !data.contains(name)) explain_missing_bound(program, data, declaration.slot);
        frame.declare(declaration.slot, rows ? Value::integer(*rows)
                                             : data.read(name, interpreter.evaluate_sizes(declaration.type)));
        check_variable(interpreter, frame, declaration);
      });
}

BoundProgram::BoundProgram(std::shared_ptr<const checked::Program> program, const DataSet& data,
                           const CompileOptions& options)
    : program_(std::move(program)),
      compiles_(options.tape.native_code),
      unrolling_(options.unrolling),
      constants_(*program_, nullptr) {
  Rng rng = transformed_data_rng(options.seed);
  std::string printed;
  const ImmediateScope scope({&rng, options.print ? &printed : nullptr});
  const auto pass_on_printed = [&] {
    if (!printed.empty()) options.print(printed);
    printed.clear();
  };
  read_data(*program_, data, constants_);
  Interpreter interpreter(
      *program_, constants_,
      {.compiles = compiles_, .after_print = pass_on_printed, .observer = options.observer});
  run_and_check(interpreter, Origin::TransformedData);
  pass_on_printed();
  free_unread_constants();
  size_outputs();
  place_latents();
}

void BoundProgram::free_unread_constants() {
  std::vector<bool> is_read(program_->globals.size());
  for (const Origin origin :
       {Origin::Parameters, Origin::TransformedParameters, Origin::Model, Origin::GeneratedQuantities}) {
    for (const Access& access : usage_of(*program_, program_->block(origin)).accesses)
      is_read[access.slot] = true;
  }
  for (Slot slot = 0; slot < is_read.size(); ++slot) {
    if (!is_read[slot]) constants_.declare(slot, {});
  }
}

void BoundProgram::size_outputs() {
  std::size_t columns = 0;
  Interpreter interpreter(*program_, constants_);
  for (const Origin origin :
       {Origin::Parameters, Origin::TransformedParameters, Origin::GeneratedQuantities}) {
    for_each_declaration(
        interpreter, program_->block(origin),
        [&](const Declaration& declaration, const Statement& statement) {
          const Variable& variable = program_->globals[declaration.slot];
          if (variable.is_hidden) return;
          const DataType sizes = interpreter.evaluate_sizes(declaration.type);
          columns += count_reals(sizes);
          if (columns > kMaxColumns) {
            throw EvaluationError(fmt::format("with {}, a draw has {} values, but the limit is {}",
                                              variable.name, columns, kMaxColumns));
          }
          Output& output = outputs_.emplace_back(&statement, &declaration, &variable, sizes, 0);
          for (const Imputation& imputation : program_->imputations) {
            if (imputation.cells == declaration.slot) output.imputation = &imputation;
          }
          if (origin == Origin::Parameters && !is_summed(output) && !is_drawn(output))
            dimension_ += output.coordinates = count_coordinates(declaration.type, sizes);
        });
  }
}

void BoundProgram::place_latents() {
  ints_.first = static_cast<NodeId>(dimension_);
  for (const auto is_latent : {is_summed, is_drawn}) {
    for (Output& output : outputs_ | std::views::filter(is_latent)) {
      output.first_latent = dimension_;
      dimension_ += count_reals(output.sizes);
    }
  }
  if (std::ranges::any_of(outputs_, is_summed)) ints_.bounds = find_int_bounds(*this);
}

Frame BoundProgram::start_frame() const {
  for (Slot slot = 0; slot < program_->globals.size(); ++slot) pin(constants_[slot]);
  return constants_;
}

void BoundProgram::set_parameters(Interpreter& interpreter, Frame& frame, Reals point, bool jacobian) const {
  Reals coordinates = point;
  for (const Output& parameter : outputs_) {
    if (parameter.variable->origin != Origin::Parameters) break;
    interpreter.on_behalf_of(*parameter.statement, [&] {
      const Constraints constraints(interpreter, parameter.declaration->type);
      if (parameter.first_latent) {
        frame.declare(parameter.declaration->slot, latent_value(parameter, point));
        // A bound may depend on other ints.
        return constraints.check(frame[parameter.declaration->slot], parameter.variable->name);
      }
      Real log_jacobian = 0.0;
      frame.declare(parameter.declaration->slot,
                    constraints.constrain(parameter.sizes, coordinates, jacobian ? &log_jacobian : nullptr));
      if (!log_jacobian.is(0)) interpreter.add_to_target(log_jacobian, true);
    });
  }
}

Real BoundProgram::log_density(Reals point, Settings settings, DirectBlocks* direct) const {
  settings.compiles &= compiles_;
  const bool jacobian = settings.jacobian;
  Frame frame = start_frame();
  Interpreter interpreter(*program_, frame, std::move(settings));
  set_parameters(interpreter, frame, point, jacobian);
  if (Observer* const observer = interpreter.settings().observer) observer->begin(frame);
  for (const Origin block : {Origin::TransformedParameters, Origin::Model})
    run_and_check(interpreter, block, direct);
  interpreter.finish();
  return interpreter.target();
}

std::vector<Real> BoundProgram::columns(Reals point, Computation outputs, Settings settings,
                                        DirectBlocks* direct) const {
  settings.compiles &= compiles_;
  const Origin last = last_block(outputs);
  settings.jacobian = false;
  Frame frame = start_frame();
  Interpreter interpreter(*program_, frame, std::move(settings));
  set_parameters(interpreter, frame, point, false);
  for (const Origin block : {Origin::TransformedParameters, Origin::GeneratedQuantities}) {
    if (block <= last) run_and_check(interpreter, block, direct);
  }
  interpreter.finish();

  std::vector<Real> columns;
  for (const Output& output : outputs_) {
    if (output.variable->origin > last) break;
    const Value& value = frame[output.declaration->slot];
    if (!has_sizes(value, output.sizes)) {
      throw EvaluationError(
          describe_failure(*program_, *output.statement,
                           fmt::format("{} is declared empty, but was assigned a value of size {}",
                                       output.variable->name, sizes_text(value)),
                           &frame));
    }
    append_columns(value, columns);
  }
  if (!saved_) return columns;
  std::vector<Real> kept;
  for (const std::size_t column : std::span(*saved_).first(column_count(outputs)))
    kept.push_back(columns[column]);
  return kept;
}

std::size_t BoundProgram::column_count(Computation outputs) const {
  std::size_t count = 0;
  for (const Output& output : outputs_) {
    if (output.variable->origin <= last_block(outputs)) count += count_reals(output.sizes);
  }
  return saved_ ? std::ranges::lower_bound(*saved_, count) - saved_->begin() : count;
}

void BoundProgram::Output::append_column_names(std::vector<std::string>& names) const {
  if (imputation == nullptr) return eval::append_column_names(variable->name, sizes, names);
  names.insert(names.end(), imputation->columns.begin(), imputation->columns.end());
}

const BoundProgram::Output& BoundProgram::output_at(std::size_t position) const {
  if (position >= coordinate_count()) {
    return *std::ranges::find_if(outputs_, [&](const Output& output) {
      return output.first_latent && position - *output.first_latent < count_reals(output.sizes);
    });
  }
  auto parameter = outputs_.begin();
  for (; position >= parameter->coordinates; ++parameter) position -= parameter->coordinates;
  return *parameter;
}

const std::string& BoundProgram::parameter_at(std::size_t position) const {
  return output_at(position).variable->name;
}

std::string BoundProgram::latent_at(std::size_t position) const {
  const Output& output = output_at(position);
  std::vector<std::string> names;
  output.append_column_names(names);
  const std::vector<std::uint32_t> order = first_index_fastest(output.sizes.shape);
  return display_name(names[std::ranges::find(order, position - *output.first_latent) - order.begin()]);
}

std::vector<Real> BoundProgram::compute(Computation computation, Reals point, const Settings& settings,
                                        DirectBlocks* direct) const {
  if (!is_density(computation)) return columns(point, computation, settings, direct);
  return {log_density(point, settings, direct)};
}

std::size_t BoundProgram::allowance_for(Computation computation) const {
  // Outputs are computed once for many gradients, and direct code draws faster than a tape.
  constexpr std::size_t kForOutputs = 100'000;
  // So many rows fit only if most are repeats, and then need less. A vain attempt costs less too.
  constexpr int kManyRows = 500'000;
  // The sampler's own memory grows with the parameters, and non-centring needs their priors unrolled.
  constexpr std::size_t kNodesToAParameter = 12;
  std::size_t allowance = Plan::kUsualAllowance;
  for (Slot slot = 0; slot < program_->globals.size(); ++slot) {
    if (constants_[slot].size() >= kManyRows) allowance = Plan::kUsualAllowance / 3;
  }
  return (is_density(computation) ? allowance : kForOutputs) + kNodesToAParameter * dimension_;
}

Recording BoundProgram::record(Computation computation, const Settings& given) const {
  Plan plan(allowance_for(computation));
  std::vector<Real> sums;
  Settings settings = given;
  settings.jacobian = computation == Computation::LogDensity;
  settings.differentiates = is_density(computation);
  settings.plan = &plan;
  settings.regrouped_sums = &sums;
  const std::size_t regions_before = settings.regions ? settings.regions->size() : 0;
  const auto forget = [&] {
    sums.clear();
    if (settings.regions) settings.regions->resize(regions_before);
  };
  try {
    for (; unrolling_ == Unrolling::WhereItPays; forget()) {
      std::optional<Recording> recording = record_once(computation, settings);
      if (!recording) continue;
      if (are_free(*recording, sums)) {
        if (is_density(computation)) note_exact_users(*recording);
        return std::move(*recording);
      }
      settings.regrouped_sums = nullptr;
    }
  } catch (const NeedsValue&) {
    // A bound needs a value, and there is no statement around it.
    forget();
  } catch (const TooLarge&) {
    // A large variable passes from one block to the next.
    forget();
  }
  return record_as_direct_code(computation, settings);
}

std::optional<Recording> BoundProgram::record_once(Computation computation, const Settings& settings) const {
  try {
    return stanc::record(dimension_, [&](Reals point) {
      try {
        return compute(computation, point, settings);
      } catch (const Rejection&) {
        if (!is_density(computation)) throw;
        return std::vector<Real>{-std::numeric_limits<double>::infinity()};
      }
    });
  } catch (const Replanned&) {
    return std::nullopt;
  }
}

Recording BoundProgram::record_as_direct_code(Computation computation, const Settings& settings) const {
  const Origin last = is_density(computation) ? Origin::Model : last_block(computation);
  for (const Origin origin : {Origin::TransformedParameters, last}) {
    if (settings.regions && origin <= last && !program_->block(origin).empty())
      settings.regions->push_back(program_->block(origin).front().id);
    if (origin == last) break;
  }
  Settings lasting = settings.lasting();
  lasting.ranks = settings.ranks;
  return stanc::record(dimension_, [&](Reals point) {
    return call(make_whole_program(*this, computation, lasting), point,
                is_density(computation) ? 1 : column_count(computation));
  });
}

void BoundProgram::unconstrain(const Assigner& assigner, double rounding, MutableDoubles point) const {
  const ImmediateScope scope({});
  Frame frame = constants_;
  Interpreter interpreter(*program_, frame);
  const std::vector<Real> before(point.begin(), point.end());
  std::vector<Real> after;
  for (const Output& parameter : outputs_) {
    if (parameter.variable->origin != Origin::Parameters) break;
    interpreter.on_behalf_of(*parameter.statement, [&] {
      const Constraints constraints(interpreter, parameter.declaration->type);
      std::optional<Value> value = assigner(parameter, frame);
      if (parameter.first_latent) {
        if (value) {
          check_ints(*value, parameter.variable->name);
          constraints.check(*value, parameter.variable->name);
          std::ranges::copy(as_doubles(value->reals()), point.subspan(*parameter.first_latent).begin());
        } else {
          value = latent_value(parameter, before);
        }
      } else if (value) {
        constraints.unconstrain(*value, parameter.variable->name, after, rounding);
      } else {
        Reals kept = Reals(before).subspan(after.size(), parameter.coordinates);
        after.insert(after.end(), kept.begin(), kept.end());
        value = constraints.constrain(parameter.sizes, kept, nullptr);
      }
      // Later parameters' bounds may depend on this one.
      frame.declare(parameter.declaration->slot, std::move(*value));
    });
  }
  std::ranges::copy(as_doubles(after), point.begin());
}

}  // namespace stanc::eval
