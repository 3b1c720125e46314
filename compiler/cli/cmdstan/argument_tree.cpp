// CmdStan's arguments: those that we honour, with our defaults, and those that we refuse, with the reason.
#include <fmt/core.h>

#include "cli/cmdstan/arguments.hpp"
#include "inference/approximate/approximate.hpp"
#include "runs/sampling.hpp"

namespace stanc::cmdstan {
namespace {

using Form = Argument::Form;
using List = std::vector<Argument>;

constexpr int kMostChains = 10'000;

Argument group(std::string_view name, List children = {}) {
  return {.name = name, .children = std::move(children)};
}

/// The first is the default.
Argument choice(std::string_view name, List groups) {
  return {.name = name,
          .form = Form::Choice,
          .preset = std::string(groups.front().name),
          .children = std::move(groups)};
}

Argument text(std::string_view name, std::string preset = "") {
  return {name, Form::Text, std::move(preset)};
}
Argument flag(std::string_view name, bool preset) { return {name, Form::Flag, preset ? "1" : "0"}; }

Argument number(std::string_view name, Form form, double preset, double minimum = 0, double maximum = 1e9) {
  return {name, form, fmt::format("{}", preset), minimum, maximum};
}
Argument integer(std::string_view name, double preset, double minimum = 1, double maximum = 1e9) {
  return number(name, Form::Integer, preset, minimum, maximum);
}
Argument positive(std::string_view name, double preset) { return number(name, Form::Positive, preset); }

Argument refused(Argument argument, std::string_view reason) {
  argument.refusal = reason;
  return argument;
}

Argument sample() {
  const SamplerSettings defaults;
  const WindowSettings windows;
  const Argument nuts = group("nuts", {integer("max_depth", defaults.max_depth, 1, Nuts::kDepthLimit)});
  const Argument hmc =
      group("hmc", {choice("engine", {nuts, refused(group("static"), "its sampler is NUTS")}),
                    choice("metric", {group("auto"), group("diag_e"), group("dense_e"), group("unit_e")}),
                    text("metric_file"), positive("stepsize", defaults.initial_step_size),
                    number("stepsize_jitter", Form::Real, 0, 0, 1)});
  const Argument adapt = group(
      "adapt", {flag("engaged", true), number("delta", Form::Fraction, SamplerSettings::kDefaultAcceptance),
                positive("gamma", windows.gamma), positive("kappa", windows.kappa),
                positive("t0", windows.t0), integer("init_buffer", windows.init_buffer, 0, 1e8),
                integer("term_buffer", windows.term_buffer, 0, 1e8),
                integer("window", windows.window, 1, 1e8), flag("save_metric", false)});
  return group("sample",
               {integer("num_samples", defaults.draws, 0), integer("num_warmup", defaults.warmup, 0),
                flag("save_warmup", false), integer("thin", 1), adapt,
                choice("algorithm", {hmc, group("fixed_param")}), integer("num_chains", 1, 1, kMostChains)});
}

List lbfgs(const OptimiserSettings& defaults) {
  constexpr std::string_view kOneTest = "its one test of convergence is tol_obj";
  return {refused(positive("init_alpha", 0.001), "its line search chooses the first step"),
          number("tol_obj", Form::Real, defaults.tolerance),
          refused(number("tol_rel_obj", Form::Real, 1e4, 0, 1e300), kOneTest),
          refused(number("tol_grad", Form::Real, 1e-8), kOneTest),
          refused(number("tol_rel_grad", Form::Real, 1e7, 0, 1e300), kOneTest),
          refused(number("tol_param", Form::Real, 1e-8), kOneTest),
          integer("history_size", defaults.history)};
}

Argument optimize() {
  const OptimiserSettings defaults;
  constexpr std::string_view kOneOptimiser = "its optimiser is lbfgs";
  return group(
      "optimize",
      {choice("algorithm", {group("lbfgs", lbfgs(defaults)), refused(group("bfgs"), kOneOptimiser),
                            refused(group("newton"), kOneOptimiser)}),
       flag("jacobian", false), integer("iter", defaults.iterations), flag("save_iterations", false)});
}

Argument variational() {
  const VariationalSettings defaults;
  constexpr std::string_view kNoStepSize =
      "it maximises the ELBO of fixed draws by L-BFGS, which has no step size to set or tune";
  return group(
      "variational",
      {choice("algorithm", {group("meanfield"), group("fullrank")}),
       integer("iter", defaults.optimiser.iterations), integer("grad_samples", defaults.elbo_draws, 1, 1e5),
       integer("elbo_samples", defaults.elbo_draws, 1, 1e5), refused(positive("eta", 1), kNoStepSize),
       group("adapt",
             {refused(flag("engaged", true), kNoStepSize), refused(integer("iter", 50), kNoStepSize)}),
       positive("tol_rel_obj", defaults.optimiser.tolerance),
       refused(integer("eval_elbo", 100), "it evaluates the ELBO at every step"),
       integer("output_samples", defaults.draws)});
}

Argument pathfinder() {
  const PathfinderSettings defaults;
  List arguments = lbfgs(defaults.optimiser);
  arguments.insert(
      arguments.end(),
      {integer("num_psis_draws", defaults.draws), integer("num_paths", 4, 1, kMostChains),
       refused(flag("save_single_paths", false),
               "it writes one file; psis_resample=0 puts every path's draws there"),
       flag("psis_resample", true), flag("calculate_lp", true),
       integer("max_lbfgs_iters", defaults.optimiser.iterations),
       integer("num_draws", defaults.draws_per_path), integer("num_elbo_draws", defaults.elbo_draws)});
  return group("pathfinder", std::move(arguments));
}

Argument build_tree() {
  const Argument method = choice(
      "method",
      {sample(), optimize(), variational(), pathfinder(),
       group("laplace",
             {text("mode"), flag("jacobian", true), integer("draws", 1000), flag("calculate_lp", true)}),
       group("generate_quantities", {text("fitted_params"), integer("num_chains", 1, 1, kMostChains)}),
       group("log_prob", {text("unconstrained_params"), text("constrained_params"), flag("jacobian", true)}),
       group("diagnose",
             {choice("test", {group("gradient", {positive("epsilon", 1e-6), positive("error", 1e-6)})})})});
  const Argument output = group(
      "output",
      {text("file", "output.csv"),
       refused(text("diagnostic_file"), "it does not record momenta, gradients or the optimiser's state"),
       integer("refresh", 100, 0), integer("sig_figs", StanCsvWriter::kDefaultDigits, -1, 18),
       // cmdstanr sends it unasked, and copes with a file that never appears.
       text("profile_file"), flag("save_cmdstan_config", false)});
  // Its default depends on the method and the environment.
  const Argument threads = {"num_threads", Form::Integer, "", -1};
  return group("", {method, integer("id", 1, 0), group("data", {text("file")}), text("init", "2"),
                    group("random", {integer("seed", -1, -1, UINT32_MAX)}), output, threads,
                    refused(group("opencl"), "it runs on the processor alone")});
}

}  // namespace

const Argument& argument_tree() {
  static const Argument tree = build_tree();
  return tree;
}

}  // namespace stanc::cmdstan
