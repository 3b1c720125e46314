// A prior is taken for proper if each parameter that is not confined has a distribution of its own. Those
// that have only a formula must also lose their density along each coordinate, and when all their elements
// shift.
#include "workflow/prior_model.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "factors/weighted.hpp"
#include "graph/subgraph.hpp"
#include "inference/initialisation.hpp"
#include "workflow/declared_parameters.hpp"

namespace stanc {
namespace {

using factors::Factor;
using factors::Factors;

bool is_confined(const DeclaredParameter& parameter, std::size_t element) {
  using enum ConstraintKind;
  constexpr std::array kCompact = {Simplex,    UnitVector,       CholeskyFactorCorr,
                                   CorrMatrix, ColumnStochastic, RowStochastic};
  return std::ranges::count(kCompact, parameter.constraint) > 0 ||
         (!std::isinf(parameter.lowest(element)) && !std::isinf(parameter.highest(element)));
}

/// Which elements of the parameters the terms of the prior account for.
class Coverage {
 public:
  Coverage(const Factors& factors, std::span<const DeclaredParameter> parameters)
      : trace_(factors.trace), is_parameter_(trace_.graph().size()), has_distribution_(is_parameter_) {
    for (const DeclaredParameter& parameter : parameters) {
      std::vector<Real> elements;
      parameter.value.flatten_into(elements);
      for (const Real x : elements) {
        if (!x.is_constant()) is_parameter_[x.node()] = true;
      }
    }
    std::vector<Real> terms;
    for (const Factor& factor : factors.factors) {
      if (factor.role == Factor::Role::Prior || factor.role == Factor::Role::WrittenPrior)
        terms.push_back(factor.term);
      if (factor.role == Factor::Role::WrittenPrior) formulas_.push_back(factor.term);
    }
    match_rows(ancestors(trace_.graph(), terms, is_parameter_));
    is_in_formula_ = elements_read(formulas_);
    is_read_ = elements_read(terms);
  }

  bool has_distribution(Real x) const { return has_distribution_[x.node()]; }
  bool is_in_formula(Real x) const { return is_in_formula_[x.node()]; }
  bool is_read(Real x) const { return !x.is_constant() && is_read_[x.node()]; }

 private:
  std::vector<bool> elements_read(Reals nodes) const {
    std::vector<bool> marks = ancestors(trace_.graph(), nodes, is_parameter_);
    for (NodeId id = 0; id < marks.size(); ++id) {
      if (!marks[id] || is_parameter_[id]) continue;
      for (const Real x : trace_.graph().operands(id)) {
        if (!x.is_constant()) marks[x.node()] = true;
      }
    }
    for (const Real x : nodes) {
      if (!x.is_constant()) marks[x.node()] = true;
    }
    return marks;
  }

  /// Each element of a built-in's variate accounts for one parameter: itself, or else one that it reads.
  void match_rows(const std::vector<bool>& is_in_prior) {
    std::vector<Real> functions;
    for (const factors::DensityRow& row : trace_.rows) {
      const factors::DensityCall& call = trace_.calls[row.call];
      if (!is_in_prior[row.node] || call.part != factors::DensityCall::Part::Density) continue;
      const Value variate = trace_.arguments_of(row).front();
      bool is_spare = call.function != nullptr || variate.is_constant();
      for (const Real x : is_spare ? Reals() : variate.reals()) {
        if (x.is_constant()) continue;
        if (!is_parameter_[x.node()])
          functions.push_back(x);
        else if (has_distribution_[x.node()])
          is_spare = true;
        else
          has_distribution_[x.node()] = true;
      }
      if (is_spare) formulas_.push_back(Real::of_node(row.node));
    }
    for (const Real x : functions) {
      if (!match_latest(x)) formulas_.push_back(x);
    }
  }

  bool match_latest(Real function) {
    std::set<NodeId> open = {function.node()};
    while (!open.empty()) {
      const NodeId node = open.extract(std::prev(open.end())).value();
      if (is_parameter_[node] && !has_distribution_[node]) return has_distribution_[node] = true;
      for (const Real x : is_parameter_[node] ? Reals() : trace_.graph().operands(node)) {
        if (!x.is_constant()) open.insert(x.node());
      }
    }
    return false;
  }

  const factors::Trace& trace_;
  std::vector<bool> is_parameter_, has_distribution_, is_in_formula_, is_read_;
  /// Terms that may confine whatever they read.
  std::vector<Real> formulas_;
};

/// Follows a density far out along directions.
class TailProbe {
 public:
  explicit TailProbe(const Model& model) : density_(model.log_density(true)), gradient_(model.dimension()) {
    Rng rng;
    start_ = find_start(model, *density_, {}, rng);
  }

