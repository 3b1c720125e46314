// The pattern language in which built-ins state their signatures; registry.hpp describes it.
#include <stdexcept>
#include <utility>

#include "registry/registry.hpp"

namespace stanc {
namespace {

constexpr std::size_t kNotFound = std::string_view::npos;

std::string_view trimmed(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

/// The pieces that are not blank. Separators inside brackets do not count.
std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t i = 0; i <= text.size(); ++i) {
    const char c = i < text.size() ? text[i] : separator;
    depth += (c == '[' || c == '(') - (c == ']' || c == ')');
    if (c != separator || depth > 0) continue;
    if (const auto piece = trimmed(text.substr(start, i - start)); !piece.empty()) pieces.push_back(piece);
    start = i + 1;
  }
  return pieces;
}

/// "1..3", or just "2".
bool is_range(std::string_view text) { return !text.empty() && text.front() >= '0' && text.front() <= '9'; }

std::vector<Type> alternatives(std::string_view text);

/// `text` is one alternative, which may still stand for several types.
std::vector<Type> types_named(std::string_view text) {
  if (text == "reals") return alternatives("real|vector|row_vector|array[] real");
  if (text == "ints") return alternatives("int|array[] int");
  if (text == "vectors") return alternatives("vector|row_vector|array[] vector|array[] row_vector");
  constexpr std::string_view kArray = "array[";
  if (!text.starts_with(kArray)) return {parse_type(text)};

  const std::size_t close = text.find(']');
  const std::string_view ranks = text.substr(kArray.size(), close - kArray.size());
  const int lowest = is_range(ranks) ? ranks.front() - '0' : static_cast<int>(ranks.size()) + 1;
  const int highest = is_range(ranks) ? ranks.back() - '0' : lowest;
  std::vector<Type> types;
  for (const Type& element : types_named(trimmed(text.substr(close + 1)))) {
    for (int rank = lowest; rank <= highest; ++rank)
      types.push_back({element.kind, element.array_rank + rank, element.fields});
  }
  return types;
}

std::vector<Type> alternatives(std::string_view text) {
  std::vector<Type> types;
  for (const std::string_view alternative : split(text, '|'))
    for (Type& type : types_named(alternative)) types.push_back(std::move(type));
  return types;
}

void expand_combinations(std::string_view clause, std::vector<Signature>& signatures) {
  const std::size_t arrow = clause.find("=>");
  if (arrow == kNotFound) throw std::invalid_argument("no result type in: " + std::string(clause));
  const Type result = alternatives(clause.substr(arrow + 2)).at(0);
  std::vector<std::vector<Type>> choices;
  std::size_t combinations = 1;
  for (const std::string_view argument : split(clause.substr(0, arrow), ',')) {
    choices.push_back(alternatives(argument));
    combinations *= choices.back().size();
  }
  for (std::size_t combination = 0; combination < combinations; ++combination) {
    std::vector<Type> arguments(choices.size());
    for (std::size_t k = choices.size(), rest = combination; k-- > 0; rest /= choices[k].size())
      arguments[k] = choices[k][rest % choices[k].size()];
    signatures.push_back({std::move(arguments), result});
  }
}

/// What the variable of a `for` stands for in turn: array ranks or types.
std::vector<std::string> substitutes(std::string_view text) {
  std::vector<std::string> names;
  if (is_range(text)) {
    for (char digit = text.front(); digit <= text.back(); ++digit) names.emplace_back(1, digit);
  } else {
    for (const Type& type : alternatives(text)) names.push_back(to_string(type));
  }
  return names;
}

/// Variables are capital letters, which no type's name has.
void expand_clause(std::string_view clause, std::vector<Signature>& signatures) {
  constexpr std::string_view kFor = " for ";
  constexpr std::string_view kIn = " in ";
  const std::size_t loop = clause.rfind(kFor);
  if (loop == kNotFound) return expand_combinations(clause, signatures);
  const char variable = clause[loop + kFor.size()];
  for (const std::string& name : substitutes(clause.substr(clause.find(kIn, loop) + kIn.size()))) {
    std::string instance(clause.substr(0, loop));
    for (auto at = instance.find(variable); at != kNotFound; at = instance.find(variable, at))
      instance.replace(at, 1, name);
    expand_clause(instance, signatures);
  }
}

}  // namespace

std::vector<Signature> expand_signatures(std::string_view pattern) {
  std::vector<Signature> signatures;
  for (const std::string_view clause : split(pattern, ';')) expand_clause(clause, signatures);
  return signatures;
}

}  // namespace stanc
