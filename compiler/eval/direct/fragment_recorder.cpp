// Records a fragment by lending the interpreter a storage whose reads are loads and whose writes are stores.
#include <cmath>
#include <map>
#include <set>

#include "eval/direct/fragment.hpp"
#include "eval/selection.hpp"
#include "graph/recorder.hpp"

namespace stanc::eval::direct {

using namespace checked;

namespace {

/// An index is node + shift, so that x[n] and x[n - 1] share an anchor and are seen to be different elements.
struct Position {
  Real node;
  std::int64_t shift;
};

/// The positions that are chosen along one axis, counting from 0.
struct Choice {
  std::vector<Position> positions;
  bool is_single;
};

/// So that its distance in bytes fits 32 bits.
constexpr std::int64_t kLargestOffset = (std::int64_t{1} << 28) - 1;
constexpr double kLargestShift = 64;

class Memory : public Storage {
 public:
  Memory(const Task& task, Fragment& fragment) : task_(task), fragment_(fragment) {
    if (task.row != nullptr) fragment.row = load_scalar(*task.row);
  }

  std::optional<Value> read(Interpreter& interpreter, const Expression& expression) override {
    if (const Variable* variable = variable_of(expression)) {
      if (is_by_row(expression)) return gather(*variable, {present_row()}, expression.type);
      if (variable->fixed) return variable->fixed;
      return gather(*variable, {}, expression.type);
    }
    if (const auto* call = std::get_if<BuiltinCall>(&expression.node)) return measure(*call);
    const auto* indexing = std::get_if<Indexing>(&expression.node);
    const Variable* base =
        indexing != nullptr && !is_by_row(*indexing->base) ? variable_of(*indexing->base) : nullptr;
    if (base == nullptr) return std::nullopt;
    const std::vector<Axis> axes = evaluate(interpreter, *base, indexing->indices);
    if (base->fixed && std::ranges::all_of(axes, &Axis::is_constant)) return part_of(*base->fixed, axes);
    return gather(*base, choose(*base, axes), expression.type);
  }

  bool write(Interpreter& interpreter, const Place& place, const Value& value) override {
    const Variable* variable = bound_to(place.slot);
    if (variable == nullptr) return false;
    if (variable->is_part_of_target) {
      interpreter.add_to_target(value.scalar(), false);
      return true;
    }
    std::vector<Choice> choices;
    for (const Place::Step& step : place.path) {
      if (const auto* indices = std::get_if<std::vector<Index>>(&step)) {
        const std::size_t first_axis = choices.size();
        std::ranges::move(
            choose(*variable, evaluate(interpreter, *variable, *indices, first_axis), first_axis),
            std::back_inserter(choices));
      } else {
        variable = variable->fields[std::get<std::size_t>(step)];
      }
    }
    choices.empty() ? replace(*variable, value) : scatter(*variable, std::move(choices), value);
    return true;
  }

  void note_int(Real node) override {
    const Op op = fragment_.graph[node.node()].op;
    if (op == Op::Add || op == Op::Sub || op == Op::Linear || op == Op::Mul)
      fragment_.ints.insert(node.node());
  }

  Real load_scalar(const Variable& variable) {
    if (variable.is_part_of_target) return 0.0;
    return load({{nullptr, 0.0, variable.cell},
                 0.0,
                 variable.type.kind == Kind::Int,
                 variable.is_active,
                 variable.type.kind == Kind::Real && !variable.is_assigned && !variable.is_temporary});
  }

  /// Of a whole number. That of an int result holds only once it has been checked, if it must be.
  IntRange range_of(Real x) const {
    if (x.is_constant()) return {x.constant(), x.constant()};
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    const auto [known, is_new] = ranges_.try_emplace(x.node(), IntRange{-kInfinity, kInfinity});
    const Op op = fragment_.graph[x.node()].op;
    if (!is_new || (op != Op::Add && op != Op::Sub && op != Op::Mul && op != Op::Select))
      return known->second;
    const Reals operands = fragment_.graph.operands(x.node()).last(2);
    const auto [a, b] = range_of(operands[0]);
    const auto [c, d] = range_of(operands[1]);
    if (!std::isfinite(a + b + c + d)) return known->second;
    if (op == Op::Mul)
      return known->second = {std::min({a * c, a * d, b * c, b * d}), std::max({a * c, a * d, b * c, b * d})};
    if (op == Op::Select) return known->second = {std::min(a, c), std::max(b, d)};
    return known->second = op == Op::Add ? IntRange{a + c, b + d} : IntRange{a - d, b - c};
  }

