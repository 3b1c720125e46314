// mini-stanc check: reports the errors and warnings of programs, and of their data.
#include <optional>
#include <stdexcept>

#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/inputs.hpp"
#include "cli/run_options.hpp"
#include "cli/terminal.hpp"
#include "data/imputation.hpp"
#include "data/tables.hpp"
#include "eval/compile.hpp"
#include "eval/diagnosis.hpp"
#include "io/data_set.hpp"
#include "io/draws.hpp"
#include "types/front_end.hpp"

namespace stanc {
namespace {

class Check : public Command {
 public:
  std::vector<Option> options() override {
    return {
        {.names = "MODEL", .target = &paths_, .help = "Stan programs", .required = true},
        {"--data", &data_paths_, "Also check this data: Stan JSON, R dump or CSV; may be repeated", "FILE"},
        set_option(&assignments_),
        impute_option(&imputed_),
        include_path_option(&include_paths_),
        {"--json", &json_, "Write each program's messages to standard output, as one line of JSON"}};
  }

  std::vector<std::string> examples() const override {
    return {"check model.stan", "check model.stan --data data.json", "check --json model.stan"};
  }

  int run() override {
    bool succeeded = true;
    for (const std::string& path : paths_) succeeded &= check(path);
    return succeeded ? 0 : 1;
  }

 private:
  bool check(const std::string& path) {
    auto [sources, diagnostics, program] = check_program(path, include_paths_);
    if (!json_) show(render(diagnostics, *sources));
    const bool has_data = !data_paths_.empty() || !assignments_.empty();
    if (const std::optional<std::string> problem = program && has_data ? try_data(program) : std::nullopt) {
      diagnostics.push_back({Severity::Error, {}, *problem});
      if (!json_) print_error(*problem);
    }
    const bool succeeded = !has_errors(diagnostics);
    if (json_) {
      say("{}", render_json(diagnostics, *sources));
    } else if (succeeded && is_terminal(stderr)) {
      show(path + ": no errors\n");
    }
    return succeeded;
  }

  /// Recording the model also finds the sizes, indices and arguments that this data makes wrong.
  std::optional<std::string> try_data(const std::shared_ptr<const checked::Program>& program) {
    try {
      if (!data_) data_ = load_data(data_paths_, assignments_);
      const auto [complete, data] =
          impute({program, match_tables(*program, *data_).data}, split_variables(imputed_), 0);
      const std::unique_ptr<CompiledModel> model = compile(complete, data);
      // A program without parameters is only ever run for its outputs.
      if (eval::rejects_every_point(model->record(Computation::LogDensity)) && model->dimension() > 0)
        return model->explain_rejection(std::vector<double>(model->dimension()));
      model->record(Computation::Outputs);
      return std::nullopt;
    } catch (const std::runtime_error& error) {
      return error.what();
    }
  }

  std::vector<std::string> paths_;
  std::vector<std::string> data_paths_;
  std::vector<std::string> assignments_;
  std::vector<std::string> include_paths_;
  std::vector<std::string> imputed_;
  bool json_ = false;
  std::optional<DataSet> data_;
};

}  // namespace

std::unique_ptr<Command> make_check_command() { return std::make_unique<Check>(); }

}  // namespace stanc
