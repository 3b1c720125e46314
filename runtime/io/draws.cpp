#include "io/draws.hpp"

#include <algorithm>
#include <cctype>
#include <stdexcept>

#include <fmt/format.h>

#include "io/numbers.hpp"

namespace stanc {
namespace {

/// "theta[2, 1]" as Stan CSV writes it, "theta.2.1".
std::string column_name(std::string_view typed) {
  std::string name;
  for (const char c : typed) {
    if (c != ' ' && c != ']') name += c == '[' || c == ',' ? '.' : c;
  }
  return name;
}

bool is_part_of(std::string_view column, std::string_view name) {
  return column.starts_with(name) &&
         (column.size() == name.size() || column[name.size()] == '.' || column[name.size()] == ':');
}

[[noreturn]] void refuse_variable(std::string_view name, std::span<const std::string> columns) {
  constexpr std::size_t kMostListed = 30;
  std::vector<std::string_view> variables;
  for (const std::string& column : columns) {
    const std::string_view variable = variable_of(column);
    if (!is_diagnostic(column) && (variables.empty() || variables.back() != variable))
      variables.push_back(variable);
  }
  if (variables.size() > kMostListed) {
    variables.resize(kMostListed);
    variables.emplace_back("...");
  }
  throw std::invalid_argument(
      fmt::format("there is no variable '{}'; the variables are {}", name, fmt::join(variables, ", ")));
}

}  // namespace

double Chain::number(const std::string& key, double fallback) const {
  return settings.contains(key) ? parse_number(settings.at(key)).value_or(fallback) : fallback;
}

std::size_t Draws::common_rows() const {
  std::size_t shortest = chains.empty() ? 0 : rows(chains[0]);
  for (const Chain& chain : chains) shortest = std::min(shortest, rows(chain));
  return shortest;
}

std::optional<std::size_t> Draws::find(std::string_view column) const {
  const auto found = std::ranges::find(columns, column);
  if (found == columns.end()) return std::nullopt;
  return found - columns.begin();
}

std::vector<double> Draws::column(std::size_t index) const {
  const std::size_t length = common_rows();
  std::vector<double> values;
  values.reserve(length * chains.size());
  for (const Chain& chain : chains) {
    for (std::size_t row = 0; row < length; ++row)
      values.push_back(chain.values[row * columns.size() + index]);
  }
  return values;
}

std::string display_name(std::string_view column) {
  std::string name;
  bool in_brackets = false;
  for (std::size_t k = 0; k < column.size(); ++k) {
    const char c = column[k];
    if (c == '.' && k + 1 < column.size() && std::isdigit(static_cast<unsigned char>(column[k + 1]))) {
      name += in_brackets ? ',' : '[';
      in_brackets = true;
      continue;
    }
    if (in_brackets && (c == '.' || c == ':')) {
      name += ']';
      in_brackets = false;
    }
    name += c;
  }
  return in_brackets ? name + ']' : name;
}

std::string_view variable_of(std::string_view column) { return column.substr(0, column.find_first_of(".:")); }

std::vector<std::size_t> select_columns(std::span<const std::string> columns,
                                        std::span<const std::string> variables) {
  std::vector<std::size_t> selected;
  if (variables.empty()) {
    for (std::size_t k = 0; k < columns.size(); ++k) {
      if (!is_diagnostic(columns[k]) || columns[k] == "lp__") selected.push_back(k);
    }
  }
  std::vector<bool> taken(columns.size());
  for (const std::string& variable : split_variables(variables)) {
    const std::string name = column_name(variable);
    bool found = false;
    for (std::size_t k = 0; k < columns.size(); ++k) {
      if (!is_part_of(columns[k], name)) continue;
      found = true;
      if (!taken[k]) selected.push_back(k);
      taken[k] = true;
    }
    if (!found) refuse_variable(variable, columns);
  }
  return selected;
}

std::vector<std::string> split_variables(std::span<const std::string> lists) {
  std::vector<std::string> variables;
  bool in_brackets = false;
  for (const std::string& list : lists) {
    for (const char c : in_brackets ? ',' + list : ' ' + list) {
      if (c == '[' || c == ']') in_brackets = c == '[';
      if (!in_brackets && (c == ',' || c == ' ')) {
        variables.emplace_back();
      } else {
        variables.back() += c;
      }
    }
  }
  std::erase(variables, "");
  return variables;
}

}  // namespace stanc
