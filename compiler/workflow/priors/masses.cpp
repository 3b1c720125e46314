#include "workflow/priors/masses.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "distributions/elementwise.hpp"
#include "distributions/truncation.hpp"

namespace stanc::priors {
namespace {

using enum ConstraintKind;

bool is_same(Real a, Real b) { return a.bits() == b.bits() || (a.is_constant() && b.is(a.constant())); }

bool are_constant(Reals all) {
  return std::ranges::all_of(all, [](Real x) { return x.is_constant(); });
}

bool have_same_law(const Statement& a, const Statement& b) {
  return a.family == b.family && std::ranges::equal(a.arguments, b.arguments, is_same) &&
         is_same(a.truncation.lower, b.truncation.lower) && is_same(a.truncation.upper, b.truncation.upper);
}

const Distribution* scalar_distribution(std::string_view family) {
  const auto all = all_distributions();
  const auto found = std::ranges::find(all, family, &Distribution::name);
  return found != all.end() ? *found : nullptr;
}

/// The point about which a density is symmetric, if there is one.
std::optional<Real> centre_of(const Statement& statement) {
  const std::string& family = statement.family;
  if (family == "std_normal") return 0.0;
  if (family == "student_t") return statement.arguments[1];
  const bool is_symmetric =
      family == "normal" || family == "cauchy" || family == "logistic" || family == "double_exponential";
  return is_symmetric ? std::optional(statement.arguments[0]) : std::nullopt;
}

/// The constraint that is exactly the support of a family of containers.
std::optional<ConstraintKind> support_of(std::string_view family) {
  if (family.starts_with("multi_") || family == "normal_id_glm") return None;
  if (family == "dirichlet") return Simplex;
  if (family == "lkj_corr") return CorrMatrix;
  if (family == "lkj_corr_cholesky") return CholeskyFactorCorr;
  if (family.ends_with("wishart")) return CovMatrix;
  if (family.ends_with("wishart_cholesky")) return CholeskyFactorCov;
  return std::nullopt;
}

/// The chance that independent draws come out in order, above `lower`. With G(k, x) the chance that the first
/// k do so below x, G(k, x) = ∫ G(k - 1, t) dF(k, t), which it sums over a grid of draws from all of them.
std::optional<Real> log_chance_of_order(std::span<const Statement* const> statements, double lower) {
  constexpr int kPointsForEach = 4000;
  constexpr std::size_t kMostElements = 30;
  /// Below this the grid would be too coarse where the chance lies.
  constexpr double kLeastStep = 1e-3;
  if (statements.size() > kMostElements) return std::nullopt;
  Rng rng;
  std::vector<double> grid = {lower, kInfinity};
  for (const Statement* statement : statements) {
    const Distribution* const law = scalar_distribution(statement->family);
    if (law == nullptr || !law->log_tail || law->name == "von_mises" || !are_constant(statement->arguments) ||
        !statement->truncation.is_unbounded())
      return std::nullopt;
    for (int k = 0; k < kPointsForEach; ++k)
      grid.push_back(std::max(lower, law->sample(as_doubles(statement->arguments).data(), rng)));
  }
  std::ranges::sort(grid);
  std::vector<double> chances(grid.size(), 1);
  for (const Statement* statement : statements) {
    const Distribution& law = distribution_named(statement->family);
    std::vector<Real> arguments = statement->arguments;
    arguments.insert(arguments.begin(), 0.0);
    const auto [lowest, highest] = law.variate.support(statement->arguments.data());
    const auto cdf = [&](double x) {
      if (x <= lowest.constant() || x >= highest.constant()) return x <= lowest.constant() ? 0.0 : 1.0;
      arguments[0] = x;
      return evaluate(law, Aspect::Cdf, Reals(arguments)).constant();
    };
    const std::vector<double> earlier = std::exchange(chances, {0.0});
    double below = cdf(grid[0]);
    for (std::size_t k = 1; k < grid.size(); ++k) {
      const double up_to = cdf(grid[k]);
      chances.push_back(chances.back() +
                        (earlier[k - 1] + earlier[k]) / 2 * (up_to - std::exchange(below, up_to)));
    }
    if (!(chances.back() > kLeastStep * earlier.back())) return std::nullopt;
  }
  return std::log(chances.back());
}

/// The coordinates are orthonormal, so all that is missing is the normal density along (1, 1, ...), at 0.
std::optional<Real> log_mass_at_zero_sum(const Statement& statement, int size) {
  if (statement.family == "std_normal") return -kLogSqrtTwoPi;
  if (statement.family != "normal") return std::nullopt;
  const Real location = statement.arguments[0], scale = statement.arguments[1];
  return -kLogSqrtTwoPi - log(scale) - 0.5 * size * square(location / scale);
}

}  // namespace

bool Masses::is_at_most(Real a, Real b) { return is_same(a, b) || ranges_(a).high <= ranges_(b).low; }

Interval Masses::intersection(const Interval& a, const Interval& b) {
  const auto larger = [&](Real x, Real y) {
    return is_at_most(x, y) ? y : is_at_most(y, x) ? x : fmax(x, y);
  };
  const auto smaller = [&](Real x, Real y) {
    return is_at_most(x, y) ? x : is_at_most(y, x) ? y : fmin(x, y);
  };
  return {larger(a.lower, b.lower), smaller(a.upper, b.upper)};
}

std::optional<Real> Masses::of_number(const Statement& statement, const Interval& bounds) {
  const Distribution* const law = scalar_distribution(statement.family);
  if (law == nullptr) return std::nullopt;
  auto [lower, upper] = intersection(bounds, statement.truncation);
  const auto [lowest, highest] = law->variate.support(statement.arguments.data());
  if (law->name == "von_mises") {
    // Its density repeats beyond its support, and any one turn has all of its mass.
    if (std::abs((upper - lower).constant() - 2 * std::numbers::pi) < 1e-4) return 0.0;
    if (!is_at_most(lowest, lower) || !is_at_most(upper, highest)) return std::nullopt;
  }
  const bool is_whole_below = is_at_most(lower, lowest), is_whole_above = is_at_most(highest, upper);
  if (is_whole_below && is_whole_above) return 0.0;
  const std::optional<Real> centre = centre_of(statement);
  if (centre && (is_whole_below || is_whole_above) && is_same(is_whole_below ? upper : lower, *centre))
    return -std::numbers::ln2;

  const Overload* const mass = log_mass_between(law->name);
  if (mass == nullptr) return std::nullopt;
  std::vector<Value> arguments = {is_whole_below ? lowest : lower, is_whole_above ? highest : upper};
  arguments.insert(arguments.end(), statement.arguments.begin(), statement.arguments.end());
  return (*mass->implementation)({arguments, mass->signature.result}).scalar();
}

std::optional<Real> Masses::of_statement(const Statement& statement,
                                         std::span<const ParameterDomain* const> domains) {
  if (domains.front()->constraint == None && scalar_distribution(statement.family) != nullptr)
    return domains.size() == 1 ? of_number(statement, domains.front()->bounds) : std::nullopt;
  const std::optional<ConstraintKind> support = support_of(statement.family);
  const bool fits = std::ranges::all_of(domains, [&](const ParameterDomain* domain) {
    return domain->constraint == support && domain->bounds.is_unbounded();
  });
  return fits && (support == None || domains.size() == 1) ? std::optional<Real>(0.0) : std::nullopt;
}

std::optional<Real> Masses::of_ordered(std::span<const Statement* const> statements, const Interval& bounds) {
  const Statement& first = *statements.front();
  if (!std::ranges::all_of(statements, [&](const Statement* each) { return have_same_law(*each, first); }))
    return log_chance_of_order(statements, bounds.lower.constant());
  // All K! orders are equally likely.
  const auto size = static_cast<double>(statements.size());
  const std::optional<Real> each = of_number(first, bounds);
  return each ? std::optional(size * *each - lgamma(Real(size + 1))) : std::nullopt;
}

std::optional<Real> Masses::of_elements(std::span<const Statement* const> statements,
                                        const ParameterDomain& domain) {
  if (domain.constraint == Ordered || domain.constraint == PositiveOrdered)
    return of_ordered(statements, domain.bounds);
  const Statement& first = *statements.front();
  const bool is_vector = std::ssize(statements) == domain.rows;
  if (domain.constraint != SumToZero || !is_vector || !first.truncation.is_unbounded() ||
      !std::ranges::all_of(statements, [&](const Statement* each) { return have_same_law(*each, first); }))
    return std::nullopt;
  return log_mass_at_zero_sum(first, domain.rows);
}

}  // namespace stanc::priors
