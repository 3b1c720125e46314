#include "data/tables.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include <fmt/format.h>

#include "data/column_names.hpp"
#include "graph/errors.hpp"
#include "io/data_formats.hpp"
#include "io/unicode.hpp"

namespace stanc {

using namespace checked;

namespace {

constexpr std::size_t kMostLevelsShown = 20;

/// As R sorts in English: by letter whatever its case or accent, and then small letters first.
std::vector<std::string> sorted(const std::set<std::string>& labels) {
  std::multimap<std::string, std::string> by_letter;
  for (const std::string& label : labels | std::views::reverse) by_letter.emplace(folded(label), label);
  return by_letter | std::views::values | std::ranges::to<std::vector>();
}

bool is_literal(const ExpressionPtr& bound, double value) {
  const auto* literal = bound ? std::get_if<Literal>(&bound->node) : nullptr;
  return literal != nullptr && literal->value == value;
}

/// Such as "12 kg", "<5" or "$3".
bool looks_like_amount(const std::string& label) {
  const std::size_t digit = label.find_first_of("0123456789");
  return digit != label.npos &&
         std::ranges::none_of(label.substr(0, digit), [](unsigned char c) { return std::isalpha(c); });
}

class Coder {
 public:
  Coder(const Program& program, MatchedData& matched, std::span<const Coding> fitted)
      : program_(program), data_(matched.data), codings_(matched.codings), fitted_(fitted) {}

  void code_all() {
    for (const Statement& statement : program_.block(Origin::Data))
      add(std::get<Declaration>(statement.node));
    // Variables with one bound, such as the home and the away team, have one coding.
    std::map<std::string, std::set<std::string>> shared;
    for (const Coding& coding : codings_)
      shared[key_of(coding)].insert_range(coding.levels | std::views::transform(composed));
    for (Coding& coding : codings_) coding.levels = ordered(key_of(coding), shared[key_of(coding)]);
    for (Coding& coding : codings_) {
      if (const auto old = std::ranges::find(fitted_, coding.variable, &Coding::variable);
          old != fitted_.end()) {
        coding = *old;
      } else if (coding.first_code == 0 && coding.levels.size() != 2) {
        refuse(coding.variable,
               fmt::format("it is declared to be 0 or 1, which needs two different texts, but it has {}",
                           coding.levels.size()));
      }
      apply(coding);
    }
    for (const Coding& coding : std::views::join(std::array<std::span<const Coding>, 2>{codings_, fitted_})) {
      if (!coding.count.empty() && !data_.contains(coding.count))
        data_.add(
            coding.count,
            {Real(static_cast<double>(coding.levels.size())), "the levels of " + coding.variable, {}, {}});
    }
  }

 private:
  static const std::string& key_of(const Coding& coding) {
    return coding.count.empty() ? coding.variable : coding.count;
  }

  [[noreturn]] void refuse(const std::string& name, std::string_view reason) const {
    throw EvaluationError(fmt::format("cannot use {} from {}: {}", name, data_.find(name)->source, reason));
  }

  /// The labels of the variables with that key, in an order that the user gave for one of them, or else
  /// sorted.
  std::vector<std::string> ordered(const std::string& key, const std::set<std::string>& labels) const {
    std::optional<std::vector<std::string>> chosen;
    for (const Coding& coding : codings_) {
      const DataEntry& entry = *data_.find(coding.variable);
      if (key_of(coding) != key || !entry.labels_are_levels) continue;
      const std::vector levels(std::from_range, entry.labels | std::views::transform(composed));
      if (levels.size() != labels.size() || levels != chosen.value_or(levels))
        refuse(coding.variable,
               fmt::format("every variable that {} bounds must have its categories, in its order", key));
      chosen = levels;
    }
    return chosen.value_or(sorted(labels));
  }

