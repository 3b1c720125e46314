#include "analysis/report/json.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

#include "io/numbers.hpp"
#include "io/text.hpp"

namespace stanc::report {

std::string object(const Members& members) {
  std::string json = "{";
  for (const auto& [name, value] : members)
    (json += fmt::format("{}\"{}\":", json.size() > 1 ? "," : "", name)) += value;
  json += '}';
  return json;
}

std::string list(std::span<const std::string> items) { return fmt::format("[{}]", fmt::join(items, ",")); }

std::string texts(std::span<const std::string> items) {
  std::vector<std::string> quoted;
  for (const std::string& item : items) quoted.push_back(json_text(item));
  return list(quoted);
}

std::string number(double value, int digits) {
  if (!std::isfinite(value)) return "null";
  std::array<char, kNumberRoom> text;
  return {text.data(), write_number(text.data(), value, digits)};
}

std::string numbers(std::span<const double> values, std::size_t stride) {
  std::vector<std::string> items;
  for (std::size_t k = 0; k < values.size(); k += stride) items.push_back(number(values[k]));
  return list(items);
}

std::string counts(std::span<const std::size_t> values) {
  return fmt::format("[{}]", fmt::join(values, ","));
}

std::string findings_json(std::span<const Finding> findings) {
  std::vector<std::string> items;
  for (const Finding& finding : findings) {
    items.push_back(object({{"isProblem", fmt::to_string(finding.is_problem)},
                            {"observation", json_text(finding.observation)},
                            {"advice", json_text(finding.advice)},
                            {"variables", texts(finding.variables)}}));
  }
  return list(items);
}

int resolving_digits(double value, double spread) {
  const double digits = 4 + std::floor(std::log10(std::abs(value) / spread));
  return static_cast<int>(std::fmax(3, std::fmin(digits, 17)));
}

std::size_t stride_for(std::size_t count, std::size_t most) {
  return std::max<std::size_t>(1, (count + most - 1) / most);
}

}  // namespace stanc::report
