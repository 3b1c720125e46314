#include "cli/model_loader.hpp"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <stdexcept>

#include <fmt/format.h>

#include "cli/fit_origin.hpp"
#include "cli/inputs.hpp"
#include "cli/run_options.hpp"
#include "cli/terminal.hpp"
#include "data/imputation.hpp"
#include "data/model_legend.hpp"
#include "io/data_formats.hpp"
#include "io/hash.hpp"
#include "runs/sampling.hpp"
#include "types/front_end.hpp"

namespace stanc {

std::vector<Option> ModelLoader::options(std::vector<Option> others) {
  others.insert(
      others.begin(),
      {{.names = "MODEL", .target = &path_, .help = "The Stan program", .required = true},
       {"--data", &data_paths_, "Data as Stan JSON, R dump or a CSV table; may be repeated", "FILE"},
       set_option(&assignments_),
       impute_option(&imputed_),
       include_path_option(&include_paths_),
       {"--seed", &seed_, "The seed of all random numbers"},
       {.names = "--print-limit",
        .target = &print_limit_.most_lines,
        .help = "How many lines of the program's own printing to show; 0 shows all",
        .minimum = 0}});
  return others;
}

std::shared_ptr<const checked::Program> ModelLoader::program(Messages messages) const {
  const FrontEndResult checked = check_program(path_, include_paths_);
  if (checked.program && messages == Messages::Shown) show(render(checked.diagnostics, *checked.sources));
  if (!checked.program && messages == Messages::Hidden) throw std::runtime_error("cannot compile " + path_);
  return require_program(checked, path_);
}

MatchedData ModelLoader::match(const checked::Program& program, DataSet data, Messages messages) const {
  MatchedData matched = match_tables(program, std::move(data));
  for (const Coding& coding : matched.codings) {
    if (messages == Messages::Hidden) break;
    print_note("the coding of " + describe(coding));
    if (const auto twins = find_lookalikes(coding)) {
      print_warning(
          fmt::format("{} and {} look alike, but are two levels of {}. If they are one, spell them the same",
                      excerpt(twins->first), excerpt(twins->second), coding.variable));
    }
  }
  return matched;
}

DataSet ModelLoader::data(const checked::Program& program) const {
  if (!imputed_.empty())
    throw std::invalid_argument("this command makes its own outcomes, and does not take --impute");
  return match(program, load_data(data_paths_, assignments_), Messages::Shown).data;
}

std::unique_ptr<CompiledModel> ModelLoader::load(const TapeOptions& tape, Messages messages,
                                                 ModelOrigin* origin) {
  const std::shared_ptr<const checked::Program> checked = program(messages);
  sources_ = checked->sources;
  const DataSet given = load_data(data_paths_, assignments_);
  MatchedData matched = match(*checked, given, messages);
  const std::vector<std::string> imputed = split_variables(imputed_);
  const auto [complete, data] = impute({checked, std::move(matched.data)}, imputed, seed());
  CompileOptions options{.seed = seed(), .tape = tape};
  if (messages == Messages::Shown) {
    options.print = [this](std::string_view lines) { print(lines); };
    std::ranges::for_each(describe_imputations(*complete), print_note);
  }
  std::unique_ptr<CompiledModel> model = compile(complete, data, options);
  legend_ = legend_of(*model, std::move(matched.codings));
  legend_.imputed = imputed;
  if (origin != nullptr)
    *origin = {.program_hash = hash_of(*sources_), .data_hash = hash_of(given, legend_.irregular_cells())};
  return model;
}

std::vector<std::pair<std::string, std::string>> ModelLoader::description(
    std::span<const std::string> saved) const {
  std::vector<std::pair<std::string, std::string>> settings = {
      {"model", std::filesystem::path(path_).stem().string() + "_model"}, {"program_file", path_}};
  if (!data_paths_.empty())
    settings.emplace_back("data_file", fmt::format("{}", fmt::join(data_paths_, ", ")));
  std::error_code removed;
  const DataSource data{data_paths_, assignments_, std::filesystem::current_path(removed)};
  std::ranges::move(remember(*sources_, data, saved), std::back_inserter(settings));
  settings.append_range(legend_.settings());
  return settings;
}

std::uint32_t ModelLoader::seed() {
  if (!seed_) seed_ = random_seed();
  return *seed_;
}

void ModelLoader::print(std::string_view lines) {
  const std::lock_guard lock(print_mutex_);
  if (print_limit_.is_passed) return;
  const Caller::Scope scope(caller_);
  show(print_limit_.admit(lines));
  if (!print_limit_.is_passed) return;
  print_note(
      fmt::format("the program has printed {} lines, and the rest is hidden; --print-limit 0 shows all",
                  print_limit_.most_lines));
}

}  // namespace stanc
