#include "cli/cross_validator.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>
#include <stdexcept>

#include <fmt/format.h>

#include "cli/caller.hpp"
#include "cli/fit_loader.hpp"
#include "cli/progress.hpp"
#include "cli/terminal.hpp"
#include "io/text.hpp"
#include "workflow/observed_values.hpp"
#include "workflow/written_likelihood.hpp"

namespace stanc {
namespace {

/// Gives each draw's terms, in the order of the draws.
void for_each_row(const Pointwise& pointwise, const CrossValidationSettings& settings,
                  const std::function<void(std::size_t draw, Doubles terms)>& visit) {
  const Tape tape = pointwise.tape(pointwise.all());
  Workspace workspace(tape);
  std::vector<double> row(pointwise.size());
  const PosteriorPoints& points = pointwise.points();
  for (std::size_t draw = 0; draw < points.size(); ++draw) {
    if (!workspace.forward(points[draw], row)) std::ranges::fill(row, NAN);
    visit(draw, row);
    settings.progress("Writing draws", draw + 1, points.size());
  }
}

/// A row for each draw, and a column for each entry. It holds one row at a time.
void write_matrix(const std::string& path, const Pointwise& pointwise,
                  const CrossValidationSettings& settings) {
  File file(path, "wx");
  try {
    std::vector<std::string> names;
    for (const std::size_t entry : pointwise.all()) names.push_back(csv_text(pointwise.name(entry)));
    file.write(fmt::format("{}\n", fmt::join(names, ",")));
    for_each_row(pointwise, settings,
                 [&](std::size_t, Doubles terms) { file.write(fmt::format("{}\n", fmt::join(terms, ","))); });
    file.close();
  } catch (...) {
    std::filesystem::remove(path);
    throw;
  }
}

/// "y.2.1" for "y[2,1]". Entries that are not all single elements are numbered, as those of `variable`.
std::vector<std::string> column_names(const Pointwise& pointwise, std::string_view variable) {
  std::vector<std::string> columns;
  for (const std::size_t entry : pointwise.all()) {
    std::string column = pointwise.name(entry);
    std::erase(column, ']');
    std::ranges::replace_if(
        column, [](char c) { return c == '[' || c == ','; }, '.');
    const bool is_element =
        display_name(column) == pointwise.name(entry) && std::ranges::all_of(column, [](unsigned char c) {
          return std::isalnum(c) != 0 || c == '_' || c == '.';
        });
    if (is_element) columns.push_back(std::move(column));
  }
  if (std::set(std::from_range, columns).size() == pointwise.size()) return columns;
  columns.clear();
  while (columns.size() < pointwise.size())
    columns.push_back(fmt::format("{}.{}", variable, columns.size() + 1));
  return columns;
}

void hold_matrix(Caller& caller, std::string_view variable, const Pointwise& pointwise,
                 const CrossValidationSettings& settings) {
  const std::vector<std::string> columns = column_names(pointwise, variable);
  const std::size_t draws = pointwise.points().draws_per_chain;
  for_each_row(pointwise, settings, [&](std::size_t draw, Doubles terms) {
    if (draw % draws == 0)
      caller.chains.emplace_back(std::make_shared<HeldChain>(columns))
          ->chain.values.reserve(draws * terms.size());
    caller.chains.back()->chain.values.append_range(terms);
  });
}

}  // namespace

struct CrossValidator::Derivation {
  Derivation(CrossValidator& owner, FitFiles& files)
      : factors(factors::find_factors(owner.model_.load(files),
                                      {.observed = split_variables(owner.observed_), .joins_sites = true})),
        points(owner.model_.points(files)),
        pointwise(factors, points, owner.grouping(files)) {}

