// mini-stanc summary: the posterior of chosen variables, as a table, CSV or JSON.
#include "analysis/summary.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include <fmt/core.h>

#include "cli/fit_loader.hpp"
#include "cli/fitted_model.hpp"
#include "cli/terminal.hpp"
#include "io/numbers.hpp"
#include "workflow/draw_expression.hpp"

namespace stanc {
namespace {

constexpr std::size_t kTableRows = 100;

std::vector<double> parse_probabilities(const std::string& list) {
  std::vector<double> probabilities;
  for (const std::string& item : split_variables(std::span(&list, 1))) {
    const bool is_percentage = item.ends_with('%');
    const double number = parse_number(item.substr(0, item.size() - is_percentage)).value_or(-1);
    const double probability = is_percentage ? number / 100 : number;
    if (!(probability >= 0 && probability <= 1)) {
      throw std::invalid_argument(
          fmt::format("--quantiles takes a list such as 0.05,0.95 or 5%,95%, but has '{}'", item));
    }
    if (std::ranges::count(probabilities, probability) == 0) probabilities.push_back(probability);
  }
  return probabilities;
}

class SummaryCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return fit_.options(
        model_.options({variables_option(&variables_, "The variables or elements to show"),
                        {"--expr", &expressions_,
                         "A Stan expression of the draws, to show too; may be repeated", "EXPRESSION"},
                        {"--quantiles", &quantiles_, "Probabilities or percentages", "LIST"},
                        {.names = "--format",
                         .target = &format_,
                         .help = "CSV and JSON have every row, in full precision",
                         .choices = {"table", "csv", "json"}},
                        {"--all", &all_, "Do not cut a long table short"}}));
  }

  std::vector<std::string> examples() const override {
    return {"summary fit", "summary fit --vars 'mu,theta[1]' --quantiles 5%,50%,95%",
            "summary fit --vars 'theta[2:5],L[,1]' --expr 'theta[1] - theta[2]'",
            "summary output_*.csv --format csv"};
  }

  int run() override {
    const SummaryOptions options{parse_probabilities(quantiles_), fit_.threads()};
    FitFiles files = fit_.open();
    const std::vector<std::size_t> chosen = variables_.empty() && !expressions_.empty()
                                                ? std::vector<std::size_t>()
                                                : select_columns(files.columns(), variables_);
    const bool whole = all_ || !variables_.empty() || format_ != "table";
    const std::vector<std::size_t> shown = abridge(files.columns(), chosen, whole ? 0 : kTableRows);
    Summary summary = summarise(files, shown, options);
    if (!expressions_.empty()) add_expressions(files, options, summary);
    FitLoader::show_warnings(files);
    say_result(
        format_ == "json", [&] { return format_json(summary); },
        [&] { return format_ == "csv" ? format_csv(summary) : format_table(summary); });
    if (shown.size() < chosen.size()) {
      say("... and {} more; choose rows with --vars, or add --all.\n", chosen.size() - shown.size());
    }
    return 0;
  }

 private:
  void add_expressions(FitFiles& files, const SummaryOptions& options, Summary& summary) const {
    const std::shared_ptr<const checked::Program> program = model_.program_if_known(files);
    const ExpressionScope scope{program.get(), [&] { return model_.data(files); },
                                split_variables(read_origin(files).saved)};
    for (const std::string& text : expressions_) {
      const Draws draws = evaluate_at_draws(text, files, scope, options.threads);
      const auto is_same = [&](const VariableSummary& row) {
        return display_name(row.column) == draws.columns[0];
      };
      if (std::ranges::any_of(summary.variables, is_same)) continue;
      std::vector<std::size_t> all(draws.columns.size());
      std::iota(all.begin(), all.end(), 0);
      Summary rows = summarise(draws, all, options);
      rows.variables.insert(rows.variables.begin(), summary.variables.begin(), summary.variables.end());
      summary = std::move(rows);
    }
  }

  FitLoader fit_;
  FittedModel model_;
  std::vector<std::string> expressions_;
  std::vector<std::string> variables_;
  std::string quantiles_ = "2.5%,25%,50%,75%,97.5%";
  std::string format_ = "table";
  bool all_ = false;
};

}  // namespace

std::unique_ptr<Command> make_summary_command() { return std::make_unique<SummaryCommand>(); }

}  // namespace stanc
