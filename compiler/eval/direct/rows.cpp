// An expression on containers of a great or unknown length, as a loop whose body is the same expression on
// containers of one row.
#include "eval/direct/patterns.hpp"
#include "eval/direct/scope.hpp"

namespace stanc::eval::direct {

using namespace checked;

namespace {

class RowLoop {
 public:
  /// Computes the leaves, which stay the scope's substitutes whether or not the loop is written.
  RowLoop(Scope& scope, const Expression& expression, const RowForm& form) : writer_(scope.writer) {
    for (const auto [leaf, is_by_row] : form.leaves) {
      Variable* const variable = &value_of(scope, *leaf);
      scope.substitutes[leaf] = variable;
      if (is_by_row) cut_.push_back(variable);
      if (is_by_row && variable->sizes.front() != Variable::kUnknown) rows_ = variable->sizes.front();
    }
    row = whole = scope.task(&expression);
    row.row = &writer_.add_int();
    for (const auto [leaf, is_by_row] : form.leaves)
      std::ranges::find(row.substitutes, leaf, &Substitute::expression)->is_by_row = is_by_row;
  }

  std::optional<std::int64_t> rows() const { return rows_; }

  /// `prepare` sets the deliveries. `start` is given the number of rows before the first is done.
  bool write(const std::function<void(const Preview&)>& prepare, std::function<void(Machine&, int)> start) {
    const std::shared_ptr<Fragment> fragment = record_fragment(writer_.routine(), row, prepare);
    if (!fragment || strategy_for(*fragment) == Strategy::Neither) return false;
    const Variable& last = writer_.add_int();
    const native::Label ready = writer_.out().new_label();
    if (row.delivery != Delivery::AssignRow) start_sum(last, ready);
    writer_.call([cut = cut_, whole = whole, &last, start = std::move(start)](Machine& machine) {
      const int count = machine.first_size(*cut.front());
      const bool agree =
          std::ranges::all_of(cut, [&](const Variable* each) { return machine.first_size(*each) == count; });
      machine.integer(last) = agree ? count : 0;
      if (agree && count > 0) {
        start(machine, count);
      } else {
        interpret(machine, whole);
      }
      return true;
    });
    writer_.out().place(ready);
    writer_.store_int(*row.row, 1);
    if (writer_.count_sum(row, *fragment, last, rows_, interpreting_row())) return true;
    writer_.count(row, fragment, last, rows_, [&](LoopLabels) {
      // Scalar code adds nodes to its fragment, so it gets one of its own.
      writer_.write(record_fragment(writer_.routine(), row), row, interpreting_row());
    });
    return true;
  }

  Task whole, row;

 private:
  /// Goes to `ready` in the usual case, which for a sum needs no step.
  void start_sum(const Variable& last, native::Label ready) {
    native::Assembler& out = writer_.out();
    const native::Label unusual = out.new_label();
    const auto rows_of = [&](const Variable* variable) {
      if (variable->sizes.front() != Variable::kUnknown) return out.word(variable->sizes.front());
      return out.load_word(cell_at(writer_.registers().cells, variable->size_cell(0)));
    };
    const native::Word count = rows_of(cut_.front());
    for (const Variable* const other : std::span(cut_).subspan(1))
      out.jump_if(native::Relation::Equal, count, rows_of(other), false, unusual);
    // Even for no rows, a density checks the arguments that they would share.
    if (cut_.size() < row.substitutes.size()) out.jump_if(native::Relation::Equal, count, 0, true, unusual);
    writer_.store_int(last, count);
    if (row.delivery == Delivery::Add) writer_.store_int(*row.destination, std::bit_cast<std::int64_t>(0.0));
    out.jump(ready);
    out.place(unusual);
  }

  Step interpreting_row() const {
    return [row = row, whole = whole](Machine& machine) {
      try {
        interpret(machine, row);
      } catch (const EvaluationError&) {
        // The whole expression's message names the element. That of a gradient is never shown.
        if (!machine.routine().settings.differentiates) interpret(machine, whole);
        throw;
      }
      return true;
    };
  }

  CodeWriter& writer_;
  std::vector<const Variable*> cut_;
  std::optional<std::int64_t> rows_;
};

}  // namespace

Variable* try_rows(Scope& scope, const Expression& expression) {
  const std::optional<RowForm> form = row_form(expression);
  if (!form) return nullptr;
  RowLoop loop(scope, expression, *form);
  Variable& result =
      scope.writer.add_variable(expression.type, unknown_sizes(expression.type), loop.whole.reads_active());
  result.is_temporary = true;
  const auto prepare = [&](const Preview& preview) {
    result.sizes = sizes_in(preview.value);
    // The interpreter's result for no rows may have other sizes.
    if (!form->is_sum)
      result.sizes.front() = loop.rows() > 0 ? static_cast<int>(*loop.rows()) : Variable::kUnknown;
    loop.whole.delivery = Delivery::Assign;
    loop.row.delivery = form->is_sum ? Delivery::Add : Delivery::AssignRow;
    loop.whole.destination = loop.row.destination = &result;
  };
  const auto start = [&result](Machine& machine, int rows) {
    if (result.is_scalar()) return machine.write(result, Real(0.0));
    Shape shape{rows};
    for (const int size : std::span(result.sizes).subspan(1)) shape.push_back(size);
    machine.resize(result, shape);
  };
  return loop.write(prepare, start) ? &result : nullptr;
}

bool try_adding_rows_to_target(Scope& scope, const Expression& term) {
  const std::optional<RowForm> form = row_form(term);
  if (!form) return false;
  RowLoop loop(scope, term, *form);
  loop.whole.delivery = loop.row.delivery = Delivery::AddToTarget;
  return loop.write({}, [](Machine&, int) {});
}

}  // namespace stanc::eval::direct
