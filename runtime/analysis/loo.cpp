#include "analysis/loo.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include <fmt/format.h>

#include "analysis/columns.hpp"
#include "analysis/convergence.hpp"
#include "analysis/pareto_smoothing.hpp"
#include "io/stan_csv.hpp"
#include "io/text.hpp"

namespace stanc {
namespace {

/// Data that were computed, or written with six digits, still count as the same.
bool is_same_value(double a, double b) {
  return a == b || std::abs(a - b) <= 1e-5 * std::max(std::abs(a), std::abs(b)) + 1e-12;
}

void require_same_observations(const ComparedFit& a, const ComparedFit& b) {
  if (a.loo.size() != b.loo.size()) {
    throw std::invalid_argument(fmt::format(
        "{} has {} and {} has {}, but only fits to the same data can be compared", a.name,
        count_of(a.loo.size(), a.loo.group.empty() ? "observation" : "group"), b.name, b.loo.size()));
  }
  if (a.loo.values.empty() || b.loo.values.empty()) return;
  for (std::size_t n = 0; n < a.loo.size(); ++n) {
    if (std::ranges::equal(a.loo.values[n], b.loo.values[n], is_same_value)) continue;
    const auto describe = [n](const ComparedFit& fit) {
      constexpr std::size_t kMostShown = 6;
      const std::span values(fit.loo.values[n]);
      return fmt::format("in {}, {} is a density of {:g}{}", fit.name, fit.loo.names[n],
                         fmt::join(values.first(std::min(values.size(), kMostShown)), ", "),
                         values.size() > kMostShown ? ", ..." : "");
    };
    throw std::invalid_argument(fmt::format(
        "the fits have different observations: {}, but {}. Only the same data in the same order and on the "
        "same scale can be compared. For a model of log(y), write y ~ lognormal(...), or add the "
        "Jacobian -log(y) to the target. For another scale, give every fit a log_lik for the same one",
        describe(a), describe(b)));
  }
}

}  // namespace

Total total_of(std::span<const double> pointwise) {
  const auto count = static_cast<double>(pointwise.size());
  const double sum = std::accumulate(pointwise.begin(), pointwise.end(), 0.0);
  double squares = 0;
  for (const double value : pointwise) squares += std::pow(value - sum / count, 2);
  return {sum, std::sqrt(count * squares / (count - 1))};
}

std::vector<double> Loo::p() const {
  std::vector<double> shares(size());
  std::ranges::transform(lpd, elpd, shares.begin(), std::minus());
  return shares;
}

bool Loo::is_reliable(std::size_t entry) const {
  return std::isnan(final_pareto_k[entry]) || final_pareto_k[entry] <= reliable_pareto_k(draws);
}

std::vector<std::size_t> Loo::unreliable() const {
  std::vector<std::size_t> entries;
  for (std::size_t n = 0; n < size(); ++n) {
    if (!is_reliable(n)) entries.push_back(n);
  }
  return entries;
}

void Loo::set(std::size_t entry, const HeldOutDensity& density) {
  elpd[entry] = density.elpd;
  mcse[entry] = density.mcse;
  final_pareto_k[entry] = density.pareto_k;
  estimators[entry] = density.estimator;
}

HeldOutDensity weighted_density(std::span<const double> log_likelihood, std::span<const double> log_weights,
                                double efficiency, double pareto_k, Estimator estimator) {
  std::vector<double> terms(log_weights.size());
  std::ranges::transform(log_likelihood, log_weights, terms.begin(), std::plus());
  const double elpd = log_total(terms);
  // The mean m has the variance sum(w^2 (p - m)^2). Its log has that of a lognormal with those moments.
  double relative_variance = 0;
  for (std::size_t k = 0; k < terms.size(); ++k) {
    const double deviation = std::exp(terms[k] - elpd) - std::exp(log_weights[k]);
    relative_variance += deviation * deviation;
  }
  return {elpd, std::sqrt(std::log1p(relative_variance / efficiency)), pareto_k, estimator};
}

HeldOutDensity refitted_density(std::span<const double> log_likelihood, std::size_t chains,
                                Estimator estimator) {
  if (std::ranges::max(log_likelihood) == -INFINITY) return {-INFINITY, NAN, NAN, estimator};
  const std::vector<double> equal(log_likelihood.size(), -std::log(log_likelihood.size()));
  const double efficiency = relative_efficiency(log_likelihood, chains);
  HeldOutDensity density = weighted_density(log_likelihood, equal, efficiency, NAN, estimator);
  // A heavy tail hides most of the error. A likelihood is bounded, so a precise mean has seen its tail's end.
  constexpr double kPrecise = 0.1;
  if (density.mcse < kPrecise) return density;
  std::vector<double> terms(log_likelihood.begin(), log_likelihood.end());
  if (pareto_smooth(terms, efficiency) > reliable_pareto_k(terms.size())) density.mcse = NAN;
  return density;
}

std::optional<std::string> usual_log_likelihood(std::span<const std::string> columns) {
  for (const char* name : {"log_lik", "log_likelihood", "loglik"}) {
    if (std::ranges::count(columns, name, variable_of) > 0) return name;
  }
  return std::nullopt;
}

void append_entries(Loo& loo, const Draws& draws, std::span<const std::size_t> columns, int threads,
                    std::span<double> log_weights) {
  const std::size_t first = loo.size();
  for (const std::size_t column : columns) loo.names.push_back(display_name(draws.columns[column]));
  for (auto* values : {&loo.lpd, &loo.elpd, &loo.mcse, &loo.pareto_k, &loo.final_pareto_k, &loo.r_eff})
    values->resize(loo.size());
  loo.estimators.resize(loo.size());
  loo.draws = draws.common_rows() * draws.chains.size();
  const auto leave_out = [&](std::size_t position, std::span<const double> log_likelihood) {
    const std::size_t n = first + position;
    std::vector<double> weights;
    for (const double value : log_likelihood) {
      if (!std::isfinite(value)) {
        throw std::invalid_argument(fmt::format(
            "{} is {} in some draws, but cross-validation needs finite log likelihoods",
            loo.observed.empty() ? loo.names[n] : "the log likelihood of " + loo.names[n], value));
      }
      weights.push_back(-value);
    }
    loo.lpd[n] = log_total(log_likelihood) - std::log(static_cast<double>(loo.draws));
    loo.r_eff[n] = relative_efficiency(log_likelihood, draws.chains.size());
    loo.pareto_k[n] = pareto_smooth(weights, loo.r_eff[n]);
    loo.set(n, weighted_density(log_likelihood, weights, loo.r_eff[n], loo.pareto_k[n],
                                Estimator::ImportanceSampling));
    if (!log_weights.empty()) std::ranges::copy(weights, &log_weights[position * loo.draws]);
  };
  for_each_column(draws, columns, threads, [&] { return leave_out; });
}

Loo leave_one_out(const Draws& draws, std::span<const std::size_t> columns, int threads) {
  Loo loo;
  append_entries(loo, draws, columns, threads);
  return loo;
}

Loo leave_one_out(FitFiles& files, std::span<const std::size_t> columns, int threads) {
  Loo loo;
  loo.variable = variable_of(files.columns()[columns.front()]);
  for_each_slab(files, columns, [&](const Draws& slab, std::span<const std::size_t> all) {
    append_entries(loo, slab, all, threads);
  });
  return loo;
}

void judge_fit(FitFiles& files, Summary summary, Loo& loo) {
  // Other quantities than the log likelihoods may be NaN, and neither tree depth nor energy shows a bias.
  std::erase_if(summary.variables, [](const VariableSummary& each) { return !std::isfinite(each.mean); });
  const auto divergent = std::ranges::find(files.columns(), "divergent__");
  const std::size_t column = divergent != files.columns().end() ? divergent - files.columns().begin() : 0;
  Draws draws = files.read({&column, 1});
  loo.fit_problems = diagnose(draws, summary);
  std::erase_if(loo.fit_problems, [](const Finding& finding) { return !finding.is_problem; });
  // Chains may agree in spite of divergences, so this leaves only the summary and the settings.
  draws.columns.clear();
  loo.has_converged = !has_problem(diagnose(draws, summary));
}

std::vector<ComparedFit> rank_fits(std::vector<ComparedFit> fits) {
  for (std::size_t k = 0; k < fits.size(); ++k) {
    for (std::size_t earlier = 0; earlier < k; ++earlier) require_same_observations(fits[earlier], fits[k]);
  }
  std::ranges::stable_sort(fits, std::ranges::greater(),
                           [](const ComparedFit& fit) { return total_of(fit.loo.elpd).estimate; });
  for (ComparedFit& fit : fits) {
    std::vector<double> differences(fit.loo.size());
    std::ranges::transform(fit.loo.elpd, fits[0].loo.elpd, differences.begin(), std::minus());
    fit.difference = total_of(differences);
  }
  return fits;
}

}  // namespace stanc
