// mini-stanc report: one HTML page of diagnostics and plots.
#include "analysis/report/report.hpp"

#include <filesystem>
#include <stdexcept>

#include <fmt/format.h>

#include "cli/fit_loader.hpp"
#include "cli/terminal.hpp"
#include "io/data_set.hpp"

namespace stanc {
namespace {

std::optional<DataSeries> read_series(const DataSet& data, const std::string& name) {
  if (name.empty()) return std::nullopt;
  const DataEntry* entry = data.find(name);
  const Value value = data.read(name, {Kind::Real, entry ? entry->value.shape() : Shape{}});
  DataSeries series{name, {}};
  for (const std::size_t position : first_index_fastest(value.shape()))
    series.values.push_back(value.reals()[position].constant());
  return series;
}

class ReportCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return fit_.options(
        {{"-o,--output", &output_, "The page to write; an earlier report there is replaced", "FILE"},
         variables_option(&report_.variables, "The variables for trace, density and pairs plots"),
         {"--data", &data_paths_, "A file with the data variables below; may be repeated", "FILE"},
         {"--observed", &observed_, "The data variable with the outcomes", "NAME"},
         {"--predictive", &report_.predictive, "The variable that replicates them, for a predictive check",
          "NAME"},
         {"--ribbon", &report_.ribbon, "A vector to draw as a band", "NAME"},
         {"--against", &against_, "The data variable along that band; by default its index", "NAME"},
         log_likelihood_option(&log_likelihood_),
         {"--model", &program_path_, "A program to show at the end", "FILE"}});
  }

  std::vector<std::string> examples() const override {
    return {"report fit --output report.html",
            "report fit --data data.json --observed y --predictive y_rep --ribbon mu --against x"};
  }

  int run() override {
    check_options();
    FitFiles files = fit_.open();
    const DataSet data = DataSet::load(data_paths_);
    report_.title = fmt::format("{}", fmt::join(fit_.paths(), ", "));
    report_.observed = read_series(data, observed_);
    report_.against = read_series(data, against_);
    report_.threads = fit_.threads();
    if (!program_path_.empty()) report_.program = read_file(program_path_);
    if (!log_likelihood_.empty() || usual_log_likelihood(files.columns())) add_loo(files);
    write_file(output_, render_report(files, report_));
    FitLoader::show_warnings(files);
    fmt::print("The report is in {}.\n", output_);
    return 0;
  }

 private:
  void check_options() const {
    if (!report_.predictive.empty() && observed_.empty()) {
      throw std::invalid_argument("--predictive needs --observed, the data variable to compare it with");
    }
    if (report_.ribbon.empty() && !against_.empty()) throw std::invalid_argument("--against needs --ribbon");
    if (!observed_.empty() && report_.predictive.empty() && report_.ribbon.empty()) {
      throw std::invalid_argument("--observed needs --predictive or --ribbon");
    }
    if (std::filesystem::is_regular_file(output_) && !std::filesystem::is_empty(output_) &&
        !is_report(output_)) {
      throw FileError(fmt::format("{} exists and is not a report; choose another --output", output_));
    }
  }

  void add_loo(FitFiles& files) {
    try {
      report_.loo = fit_.cross_validate(files, log_likelihood_);
    } catch (const std::invalid_argument& error) {
      if (!log_likelihood_.empty()) throw;
      print_note(fmt::format("the report leaves out cross-validation: {}", error.what()));
    }
  }

  FitLoader fit_;
  ReportOptions report_;
  std::string output_ = "report.html";
  std::vector<std::string> data_paths_;
  std::string observed_;
  std::string against_;
  std::string log_likelihood_;
  std::string program_path_;
};

}  // namespace

std::unique_ptr<Command> make_report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace stanc
