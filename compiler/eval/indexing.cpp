#include "eval/indexing.hpp"

#include <array>

#include <fmt/format.h>

#include "eval/messages.hpp"
#include "eval/selection.hpp"
#include "eval/sizes.hpp"
#include "graph/recorder.hpp"

namespace stanc::eval {

using namespace checked;

namespace {

bool in_range(Real index, int size) { return index.constant() >= 1 && index.constant() <= size; }

/// Applies the indices of one expression or assignment.
class Indexer {
 public:
  /// `source` is the text of what is indexed.
  Indexer(Interpreter& interpreter, Span source, Site site)
      : interpreter_(interpreter), source_(source), site_(site) {}

  /// The place in storage that single indices name, unless one varies or is out of range. Then `axes`,
  /// otherwise left empty, receives them instead, or an error is thrown.
  std::size_t locate_element(const Value& container, std::span<const Index> indices);
  /// Appends to `axes`, which hold the container's earlier dimensions.
  void resolve(const Value& container, std::span<const Index> indices);

  std::vector<Axis> axes;

 private:
  Real checked_position(Real index, const Value& container, std::size_t axis);

  Interpreter& interpreter_;
  Span source_;
  Site site_;
};

std::size_t Indexer::locate_element(const Value& container, std::span<const Index> indices) {
  std::array<double, Shape::kMaxRank> given;
  std::size_t offset = 0;
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    const Real index = interpreter_.scalar(*indices[axis].first);
    const int size = container.shape()[static_cast<int>(axis)];
    if (!in_range(index, size)) {
      for (std::size_t k = 0; k < axis; ++k) axes.push_back({true, 1, given[k]});
      current_site = site_;
      axes.push_back({true, 1, checked_position(index, container, axis)});
      resolve(container, indices.subspan(axis + 1));
      break;
    }
    given[axis] = index.constant() - 1;
    offset = offset * size + static_cast<int>(given[axis]);
  }
  return offset;
}

void Indexer::resolve(const Value& container, std::span<const Index> indices) {
  for (const Index& index : indices) {
    const auto position = [&](Real given) {
      current_site = site_;
      return checked_position(given, container, axes.size());
    };
    Axis axis;
    if (index.form == Index::Form::Single) {
      axis = {true, 1, position(interpreter_.scalar(*index.first))};
    } else if (index.form == Index::Form::Multiple) {
      const Value list = interpreter_.evaluate(*index.first);
      axis.length = list.size();
      axis.listed.reserve(axis.length);
      for (const Real given : list.reals()) axis.listed.push_back(position(given));
    } else {
      const double first = index.first ? decide(interpreter_.scalar(*index.first)) : 1;
      const double last = index.last ? decide(interpreter_.scalar(*index.last))
                                     : container.shape()[static_cast<int>(axes.size())];
      if (first <= last) {
        axis.start = position(first);
        axis.length = static_cast<int>(position(last).constant() - axis.start.constant()) + 1;
      }
    }
    axes.push_back(std::move(axis));
  }
  current_site = site_;
}

Real Indexer::checked_position(Real index, const Value& container, std::size_t axis) {
  const int size = container.shape()[static_cast<int>(axis)];
  index = settle(index);
  if (in_range(index, size)) return index.constant() - 1;
  if (index.is_constant() || size == 0) {
    const std::string_view name = interpreter_.program().sources->text(source_);
    const std::string part = container.shape().rank() == 1 ? "" : fmt::format("dimension {} of ", axis + 1);
    throw EvaluationError(fmt::format("index {} is out of range: {}{} has size {}{}", to_string(index), part,
                                      name, size, index.is(0) ? ", and indices start at 1" : ""));
  }
  current_recorder->spend(size / 4);
  const Real is_valid = logical_and(index >= 1.0, index <= size);
  Progress& progress = interpreter_.progress();
  progress.range_errors.push_back(logical_and(progress.guard, logical_not(is_valid)));
  return select(is_valid, index - 1.0, 0.0);
}

void assign_scalar(Interpreter& interpreter, const Place& place, Real value, Site site) {
  Frame& frame = interpreter.frame();
  Value& variable = frame.value(place.slot);
  if (place.path.empty()) return frame.write(place.slot, variable, 0, {&value, 1});
  Indexer indexer(interpreter, frame.variable(place.slot).span, site);
  const std::size_t offset =
      indexer.locate_element(variable, std::get<std::vector<Index>>(place.path.front()));
  if (indexer.axes.empty()) {
    frame.write(place.slot, variable, offset, {&value, 1});
  } else {
    scatter(frame, place.slot, variable, indexer.axes, value);
  }
}

void assign_whole(Interpreter& interpreter, const Place& place, Value& variable, Value value) {
  Frame& frame = interpreter.frame();
  const bool is_journaled = frame.is_journaled(place.slot);
  if (!same_sizes(variable, value)) {
    // As in Stan, an empty variable takes a value of any size.
    if (count_reals(sizes_of(variable)) > 0)
      refuse_sizes(excerpt(interpreter.program(), place.span), variable, value);
    if (is_journaled) throw NeedsValue{};
  }
  if (is_journaled) {
    frame.overwrite(place.slot, variable, value);
  } else {
    variable = std::move(value);
  }
}

DataType selected_sizes(const Value& container, Selection selection) {
  DataType sizes{container.kind() == Kind::Tuple ? Kind::Tuple : Kind::Real,
                 selected_shape(container.shape(), selection)};
  for (const Value& field : container.fields()) sizes.fields.push_back(selected_sizes(field, selection));
  return sizes;
}

void assign_part(Interpreter& interpreter, const Place& place, Value value, Site site) {
  Frame& frame = interpreter.frame();
  Value* part = &frame.value(place.slot);
  Indexer indexer(interpreter, frame.variable(place.slot).span, site);
  for (const Place::Step& step : place.path) {
    if (const auto* indices = std::get_if<std::vector<Index>>(&step)) {
      indexer.resolve(*part, *indices);
    } else {
      part = &part->fields()[std::get<std::size_t>(step)];
    }
  }
  if (indexer.axes.empty()) return assign_whole(interpreter, place, *part, std::move(value));
  const DataType sizes = selected_sizes(*part, indexer.axes);
  if (!has_sizes(value, sizes))
    refuse_sizes(excerpt(interpreter.program(), place.span), unassigned(sizes), value);
  scatter(frame, place.slot, *part, indexer.axes, value);
}

}  // namespace

