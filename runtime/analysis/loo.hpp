// Cross-validation from one fit (Vehtari, Gelman and Gabry 2017), as the R package loo does it.
#pragma once

#include <cstddef>
#include <cstdint>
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

enum class Estimator : std::uint8_t { ImportanceSampling, MomentMatching, Refit, UnconvergedRefit };

/// The log predictive density of something that was left out.
struct HeldOutDensity {
  double elpd;
  /// Its Monte Carlo standard error.
  double mcse;
  /// Of the importance ratios behind it. A refit has none, and NaN.
  double pareto_k;
  Estimator estimator;
};

/// Each vector has an entry for each observation, or for each group of them.
struct Loo {
  std::vector<std::string> names;
  /// The log predictive density under the whole fit.
  std::vector<double> lpd = {};
  std::vector<double> elpd = {};
  std::vector<double> mcse = {};
  /// Of the ratios from the fit's own draws. It measures influence.
  std::vector<double> pareto_k = {};
  /// As HeldOutDensity::pareto_k.
  std::vector<double> final_pareto_k = {};
  std::vector<double> r_eff = {};
  std::vector<Estimator> estimators = {};
  /// For K-fold cross-validation, from 1. Otherwise empty.
  std::vector<int> folds = {};
  /// The data whose density each entry is. Empty if that is unknown.
  std::vector<std::vector<double>> values = {};

  std::size_t draws = 0;
  /// The variable that holds the log likelihoods, or empty if they are derived from the model block.
  std::string variable = {};
  /// For derived ones, such as "y (100), z (20)".
  std::string observed = {};
  /// The data variable that makes the groups, if any.
  std::string group = {};

  /// What judge_fit() found. The estimates of a fit that has not converged mean nothing.
  std::vector<Finding> fit_problems = {};
  bool has_converged = true;
  std::vector<Finding> refit_problems = {};
  /// What could still be done about a high Pareto k, or why nothing can.
  std::string remedy = {};

  std::size_t size() const { return names.size(); }
  /// Each one's share of the effective number of parameters.
  std::vector<double> p() const;
  /// False if its final_pareto_k is too high.
  bool is_reliable(std::size_t entry) const;
  std::vector<std::size_t> unreliable() const;
  void set(std::size_t entry, const HeldOutDensity& density);
};

/// From normalised log weights, with the draws' ESS over their number.
HeldOutDensity weighted_density(std::span<const double> log_likelihood, std::span<const double> log_weights,
                                double efficiency, double pareto_k, Estimator estimator);
/// The mean over the chains of a fit that has not seen the observation. Its error is NaN if so few draws
/// predict the observation that it cannot be told.
HeldOutDensity refitted_density(std::span<const double> log_likelihood, std::size_t chains,
                                Estimator estimator);

/// The name under which `columns` hold pointwise log likelihoods by custom, if they do.
std::optional<std::string> usual_log_likelihood(std::span<const std::string> columns);

/// Adds an entry for each of `columns`, which hold log likelihoods. Unless `log_weights` is empty, it
/// receives the normalised weights of the draws, column after column. Throws std::invalid_argument if a log
/// likelihood is not finite.
void append_entries(Loo& loo, const Draws& draws, std::span<const std::size_t> columns, int threads,
                    std::span<double> log_weights = {});
Loo leave_one_out(const Draws& draws, std::span<const std::size_t> columns, int threads = 1);
Loo leave_one_out(FitFiles& files, std::span<const std::size_t> columns, int threads = 1);

/// Notes what diagnose() finds that bears on the estimates. `summary` is of the same files.
void judge_fit(FitFiles& files, Summary summary, Loo& loo);

Finding check_pareto_k(const Loo& loo);
/// The problems of the estimates themselves, whatever the state of the fit.
std::vector<Finding> estimate_problems(const Loo& loo);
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

/// Best first. Throws std::invalid_argument if their observations differ, as far as those are known.
std::vector<ComparedFit> rank_fits(std::vector<ComparedFit> fits);
std::string format_table(std::span<const ComparedFit> ranked);
std::string format_json(std::span<const ComparedFit> ranked);

}  // namespace stanc
