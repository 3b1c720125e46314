#include "io/data_set.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "graph/errors.hpp"
#include "io/data_formats.hpp"
#include "io/file.hpp"

namespace stanc {
namespace {

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

void read_data_file(const std::string& path, DataSet& data) {
  const std::string ending = lower_case(path.substr(std::min(path.rfind('.'), path.size())));
  if (ending == ".r" || ending == ".rdump" || ending == ".dump") {
    read_r_dump(without_byte_order_mark(read_file(path)), path, data);
  } else if (ending == ".csv" || ending == ".tsv") {
    read_csv_table(path, data);
  } else {
    read_json_file(path, data);
  }
}

DataSet read_assignments(std::span<const std::string> assignments) {
  DataSet data;
  for (const std::string& assignment : assignments) {
    const std::size_t equals = assignment.find('=');
    std::string name = assignment.substr(0, equals);
    std::erase(name, ' ');
    const auto malformed = [&] {
      return FileError(fmt::format("--set {} should be a name and a JSON value, such as K=3 or 'w=[1, 0.5]'",
                                   excerpt(assignment)));
    };
    if (equals == std::string::npos || name.empty()) throw malformed();
    try {
      read_json(fmt::format("{{\"{}\":{}}}", name, assignment.substr(equals + 1)), "--set", data);
    } catch (const FileError&) {
      throw malformed();
    }
  }
  return data;
}

bool same_value(const Value& a, const Value& b) {
  const auto same = [](Real x, Real y) { return x.bits() == y.bits(); };
  return a.shape() == b.shape() && std::ranges::equal(a.reals(), b.reals(), same) &&
         std::ranges::equal(a.fields(), b.fields(), same_value);
}

bool is_empty(const DataType& type) {
  if (type.kind == Kind::Tuple) return std::ranges::all_of(type.fields, is_empty);
  return type.shape.count() == 0;
}

Value empty_value(const DataType& type) {
  if (type.kind != Kind::Tuple) return {type.kind, type.shape};
  std::vector<Value> fields;
  for (const DataType& field : type.fields) fields.push_back(empty_value(field));
  return Value::tuple(std::move(fields), type.shape);
}

std::string describe_size(const Shape& shape) {
  return shape.rank() == 0 ? "a single number" : fmt::format("of size {}", fmt::join(shape, " x "));
}

void check_ints(const Value& value, const std::string& name, const std::string& source) {
  using Limits = std::numeric_limits<int>;
  const auto numbers = as_doubles(value.reals());
  for (std::size_t k = 0; k < numbers.size(); ++k) {
    const double x = numbers[k];
    const bool whole = x == std::trunc(x);
    if (whole && x >= Limits::min() && x <= Limits::max()) continue;
    throw EvaluationError(fmt::format(
        "{}{} is {} in {}, but is declared as int{}", name, subscript(value.shape(), k), x, source,
        whole ? fmt::format(", which runs from {} to {}", Limits::min(), Limits::max()) : ""));
  }
}

Value convert(const Value& given, const DataType& type, const std::string& name, const std::string& source) {
  const bool given_tuple = given.kind() == Kind::Tuple;
  if (!given_tuple && given.reals().empty() && is_empty(type)) return empty_value(type);
  if (type.kind == Kind::Tuple) {
    if (given.fields().size() != type.fields.size()) {
      throw EvaluationError(fmt::format(
          R"({} is declared with tuples of {}, which JSON writes as {{"1": ..., "2": ...}}, but {} gives {})",
          name, type.fields.size(), source,
          given_tuple ? fmt::format("tuples of {}", given.fields().size()) : "numbers"));
    }
    std::vector<Value> fields;
    for (std::size_t k = 0; k < type.fields.size(); ++k) {
      fields.push_back(convert(given.fields()[k], type.fields[k], fmt::format("{}.{}", name, k + 1), source));
    }
    return Value::tuple(std::move(fields), type.shape);
  }
  if (given_tuple)
    throw EvaluationError(fmt::format("{} is a tuple in {}, but is not declared so", name, source));

  const Shape expected = is_complex(type.kind) ? type.shape + Shape{2} : type.shape;
  const Shape& found = given.shape();
  if (!(found == expected) && !(expected.count() == 1 && found.count() == 1)) {
    const bool transposed =
        expected.rank() == 2 && found.rank() == 2 && found[0] == expected[1] && found[1] == expected[0];
    throw EvaluationError(
        fmt::format("{} is declared to be {}{}, but is {} in {}{}", name, describe_size(expected),
                    is_complex(type.kind) ? " (a complex number is [real, imaginary])" : "",
                    describe_size(found), source, transposed ? "; are its rows and columns swapped?" : ""));
  }
  if (type.kind == Kind::Int) check_ints(given, name, source);
  return given.reshaped(type.kind, type.shape);
}

/// What is left of a name without case and punctuation.
std::string skeleton(std::string_view name) {
  std::string letters = lower_case(name);
  std::erase_if(letters, [](unsigned char c) { return !std::isalnum(c); });
  return letters;
}

std::string describe_missing(std::string_view name, const DataSet& data) {
  constexpr std::size_t kMostNamesListed = 12;
  if (data.sources().empty()) {
    return fmt::format("{} has no value, because no data file was given; add --data FILE", name);
  }
  const std::string missing = fmt::format("{} is missing from {}", name, fmt::join(data.sources(), ", "));
  std::vector<std::string> names = data.names();
  for (const std::string& other : names) {
    if (skeleton(other) != skeleton(name)) continue;
    return fmt::format("{}, which has {}; names must match exactly", missing, excerpt(other));
  }
  if (names.empty() || names.size() > kMostNamesListed) return missing;
  const bool has_table = std::ranges::any_of(
      names, [&](const std::string& other) { return data.table_rows(other).has_value(); });
  for (std::string& other : names) other = excerpt(other);
  return fmt::format(
      "{}, which has {}{}", missing, fmt::join(names, ", "),
      has_table ? ". A column must have its variable's name, and then also gives that variable's size" : "");
}

}  // namespace

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLength = 40;
  std::string start(text.substr(0, kLength));
  std::ranges::replace_if(
      start, [](unsigned char c) { return std::iscntrl(c); }, '?');
  return fmt::format("'{}{}'", start, text.size() > kLength ? "..." : "");
}

