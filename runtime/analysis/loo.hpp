// Leave-one-out cross-validation from one fit (Vehtari, Gelman and Gabry 2017), as the R package loo does it.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/diagnostics.hpp"
#include "io/draws.hpp"

namespace stanc {

class FitFiles;

/// A sum over observations, with its standard error.
struct Total {
  double estimate;
  double se;
};
Total total_of(std::span<const double> pointwise);

/// Each vector has an entry for each observation.
struct Loo {
  std::vector<std::string> columns;
  std::vector<double> elpd;
  /// The observation's share of the effective number of parameters.
  std::vector<double> p;
  std::vector<double> pareto_k;
  std::vector<double> r_eff;
  std::size_t draws = 0;
  /// What judge_fit() found. The estimates of a fit that has not converged mean nothing.
  std::vector<Finding> fit_problems = {};
  bool has_converged = true;
};

/// The name under which `columns` hold pointwise log likelihoods by custom, if they do.
std::optional<std::string> usual_log_likelihood(std::span<const std::string> columns);

/// Each of `columns` is one observation's log likelihood. Throws std::invalid_argument if one is not finite.
Loo leave_one_out(const Draws& draws, std::span<const std::size_t> columns, int threads = 1);
Loo leave_one_out(FitFiles& files, std::span<const std::size_t> columns, int threads = 1);

/// Notes what diagnose() finds that bears on the estimates. `summary` is of the same files.
void judge_fit(FitFiles& files, Summary summary, Loo& loo);

Finding check_pareto_k(const Loo& loo);
/// Whether the estimates can be trusted. It refers to Loo::fit_problems, and does not repeat them.
std::vector<Finding> check_estimates(const Loo& loo);
std::string format_table(const Loo& loo);
std::string format_json(const Loo& loo);

struct ComparedFit {
  std::string name;
  Loo loo;
  /// From the best fit; set by rank_fits().
  Total difference = {};
};

/// Best first. Throws std::invalid_argument if their numbers of observations differ.
std::vector<ComparedFit> rank_fits(std::vector<ComparedFit> fits);
std::string format_table(std::span<const ComparedFit> ranked);
std::string format_json(std::span<const ComparedFit> ranked);

}  // namespace stanc
