// mini-stanc report: one HTML page of diagnostics and plots.
#include "analysis/report/report.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <stdexcept>

#include <fmt/format.h>

#include "cli/fit_loader.hpp"
#include "cli/model_checks.hpp"
#include "cli/terminal.hpp"
#include "eval/bound_program.hpp"
#include "io/stan_csv_reader.hpp"
#include "types/checked_program.hpp"

namespace stanc {
namespace {

DataSeries read_series(const DataSet& data, const std::string& name) {
  const DataEntry* entry = data.find(name);
  const Value value = data.read(name, {Kind::Real, entry ? entry->value.shape() : Shape{}});
  DataSeries series{name, {}};
  for (const std::size_t position : first_index_fastest(value.shape()))
    series.values.push_back(value.reals()[position].constant());
  return series;
}

/// The data variable that a grid's name is made from, as x is for x_new, if it has a place for each
/// observation.
std::optional<DataSeries> origin_of_grid(const DataSet& data, const std::string& grid,
                                         const DataSeries& observed) {
  for (const std::string mark :
       {"new", "pred", "predict", "grid", "tilde", "star", "test", "seq", "plot", "rep"}) {
    for (const std::string& affix : {'_' + mark, mark + '_', mark}) {
      // Then the observations are those of the grid.
      if (observed.name.ends_with(affix) || observed.name.starts_with(affix)) return std::nullopt;
      std::string stem;
      if (grid.ends_with(affix)) stem = grid.substr(0, grid.size() - affix.size());
      if (grid.starts_with(affix)) stem = grid.substr(affix.size());
      for (const std::string& name : {stem, stem + "_obs", stem + "_train"}) {
        const DataEntry* entry = name == observed.name ? nullptr : data.find(name);
        if (entry == nullptr || !entry->problem.empty() || entry->value.kind() != Kind::Real) continue;
        if (entry->value.reals().size() == observed.values.size()) return read_series(data, name);
      }
    }
  }
  return std::nullopt;
}

/// The program's file name; or its folder's, where the file is only called "model".
std::string model_name(const std::filesystem::path& program) {
  const std::string folder = program.lexically_normal().parent_path().filename();
  return program.stem() == "model" && !folder.empty() && folder != ".." ? folder : program.stem().string();
}

class ReportCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return fit_.options(model_.options(
        {{"-o,--output", &output_, "The page to write; an earlier report there is replaced", "FILE"},
         variables_option(&report_.variables, "The variables whose plots get the most draws"),
         observed_option(&observed_),
         {"--predictive", &checks_.predictive,
          "A variable that replicates --observed; by default they are drawn from the model block", "NAME"},
         {"--ribbon", &ribbon_, "A vector to draw as a band, with --observed as points", "NAME"},
         {"--against", &against_, "The data variable along that band; by default its index", "NAME"},
         {"--observed-against", &observed_against_,
          "The data variable along the points; for --against x_new, by default x", "NAME"},
         log_likelihood_option(&checks_.log_likelihood)}));
  }

  std::vector<std::string> examples() const override {
    return {"report fit --output report.html", "report fit --observed y --ribbon mu_new --against x_new"};
  }

  int run() override {
    checks_.observed = split_variables(observed_);
    checks_.may_be_other_data = !checks_.predictive.empty() || !ribbon_.empty();
    check_options();
    FitFiles files = fit_.open();
    report_.threads = fit_.threads();
    describe_program(files);
    read_data(files);
    check_report_options(files, report_);
    add_model_checks(model_, files, checks_, report_);
    write_file(output_, render_report(files, report_));
    FitLoader::show_warnings(files);
    for (const std::string& omission : report_.omissions) print_note(omission);
    say("The report is in {}.\n", output_);
    return 0;
  }

 private:
  void check_options() const {
    const std::size_t observed = checks_.observed.size();
    if (!checks_.predictive.empty() && observed != 1)
      throw std::invalid_argument("--predictive needs --observed, the one data variable to compare it with");
    if (ribbon_.empty() && !against_.empty()) throw std::invalid_argument("--against needs --ribbon");
    if (!observed_against_.empty() && (ribbon_.empty() || observed == 0))
      throw std::invalid_argument("--observed-against needs --ribbon and --observed");
    check_place_for_page(output_);
  }