std::string subscript(const Shape& shape, std::size_t position) {
  if (shape.rank() == 0) return "";
  std::vector<std::size_t> index(shape.rank());
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    index[axis] = position % shape[axis] + 1;
    position /= shape[axis];
  }
  return fmt::format("[{}]", fmt::join(index, ","));
}

std::vector<std::uint32_t> first_index_fastest(const Shape& shape) {
  std::vector<std::size_t> strides(shape.rank(), 1);
  for (int axis = shape.rank() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  std::vector<std::uint32_t> positions(shape.count());
  std::vector<int> index(shape.rank());
  std::size_t position = 0;
  for (std::uint32_t& next : positions) {
    next = static_cast<std::uint32_t>(position);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      position += strides[axis];
      if (++index[axis] < shape[axis]) break;
      position -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
  return positions;
}

DataSet DataSet::load(std::span<const std::string> paths, std::span<const std::string> assignments,
                      const std::function<const DataSet*(const std::string&)>& find_held) {
  DataSet data;
  for (const std::string& path : paths) {
    if (std::ranges::count(data.sources_, path) > 0) continue;
    if (const DataSet* held = find_held ? find_held(path) : nullptr) {
      for (const auto& [name, entry] : held->entries_) data.add(name, entry);
    } else {
      read_data_file(path, data);
    }
    data.sources_.push_back(path);
  }
  for (auto& [name, entry] : read_assignments(assignments).entries_) data.entries_[name] = std::move(entry);
  return data;
}

DataSet DataSet::from_json(std::string_view text, const std::string& source) {
  DataSet data;
  read_json(text, source, data);
  data.sources_.push_back(source);
  return data;
}

void DataSet::add(const std::string& name, DataEntry entry) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) {
    entries_.emplace(name, std::move(entry));
    return;
  }
  DataEntry& earlier = found->second;
  if (earlier.source == entry.source) {
    earlier = {earlier.value, earlier.source, "it is given more than once", earlier.table_rows};
  } else if (!entry.problem.empty() || !same_value(earlier.value, entry.value)) {
    earlier = {earlier.value, earlier.source, fmt::format("{} gives it another value", entry.source),
               earlier.table_rows};
  } else if (entry.table_rows) {
    earlier.table_rows = entry.table_rows;
  }
}

const DataEntry* DataSet::find(std::string_view name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : &found->second;
}

std::vector<std::string> DataSet::names() const {
  std::vector<std::string> names;
  for (const auto& [name, entry] : entries_) names.push_back(name);
  return names;
}

std::optional<int> DataSet::table_rows(std::string_view name) const {
  const DataEntry* entry = find(name);
  return entry ? entry->table_rows : std::nullopt;
}

Value DataSet::read(std::string_view name, const DataType& type) const {
  const DataEntry* entry = find(name);
  if (!entry) {
    if (is_empty(type)) return empty_value(type);
    throw EvaluationError(describe_missing(name, *this));
  }
  if (!entry->problem.empty()) {
    const std::string advice =
        entry->has_gaps && entry->labels.empty()
            ? fmt::format(". Leave those cases out, or estimate the missing values with --impute {}", name)
            : "";
    throw EvaluationError(
        fmt::format("cannot use {} from {}: {}{}", name, entry->source, entry->problem, advice));
  }
  return convert(entry->value, type, std::string(name), entry->source);
}

}  // namespace stanc