  factors::Factors factors;
  PosteriorPoints points;
  Pointwise pointwise;
};

std::vector<Option> CrossValidator::options(std::vector<Option> others) {
  std::vector<Option> own = {
      log_likelihood_option(&variable_),
      observed_option(&observed_),
      {"--refit", &refits_, "Sample again without each observation whose Pareto k stays high"},
      {"--no-moment-match", &never_matches_, "Do not mend a high Pareto k by moment matching"},
      {"--moment-match", &matches_, "Use moment matching even if it will take minutes"},
      {.names = "--kfold",
       .target = &folds_,
       .help = "Deal the observations into K folds, and sample again without each",
       .value_name = "K",
       .minimum = 2},
      {"--group", &group_, "Leave out whole groups, by a data array with each observation's group", "NAME"},
      {"--seed", &seed_, "For the folds and the refits; by default 1"}};
  std::ranges::move(others, std::back_inserter(own));
  return model_.options(std::move(own));
}

Loo CrossValidator::run(FitFiles& files, int threads, const std::string& matrix_path) {
  check_options(!matrix_path.empty());
  require_posterior(files, "cross-validation");
  JobProgress progress;
  CrossValidationSettings chosen = settings(files, threads);
  chosen.progress = std::ref(progress);
  const bool needs_factors = !observed_.empty() || folds_ || !group_.empty() || !matrix_path.empty();
  const std::vector<std::size_t> columns = written_columns(files);
  Loo loo;
  if (!variable_.empty() || (!columns.empty() && !needs_factors)) {
    loo = leave_one_out(files, columns, threads);
    mend_written(files, loo, chosen);
  } else {
    if (!columns.empty() && observed_.empty()) {
      print_note(fmt::format("these options use the terms of the model block, and not {}",
                             variable_of(files.columns()[columns.front()])));
    }
    loo = derive(files, chosen, matrix_path);
  }
  judge_fit(files, summarise(files, select_columns(files.columns(), {}), {{}, threads}), loo);
  return loo;
}

void CrossValidator::check_options(bool writes_matrix) const {
  if (matches_ && never_matches_)
    throw std::invalid_argument("give either --moment-match or --no-moment-match");
  if (folds_ && (refits_ || matches_))
    throw std::invalid_argument(
        "--kfold refits for every fold, so it takes neither --refit nor --moment-match");
  if (!variable_.empty() && (folds_ || !group_.empty() || writes_matrix)) {
    throw std::invalid_argument(
        "--kfold, --group and --pointwise use the terms of the model block, and cannot take --log-lik");
  }
}

CrossValidationSettings CrossValidator::settings(FitFiles& files, int threads) const {
  CrossValidationSettings settings{.refits = refits_, .threads = threads};
  if (matches_ || never_matches_) settings.matching = matches_ ? Matching::Always : Matching::Never;
  if (refits_ || folds_) {
    const std::size_t first = 0;
    settings.refit = RefitSettings::like(files.read({&first, 1}).chains.front(), seed_.value_or(1));
  }
  return settings;
}

std::vector<std::size_t> CrossValidator::written_columns(const FitFiles& files) const {
  return written_log_likelihood(files.columns(), variable_);
}

Grouping CrossValidator::grouping(const FitFiles& files) const {
  if (group_.empty()) return {};
  const DataSet data = model_.data(files);
  const DataEntry* entry = data.find(group_);
  if (entry == nullptr) {
    throw std::invalid_argument(
        fmt::format("--group names {}, but the data have only {}", group_, fmt::join(data.names(), ", ")));
  }
  if (entry->problem.empty() && entry->value.shape().rank() != 1)
    throw std::invalid_argument(
        fmt::format("--group needs an array with one index, and {} is not one", group_));
  const Value labels = !entry->labels.empty() && !entry->has_gaps
                           ? entry->value
                           : data.read(group_, {Kind::Int, entry->value.shape()});
  const Doubles numbers = as_doubles(labels.reals());
  return {group_, {numbers.begin(), numbers.end()}, entry->labels};
}

Loo CrossValidator::derive(FitFiles& files, const CrossValidationSettings& settings,
                           const std::string& matrix_path) {
  const Derivation derived(*this, files);
  if (observed_.empty() && group_.empty() && derived.factors.observed.size() > 1 &&
      std::ranges::all_of(derived.factors.observations,
                          [](const auto& each) { return each.elements.size() == 1; }))
    print_note(
        "several variables are observed, and each element is left out alone; --observed chooses among them");
  if (Caller* caller = Caller::current(); !matrix_path.empty()) {
    caller != nullptr ? hold_matrix(*caller, matrix_path, derived.pointwise, settings)
                      : write_matrix(matrix_path, derived.pointwise, settings);
  }
  return folds_ ? cross_validate_in_folds(derived.pointwise, *folds_, settings)
                : cross_validate(derived.pointwise, settings);
}

void CrossValidator::mend_written(FitFiles& files, Loo& loo, const CrossValidationSettings& settings) {
  const std::vector<std::size_t> unreliable = loo.unreliable();
  if (unreliable.empty() || (never_matches_ && !refits_)) return;
  std::optional<Derivation> derived;
  try {
    derived.emplace(*this, files);
  } catch (const std::exception& error) {
    // The estimates stand without the model, unless the user has asked for it.
    if (refits_ || matches_ || !observed_.empty()) throw;
    loo.remedy =
        fmt::format("Moment matching and refits need the terms of the model block, but: {}", error.what());
    return;
  }
  const std::vector<Counterpart> counterparts =
      find_counterparts(files, written_columns(files), unreliable, derived->pointwise);
  mend(loo, counterparts, derived->pointwise, settings);
  if (counterparts.size() == unreliable.size()) return;
  loo.remedy = fmt::format(
      "Moment matching and refits cannot help with {} of them, whose {} is not a term of the model block for "
      "{}. Check that it matches the likelihood, or use those terms with --observed.",
      unreliable.size() - counterparts.size(), loo.variable, derived->factors.describe_observed());
}

void CrossValidator::identify_observations(FitFiles& files, Loo& loo) {
  try {
    const Derivation derived(*this, files);
    if (are_derived_terms(files, written_columns(files), derived.pointwise))
      loo.values = observed_values(derived.pointwise);
  } catch (const std::exception&) {
    // Without the program, the data or the factors, the observations stay unknown.
    loo.values.clear();
  }
}

void warn_of_fit(const Loo& loo, std::string_view name) {
  if (loo.fit_problems.empty()) return;
  std::string text = fmt::format("{} {}.", name, loo.has_converged ? "may be biased" : "has not converged");
  for (const Finding& finding : loo.fit_problems) text += ' ' + finding.observation;
  print_warning(text + " mini-stanc diagnose gives advice.");
}

void warn_of_estimates(const Loo& loo, std::string_view name, std::string_view consequence) {
  for (const Finding& finding : estimate_problems(loo))
    print_warning(fmt::format("{}: {} {}", name, finding.observation,
                              consequence.empty() ? finding.advice : consequence));
}

}  // namespace stanc