Real element_of(Interpreter& interpreter, const Value& container, const Indexing& indexing, Site site) {
  Indexer indexer(interpreter, indexing.base->span, site);
  const std::size_t offset = indexer.locate_element(container, indexing.indices);
  if (indexer.axes.empty()) [[likely]]
    return container.reals()[offset];
  return gather(container, indexer.axes).scalar();
}

static bool is_column_of_data(const Interpreter& interpreter, const Value& container,
                              const Indexing& indexing, Selection selection) {
  const auto* read = std::get_if<Read>(&indexing.base->node);
  return selection.size() == 2 && ColumnReader::suits(container) && read != nullptr &&
         interpreter.frame().variable(read->slot).origin == Origin::Data && selection[0].listed.empty() &&
         selection[0].start.is(0) && selection[0].length == container.rows() && selection[1].is_single &&
         selection[1].start.is_constant();
}

Value part_of(Interpreter& interpreter, const Value& container, const Indexing& indexing, Site site) {
  Indexer indexer(interpreter, indexing.base->span, site);
  if (indexing.indices.size() == 1 && indexing.indices.front().form == Index::Form::Single) {
    const std::size_t row = indexer.locate_element(container, indexing.indices);
    if (indexer.axes.empty()) return container[static_cast<int>(row)];
  } else {
    indexer.resolve(container, indexing.indices);
  }
  if (is_column_of_data(interpreter, container, indexing, indexer.axes))
    return interpreter.column_reader().column(container, static_cast<int>(indexer.axes[1].start.constant()));
  return gather(container, indexer.axes);
}

void assign(Interpreter& interpreter, const Assignment& assignment, Site site) {
  const Place& place = assignment.place;
  Storage* const storage = interpreter.storage();
  const bool is_plain =
      place.path.empty() || (place.path.size() == 1 && interpreter.frame()[place.slot].kind() != Kind::Tuple);
  if (is_scalar(place.type) && is_plain && storage == nullptr)
    return assign_scalar(interpreter, place, interpreter.scalar(assignment.value), site);
  Value value = interpreter.evaluate(assignment.value);
  if (storage != nullptr && storage->write(interpreter, place, value)) return;
  if (is_scalar(place.type) && is_plain) return assign_scalar(interpreter, place, value.scalar(), site);
  // A view would tie the two variables' buffers together, and the next write would copy a whole one.
  value.unshare();
  assign_part(interpreter, place, std::move(value), site);
}

void refuse_sizes(std::string_view name, const Value& expected, const Value& given) {
  throw EvaluationError(fmt::format("{} has size {}, but the value assigned to it has size {}", name,
                                    sizes_text(expected), sizes_text(given)));
}

}  // namespace stanc::eval
