// method=optimize, laplace, pathfinder and variational
#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "analysis/approximation_check.hpp"
#include "cli/cmdstan/job.hpp"
#include "cli/model_run.hpp"
#include "cli/terminal.hpp"
#include "graph/errors.hpp"

namespace stanc::cmdstan {
namespace {

OptimiserSettings read_optimiser(const Arguments& arguments, std::string_view iterations) {
  return {arguments.integer(iterations), arguments.integer("history_size"), arguments.real("tol_obj")};
}

/// Stan's codes for the column converged__.
double termination_code(OptimiserStatus status) {
  return status == OptimiserStatus::Converged ? 20 : status == OptimiserStatus::OutOfIterations ? 40 : -1;
}

/// With calculate_lp=0 the model's log density is NaN in the file, as in CmdStan's.
DrawSink sink_of(DrawFile& file, const Arguments& arguments, std::size_t lp_column) {
  return [&file, lp_column, with_lp = arguments.flag("calculate_lp")](Doubles diagnostics, Doubles point) {
    std::vector<double> values(diagnostics.begin(), diagnostics.end());
    if (!with_lp) values[lp_column] = NAN;
    file.write(values, point);
  };
}

void report_quality(DrawFile& file, const Quality& quality) {
  record_quality(file, quality);
  if (quality.rejected > 0) print_warning(describe_rejected_draws(quality));
  const std::array findings = {check_approximation(quality)};
  fmt::print(has_problem(findings) ? stderr : stdout, "{}", format_findings(findings));
}

/// A path whose initial values are bad gets an empty start, unless all are.
std::vector<std::vector<double>> starts_of_paths(Job& job, int paths) {
  if (paths == 1 || job.model().dimension() == 0) return job.starts(paths);
  std::vector<std::vector<double>> starts;
  std::vector<std::pair<int, std::string>> failures;
  for (const InitSettings& init : job.inits(paths)) {
    try {
      starts.push_back(find_starts(job.model(), {init}, job.rng(), print_lines).front());
    } catch (const EvaluationError& error) {
      if (std::ssize(failures) == paths - 1) throw;
      starts.emplace_back();
      failures.emplace_back(starts.size(), error.what());
    }
  }
  for (const auto& [path, reason] : failures)
    print_warning(fmt::format("path {} is left out: {}", path, reason));
  return starts;
}

}  // namespace

int optimize(Job& job) {
  const Arguments& arguments = job.arguments();
  const std::vector<double> start = job.starts(1).front();
  DrawFile file = job.open({"lp__", "converged__"});
  DrawSink each_step;
  if (arguments.flag("save_iterations"))
    each_step = [&](Doubles lp, Doubles point) { file.write(std::array{lp[0], 0.0}, point); };
  const Mode mode = find_mode(job.model(), arguments.flag("jacobian"), start,
                              read_optimiser(arguments, "iter"), job.listener(), each_step);
  file.write(std::array{mode.log_density, termination_code(mode.status)}, mode.point);
  job.close(file);
  fmt::print("The log density is {:.6f} after {} iterations.\n", mode.log_density, mode.iterations);
  // Clients look for these phrases. A limit that the user set is a normal end, as it is for CmdStan.
  if (mode.status == OptimiserStatus::Converged ||
      (mode.status == OptimiserStatus::OutOfIterations && arguments.given("iter"))) {
    const bool converged = mode.status == OptimiserStatus::Converged;
    if (!converged)
      print_warning("the optimiser reached iter before it converged, so this may not be a mode");
    fmt::print("Optimization terminated normally: \n  {}\n",
               converged ? "Convergence detected" : "Maximum number of iterations hit");
    return 0;
  }
  // Not CmdStan's "terminated with error", which cmdstanr counts as a success.
  print_failure((mode.status == OptimiserStatus::Stalled ? "Line search failed: " : "") +
                describe_failure(mode.status, mode.iterations, "iter"));
  return 1;
}

int laplace(Job& job) {
  const Arguments& arguments = job.arguments();
  const bool jacobian = arguments.flag("jacobian");
  const std::vector<double> mode = job.read_points("mode").back();
  DrawFile file = job.open({"log_p__", "log_q__"});
  report_quality(file, stanc::laplace(job.model(), jacobian, mode, arguments.integer("draws"), job.rng(),
                                      sink_of(file, arguments, 0), job.listener()));
  job.close(file);
  return 0;
}

int pathfinder(Job& job) {
  const Arguments& arguments = job.arguments();
  const int paths = arguments.integer("num_paths");
  const PathfinderSettings settings{
      .optimiser = read_optimiser(arguments, "max_lbfgs_iters"),
      .elbo_draws = arguments.integer("num_elbo_draws"),
      .draws_per_path = arguments.integer("num_draws"),
      .draws = arguments.integer("num_psis_draws"),
      .threads = job.threads(),
      .resample = paths > 1 && arguments.flag("psis_resample") && arguments.flag("calculate_lp")};
  check_pathfinder_size(paths, settings, "num_paths times num_draws");
  const std::vector<std::vector<double>> starts = starts_of_paths(job, paths);
  DrawFile file = job.open({"lp_approx__", "lp__", "path__"});
  report_quality(file, stanc::pathfinder(job.model(), starts, settings, job.rng(),
                                         sink_of(file, arguments, 1), job.listener()));
  job.close(file, "Total");
  return 0;
}

int variational(Job& job) {
  const Arguments& arguments = job.arguments();
  VariationalSettings settings{.full_rank = arguments.text("algorithm") == "fullrank",
                               .draws = arguments.integer("output_samples")};
  settings.optimiser.iterations = arguments.integer("iter");
  // CmdStan's values suit a noisy ascent and would spoil ours, so they are taken as the least that the user
  // wants.
  settings.optimiser.tolerance = std::min(settings.optimiser.tolerance, arguments.real("tol_rel_obj"));
  settings.elbo_draws =
      std::max({settings.elbo_draws, arguments.integer("grad_samples"), arguments.integer("elbo_samples")});
  const std::vector<double> start = job.starts(1).front();
  DrawFile file = job.open({"lp__", "log_p__", "log_g__"});
  // cmdstanpy cannot read the file without these lines.
  file.csv().comment("Stepsize adaptation complete.\neta = 1");
  const auto sink = [&](Doubles diagnostics, Doubles point) { file.write(diagnostics, point); };
  const VariationalFit fit =
      stanc::variational(job.model(), start, settings, job.rng(), sink, job.listener());
  fmt::print("The ELBO is {:.2f} after {} iterations.\n", fit.elbo, fit.iterations);
  report_quality(file, fit.quality);
  job.close(file);
  if (fit.status != OptimiserStatus::Converged)
    print_warning("The algorithm may not have converged. " +
                  describe_failure(fit.status, fit.iterations, "iter"));
  return 0;
}

}  // namespace stanc::cmdstan