  void deliver(const Value& value) {
    const Variable* const destination = task_.destination;
    switch (task_.delivery) {
      case Delivery::None:
        break;
      case Delivery::Assign:
        store_all(*destination, value);
        break;
      case Delivery::AssignRow:
        scatter(*destination, {present_row()}, value);
        break;
      case Delivery::Add:
        store_all(*destination, load_scalar(*destination) + sum(value.reals()));
        break;
      case Delivery::AddToTarget:
        fragment_.term = fragment_.term.is(0) ? sum(value.reals()) : fragment_.term + sum(value.reals());
        break;
      case Delivery::Decide:
        fragment_.decision = value.scalar();
        break;
    }
    for (NodeId id = 0; id < fragment_.graph.size(); ++id) {
      if (!fragment_.ints.contains(id) || bounded_.contains(id)) continue;
      const IntRange range = range_of(Real::of_node(id));
      if (range.least < IntRange().least || range.greatest > IntRange().greatest)
        fragment_.unchecked_ints.push_back(Real::of_node(id));
    }
  }

  /// Added to the task's row.
  int pass = 0;

 private:
  using Key = decltype(Location().key());

  const Variable* bound_to(checked::Slot slot) const {
    const auto binding = std::ranges::find(task_.bindings, slot, &Binding::slot);
    return binding == task_.bindings.end() ? nullptr : binding->variable;
  }

  const Variable* variable_of(const Expression& expression) const {
    if (const Substitute* substitute = task_.substitute_for(expression)) return substitute->variable;
    if (const auto* read = std::get_if<Read>(&expression.node)) return bound_to(read->slot);
    const auto* access = std::get_if<FieldAccess>(&expression.node);
    const Variable* const tuple = access != nullptr ? variable_of(*access->base) : nullptr;
    return tuple != nullptr ? tuple->fields[access->field] : nullptr;
  }

  bool is_by_row(const Expression& expression) const {
    const Substitute* const substitute = task_.substitute_for(expression);
    return substitute != nullptr && substitute->is_by_row;
  }

  /// The sizes of all such containers are compared before the loop begins.
  Choice present_row() const { return {{{fragment_.row, -1}}, false}; }

  Real size_of(const Variable& variable, std::size_t axis) {
    if (variable.sizes[axis] != Variable::kUnknown) return variable.sizes[axis];
    return load({{nullptr, 0.0, variable.first_part().size_cell(axis)}, 0.0, true, false});
  }

  static int known_size(const Variable& variable, std::size_t axis) {
    if (variable.sizes[axis] == Variable::kUnknown) throw NeedsValue{};
    return variable.sizes[axis];
  }

  /// The built-ins that read a variable's sizes, and none of its elements.
  std::optional<Value> measure(const BuiltinCall& call) {
    const Variable* const variable = call.arguments.size() == 1 ? variable_of(call.arguments[0]) : nullptr;
    if (variable == nullptr || variable->fixed || variable->sizes.empty() || is_by_row(call.arguments[0])) {
      return std::nullopt;
    }
    const Kind kind = variable->type.kind;
    const std::size_t last = variable->sizes.size() - 1;
    if (call.name == "rows")
      return Value::integer(
          kind == Kind::RowVector || kind == Kind::ComplexRowVector ? 1.0 : size_of(*variable, 0));
    if (call.name == "cols")
      return Value::integer(kind == Kind::Vector || kind == Kind::ComplexVector ? 1.0
                                                                                : size_of(*variable, last));
    if (call.name != "size" && (call.name != "num_elements" || variable->is_tuple())) return std::nullopt;
    const std::size_t last_counted = call.name == "size" && variable->type.array_rank > 0 ? 0 : last;
    Real count = size_of(*variable, 0);
    for (std::size_t axis = 1; axis <= last_counted; ++axis) count *= size_of(*variable, axis);
    return Value::integer(count);
  }

  Position split(Real index) const {
    if (index.is_constant()) return {0.0, static_cast<std::int64_t>(index.constant()) - 1};
    const Op op = fragment_.graph[index.node()].op;
    if (op != Op::Add && op != Op::Sub) return {index, -1};
    const Reals terms = fragment_.graph.operands(index.node());
    const std::size_t which = op == Op::Add && terms[0].is_constant() ? 0 : 1;
    const double shift = terms[which].constant();
    if (!(std::abs(shift) <= kLargestShift) || shift != std::floor(shift)) return {index, -1};
    const Position rest = split(terms[1 - which]);
    return {rest.node, rest.shift + static_cast<std::int64_t>(op == Op::Add ? shift : -shift)};
  }

