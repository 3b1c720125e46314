#include "io/legend.hpp"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include <fmt/format.h>

#include "io/draws.hpp"
#include "io/text.hpp"

namespace stanc {
namespace {

using Items = std::vector<std::string>;
using Settings = std::map<std::string, std::string>;

std::string joined(Items items) {
  std::ranges::transform(items, items.begin(), encode_setting);
  return fmt::format("{}", fmt::join(items, ","));
}

Items split(std::string_view text, char mark) {
  Items items;
  for (const auto item : std::views::split(text, mark))
    items.push_back(decode_setting({item.begin(), item.end()}));
  return items;
}

Items items_of(const Settings& settings, const std::string& key) {
  return settings.contains(key) ? split(settings.at(key), ',') : Items();
}

/// Keys have numbers, since readers of Stan CSV give meanings to some names.
std::string key_of(std::string_view list, std::size_t index) { return fmt::format("{}_{}", list, index + 1); }

}  // namespace

Legend Legend::from(const Settings& settings) {
  Legend legend{.imputed = items_of(settings, "imputed")};
  for (Items items; (items = items_of(settings, key_of("coding", legend.codings.size()))).size() > 2;)
    legend.codings.push_back(
        {items[0], std::atoi(items[1].c_str()), {items.begin() + 3, items.end()}, items[2]});
  std::size_t count = 0;
  for (Items items; (items = items_of(settings, key_of("meaning", count++))).size() > 2;)
    legend.meanings[items[0]] = {items[1] == "int", items[2], {items.begin() + 3, items.end()}};
  const Items limits = items_of(settings, "count_limits");
  for (std::size_t k = 1; k < limits.size(); k += 2)
    legend.count_limits[limits[k - 1]] = std::atoi(limits[k].c_str());
  return legend;
}

std::vector<std::pair<std::string, std::string>> Legend::settings() const {
  std::vector<std::pair<std::string, std::string>> lines;
  if (!imputed.empty()) lines.emplace_back("imputed", joined(imputed));
  const auto add = [&](std::string key, Items items, const Items& further) {
    items.insert(items.end(), further.begin(), further.end());
    lines.emplace_back(std::move(key), joined(std::move(items)));
  };
  for (std::size_t k = 0; const Coding& coding : codings)
    add(key_of("coding", k++), {coding.variable, std::to_string(coding.first_code), coding.count},
        coding.levels);
  for (std::size_t k = 0; const auto& [variable, meaning] : meanings)
    add(key_of("meaning", k++), {variable, meaning.is_int ? "int" : "real", meaning.values}, meaning.indices);
  Items limits;
  for (const auto& [name, limit] : count_limits) limits.insert(limits.end(), {name, std::to_string(limit)});
  if (!limits.empty()) lines.emplace_back("count_limits", joined(limits));
  return lines;
}

bool Legend::is_int(std::string_view column) const {
  const auto found = meanings.find(variable_of(column));
  return found != meanings.end() && found->second.is_int;
}

std::string Legend::level_text(const std::string& variable, int code) const {
  const auto coding = std::ranges::find(codings, variable, &Coding::variable);
  const bool is_level = coding != codings.end() && code >= coding->first_code &&
                        code - coding->first_code < std::ssize(coding->levels);
  return is_level ? coding->levels[code - coding->first_code] : std::to_string(code);
}

std::string Legend::labelled_name(std::string_view column) const {
  const auto found = meanings.find(variable_of(column));
  if (found == meanings.end() || found->second.indices.empty()) return "";
  Items parts = split(column, '.');
  for (std::size_t k = 1; k < std::min(parts.size(), 1 + found->second.indices.size()); ++k)
    parts[k] = level_text(found->second.indices[k - 1], std::atoi(parts[k].c_str()));
  return fmt::format("{}[{}]", parts.front(), fmt::join(parts.begin() + 1, parts.end(), ","));
}

std::string Legend::value_text(std::string_view column, int value) const {
  const auto found = meanings.find(variable_of(column));
  return level_text(found != meanings.end() ? found->second.values : "", value);
}

std::optional<int> Legend::count_limit(std::string_view column) const {
  for (const std::string_view name : {column, variable_of(column)}) {
    if (const auto found = count_limits.find(name); found != count_limits.end()) return found->second;
  }
  return std::nullopt;
}

}  // namespace stanc
