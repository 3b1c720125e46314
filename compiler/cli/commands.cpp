// The table of commands. Each has a file of its own, which defines its make function.
#include "cli/command.hpp"

namespace stanc {

std::unique_ptr<Command> make_sample_command();
std::unique_ptr<Command> make_check_command();
std::unique_ptr<Command> make_explain_command();
std::unique_ptr<Command> make_format_command();
std::unique_ptr<Command> make_functions_command();
std::unique_ptr<Command> make_log_prob_command();
std::unique_ptr<Command> make_optimize_command();
std::unique_ptr<Command> make_laplace_command();
std::unique_ptr<Command> make_pathfinder_command();
std::unique_ptr<Command> make_variational_command();
std::unique_ptr<Command> make_generate_quantities_command();
std::unique_ptr<Command> make_predict_command();
std::unique_ptr<Command> make_simulate_command();
std::unique_ptr<Command> make_calibrate_command();
std::unique_ptr<Command> make_summary_command();
std::unique_ptr<Command> make_diagnose_command();
std::unique_ptr<Command> make_report_command();
std::unique_ptr<Command> make_loo_command();
std::unique_ptr<Command> make_compare_command();
std::unique_ptr<Command> make_sensitivity_command();
std::unique_ptr<Command> make_evidence_command();
std::unique_ptr<Command> make_cmdstan_home_command();
std::unique_ptr<Command> make_bridgestan_command();
std::unique_ptr<Command> make_manual_command();
std::unique_ptr<Command> make_completion_command();

std::vector<CommandEntry> commands() {
  std::vector<CommandEntry> table;
  // Running a model.
  table.push_back(
      {"compile-and-sample", "Draw from a posterior and summarise it", make_sample_command, "sample"});
  table.push_back({"optimize", "Find the mode of a program's density", make_optimize_command});
  table.push_back({"laplace", "Draw from the normal approximation at the mode", make_laplace_command});
  table.push_back({"pathfinder", "Draw from an approximation found along the optimiser's paths",
                   make_pathfinder_command});
  table.push_back(
      {"variational", "Draw from the normal that is closest to the posterior", make_variational_command});
  table.push_back({"generate-quantities", "Run a program over an earlier fit's draws, to predict",
                   make_generate_quantities_command});
  table.push_back(
      {"predict", "Draw the outcomes from a fit, for its own data or for new ones", make_predict_command});
  table.push_back({"simulate", "Draw parameters from the prior, and data from those", make_simulate_command});
  table.push_back(
      {"calibrate", "Test the sampler on simulated data; exit with 2 if it fails", make_calibrate_command});

  // Reading its draws.
  table.push_back(
      {"summary", "Print means, quantiles and convergence measures of a fit", make_summary_command});
  table.push_back(
      {"diagnose", "Say whether a fit can be trusted; exit with 2 if not", make_diagnose_command});
  table.push_back({"report", "Write one HTML page of diagnostics and plots", make_report_command});
  table.push_back(
      {"loo", "Estimate how well a fit predicts, by leave-one-out cross-validation", make_loo_command});
  table.push_back(
      {"compare", "Rank fits to the same data by cross-validation or evidence", make_compare_command});
  table.push_back({"sensitivity",
                   "Find parameters that depend on their prior, or whose prior conflicts with the data",
                   make_sensitivity_command});
  table.push_back(
      {"evidence", "Estimate the marginal likelihood, by bridge sampling", make_evidence_command});

  // Working on its source.
  table.push_back(
      {"check", "Find mistakes in programs and their data, without running them", make_check_command});
  table.push_back(
      {"format", "Print or rewrite programs in today's syntax and the standard layout", make_format_command});

  // Looking inside.
  table.push_back(
      {"log-prob", "Evaluate the log density and its gradient at given points", make_log_prob_command});
  table.push_back(
      {"explain", "Show what a model compiles to, and where its time goes", make_explain_command});

  // For other programs.
  table.push_back({"cmdstan-home", "Write a folder that cmdstanr, cmdstanpy and brms take for CmdStan",
                   make_cmdstan_home_command});
  table.push_back({"bridgestan", "Write a model as a shared library with BridgeStan's interface",
                   make_bridgestan_command});

  // Reference.
  table.push_back({"functions", "Print the signatures of built-in functions", make_functions_command});
  table.push_back({"manual", "Print the man page", make_manual_command});
  table.push_back({"completion", "Print the script that completes commands and options in Bash",
                   make_completion_command});

  return table;
}

}  // namespace stanc