  /// Whether constants and the bounds of loops show the position to be within `size`.
  bool is_within(Position position, Real size) const {
    const IntRange range = range_of(position.node);
    const auto shift = static_cast<double>(position.shift);
    return range.least + shift >= 0 && range.greatest + shift < range_of(size).least;
  }

  Position checked_position(const Variable& variable, std::size_t axis, Real index) {
    const Real size = size_of(variable, axis);
    const Position position = split(index);
    const Real guard = current_recorder->guard;
    if (!is_within(position, size)) {
      if (index.is_constant() && size.is_constant()) throw EvaluationError("an index is out of range");
      if (!guard.is(1)) {
        // An arm that is not taken must still load from somewhere.
        if (!(size.constant() > 0)) throw NeedsValue{};
        const Real is_valid = logical_and(index >= 1.0, index <= size);
        if (!require(is_valid)) throw NeedsValue{};
        return {select(is_valid, index, 1.0), -1};
      }
      if (known_bounds_.emplace(position.node.bits(), position.shift, size.bits()).second)
        fragment_.bounds.push_back({position.node, position.shift, size});
    }
    if (!index.is_constant()) bounded_.insert(index.node());
    return position;
  }

  /// Unlike the interpreter's, these axes count from 1 and are unchecked.
  static std::vector<Axis> evaluate(Interpreter& interpreter, const Variable& variable,
                                    std::span<const Index> indices, std::size_t first_axis = 0) {
    std::vector<Axis> axes;
    for (const Index& index : indices) {
      if (index.form == Index::Form::Single) {
        axes.push_back({true, 1, interpreter.scalar(*index.first)});
      } else if (index.form == Index::Form::Multiple) {
        const Value list = interpreter.evaluate(*index.first);
        if (!variable.fixed) current_recorder->spend(list.reals().size() / 2);
        axes.push_back({false, list.size(), 1.0, {list.reals().begin(), list.reals().end()}});
      } else {
        const double first = index.first ? decide(interpreter.scalar(*index.first)) : 1;
        const double last = index.last ? decide(interpreter.scalar(*index.last))
                                       : known_size(variable, first_axis + axes.size());
        const double length = std::clamp(last - first + 1, 0.0, Shape::kMaxCount + 1.0);
        axes.push_back({false, static_cast<int>(length), length > 0 ? first : 1});
      }
    }
    return axes;
  }

  static Value part_of(const Value& constants, std::vector<Axis> axes) {
    for (int axis = 0; axis < std::ssize(axes); ++axis) {
      for (int k = 0; k < axes[axis].length; ++k) {
        const double index = axes[axis][k].constant();
        if (index < 1 || index > constants.shape()[axis]) throw EvaluationError("an index is out of range");
      }
      axes[axis].start -= 1.0;
      for (Real& index : axes[axis].listed) index -= 1.0;
    }
    return eval::gather(constants, axes);
  }

  std::vector<Choice> choose(const Variable& variable, Selection axes, std::size_t first_axis = 0) {
    std::vector<Choice> choices;
    for (const Axis& axis : axes) {
      current_recorder->spend(axis.length / 2);
      Choice choice{{}, axis.is_single};
      for (int k = 0; k < axis.length; ++k)
        choice.positions.push_back(checked_position(variable, first_axis + choices.size(), axis[k]));
      choices.push_back(std::move(choice));
    }
    return choices;
  }

  /// Chooses all of each remaining axis, and returns the shape of what is chosen.
  static Shape complete(const Variable& variable, std::vector<Choice>& choices) {
    Shape shape;
    for (const Choice& choice : choices) {
      if (!choice.is_single) shape.push_back(static_cast<int>(choice.positions.size()));
    }
    for (std::size_t axis = choices.size(); axis < variable.sizes.size(); ++axis)
      shape.push_back(known_size(variable, axis));
    if (shape.count() > Fragment::kMaxNodes) throw TooLarge{};
    while (choices.size() < variable.sizes.size()) {
      Choice all{{}, false};
      for (int k = 0; k < variable.sizes[choices.size()]; ++k) all.positions.push_back({0.0, k});
      choices.push_back(std::move(all));
    }
    return shape;
  }

