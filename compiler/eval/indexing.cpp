// Indices and assignment.
#include <array>

#include <fmt/format.h>

#include "eval/interpreter.hpp"
#include "eval/messages.hpp"
#include "eval/sizes.hpp"

namespace stanc::eval {

using namespace checked;

namespace {

bool in_range(Real index, int size) { return index.constant() >= 1 && index.constant() <= size; }

}  // namespace

std::size_t Interpreter::locate_element(const Value& container, std::span<const Index> indices, Span source,
                                        Site site, std::vector<Axis>& axes) {
  std::array<double, Shape::kMaxRank> given;
  std::size_t offset = 0;
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    const Expression& expression = *indices[axis].first;
    const auto* read = std::get_if<Read>(&expression.node);
    const Real index = read ? (*frame_)[read->slot].scalar() : scalar(expression);
    const int size = container.shape()[static_cast<int>(axis)];
    if (!in_range(index, size)) {
      for (std::size_t k = 0; k < axis; ++k) axes.push_back({true, 1, given[k]});
      current_site = site;
      axes.push_back({true, 1, checked_position(index, container, axis, source)});
      resolve(container, indices.subspan(axis + 1), source, site, axes);
      break;
    }
    given[axis] = index.constant() - 1;
    offset = offset * size + static_cast<int>(given[axis]);
  }
  return offset;
}

Real Interpreter::element_of(const Value& container, const Indexing& indexing, Site site) {
  std::vector<Axis> axes;
  const std::size_t offset = locate_element(container, indexing.indices, indexing.base->span, site, axes);
  if (axes.empty()) [[likely]]
    return container.reals()[offset];
  return gather(container, axes).scalar();
}

void Interpreter::resolve(const Value& container, std::span<const Index> indices, Span source, Site site,
                          std::vector<Axis>& axes) {
  for (const Index& index : indices) {
    const auto position = [&](Real given) {
      current_site = site;
      return checked_position(given, container, axes.size(), source);
    };
    Axis axis;
    if (index.form == Index::Form::Single) {
      axis = {true, 1, position(scalar(*index.first))};
    } else if (index.form == Index::Form::Multiple) {
      const Value list = evaluate(*index.first);
      axis.length = list.size();
      axis.listed.reserve(axis.length);
      for (const Real given : list.reals()) axis.listed.push_back(position(given));
    } else {
      const double first = index.first ? decide(scalar(*index.first)) : 1;
      const double last =
          index.last ? decide(scalar(*index.last)) : container.shape()[static_cast<int>(axes.size())];
      if (first <= last) {
        axis.start = position(first);
        axis.length = static_cast<int>(position(last).constant() - axis.start.constant()) + 1;
      }
    }
    axes.push_back(std::move(axis));
  }
  current_site = site;
}

Real Interpreter::checked_position(Real index, const Value& container, std::size_t axis, Span source) {
  const int size = container.shape()[static_cast<int>(axis)];
  index = settle(index);
  if (in_range(index, size)) return index.constant() - 1;
  if (index.is_constant() || size == 0) {
    const std::string_view name = program_.sources->text(source);
    const std::string part = container.shape().rank() == 1 ? "" : fmt::format("dimension {} of ", axis + 1);
    throw EvaluationError(fmt::format("index {} is out of range: {}{} has size {}{}", to_string(index), part,
                                      name, size, index.is(0) ? ", and indices start at 1" : ""));
  }
  spend(size);
  const Real is_valid = logical_and(index >= 1.0, index <= size);
  range_errors_.push_back(logical_and(guard_, logical_not(is_valid)));
  return select(is_valid, index - 1.0, 0.0);
}

void Interpreter::assign(const Assignment& assignment, Site site) {
  const Place& place = assignment.place;
  Value& variable = frame_->value(place.slot);
  const bool is_plain = place.path.empty() || (place.path.size() == 1 && variable.kind() != Kind::Tuple);
  if (!is_scalar(place.type) || !is_plain) {
    Value value = evaluate(assignment.value);
    // A view would tie the two variables' buffers together, and the next write would copy a whole one.
    value.unshare();
    if (place.path.empty()) return assign_whole(place, variable, std::move(value));
    return assign_part(place, value, site);
  }
  assign_scalar(place, scalar(assignment.value), site);
}

void Interpreter::assign_scalar(const Place& place, Real value, Site site) {
  Value& variable = frame_->value(place.slot);
  if (place.path.empty()) return frame_->write(place.slot, variable, 0, {&value, 1});
  std::vector<Axis> axes;
  const auto& indices = std::get<std::vector<Index>>(place.path.front());
  const std::size_t offset = locate_element(variable, indices, frame_->variable(place.slot).span, site, axes);
  if (axes.empty()) {
    frame_->write(place.slot, variable, offset, {&value, 1});
  } else {
    scatter(*frame_, place.slot, variable, axes, value);
  }
}

void Interpreter::assign_part(const Place& place, const Value& value, Site site) {
  Value* part = &frame_->value(place.slot);
  std::vector<Axis> axes;
  for (const Place::Step& step : place.path) {
    if (const auto* indices = std::get_if<std::vector<Index>>(&step)) {
      resolve(*part, *indices, frame_->variable(place.slot).span, site, axes);
    } else {
      part = &part->fields()[std::get<std::size_t>(step)];
    }
  }
  if (axes.empty()) return assign_whole(place, *part, value);

  const auto selected_sizes = [&](const auto& self, const Value& container) -> DataType {
    DataType sizes{container.kind() == Kind::Tuple ? Kind::Tuple : Kind::Real,
                   selected_shape(container.shape(), axes)};
    for (const Value& field : container.fields()) sizes.fields.push_back(self(self, field));
    return sizes;
  };
  const DataType sizes = selected_sizes(selected_sizes, *part);
  if (!has_sizes(value, sizes)) refuse_sizes(excerpt(program_, place.span), unassigned(sizes), value);
  scatter(*frame_, place.slot, *part, axes, value);
}

void Interpreter::assign_whole(const Place& place, Value& variable, Value value) {
  const bool is_journaled = frame_->is_journaled(place.slot);
  if (!same_sizes(variable, value)) {
    // As in Stan, an empty variable takes a value of any size.
    if (count_reals(sizes_of(variable)) > 0) refuse_sizes(excerpt(program_, place.span), variable, value);
    if (is_journaled) throw NeedsValue{};
  }
  if (is_journaled) {
    frame_->overwrite(place.slot, variable, value);
  } else {
    variable = std::move(value);
  }
}

void Interpreter::refuse_sizes(std::string_view name, const Value& expected, const Value& given) const {
  throw EvaluationError(fmt::format("{} has size {}, but the value assigned to it has size {}", name,
                                    sizes_text(expected), sizes_text(given)));
}

}  // namespace stanc::eval
