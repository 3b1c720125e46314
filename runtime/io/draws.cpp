#include "io/draws.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <stdexcept>

#include <fmt/format.h>

#include "io/numbers.hpp"

namespace stanc {
namespace {

/// A variable or a part of it, as people write it: "theta", "L[2, 1]", "L[,1]", "a[3:]" or "L.2.1".
class Selector {
 public:
  explicit Selector(std::string typed) {
    std::erase(typed, ' ');
    for (std::string_view rest = typed; !rest.empty();) {
      const std::string_view text = rest.substr(0, rest.find('['));
      if (!text.empty()) steps_.push_back({std::string(text)});
      rest.remove_prefix(text.size());
      if (rest.empty()) break;
      const std::string_view indices = rest.substr(0, rest.find(']')).substr(1);
      for (std::size_t start = 0; start <= indices.size();) {
        const std::string_view index = indices.substr(start, indices.find(',', start) - start);
        const std::size_t colon = index.find(':');
        steps_.push_back({"", bound(index.substr(0, colon), typed), bound(index.substr(colon + 1), typed)});
        start += index.size() + 1;
      }
      rest.remove_prefix(std::min(rest.size(), indices.size() + 2));
    }
  }

  bool takes(std::string_view column) {
    for (Step& step : steps_) {
      if (!step.text.empty()) {
        if (!column.starts_with(step.text)) return false;
        column.remove_prefix(step.text.size());
        continue;
      }
      if (!column.starts_with('.')) return false;
      unsigned index = 0;
      const auto [end, error] = std::from_chars(column.data() + 1, column.data() + column.size(), index);
      if (error != std::errc() || index < step.first.value_or(0) || index > step.last.value_or(index))
        return false;
      step.highest = std::max(step.highest, index);
      column.remove_prefix(end - column.data());
    }
    return column.empty() || column[0] == '.' || column[0] == ':';
  }

  /// Whether a range starts at 0, or goes beyond all the columns that it was asked about.
  bool overshoots() const {
    return std::ranges::any_of(
        steps_, [](const Step& step) { return step.first == 0U || step.last.value_or(0) > step.highest; });
  }

 private:
  /// Text, or else a range of one index.
  struct Step {
    std::string text;
    std::optional<unsigned> first = {}, last = {};
    unsigned highest = 0;
  };

  static std::optional<unsigned> bound(std::string_view digits, std::string_view typed) {
    if (digits.empty()) return std::nullopt;
    unsigned number = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
    if (error == std::errc() && end == digits.data() + digits.size()) return number;
    throw std::invalid_argument(fmt::format(
        "the indices in '{}' must be whole numbers or ranges, as in theta[2:5], L[,1] or a[3:]", typed));
  }

  std::vector<Step> steps_;
};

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
  // An expression is named by its own text.
  if (column.find_first_of(" ([{+-*/^") != column.npos) return std::string(column);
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
    Selector selector(variable);
    bool found = false;
    for (std::size_t k = 0; k < columns.size(); ++k) {
      if (!selector.takes(columns[k])) continue;
      found = true;
      if (!taken[k]) selected.push_back(k);
      taken[k] = true;
    }
    if (!found) refuse_variable(variable, columns);
    if (selector.overshoots())
      throw std::invalid_argument(fmt::format("'{}' goes beyond the elements that there are", variable));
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