  void add(const Declaration& declaration) {
    const std::string& name = program_.globals[declaration.slot].name;
    const SizedType& type = declaration.type;
    const DataEntry* entry = data_.find(name);
    if (entry == nullptr || entry->labels.empty() || type.type.kind != Kind::Int) return;
    if (!fitted_.empty() && !std::ranges::contains(fitted_, name, &Coding::variable))
      refuse(name, "it has text, but the fitted data had numbers");
    const bool is_binary = is_literal(type.lower, 0) && is_literal(type.upper, 1);
    const bool is_count = is_literal(type.lower, 0) && !is_binary;
    if (is_count || (!type.upper && 2 * std::ranges::count_if(entry->labels, looks_like_amount) >=
                                        std::ssize(entry->labels))) {
      refuse(name, fmt::format("it has the text {}, not a number. If these are categories, declare them with "
                               "lower=1 and an upper bound, as in int<lower=1, upper=J>",
                               excerpt(entry->labels.front())));
    }
    const auto* count = type.upper ? std::get_if<Read>(&type.upper->node) : nullptr;
    const bool has_count = count != nullptr && type.upper->type.array_rank == 0;
    codings_.push_back(
        {name, is_binary ? 0 : 1, entry->labels, has_count ? program_.globals[count->slot].name : ""});
  }

  void apply(const Coding& coding) {
    DataEntry entry = *data_.find(coding.variable);
    std::map<std::string_view, int> codes;
    for (const std::string& level : coding.levels)
      codes.emplace(level, coding.first_code + static_cast<int>(codes.size()));
    std::vector<int> code_of;
    for (const std::string& label : entry.labels | std::views::transform(composed)) {
      const bool is_known = codes.contains(label);
      if (!is_known &&
          std::ranges::contains(as_doubles(entry.value.reals()), static_cast<double>(code_of.size())))
        refuse(coding.variable, fmt::format("the fit has not seen the level {}. It knows {}", excerpt(label),
                                            describe(coding)));
      code_of.push_back(is_known ? codes.at(label) : 0);
    }
    const std::span<Real> cells = entry.value.mutable_reals();
    const auto is_gap = [](Real x) { return std::isnan(x.constant()); };
    for (Real& x : cells) x = is_gap(x) ? x : code_of[static_cast<std::size_t>(x.constant())];
    entry.labels.clear();
    const auto gap = static_cast<std::size_t>(std::ranges::find_if(cells, is_gap) - cells.begin());
    entry.problem = entry.has_gaps ? fmt::format("{}{} is a missing value", coding.variable,
                                                 subscript(entry.value.shape(), gap))
                                   : "";
    data_.replace(coding.variable, std::move(entry));
  }

  const Program& program_;
  DataSet& data_;
  std::vector<Coding>& codings_;
  std::span<const Coding> fitted_;
};

}  // namespace

MatchedData match_tables(const Program& program, DataSet data, std::span<const Coding> fitted) {
  MatchedData matched{std::move(data)};
  gather_columns(program, matched.data);
  Coder(program, matched, fitted).code_all();
  return matched;
}

std::optional<std::pair<std::string, std::string>> find_lookalikes(const Coding& coding) {
  std::map<std::string, std::string> seen;
  for (const std::string& level : coding.levels) {
    std::string letters = folded(level);
    std::erase_if(letters, [](char c) { return c == ' ' || c == '_'; });
    letters.erase(letters.find_last_not_of(".,") + 1);
    if (const auto [earlier, is_new] = seen.try_emplace(letters, level); !is_new)
      return std::pair(earlier->second, level);
  }
  return std::nullopt;
}

std::string describe(const Coding& coding) {
  std::vector<std::string> parts;
  for (const std::string& level : coding.levels | std::views::take(kMostLevelsShown))
    parts.push_back(fmt::format("{} = {}", coding.first_code + parts.size(), excerpt(level)));
  if (coding.levels.size() > parts.size())
    parts.push_back(fmt::format("and {} more", coding.levels.size() - parts.size()));
  return fmt::format("{}: {}", coding.variable, fmt::join(parts, ", "));
}

}  // namespace stanc