  /// Moves on from the place of a part, which has `size` parts itself, to the one of those at `position`.
  static Transfer descend(Transfer at, Real size, Position position) {
    Location& location = at.location;
    if (size.is_constant()) {
      if (!location.anchor.is(0) && !size.is(1)) location.anchor *= size;
      location.offset *= static_cast<std::int64_t>(size.constant());
    } else if (!location.anchor.is(0) || location.offset != 0) {
      location.anchor = (location.anchor + static_cast<double>(std::exchange(location.offset, 0))) * size;
    }
    if (!position.node.is_constant())
      location.anchor = location.anchor.is(0) ? position.node : location.anchor + position.node;
    location.offset += position.shift;
    if (std::abs(location.offset) > kLargestOffset) throw NeedsValue{};
    return at;
  }

  /// Calls visit(transfer) for each chosen element, with the last index fastest.
  void for_each_element(const Transfer& at, std::span<const Choice> choices, std::size_t axis,
                        const auto& visit) {
    if (axis == choices.size() && !is_complex(at.location.container->type.kind)) return visit(at);
    if (axis == choices.size()) {
      for (const int part : {0, 1}) visit(descend(at, 2.0, {0.0, part}));
      return;
    }
    const Real size = axis == 0 ? 1.0 : size_of(*at.location.container, axis);
    for (const Position position : choices[axis].positions) {
      Transfer inner = descend(at, size, position);
      if (!position.node.is_constant() && position.node.bits() == fragment_.row.bits() &&
          position.shift == -1)
        inner.row_axis = axis;
      for_each_element(inner, choices, axis + 1, visit);
    }
  }

  static Transfer start_of(const Variable& container) {
    return {{&container, 0.0, 0}, 0.0, container.type.kind == Kind::Int, container.is_active};
  }

  /// Of `type`, only the kinds matter.
  Value gather(const Variable& variable, std::vector<Choice> choices, const Type& type) {
    const Kind kind = type.kind;
    if (variable.is_tuple()) {
      std::vector<Value> fields;
      for (std::size_t k = 0; k < type.fields.size(); ++k)
        fields.push_back(gather(*variable.fields[k], choices, type.fields[k]));
      return Value::tuple(std::move(fields), complete(variable, choices));
    }
    if (variable.is_scalar()) {
      const Real scalar = load_scalar(variable);
      const bool is_row = &variable == task_.row;
      if (variable.type.kind == Kind::Int && fragment_.graph.holds(scalar, Op::Input))
        ranges_.try_emplace(
            scalar.node(),
            IntRange{variable.range.least, variable.range.greatest - (is_row ? task_.passes - 1 : 0)});
      if (is_row && pass > 0) return Value::integer(scalar + static_cast<double>(pass));
      return kind == Kind::Int ? Value::integer(scalar) : Value(scalar);
    }
    const Shape shape = complete(variable, choices);
    std::vector<Real> reals;
    for_each_element(start_of(variable), choices, 0, [&](const Transfer& at) {
      const bool is_known = variable.fixed && at.location.anchor.is_constant();
      reals.push_back(is_known ? variable.fixed->reals()[at.location.offset] : load(at));
    });
    return {kind, shape, std::move(reals)};
  }

  void scatter(const Variable& variable, std::vector<Choice> choices, const Value& value) {
    for (std::size_t k = 0; k < variable.fields.size(); ++k)
      scatter(*variable.fields[k], choices, value.fields()[k]);
    if (variable.is_tuple()) return;
    if (!(complete(variable, choices) == value.shape())) throw NeedsValue{};
    const Real* next = value.reals().data();
    for_each_element(start_of(variable), choices, 0, [&](const Transfer& at) { store(at, *next++); });
  }

  /// The interpreter decides what becomes of a value of another size.
  void replace(const Variable& variable, const Value& value) {
    for (std::size_t k = 0; k < variable.fields.size(); ++k) replace(*variable.fields[k], value.fields()[k]);
    if (variable.is_tuple()) return;
    for (std::size_t axis = 0; axis < variable.sizes.size(); ++axis) {
      // Its stores would be made even in an arm that is not taken.
      if (!current_recorder->guard.is(1)) known_size(variable, axis);
      const Real agrees = equal(size_of(variable, axis), value.shape()[static_cast<int>(axis)]);
      if (agrees.is(0)) throw NeedsValue{};
      if (!agrees.is_constant()) fragment_.bounds.push_back({agrees, -1, 1.0});
    }
    store_all(variable, value);
  }

  void store_all(const Variable& variable, const Value& value) {
    for (std::size_t k = 0; k < variable.fields.size(); ++k)
      store_all(*variable.fields[k], value.fields()[k]);
    if (value.reals().size() > Fragment::kMaxNodes) throw TooLarge{};
    Transfer at = start_of(variable);
    if (variable.is_scalar()) at.location = {nullptr, 0.0, variable.cell};
    for (const Real element : value.reals()) {
      store(at, element);
      ++at.location.offset;
    }
  }

