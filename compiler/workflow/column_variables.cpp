#include "workflow/column_variables.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>

#include "io/draws.hpp"

namespace stanc {
namespace {

/// Takes the mark and the number that follows it from the front of `text`.
std::optional<int> take_number(std::string_view& text, char mark) {
  if (!text.starts_with(mark)) return std::nullopt;
  int number = 0;
  const auto [end, error] = std::from_chars(text.data() + 1, text.data() + text.size(), number);
  if (error != std::errc() || number < 1) return std::nullopt;
  text.remove_prefix(end - text.data());
  return number;
}

/// `endings` are such as ".2.1", ".real" and ".2:1.3". `outer` has the sizes of enclosing arrays of tuples.
DataType sizes_from_endings(std::span<const std::string_view> endings, const Shape& outer) {
  DataType sizes{Kind::Real, outer};
  std::map<int, std::vector<std::string_view>> fields;
  for (std::string_view ending : endings) {
    for (int axis = outer.rank(); const std::optional<int> index = take_number(ending, '.'); ++axis) {
      if (axis == sizes.shape.rank()) sizes.shape.push_back(0);
      sizes.shape[axis] = std::max(sizes.shape[axis], *index);
    }
    if (const std::optional<int> field = take_number(ending, ':')) {
      fields[*field].push_back(ending);
    } else if (ending == ".real" || ending == ".imag") {
      sizes.kind = Kind::Complex;
    }
  }
  for (const auto& [number, rest] : fields) {
    sizes.kind = Kind::Tuple;
    sizes.fields.push_back(sizes_from_endings(rest, sizes.shape));
  }
  return sizes;
}

}  // namespace

std::vector<ColumnVariable> variables_in(std::span<const std::string> columns) {
  std::vector<ColumnVariable> variables;
  std::map<std::string_view, std::size_t> positions;
  for (std::size_t k = 0; k < columns.size(); ++k) {
    if (is_diagnostic(columns[k])) continue;
    const auto [entry, is_new] = positions.try_emplace(variable_of(columns[k]), variables.size());
    if (is_new) variables.push_back({std::string(entry->first), {}});
    variables[entry->second].columns.push_back(k);
  }
  return variables;
}

DataType sizes_from_names(const ColumnVariable& variable, std::span<const std::string> columns) {
  std::vector<std::string_view> endings;
  for (const std::size_t column : variable.columns)
    endings.push_back(std::string_view(columns[column]).substr(variable.name.size()));
  return sizes_from_endings(endings, {});
}

}  // namespace stanc
