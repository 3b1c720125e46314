#include "io/stan_csv_head.hpp"

#include <algorithm>
#include <charconv>

namespace stanc {

std::string_view strip(std::string_view text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

void add_setting(std::string_view comment, std::map<std::string, std::string>& settings) {
  if (const std::size_t unit = comment.find("seconds (Sampling)"); unit != std::string_view::npos)
    settings.emplace("sampling_seconds", strip(comment.substr(0, unit), "# "));
  if (const std::size_t unit = comment.find("seconds (Warm-up)"); unit != std::string_view::npos)
    settings.emplace("warmup_seconds", strip(comment.substr(0, unit), "# ElapsedTim:"));
  const std::size_t equals = comment.find('=');
  if (equals == std::string_view::npos) return;
  const std::string_view value = comment.substr(equals + 1);
  settings.emplace(strip(comment.substr(0, equals), "# "),
                   strip(value.substr(0, value.find("(Default)")), " "));
}

RowCounts promised_rows(const std::map<std::string, std::string>& settings) {
  const auto text = [&](const char* key) { return settings.contains(key) ? settings.at(key) : ""; };
  const auto count = [&](const char* key) {
    const std::string digits = text(key);
    unsigned value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value);
    return std::size_t{value};
  };
  if (text("method") == "variational") return {.before_draws = 1};
  const std::size_t thin = std::max<std::size_t>(count("thin"), 1);
  const bool has_warmup =
      (text("save_warmup") == "1" || text("save_warmup") == "true") && text("algorithm") != "fixed_param";
  return {has_warmup ? (count("num_warmup") + thin - 1) / thin : 0, (count("num_samples") + thin - 1) / thin};
}

}  // namespace stanc