  bool loses_density(const DeclaredParameter& parameter) {
    constexpr std::size_t kMostAxes = 50;
    const std::size_t first = parameter.first_coordinate;
    bool loses = falls(first, parameter.coordinates);
    for (std::size_t k = 0; loses && k < parameter.coordinates; k += 1 + parameter.coordinates / kMostAxes)
      loses = falls(first + k, 1);
    return loses;
  }

 private:
  /// Whether it falls fast enough to have an integral, when these coordinates move together either way. One
  /// on the log scale overflows, and is judged nearer by.
  bool falls(std::size_t first, std::size_t count) {
    constexpr double kNear = 100, kFar = 1e8, kStep = 3;
    for (const double sign : {-1.0, 1.0}) {
      const auto change_from = [&](double distance) {
        return at(first, count, sign * kStep * distance) - at(first, count, sign * distance);
      };
      const double far = change_from(kFar);
      if (std::isfinite(far) ? far > -1.001 * std::log(kStep) : change_from(kNear) > -1e-6) return false;
    }
    return true;
  }

  double at(std::size_t first, std::size_t count, double shift) {
    std::vector<double> point = start_;
    for (double& coordinate : MutableDoubles(point).subspan(first, count)) coordinate += shift;
    const double value = density_->gradient(point, gradient_, nullptr);
    return std::isfinite(value) ? value : NAN;
  }

  std::unique_ptr<LogDensity> density_;
  std::vector<double> gradient_, start_;
};

enum class Standing : std::uint8_t { Proper, Uncertain, Improper };

Standing standing_of(const DeclaredParameter& parameter, const Coverage& coverage) {
  std::vector<Real> elements;
  parameter.value.flatten_into(elements);
  const bool is_read = std::ranges::any_of(elements, [&](Real x) { return coverage.is_read(x); });
  Standing standing = Standing::Proper;
  for (std::size_t k = 0; k < elements.size(); ++k) {
    if (elements[k].is_constant() || is_confined(parameter, k) || coverage.has_distribution(elements[k]))
      continue;
    // Other constraints tie the elements together.
    if (parameter.is_elementwise() ? !coverage.is_in_formula(elements[k]) : !is_read)
      return Standing::Improper;
    standing = Standing::Uncertain;
  }
  return standing;
}

void require_proper(const Factors& factors, const Model& prior) {
  const std::vector<DeclaredParameter> parameters = declared_parameters(factors);
  const Coverage coverage(factors, parameters);
  std::optional<TailProbe> probe;
  std::vector<const DeclaredParameter*> improper;
  for (const DeclaredParameter& parameter : parameters) {
    const Standing standing = standing_of(parameter, coverage);
    if (standing == Standing::Uncertain && !probe) probe.emplace(prior);
    if (standing == Standing::Improper ||
        (standing == Standing::Uncertain && !probe->loses_density(parameter)))
      improper.push_back(&parameter);
  }
  if (improper.empty()) return;
  std::vector<std::string_view> names;
  for (const DeclaredParameter* parameter : improper) names.push_back(parameter->name);
  throw factors::Underivable(
      fmt::format("{}\n  the prior of {} is improper, so it has no draws.\n  Give every element a "
                  "distribution, as in {} ~ "
                  "normal(0, 10), or declare both of its bounds",
                  factors.describe(improper.front()->site), fmt::join(names, ", "), names.front()));
}

}  // namespace

std::unique_ptr<CompiledModel> prior_model(const Factors& factors) {
  std::unique_ptr<CompiledModel> prior =
      factors::reweigh(factors, {std::vector(factors.observations.size(), 0.0)});
  require_proper(factors, *prior);
  return prior;
}

std::vector<std::string> describe_prior(const Factors& factors) {
  std::set<Site> sites;
  for (const Factor& factor : factors.factors) {
    if (factor.role == Factor::Role::WrittenPrior) sites.insert(factor.site);
  }
  std::vector<std::string> paragraphs = {
      fmt::format("The prior is the model without the terms of {}.", factors.describe_observed())};
  if (!sites.empty())
    paragraphs.emplace_back("These terms are not distributions, and are kept as parts of the prior:");
  for (const Site site : sites) paragraphs.back() += "\n  " + factors.describe(site);
  return paragraphs;
}

}  // namespace stanc
