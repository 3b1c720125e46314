#include "cli/fit_origin.hpp"

#include <charconv>
#include <ranges>
#include <stdexcept>

#include <fmt/core.h>

#include "io/hash.hpp"
#include "io/stan_csv_reader.hpp"
#include "io/text.hpp"

namespace stanc {
namespace {

using Settings = StanCsvReader::Settings;

std::string value_of(const Settings& settings, const std::string& key) {
  const auto found = settings.find(key);
  return found == settings.end() ? "" : found->second;
}

std::string item_key(std::string_view list, std::size_t index) {
  return fmt::format("{}_{}", list, index + 1);
}

void add_list(std::string_view list, std::span<const std::string> items, HeadLines& lines) {
  for (std::size_t k = 0; k < items.size(); ++k)
    lines.emplace_back(item_key(list, k), encode_setting(items[k]));
}

std::vector<std::string> read_list(const Settings& settings, std::string_view list) {
  std::vector<std::string> items;
  while (settings.contains(item_key(list, items.size())))
    items.push_back(decode_setting(settings.at(item_key(list, items.size()))));
  return items;
}

/// A setting of the run that found the parameters.
std::string fitted_value(const Settings& settings, const std::string& key) {
  return value_of(settings, value_of(settings, "method") == "generate_quantities" ? "fitted_" + key : key);
}

DataSource read_data_source(const Settings& settings) {
  if (settings.contains("run_folder")) {
    return {read_list(settings, "data_path"), read_list(settings, "data_set"),
            decode_setting(settings.at("run_folder"))};
  }
  // Version 0.1.0 joined the paths. In CmdStan's head, the first "file" is the data's.
  DataSource source;
  const bool is_ours = settings.contains("program_file") || settings.contains("data_file");
  const std::string paths = value_of(settings, is_ours ? "data_file" : "file");
  for (std::size_t start = 0; start < paths.size();) {
    const std::size_t end = std::min(paths.find(", ", start), paths.size());
    source.paths.push_back(paths.substr(start, end - start));
    start = end + 2;
  }
  return source;
}

FitOrigin origin_of(const Settings& settings) {
  FitOrigin origin{.program_path = value_of(settings, "program_file"),
                   .data = read_data_source(settings),
                   .program_hash = value_of(settings, "program_hash"),
                   .data_hash = value_of(settings, "data_hash"),
                   .method = fitted_value(settings, "method"),
                   .saved = read_list(settings, "saved"),
                   .is_prior_only = value_of(settings, "prior_only") == "1",
                   .legend = Legend::from(settings)};
  for (std::string& text : read_list(settings, "source_text")) {
    origin.program.push_back(
        {decode_setting(value_of(settings, item_key("source_name", origin.program.size()))),
         std::move(text)});
  }
  const std::string seed = fitted_value(settings, "seed");
  std::from_chars(seed.data(), seed.data() + seed.size(), origin.seed);
  origin.is_borrowed = value_of(settings, "method") == "generate_quantities" &&
                       (origin.data_hash.empty() || fitted_value(settings, "data_hash") != origin.data_hash ||
                        fitted_value(settings, "program_hash") != origin.program_hash);
  return origin;
}

}  // namespace

std::uint64_t hash_of(const Sources& program) {
  Hasher hasher;
  for (const SourceFile& file : program.files()) hasher.add_part(file.text);
  return hasher.value();
}

HeadLines remember(const Sources& program, const DataSource& data, std::span<const std::string> saved) {
  HeadLines lines = {{"run_folder", encode_setting(data.folder)}};
  add_list("data_path", data.paths, lines);
  add_list("data_set", data.assignments, lines);
  add_list("saved", saved, lines);
  for (std::size_t k = 0; k < program.files().size(); ++k) {
    lines.emplace_back(item_key("source_name", k), encode_setting(program.files()[k].name));
    lines.emplace_back(item_key("source_text", k), encode_setting(program.files()[k].text));
  }
  return lines;
}

HeadLines pass_on(const Chain& fitted) {
  HeadLines lines;
  for (const std::string key : {"method", "seed", "program_hash", "data_hash"}) {
    if (std::string value = fitted_value(fitted.settings, key); !value.empty())
      lines.emplace_back("fitted_" + key, std::move(value));
  }
  if (value_of(fitted.settings, "prior_only") == "1") lines.emplace_back("prior_only", "1");
  return lines;
}

FitOrigin read_origin(const FitFiles& files) {
  FitOrigin first = origin_of(files.reader(0).settings());
  for (const auto& [index, path] : files.paths() | std::views::enumerate | std::views::drop(1)) {
    const FitOrigin other = origin_of(files.reader(index).settings());
    if (other.program_hash != first.program_hash || other.data_hash != first.data_hash ||
        other.is_prior_only != first.is_prior_only) {
      throw FileError(
          fmt::format("{} and {} come from different programs or data, so they are not chains of one fit",
                      files.paths().front(), path));
    }
    first.seeds_differ |= other.seed != first.seed;
    first.is_borrowed |= other.is_borrowed;
  }
  return first;
}

void require_posterior(const FitFiles& files, std::string_view command) {
  for (const auto& [index, path] : std::views::enumerate(files.paths())) {
    const FitOrigin origin = origin_of(files.reader(index).settings());
    if (origin.method != "optimize" && !origin.is_prior_only) continue;
    throw std::invalid_argument(
        fmt::format("{} holds {}, but {} needs draws from the posterior. Run sample{}", path,
                    origin.is_prior_only ? "draws from the prior alone" : "an optimum", command,
                    origin.is_prior_only ? " without --prior-only" : ""));
  }
}

}  // namespace stanc
