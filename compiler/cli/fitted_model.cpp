#include "cli/fitted_model.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <stdexcept>
#include <unordered_set>

#include <fmt/format.h>

#include "cli/density_check.hpp"
#include "cli/fitted_points.hpp"
#include "cli/inputs.hpp"
#include "cli/run_options.hpp"
#include "cli/terminal.hpp"
#include "data/imputation.hpp"
#include "data/tables.hpp"
#include "graph/errors.hpp"
#include "io/hash.hpp"
#include "runs/chain_head.hpp"
#include "types/front_end.hpp"

namespace stanc {
namespace {

namespace fs = std::filesystem;

/// Where relative paths may start: where the run was, here, or around the fit if it moved with its files.
std::vector<fs::path> starting_folders(const FitFiles& files, const FitOrigin& origin) {
  std::vector<fs::path> folders;
  if (!origin.data.folder.empty()) folders.emplace_back(origin.data.folder);
  for (fs::path folder = fs::absolute(files.paths().front()).lexically_normal(); folder.has_relative_path();)
    folders.push_back(folder = folder.parent_path());
  folders.emplace_back();
  return folders;
}

/// The paths from each starting folder that has all of them.
std::vector<std::vector<std::string>> places_of(const std::vector<std::string>& paths, const FitFiles& files,
                                                const FitOrigin& origin) {
  std::vector<std::vector<std::string>> places;
  for (const fs::path& folder : starting_folders(files, origin)) {
    std::vector<std::string> place;
    std::error_code error;
    for (const std::string& path : paths) {
      if (fs::is_regular_file(folder / path, error))
        place.push_back(fs::absolute(folder / path).lexically_normal());
    }
    if (place.size() == paths.size() && std::ranges::count(places, place) == 0) places.push_back(place);
  }
  return places;
}

std::shared_ptr<const checked::Program> program_of(const FrontEndResult& checked) {
  return require_program(checked, "the fit's program");
}

bool has_hash(const Sources& program, const FitOrigin& origin) {
  return hash_text(hash_of(program)) == origin.program_hash;
}

/// Adds the variables that `data` lacks.
void fill_in(DataSet& data, const DataSet& others) {
  for (const std::string& name : others.names()) {
    if (!data.contains(name)) data.add(name, *others.find(name));
  }
}

void require_parameters(const CompiledModel& model, const FitFiles& files) {
  const std::unordered_set<std::string_view> saved(files.columns().begin(), files.columns().end());
  for (const std::string& column : parameter_columns(model)) {
    if (saved.contains(column)) continue;
    throw std::invalid_argument(
        fmt::format("{} has no draws of {}, but every parameter is needed. If it was fitted with --save, fit "
                    "again and save all of: {}",
                    files.paths().front(), display_name(column), fmt::join(model.parameter_names(), ",")));
  }
}

}  // namespace

std::vector<Option> FittedModel::options(std::vector<Option> others) {
  others.insert(others.end(),
                {{"--model", &path_, "The Stan program; by default the one that the fit remembers", "FILE"},
                 {"--data", &given_.paths, "Data files; by default those of the fit", "FILE"},
                 set_option(&given_.assignments),
                 include_path_option(&include_paths_)});
  return others;
}

std::shared_ptr<const checked::Program> FittedModel::program(const FitFiles& files) const {
  if (!path_.empty()) return program_of(check_program(path_, include_paths_));
  const FitOrigin origin = read_origin(files);
  const std::string& fit = files.paths().front();
  if (!origin.program.empty()) {
    const NamedText& main = origin.program.front();
    const FrontEndResult checked =
        check_text(main.text, main.name, {.included = std::span(origin.program).subspan(1)});
    if (has_hash(*checked.sources, origin)) return program_of(checked);
    throw FileError(fmt::format("the program in the head of {} is damaged. Give it with --model FILE", fit));
  }
  if (origin.program_path.empty())
    throw FileError(fmt::format("{} does not name its program. Give it with --model FILE", fit));
  for (const std::vector<std::string>& place : places_of({origin.program_path}, files, origin)) {
    const FrontEndResult checked = check_program(place.front(), include_paths_);
    if (origin.program_hash.empty() || has_hash(*checked.sources, origin)) return program_of(checked);
  }
  throw FileError(
      fmt::format("the program of {} was {}, which has moved or changed. Give it with --model FILE", fit,
                  origin.program_path));
}

std::shared_ptr<const checked::Program> FittedModel::program_if_known(const FitFiles& files) const try {
  return program(files);
} catch (const FileError&) {
  return nullptr;
}

DataSet FittedModel::find_data(const FitFiles& files, const DataSource& given) {
  const FitOrigin origin = read_origin(files);
  const std::string& fit = files.paths().front();
  const auto is_fitted = [&](const DataSet& data) {
    return origin.data_hash.empty() ||
           hash_text(hash_of(data, origin.legend.irregular_cells())) == origin.data_hash;
  };
  if (const DataSet* held = held_data(files); held != nullptr && given.paths.empty()) {
    DataSet data = load_data({}, given.assignments.empty() ? origin.data.assignments : given.assignments);
    fill_in(data, *held);
    if (is_fitted(data)) return data;
    throw FileError(fmt::format(
        "the data that {} holds are not those that it was fitted to. Give them with --data", fit));
  }
  const std::vector<std::vector<std::string>> places =
      given.paths.empty() ? places_of(origin.data.paths, files, origin) : std::vector(1, given.paths);
  for (const std::vector<std::string>& paths : places) {
    try {
      DataSet data =
          load_data(paths, given.assignments.empty() ? origin.data.assignments : given.assignments);
      fill_in(data, load_data({}, origin.data.assignments));
      if (is_fitted(data)) return data;
    } catch (const FileError&) {
      if (!given.paths.empty() || !given.assignments.empty()) throw;
    }
  }
  const std::string_view advice = origin.data.folder.empty() ? ", and repeat any --set of that run" : "";
  if (!given.paths.empty() || (!given.assignments.empty() && !places.empty())) {
    throw FileError(fmt::format(
        "these data differ from those that {} was fitted to. Give the same with --data{}", fit, advice));
  }
  if (origin.data.paths.empty())
    throw FileError(fmt::format("{} does not say what its data were. Give them with --data or --set", fit));
  throw FileError(
      fmt::format("the data of {} were in {}, and have {}. Give the fitted data with --data FILE{}", fit,
                  fmt::join(origin.data.paths, ", "), places.empty() ? "moved" : "changed", advice));
}

DataSet FittedModel::matched(const FitFiles& files, DataSet data) const {
  const std::shared_ptr<const checked::Program> known = program_if_known(files);
  return known ? match_tables(*known, std::move(data), read_origin(files).legend.codings).data : data;
}

DataSet FittedModel::data(const FitFiles& files) const { return matched(files, find_data(files, given_)); }

DataSet FittedModel::new_data(const FitFiles& files, const std::optional<DataSet>& fitted) const {
  DataSet data = load_data(given_.paths, given_.assignments);
  if (given_.paths.empty()) {
    fill_in(data, fitted ? *fitted : find_data(files, {}));
  } else {
    fill_in(data, load_data({}, read_origin(files).data.assignments));
  }
  return matched(files, std::move(data));
}

const CompiledModel& FittedModel::load(const FitFiles& files) {
  const FitOrigin origin = read_origin(files);
  if (origin.is_borrowed) {
    throw std::invalid_argument(fmt::format(
        "generate-quantities wrote {} from a fit whose program or data may have been others. Give "
        "that fit instead",
        files.paths().front()));
  }
  const std::shared_ptr<const checked::Program> checked = program(files);
  const auto [complete, filled] = impute({checked, data(files)}, origin.legend.imputed, origin.seed);
  model_ = compile(complete, filled, {.seed = origin.seed});
  const bool is_vouched_for = has_hash(*checked->sources, origin) && !origin.data_hash.empty();
  if (is_vouched_for) require_parameters(*model_, files);
  // Transformed data may have drawn from each chain's seed.
  if (is_vouched_for && (!origin.seeds_differ || origin.is_prior_only)) return *model_;
  if (!check_log_density(*model_, files) && !is_vouched_for) {
    print_warning(fmt::format("nothing in {} can confirm that this program and these data gave its draws",
                              files.paths().front()));
  }
  return *model_;
}

PosteriorPoints FittedModel::points(FitFiles& files) const {
  const FittedPoints fitted(files, parameter_columns(*model_));
  PosteriorPoints points{fitted.draws().chains.size(), fitted.draws().common_rows(), model_->dimension()};
  points.values.reserve(points.size() * points.dimension);
  for (std::size_t chain = 0; chain < points.chains; ++chain) {
    fitted.visit(*model_, chain, [&](std::size_t row, Doubles point) {
      if (row >= points.draws_per_chain) return;
      if (!std::ranges::all_of(point, [](double x) { return std::isfinite(x); })) {
        throw EvaluationError(fmt::format("draw {} of chain {} in {} is not finite", row + 1, chain + 1,
                                          files.paths().front()));
      }
      points.values.insert(points.values.end(), point.begin(), point.end());
    });
  }
  return points;
}

Option observed_option(std::vector<std::string>* names) {
  return {"--observed", names, "The data that count as observations; by default all that stand as variates",
          "NAMES"};
}

}  // namespace stanc
