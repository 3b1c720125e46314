#include "runs/resumption.hpp"

#include <charconv>
#include <filesystem>

#include <fmt/format.h>

#include "io/stan_csv_reader.hpp"
#include "parallel/threads.hpp"
#include "runs/chain_files.hpp"
#include "runs/checkpoint.hpp"
#include "runs/handover.hpp"

namespace stanc {
namespace {

namespace fs = std::filesystem;

/// Nothing if the chain ended before its head was whole.
std::optional<StanCsvReader> read_head(const ChainRun& chain) {
  if (!fs::is_regular_file(chain.draws_path)) return std::nullopt;
  StanCsvReader reader(chain.draws_path);
  return reader.columns().empty() ? std::nullopt : std::optional(std::move(reader));
}

[[noreturn]] void refuse(const std::string& path, std::string_view problem) {
  throw FileError(fmt::format("cannot resume {}: {}", path, problem));
}

void check_same_run(const Model& model, const RunSettings& settings, const ChainRun& chain,
                    const StanCsvReader& head) {
  constexpr std::string_view kAdvice =
      "To start anew, choose another --output, or use --overwrite without --resume";
  if (!head.settings().contains("build"))
    refuse(chain.draws_path, fmt::format("it was not written by mini-stanc sample. {}", kAdvice));
  std::vector<std::string> differences;
  for (const auto& [key, value, meaning] : head_settings(model, settings, chain)) {
    const auto then = head.settings().find(key);
    if (meaning.empty() || (then != head.settings().end() && then->second == value)) continue;
    const bool is_telling = then != head.settings().end() && !then->second.starts_with(kHashPrefix) &&
                            !value.starts_with(kHashPrefix);
    differences.push_back(is_telling ? fmt::format("{} ({} then, {} now)", meaning, then->second, value)
                                     : std::string(meaning));
  }
  // Only a run that has these records them.
  const std::map<std::string, std::string> now(settings.description.begin(), settings.description.end());
  for (const auto& [key, option] :
       {std::pair{"prior_only", "--prior-only"}, {"left_out", "--observed"}, {"imputed", "--impute"}}) {
    const bool had = head.settings().contains(key);
    if (had != now.contains(key) || (had && head.settings().at(key) != now.at(key)))
      differences.emplace_back(option);
  }
  if (differences.empty() && head.columns() != file_columns(model)) differences.emplace_back("--save");
  if (differences.empty()) return;
  refuse(chain.draws_path, fmt::format("the run that wrote it differs from this one in {}. {}",
                                       fmt::join(differences, " and "), kAdvice));
}

/// Reads the draws of the first `iterations` after warmup, which the file's first `bytes` must hold.
StanCsvReader::Settings read_kept(const RunSettings& settings, ChainRun& chain, int iterations,
                                  std::uint64_t bytes) {
  StanCsvReader reader(chain.draws_path, bytes);
  reader.choose(settings.kept_columns);
  while (reader.read_draw(chain.kept)) {
  }
  const std::size_t rows = settings.rows_for(iterations);
  if (reader.ends_within_row() || reader.draws_read() != rows) {
    refuse(chain.draws_path,
           fmt::format("it has been changed, and has {} draws where there were {}. Remove it "
                       "to run its chain from the start",
                       reader.draws_read(), rows));
  }
  return reader.settings();
}

void check_length(const std::string& path, std::uint64_t bytes, const ChainRun& chain) {
  if (bytes == 0 || (fs::exists(path) && fs::file_size(path) >= bytes)) return;
  refuse(path, fmt::format("some of it has been lost. Remove {} to run its chain from the start",
                           chain.checkpoint_path));
}

/// What another build or processor left of an unfinished chain.
struct Inheritance {
  std::optional<PortableState> checkpoint = {};
};

std::optional<Inheritance> restore(const Model& model, const RunSettings& settings, ChainRun& chain) {
  const std::optional<StanCsvReader> head = read_head(chain);
  if (!head) return std::nullopt;
  check_same_run(model, settings, chain, *head);
  if (is_finished_file(chain.draws_path)) {
    read_outcome(read_kept(settings, chain, settings.sampler.draws, UINT64_MAX), chain);
    return std::nullopt;
  }
  if (!File(chain.draws_path, "r+b").lock()) refuse(chain.draws_path, "another process is still writing it");
  if (fs::exists(chain.checkpoint_path)) {
    PortableState stored = read_checkpoint(model, chain);
    check_length(chain.draws_path, stored.draws_bytes, chain);
    check_length(chain.warmup_path, stored.warmup_bytes, chain);
    read_kept(settings, chain, stored.draws_done, stored.draws_bytes);
    if (!chain.state) return Inheritance{std::move(stored)};
  }
  return head->settings().at("build") == describe_build() ? std::nullopt : std::optional(Inheritance{});
}

}  // namespace

std::optional<std::uint32_t> recorded_seed(std::span<const ChainRun> chains) {
  for (const ChainRun& chain : chains) {
    const std::optional<StanCsvReader> head = read_head(chain);
    if (!head || !head->settings().contains("seed")) continue;
    const std::string& text = head->settings().at("seed");
    std::uint32_t seed = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), seed).ec == std::errc()) return seed;
  }
  return std::nullopt;
}

std::vector<int> restore_chains(const Model& model, const RunSettings& settings, std::span<ChainRun> chains,
                                RunObserver& observer) {
  std::vector<std::optional<Inheritance>> inherited(chains.size());
  for_each_on_threads(settings.threads, chains.size(),
                      [&](std::size_t index) { inherited[index] = restore(model, settings, chains[index]); });
  // This may be slow, so every file is checked first.
  for_each_on_threads(settings.threads, chains.size(), [&](std::size_t index) {
    if (inherited[index] && inherited[index]->checkpoint)
      take_over(model, settings, *inherited[index]->checkpoint, chains[index], observer);
  });
  std::vector<int> ids;
  for (std::size_t index = 0; index < chains.size(); ++index) {
    if (inherited[index]) ids.push_back(chains[index].id);
  }
  return ids;
}

}  // namespace stanc
