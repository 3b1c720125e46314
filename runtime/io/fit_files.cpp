#include <algorithm>
#include <filesystem>
#include <numeric>
#include <ranges>
#include <set>

#include <fmt/core.h>
#include <sys/stat.h>

#include "io/column_store.hpp"
#include "io/stan_csv.hpp"
#include "io/stan_csv_reader.hpp"
#include "parallel/threads.hpp"

namespace stanc {
namespace {

namespace fs = std::filesystem;

/// A folder's chain-N.csv files in the order of their numbers, or failing that all its CSV files.
std::vector<std::string> files_in(const std::string& folder) {
  std::vector<std::string> chains;
  std::vector<std::string> others;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() != ".csv") continue;
    const std::string stem = entry.path().stem();
    const bool is_chain =
        stem.starts_with("chain-") && stem.find_first_not_of("0123456789", 6) == std::string::npos;
    (is_chain ? chains : others).push_back(entry.path());
  }
  std::vector<std::string>& files = chains.empty() ? others : chains;
  if (files.empty()) throw FileError(folder + " holds no Stan CSV files");
  std::ranges::sort(files, [](const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  });
  return std::move(files);
}

std::vector<std::string> names_at(const std::vector<std::string>& names,
                                  std::span<const std::size_t> positions) {
  std::vector<std::string> chosen;
  for (const std::size_t position : positions) chosen.push_back(names[position]);
  return chosen;
}

}  // namespace

struct FitFiles::ChainFile {
  /// The position of its path.
  std::size_t index = 0;
  Chain chain;
  std::size_t draws = 0;
  bool is_truncated = false;
  std::vector<double> leading_values = {};
};

FitFiles::FitFiles(std::span<const std::string> paths, int threads) : threads_(threads) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    for (std::string& file : fs::is_directory(path) ? files_in(path) : std::vector{path})
      files.push_back(std::move(file));
  }
  std::set<std::pair<dev_t, ino_t>> seen;
  for (const std::string& path : files) {
    if (fs::exists(path) && !fs::is_regular_file(path))
      throw FileError(path + " is not an ordinary file, and draws must be read more than once");
    const StanCsvReader reader(path);
    // A file may have several names, or none but its descriptor's.
    struct stat file {};
    if (stat(path.c_str(), &file) == 0 && !seen.emplace(file.st_dev, file.st_ino).second)
      throw FileError(path + " is given twice");
    if (reader.columns().empty()) {
      if (files.size() == 1)
        throw FileError(path + " has no line of column names; it is truncated, or not a Stan CSV file");
      warn(path + (fs::is_empty(path) ? " is empty" : " is truncated before its draws") +
           ", and is left out");
      continue;
    }
    if (paths_.empty()) {
      columns_ = reader.columns();
    } else if (reader.columns() != columns_) {
      throw FileError(fmt::format("{} and {} have different columns, so they are not chains of one fit",
                                  paths_[0], path));
    }
    paths_.push_back(path);
  }
  if (paths_.empty()) throw FileError("there are no draws to read");
  constexpr std::size_t kColumnsForEachKept = 64;
  const std::size_t diagnostics = std::ranges::find_if_not(columns_, is_diagnostic) - columns_.begin();
  if (columns_.size() >= kColumnsForEachKept * diagnostics) leading_count_ = diagnostics;
}

FitFiles FitFiles::at(std::span<const ChainPlace> places, int threads) {
  FitFiles files;
  for (const ChainPlace& place : places) files.paths_.push_back(place.path);
  if (places.empty() || !places.front().held) return FitFiles(files.paths_, threads);
  for (const ChainPlace& place : places) files.held_.push_back(place.held);
  files.columns_ = files.held_.front()->columns;
  files.threads_ = threads;
  return files;
}

StanCsvReader FitFiles::reader(std::size_t index) const {
  return StanCsvReader({paths_[index], is_held() ? held_[index] : nullptr});
}

std::uint64_t FitFiles::bytes() const {
  std::uint64_t total = 0;
  for (const std::string& path : paths_) total += is_held() ? 0 : fs::file_size(path);
  return total;
}