  void describe_program(const FitFiles& files) {
    report_.title = report_.source = fmt::format("{}", fmt::join(fit_.paths(), ", "));
    const auto settings = files.reader(0).settings();
    if (const auto name = settings.find("model"); name != settings.end() && !name->second.empty())
      report_.title = name->second.substr(
          0, name->second.ends_with("_model") ? name->second.rfind('_') : std::string::npos);
    if (const auto path = settings.find("program_file"); path != settings.end())
      report_.title = model_name(path->second);
    if (!model_.given_path().empty()) {
      report_.program = read_file(model_.given_path());
      return;
    }
    try {
      const auto program = model_.program(files);
      for (const SourceFile& file : program->sources->files())
        report_.program += file.included_from.known()
                               ? fmt::format("\n// Included: {}\n{}", file.name, file.text)
                               : file.text;
    } catch (const std::runtime_error&) {
      // Where the program is needed, its loss is reported.
      report_.program.clear();
    }
  }

  void read_data(const FitFiles& files) {
    if (!ribbon_.empty()) report_.ribbon = Ribbon{ribbon_};
    const bool shows_observed = checks_.may_be_other_data && !checks_.observed.empty();
    if (!shows_observed && against_.empty() && !model_.has_data_options()) return;
    DataSet data;
    try {
      data = model_.new_data(files);
    } catch (const FileError& error) {
      if (model_.has_data_options()) throw;
      report_.omissions.push_back(fmt::format("This report leaves out the data: {}.", error.what()));
      return;
    }
    if (shows_observed && !data.contains(checks_.observed.front())) add_transformed(files, data);
    if (!checks_.predictive.empty()) checks_.replicated = read_series(data, checks_.observed.front());
    if (report_.ribbon) place_ribbon(files, data, *report_.ribbon);
  }

  /// What is observed may be transformed data.
  void add_transformed(const FitFiles& files, DataSet& data) {
    const std::string& name = checks_.observed.front();
    const auto program = model_.program_if_known(files);
    if (!program) return;
    for (const checked::Statement& statement : program->block(checked::Origin::TransformedData)) {
      const std::optional<checked::Slot> slot = checked::declared_by(statement);
      if (!slot || program->globals[*slot].name != name) continue;
      const Value& value = model_.load(files).bound().constants()[*slot];
      if (value.shape().rank() > 0 && value.kind() <= Kind::Matrix && value.kind() != Kind::Complex)
        data.add(name, {value.reshaped(Kind::Real, value.shape()), "the transformed data", {}, {}});
    }
  }

  void place_ribbon(const FitFiles& files, const DataSet& data, Ribbon& ribbon) {
    if (!against_.empty()) ribbon.against = read_series(data, against_);
    if (checks_.observed.empty()) return;
    const DataSeries& observed = ribbon.observed.emplace(read_series(data, checks_.observed.front()));
    ribbon.observed_against = observed_against_.empty() ? origin_of_grid(data, against_, observed)
                                                        : read_series(data, observed_against_);
    const std::size_t size = select_columns(files.columns(), std::span(&ribbon_, 1)).size();
    if (ribbon.observed_against || size == observed.values.size()) return;
    report_.omissions.push_back(
        fmt::format("This report leaves out the ribbon's points: {} has {} elements and {} has {}. Name the "
                    "data variable along {} with --observed-against.",
                    ribbon_, size, observed.name, observed.values.size(), observed.name));
  }

  FitLoader fit_;
  FittedModel model_;
  ReportOptions report_;
  ModelCheckOptions checks_;
  std::string output_ = "report.html";
  std::vector<std::string> observed_;
  std::string ribbon_;
  std::string against_;
  std::string observed_against_;
};

}  // namespace

std::unique_ptr<Command> make_report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace stanc
