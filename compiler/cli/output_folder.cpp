#include "cli/output_folder.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>
#include <unistd.h>

#include "io/file.hpp"

namespace stanc {
namespace {

namespace fs = std::filesystem;

/// False if something of that name is there already.
bool create_folder(const fs::path& path) {
  std::error_code error;
  if (fs::exists(fs::symlink_status(path, error))) return false;
  const bool created = fs::create_directories(path, error);
  if (error) throw FileError(fmt::format("cannot create the folder {}: {}", path.string(), error.message()));
  return created;
}

/// The sampler locks its files too, which a network file system shows to other machines.
bool is_being_written(const fs::path& file) try {
  return fs::is_regular_file(file) && !File(file, "r+b").lock();
} catch (const FileError&) {
  return false;
}

/// "fit", "fit-2", ...
bool is_default_name(std::string_view name) {
  return name == "fit" || (name.starts_with("fit-") && name.size() > 4 &&
                           name.find_first_not_of("0123456789", 4) == name.npos);
}

}  // namespace

std::vector<fs::path> results_in(const fs::path& folder, const OutputFolder::IsResult& is_result) {
  std::vector<fs::path> results;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (is_result(entry.path().filename().string())) results.push_back(entry.path());
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    throw FileError(fmt::format("cannot use {} as the output folder: {}", folder.string(), error.message()));
  }
  std::ranges::sort(results);
  return results;
}

OutputFolder::~OutputFolder() {
  if (claim_ && claim_->has_rival()) return;
  // Only an empty folder can be removed.
  for (const fs::path& folder : created_) rmdir(folder.c_str());
}

std::vector<Option> OutputFolder::options(std::vector<Option> others) {
  others.insert(
      others.begin(),
      {{"-o,--output", &path_, "The folder for the results; by default a new one: fit, fit-2, ...", "DIR"},
       {"--overwrite", &overwrite_, "Replace an earlier run's results in that folder"}});
  return others;
}

std::vector<fs::path> OutputFolder::earlier_results(const IsResult& is_result) const {
  std::vector<fs::path> results = results_in(path_, is_result);
  if (std::ranges::any_of(results, is_being_written)) refuse_live_folder(path_);
  if (!results.empty() && !overwrite_) {
    throw FileError(
        fmt::format("{} is from an earlier run. Choose another --output, or add --overwrite to replace it",
                    results.front().string()));
  }
  return results;
}

void OutputFolder::check(const IsResult& is_result, ChainRange chains) {
  if (path_.empty()) return;
  std::error_code error;
  for (fs::path folder = fs::absolute(path_).lexically_normal();
       fs::symlink_status(folder, error).type() == fs::file_type::not_found; folder = folder.parent_path())
    created_.push_back(folder);
  create_folder(path_);
  claim(path_, chains);
  earlier_results(is_result);
}

void OutputFolder::check_apart_from(const fs::path& input) const {
  for (const fs::path& name : {fs::absolute(input), fs::weakly_canonical(input)}) {
    std::error_code absent;
    if (!fs::equivalent(name.parent_path(), path_, absent)) continue;
    throw FileError(
        fmt::format("{} holds {}, which this run reads. Choose another --output", path_, input.string()));
  }
}

fs::path OutputFolder::prepare(const IsResult& is_result) {
  if (holder() != nullptr) return "memory";
  if (path_.empty()) {
    fs::path path = "fit";
    for (int number = 2; !create_folder(path); ++number) path = fmt::format("fit-{}", number);
    claim(path, {});
    return path;
  }
  created_.clear();
  create_folder(path_);
  for (const fs::path& file : earlier_results(is_result)) {
    std::error_code error;
    fs::remove(file, error);
    if (error) throw FileError(fmt::format("cannot replace {}: {}", file.string(), error.message()));
  }
  return path_;
}

ChainPlace OutputFolder::place_chain(const fs::path& folder, std::size_t number) const {
  if (holder() == nullptr) return folder / fmt::format("chain-{}.csv", number);
  return {fmt::format("chain {}", number), holder()->chains.emplace_back(std::make_shared<HeldChain>())};
}

std::optional<fs::path> OutputFolder::latest(const IsResult& is_result) const {
  if (holder() != nullptr) throw std::invalid_argument("--resume needs --output");
  if (!path_.empty()) return fs::is_directory(path_) ? std::optional<fs::path>(path_) : std::nullopt;
  std::vector<fs::path> folders;
  for (const fs::path& path : results_in(".", is_default_name)) {
    if (fs::is_directory(path) && (fs::is_empty(path) || !results_in(path, is_result).empty()))
      folders.push_back(path.filename());
  }
  if (folders.empty()) return std::nullopt;
  return std::ranges::max(folders, {}, [](const fs::path& path) {
    return std::tuple(fs::last_write_time(path), path.native().size(), path);
  });
}

}  // namespace stanc
