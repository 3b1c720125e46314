#include "eval/direct/code_writer.hpp"

#include <array>
#include <utility>

#include "eval/sizes.hpp"
#include "eval/usage.hpp"

namespace stanc::eval::direct {

using namespace native;

namespace {

bool reads_target(const checked::Program& program) {
  return std::ranges::any_of(program.blocks,
                             [&](Statements block) { return usage_of(program, block).effects.reads_target; });
}

/// Then the interpreter, if it must do a pass, might push other variables after the sum's.
bool holds_more_than_assignment(const checked::Statement& body) {
  const auto* scope = std::get_if<checked::Scope>(&body.node);
  if (scope == nullptr) return !std::holds_alternative<checked::Assignment>(body.node);
  return scope->statements.size() != 1 || holds_more_than_assignment(scope->statements.front());
}

/// An empty variable takes a value of any size.
void learn_sizes(Variable& variable, const Value& value, bool may_change) {
  for (std::size_t k = 0; k < variable.fields.size(); ++k)
    learn_sizes(*variable.fields[k], value.fields()[k], may_change);
  if (!may_change || count_reals(sizes_of(value)) > 0) variable.sizes = sizes_in(value);
}

bool make_room(Machine& /*machine*/) {
  current_stack->reserve(0, 0);
  return true;
}

}  // namespace

CodeWriter::CodeWriter(std::unique_ptr<Assembler> assembler, const checked::Program& program,
                       const Settings& settings)
    : out_(std::move(assembler)),
      routine_(std::make_shared<Routine>(Routine{program, settings})),
      may_regroup_terms_(!reads_target(program)),
      has_exact_users_(settings.has_exact_users || !settings.differentiates || !may_regroup_terms_) {
  std::array<Word, 4> arguments{};
  entry_ = out_->begin_function(arguments);
  const auto [cells, machine, top, rng] = arguments;
  machine_ = machine;
  registers_ = {cells, cells, top, rng};
  for (int k = 0; k <= static_cast<int>(Ending::Failure); ++k) endings_.push_back(out_->new_label());
  routine_->target = &add_variable({}, {}, true);
  routine_->earlier_target = &add_variable({}, {}, true);
  routine_->call_depth = &add_int();
}

Variable& CodeWriter::add_variable(const Type& type, std::vector<int> sizes, bool may_be_active) {
  Variable& variable = routine_->variables.emplace_back(Variable{
      type, std::move(sizes), may_be_active && type.kind != Kind::Int && routine_->settings.differentiates});
  variable.number = routine_->variables.size();
  for (Type field : type.fields) {
    field.array_rank += type.array_rank;
    std::vector<int> field_sizes = unknown_sizes(field);
    std::ranges::copy(variable.sizes, field_sizes.begin());
    variable.fields.push_back(&add_variable(field, std::move(field_sizes), may_be_active));
  }
  if (variable.is_tuple()) return variable;
  variable.cell = routine_->cell_count;
  routine_->cell_count = variable.size_cell(variable.sizes.size());
  if (!variable.is_scalar()) variable.value = routine_->value_count++;
  return variable;
}

Variable& CodeWriter::add_like(const Type& type, const Value& like, bool may_change, bool may_be_active) {
  Variable& variable = add_variable(type, unknown_sizes(type), may_be_active);
  learn_sizes(variable, like, may_change);
  return variable;
}

Variable& CodeWriter::add_fixed(const Type& type, Value value) {
  Variable& variable =
      routine_->variables.emplace_back(Variable{type, sizes_in(value), false, std::move(value)});
  variable.number = routine_->variables.size();
  if (type == Type{Kind::Int})
    variable.range = {variable.fixed->scalar().constant(), variable.fixed->scalar().constant()};
  for (const Value& field : variable.fixed->fields())
    variable.fields.push_back(&add_fixed(type_of(field), field));
  return variable;
}

WordOrConstant CodeWriter::load_int(const Variable& variable) {
  if (const std::optional<std::int64_t> constant = variable.fixed_int()) return *constant;
  return out_->load_word(cell_at(registers_.cells, variable.cell));
}

void CodeWriter::store_int(const Variable& variable, WordOrConstant value) {
  const auto* constant = std::get_if<std::int64_t>(&value);
  out_->store(cell_at(registers_.cells, variable.cell),
              constant != nullptr ? out_->word(*constant) : std::get<Word>(value));
}

void CodeWriter::copy(const Variable& to, const Variable& from) {
  if (to.is_tuple()) {
    for (std::size_t k = 0; k < to.fields.size(); ++k) copy(*to.fields[k], *from.fields[k]);
    return;
  }
  if (!to.is_scalar()) {
    return call([&to, &from, uses_up = from.is_temporary](Machine& machine) {
      machine.copy(to, from, uses_up);
      return true;
    });
  }
  // A cell is copied as a word, whatever it holds.
  const bool is_fixed_real = from.fixed && from.type.kind != Kind::Int;
  store_int(to, is_fixed_real ? std::bit_cast<std::int64_t>(from.fixed->scalar()) : load_int(from));
}

Word CodeWriter::call_step(Step step) {
  const Step* const kept = &routine_->steps.emplace_back(std::move(step));
  const Word result =
      out_->call_for_word(reinterpret_cast<const void*>(Machine::run_step),
                          std::array{machine_, out_->word(std::bit_cast<std::int64_t>(kept))});
  out_->jump_if(Relation::Equal, result, static_cast<std::int64_t>(StepResult::Threw), true,
                ending(Ending::Failure));
  return result;
}

void CodeWriter::call(Step step) { call_step(std::move(step)); }

void CodeWriter::note_interpreted(const Task& task) { has_exact_users_ |= task.reads_active(); }

void CodeWriter::interpret(const Task& task) {
  note_interpreted(task);
  call(interpreting(task));
}

void CodeWriter::write_scalar_code(Fragment& fragment, Step instead, const std::optional<Jump>& jump) {
  const Label start = out_->new_label(), after = out_->new_label();
  const Detours detours{out_->new_label(), out_->new_label(), out_->new_label()};
  routine_->draws |= !fragment.blocks().empty();
  out_->place(start);
  const DetoursTaken taken = emit_scalar_code(*out_, registers_, *routine_, fragment, detours, jump);
  out_->place(after);
  defer([=, this, instead = std::move(instead)] {
    if (taken.if_full) {
      out_->place(detours.if_full);
      call(make_room);
      out_->jump(start);
    }
    if (!taken.if_failed && !taken.if_failed_after_draw) return;
    if (taken.if_failed_after_draw) {
      out_->place(detours.if_failed_after_draw);
      emit_rng_copy(*out_, registers_, true);
    }
    out_->place(detours.if_failed);
    const Word result = call_step(instead);
    if (jump)
      out_->jump_if(Relation::Equal, result, static_cast<std::int64_t>(StepResult::Done), jump->when,
                    jump->to);
    out_->jump(after);
  });
}

std::shared_ptr<TapedFragment> CodeWriter::add_taped(const std::shared_ptr<Fragment>& fragment,
                                                     std::uint32_t lanes) {
  fragments_.push_back(fragment);
  return taped_.emplace_back(
      std::make_shared<TapedFragment>(fragment, lanes, may_regroup_terms_, routine_->state_count++));
}

bool CodeWriter::write(const std::shared_ptr<Fragment>& fragment, const Task& task, Step instead,
                       const std::optional<Jump>& jump) {
  const Strategy strategy = strategy_for(*fragment);
  if (strategy == Strategy::ScalarCode) {
    fragments_.push_back(fragment);
    write_scalar_code(*fragment, std::move(instead), jump);
    return true;
  }
  if (strategy == Strategy::Neither || jump) return false;
  call([taped = add_taped(fragment, 1), row = task.row, instead = std::move(instead)](Machine& machine) {
    return taped->run(machine, row != nullptr ? machine.integer(*row) : 0) || instead(machine);
  });
  return true;
}

void CodeWriter::note_degree(const Fragment* body, std::optional<std::int64_t> rows) {
  constexpr std::int64_t kFewestRows = 1'000;
  constexpr std::int64_t kMostRows = 2'500'000;
  if (open_loops_ > 0) return;
  const Degree degree = body != nullptr && rows && *rows <= kMostRows ? degree_of(*body) : Degree::Other;
  has_squares_ |= degree == Degree::Squares;
  has_other_work_ |= degree == Degree::Other && !(body != nullptr && rows && *rows < kFewestRows);
}

std::shared_ptr<TapedFragment> CodeWriter::add_tiles(Task body, const std::shared_ptr<Fragment>& fragment,
                                                     std::optional<std::int64_t> rows) {
  if (const std::optional<std::uint32_t> lanes = lanes_for(*fragment, rows))
    return add_taped(fragment, *lanes);
  body.passes = body.expression == nullptr ? passes_for(*fragment, rows) : 1;
  const std::shared_ptr<Fragment> several = body.passes > 1 ? record_fragment(*routine_, body) : nullptr;
  return several && !several->stores.empty() && strategy_for(*several) == Strategy::Tape
             ? add_taped(several, 1)
             : nullptr;
}

void CodeWriter::count(const Task& body, const std::shared_ptr<Fragment>& fragment, const Variable& last,
                       std::optional<std::int64_t> rows, const std::function<void(LoopLabels)>& pass) {
  note_degree(fragment.get(), rows);
  const Variable& counter = *body.row;
  const auto jump_if_within = [&](const Variable& end, bool when, Label to) {
    const Word present = std::get<Word>(load_int(counter));
    out_->jump_if(Relation::LessEqual, present, load_int(end), when, to);
  };
  const Label tiles = out_->new_label(), top = out_->new_label();
  const LoopLabels labels{out_->new_label(), out_->new_label()};
  const std::shared_ptr<TapedFragment> taped = fragment ? add_tiles(body, fragment, rows) : nullptr;
  // The rows up to this one are done one by one: those that fill no tile, and those of a part that failed.
  const Variable& stop = taped ? add_int() : last;
  out_->place(tiles);
  if (taped) {
    call([taped, &counter, &last, &stop](Machine& machine) {
      std::int64_t& row = machine.integer(counter);
      std::int64_t& end = machine.integer(stop) = machine.integer_value(last);
      if (end - row + 1 < taped->rows_to_a_tile()) return false;
      row = taped->run_rows(machine, row, end);
      end = std::min(end, row + taped->rows_to_a_part() - 1);
      return true;
    });
  }
  jump_if_within(last, false, labels.done);
  out_->place(top);
  ++open_loops_;
  pass(labels);
  --open_loops_;
  out_->place(labels.next);
  const Word following = out_->compute(WordOp::Add, std::get<Word>(load_int(counter)), std::int64_t{1});
  store_int(counter, following);
  out_->jump_if(Relation::LessEqual, following, load_int(stop), true, top);
  if (taped) jump_if_within(last, true, tiles);
  out_->place(labels.done);
}

bool CodeWriter::count_sum(const Task& body, const Fragment& fragment, const Variable& last,
                           std::optional<std::int64_t> rows, const Step& instead) {
  if (!is_running_sum(fragment) ||
      (body.expression == nullptr && holds_more_than_assignment(*body.statement)))
    return false;
  const auto total = static_cast<std::size_t>(fragment.stores.front().location.offset);
  call([total](Machine& machine) {
    machine.cells()[total] =
        std::bit_cast<Cell>(current_stack->push_copy(std::bit_cast<Real>(machine.cells()[total])));
    return true;
  });
  count(body, nullptr, last, rows, [&](LoopLabels) {
    const std::shared_ptr<Fragment> own = record_fragment(*routine_, body);
    own->extends_latest = true;
    write(own, body, instead);
  });
  return true;
}

std::shared_ptr<const Routine> CodeWriter::finish() {
  out_->jump(ending(Ending::Last));
  for (const std::function<void()>& code : deferred_) code();
  for (std::size_t k = 0; k < endings_.size(); ++k) {
    out_->place(endings_[k]);
    out_->return_word(out_->word(static_cast<std::int64_t>(k)));
  }
  out_->end_function();
  for (const auto& taped : taped_) taped->emit_locator(*out_);
  routine_->code = out_->finish();
  if (!routine_->code) return nullptr;
  const bool is_exact =
      has_exact_users_ || taped_.empty() ||
      std::ranges::any_of(fragments_, [](const auto& fragment) { return needs_exact_loads(*fragment); });
  for (const auto& taped : taped_)
    taped->link(*routine_->code, is_exact ? OutputRounding::Exact : OutputRounding::AsWritten);
  routine_->entry = routine_->code->function_at<Routine::Entry>(entry_);
  routine_->gains_by_unrolling = has_squares_ && !has_other_work_;
  return std::move(routine_);
}

}  // namespace stanc::eval::direct
