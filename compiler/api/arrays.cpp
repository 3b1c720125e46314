#include "api/arrays.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include <fmt/core.h>

#include "api/model_state.hpp"

namespace mini_stanc {
namespace {

stanc::Shape shape_of(const Array& array, const std::string& name) {
  stanc::Shape shape;
  for (const std::size_t size : array.shape) {
    if (size > stanc::Shape::kMaxCount) throw Error(fmt::format("{} is too large", name));
    shape.push_back(static_cast<int>(size));
  }
  return shape;
}

stanc::DataEntry entry_of(const Array& array, const std::string& name, const std::string& source) {
  stanc::DataEntry entry{file_value(array, name), source, {}, {}};
  if (array.is_column && !array.shape.empty()) entry.table_rows = entry.value.size();
  const auto gap = std::ranges::find_if(array.values, [](double x) { return std::isnan(x); });
  entry.has_gaps = gap != array.values.end() && (array.nan_is_missing || !array.labels.empty());
  if (entry.has_gaps) {
    entry.problem = fmt::format("{}{} is a missing value", name,
                                subscript(entry.value.shape(), gap - array.values.begin()));
  }
  if (array.labels.empty()) return entry;
  const auto is_stray = [&](double x) {
    return x < 0 || x >= static_cast<double>(array.labels.size()) || x > std::trunc(x);
  };
  if (std::ranges::any_of(array.values, is_stray))
    throw Error(fmt::format("a value of {} is not the position of a label", name));
  entry.labels = array.labels;
  entry.labels_are_levels = array.labels_are_levels;
  entry.problem = "it has text, which can only fill an array of ints, as the codes of categories";
  return entry;
}

}  // namespace

stanc::Value file_value(const Array& array, const std::string& name) {
  stanc::Shape shape = shape_of(array, name);
  if (!array.fields.empty()) {
    std::vector<stanc::Value> fields;
    for (const Array& field : array.fields) {
      if (!std::ranges::starts_with(field.shape, array.shape))
        throw Error(fmt::format("the shape of each field of {} must begin with its own", name));
      fields.push_back(file_value(field, name));
    }
    return stanc::Value::tuple(std::move(fields), shape);
  }
  if (array.number == Number::Complex) shape.push_back(2);
  if (shape.count() != array.values.size())
    throw Error(
        fmt::format("{} has {} values, but its shape needs {}", name, array.values.size(), shape.count()));
  stanc::Value value(stanc::Kind::Real, shape);
  // Other NaNs, such as R's NA, could pass for references to nodes.
  std::ranges::transform(array.values, value.mutable_reals().begin(), [](double x) {
    return std::isnan(x) ? std::numeric_limits<double>::quiet_NaN() : x;
  });
  return value;
}

stanc::DataSet data_set(const Arrays& arrays, const std::string& source) {
  stanc::DataSet data(source);
  for (const auto& [name, array] : arrays) data.add(name, entry_of(array, name, source));
  return data;
}

Array array_of(const stanc::Value& value) {
  return {.shape = {value.shape().begin(), value.shape().end()},
          .values = {std::from_range, as_doubles(value.reals())},
          .number = is_complex(value.kind())           ? Number::Complex
                    : value.kind() == stanc::Kind::Int ? Number::Int
                                                       : Number::Real,
          .fields = {std::from_range, value.fields() | std::views::transform(array_of)}};
}

Arrays read_arrays(std::span<const std::string> paths) {
  const stanc::DataSet data = with_public_errors([&] { return stanc::DataSet::load(paths); });
  Arrays arrays;
  for (const std::string& name : data.names()) {
    const stanc::DataEntry& entry = *data.find(name);
    if (!entry.problem.empty() && !entry.has_gaps && entry.labels.empty()) continue;
    Array& array = arrays[name] = array_of(entry.value);
    array.labels = entry.labels;
    array.nan_is_missing = entry.has_gaps;
    array.is_column = entry.table_rows.has_value();
  }
  return arrays;
}

}  // namespace mini_stanc