FitFiles::ChainFile FitFiles::read_file(std::size_t index, const Request& request) const {
  const std::string& path = paths_[index];
  StanCsvReader reader = this->reader(index);
  if (!is_held() && reader.columns() != columns_)
    throw FileError(path + " was replaced while it was being read");
  reader.choose(request.columns);
  // Every value takes two bytes or more, so false settings cannot reserve much.
  const std::size_t most_rows =
      (is_held() ? held_[index]->chain.values.size() : fs::file_size(path) / 2) / columns_.size();
  const std::size_t rows = reader.promised_draws() > 0 ? reader.promised_draws() : most_rows;
  Chain chain;
  std::vector<double> leading_values;
  chain.values.reserve(std::min({rows, most_rows, request.rows_in_memory}) * request.columns.size());
  for (std::size_t held = 1; reader.read_draw(chain.values, request.with_warmup ? &chain.warmup : nullptr);
       ++held) {
    reader.add_leading_values(leading_count_, leading_values);
    if (held < request.rows_in_memory) continue;
    request.overflow->add_rows(index, chain.values);
    chain.values.clear();
    held = 0;
  }
  chain.settings = reader.settings();
  if (on_read) on_read(path);
  return {index, std::move(chain), reader.draws_read(),
          reader.ends_within_row() || reader.draws_read() < reader.promised_draws(),
          std::move(leading_values)};
}

std::vector<FitFiles::ChainFile> FitFiles::read_files(const Request& request) {
  std::vector<ChainFile> files(paths_.size());
  for_each_on_threads(threads_, files.size(),
                      [&](std::size_t index) { files[index] = read_file(index, request); });
  for (const ChainFile& file : files) {
    const std::string& path = paths_[file.index];
    if (file.draws == 0) {
      warn(path + " ends before its first draw, and is left out");
    } else if (file.is_truncated) {
      warn(fmt::format("{} is truncated; it has {} whole rows of draws", path, file.draws));
    }
  }
  const bool is_truncated = files[0].is_truncated;
  std::erase_if(files, [](const ChainFile& file) { return file.draws == 0; });
  if (files.empty())
    throw FileError(paths_[0] + (is_truncated ? " is truncated, and" : "") + " holds no draws");
  const auto [shortest, longest] = std::ranges::minmax_element(files, {}, &ChainFile::draws);
  if (shortest->draws != longest->draws) {
    warn(fmt::format("the chains differ in length, so only the first {} draws of each are compared",
                     shortest->draws));
  }
  leading_.clear();
  for (ChainFile& file : files) {
    if (leading_count_ > 0)
      leading_.push_back({.values = std::move(file.leading_values), .settings = file.chain.settings});
  }
  return files;
}

Draws FitFiles::read(std::span<const std::size_t> columns, bool with_warmup) {
  Draws draws{names_at(columns_, columns), {}};
  if (!with_warmup && !leading_.empty() &&
      std::ranges::all_of(columns, [&](std::size_t k) { return k < leading_count_; })) {
    for (const Chain& kept : leading_) {
      Chain& chain = draws.chains.emplace_back(Chain{.values = {}, .settings = kept.settings});
      for (std::size_t row = 0; row < kept.values.size(); row += leading_count_) {
        for (const std::size_t column : columns) chain.values.push_back(kept.values[row + column]);
      }
    }
    return draws;
  }
  for (ChainFile& file : read_files({.columns = columns, .with_warmup = with_warmup}))
    draws.chains.push_back(std::move(file.chain));
  return draws;
}

Draws FitFiles::read_all() {
  std::vector<std::size_t> all(columns_.size());
  std::iota(all.begin(), all.end(), 0);
  return read(all);
}

void FitFiles::read_in_slabs(std::span<const std::size_t> columns, std::size_t slab_bytes,
                             const std::function<void(const Draws&)>& visit) {
  // Narrow slabs stay in the cache.
  constexpr std::size_t kWidestSlab = 512;
  if (is_held()) {
    for (const auto slab : std::views::chunk(columns, kWidestSlab)) visit(read(slab));
    return;
  }
  if (columns.empty()) return;
  const std::size_t slab_values = slab_bytes / sizeof(double);
  ColumnStore store(paths_.size(), columns.size());
  std::vector<ChainFile> files =
      read_files({.columns = columns,
                  .rows_in_memory = std::max<std::size_t>(1, slab_values / paths_.size() / columns.size()),
                  .overflow = &store});
  Draws slab{names_at(columns_, columns), {}};
  for (ChainFile& file : files) slab.chains.push_back(std::move(file.chain));
  if (store.empty()) return visit(slab);

  std::size_t rows = 0;
  for (std::size_t k = 0; k < files.size(); ++k) {
    store.add_rows(files[k].index, std::exchange(slab.chains[k].values, {}));
    rows += files[k].draws;
  }
  const std::size_t width = std::clamp<std::size_t>(slab_values / rows, 1, kWidestSlab);
  for (std::size_t first = 0; first < columns.size(); first += width) {
    slab.columns = names_at(columns_, columns.subspan(first, std::min(width, columns.size() - first)));
    for (std::size_t k = 0; k < files.size(); ++k)
      store.read_columns(files[k].index, first, slab.columns.size(), slab.chains[k].values);
    visit(slab);
  }
}

void FitFiles::warn(std::string message) {
  if (std::ranges::count(warnings_, message) == 0) warnings_.push_back(std::move(message));
}

}  // namespace stanc
