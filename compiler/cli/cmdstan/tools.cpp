#include "cli/cmdstan/tools.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

namespace stanc::cmdstan {

void print_for_client(std::string_view label, std::string_view message) {
  for (const std::string& line : split(message, "\n")) fmt::print(stderr, "{}: {}\n", label, line);
}

bool OptionReader::next() {
  if (rest_.empty()) return false;
  const std::string& word = rest_.front();
  rest_ = rest_.subspan(1);
  name_ = word.starts_with('-') ? word.substr(0, word.find('=')) : "";
  value_.reset();
  if (name_.empty() || name_ != word) value_ = word.substr(name_.empty() ? 0 : name_.size() + 1);
  return true;
}

std::string OptionReader::value() {
  if (value_) return *value_;
  if (rest_.empty()) throw std::invalid_argument(name_ + " needs a value");
  return std::exchange(rest_, rest_.subspan(1)).front();
}

void check_apart(const std::string& output, const std::string& input) {
  std::error_code missing;
  if (std::filesystem::equivalent(output, input, missing)) {
    throw std::invalid_argument(
        fmt::format("the output would replace the input {}; name another file", input));
  }
}

std::vector<std::string> split(std::string_view text, std::string_view separator) {
  std::vector<std::string> parts;
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = std::min(text.find(separator, begin), text.size());
    parts.emplace_back(text.substr(begin, end - begin));
    begin = end + separator.size();
  }
  return parts;
}

}  // namespace stanc::cmdstan