  Real load(Transfer at) {
    const Location& location = at.location;
    if (is_ambiguous(location)) throw NeedsValue{};
    if (const auto stored = stored_.find(location.key()); stored != stored_.end())
      return fragment_.stores[stored->second].value;
    const auto [entry, is_new] = loaded_.try_emplace(location.key());
    if (is_new) {
      current_recorder->spend(0);
      at.value = entry->second = fragment_.graph.add_input();
      fragment_.loads.push_back(at);
    }
    return entry->second;
  }

  /// Whether an earlier store with another anchor may have been to the same element.
  bool is_ambiguous(const Location& location) const {
    const auto anchors = stored_anchors_.find(location.container);
    return anchors != stored_anchors_.end() &&
           (anchors->second.size() > 1 || !anchors->second.contains(location.anchor.bits()));
  }

  void store(Transfer at, Real value) {
    const Real guard = current_recorder->guard;
    at.value = guard.is(1) ? value : select(guard, value, load(at));
    const auto stored = stored_.find(at.location.key());
    if (stored != stored_.end() && !is_ambiguous(at.location)) {
      fragment_.stores[stored->second].value = at.value;
      return;
    }
    stored_[at.location.key()] = fragment_.stores.size();
    stored_anchors_[at.location.container].insert(at.location.anchor.bits());
    fragment_.stores.push_back(at);
  }

  const Task& task_;
  Fragment& fragment_;
  std::map<Key, Real> loaded_;
  /// The latest store to each location.
  std::map<Key, std::size_t> stored_;
  std::map<const Variable*, std::set<std::uint64_t>> stored_anchors_;
  std::set<std::tuple<std::uint64_t, std::int64_t, std::uint64_t>> known_bounds_;
  std::set<NodeId> bounded_;
  mutable std::map<NodeId, IntRange> ranges_;
};

Preview preview(const Fragment& fragment, const Memory& memory, const Value& value) {
  std::vector<Real> reals;
  if (!value.is_constant()) value.flatten_into(reals);
  const std::vector<bool> active = fragment.active_nodes(), live = fragment.live_nodes();
  const bool does_more = !fragment.bounds.empty() || !fragment.stores.empty() || !fragment.term.is(0) ||
                         !fragment.ints.empty() || std::ranges::find(live, true) != live.end();
  return {value, std::ranges::any_of(reals, [&](Real x) { return !x.is_constant() && active[x.node()]; }),
          reals.empty() && !does_more,
          value.is_scalar() && value.kind() == Kind::Int ? memory.range_of(value.scalar()) : IntRange()};
}

/// A print would be repeated after a failure, and direct code does not nest.
bool can_be_repeated(const Fragment& fragment) {
  return std::ranges::all_of(fragment.blocks(), [&](NodeId node) {
    const Block& block = *fragment.graph.block_call(node).block;
    return !block.hides_control_flow() && (!block.has_effects() || block.sampler() != nullptr);
  });
}

}  // namespace

std::shared_ptr<Fragment> record_fragment(const Routine& routine, const Task& task,
                                          const std::function<void(const Preview&)>& prepare) {
  auto fragment = std::make_shared<Fragment>();
  fragment->passes = task.passes;
  Recorder recorder(fragment->graph);
  recorder.allow(Fragment::kMaxNodes);
  try {
    Memory memory(task, *fragment);
    Frame frame(routine.program, task.function);
    Interpreter interpreter(
        routine.program, frame,
        {.jacobian = routine.settings.jacobian, .compiles = routine.settings.compiles, .storage = &memory});
    Target& target = interpreter.progress().target;
    interpreter.progress().statement = task.statement;
    if (task.reads_target)
      target.add(memory.load_scalar(*routine.earlier_target) + memory.load_scalar(*routine.target));
    Value value;
    for (memory.pass = 0; memory.pass < task.passes; ++memory.pass) value = task.perform(interpreter);
    interpreter.finish();
    fragment->term = target.sum_from(task.reads_target ? 1 : 0);
    if (!can_be_repeated(*fragment)) return nullptr;
    if (prepare) prepare(preview(*fragment, memory, value));
    memory.deliver(value);
    return fragment;
  } catch (const NeedsValue&) {
    return nullptr;
  } catch (const TooLarge&) {
    return nullptr;
  } catch (const EvaluationError&) {
    // The interpreter will meet it too, if the task is ever reached.
    return nullptr;
  }
}

}  // namespace stanc::eval::direct
