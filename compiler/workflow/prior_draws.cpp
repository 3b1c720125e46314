// The program has no normaliser for a distribution that a constraint cuts. The prior is thus the product of
// the whole distributions, wherever all constraints hold, and a draw that breaks one must be made again from
// the top. Only where the cut mass is a constant may one element be drawn from its truncated distribution.
#include "workflow/prior_draws.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "eval/sizes.hpp"
#include "factors/dependence.hpp"
#include "graph/errors.hpp"
#include "graph/subgraph.hpp"
#include "workflow/declared_parameters.hpp"
#include "workflow/laws/components.hpp"
#include "workflow/laws/law_sequence.hpp"

namespace stanc {
namespace {

using factors::Factor;
using factors::Factors;
using laws::Undrawable;
using Laws = std::vector<std::unique_ptr<laws::Law>>;

/// The constraint on which a distribution has its density, if it is not that of any reals.
std::optional<ConstraintKind> constraint_of(std::string_view family) {
  using enum ConstraintKind;
  if (family == "dirichlet") return Simplex;
  if (family.starts_with("lkj_corr")) return family.ends_with("cholesky") ? CholeskyFactorCorr : CorrMatrix;
  if (family.find("wishart") == family.npos) return std::nullopt;
  return family.ends_with("cholesky") ? CholeskyFactorCov : CovMatrix;
}

/// Gives each element of the parameters a law, or throws Undrawable.
class AncestorFinder {
 public:
  AncestorFinder(Factors& factors, std::span<const DeclaredParameter> parameters)
      : factors_(factors),
        parameters_(parameters),
        varies_(factors::varying_nodes(factors.trace)),
        terms_(factors.trace) {
    for (const DeclaredParameter& parameter : parameters) {
      if (parameter.value.kind() == Kind::Tuple) throw Undrawable("a parameter is a tuple");
      for (std::size_t k = 0; k < parameter.value.reals().size(); ++k) {
        const Real x = parameter.value.reals()[k];
        if (!x.is_constant()) open_.try_emplace(x.node(), Element{&parameter, k});
      }
    }
  }

  Laws find() {
    for (const Factor& factor : factors_.factors) {
      const bool is_declared = factor.role == Factor::Role::Jacobian &&
                               std::ranges::count(parameters_, factor.site, &DeclaredParameter::site) > 0;
      if (factor.role == Factor::Role::Likelihood || is_declared || !varies(factor.term)) continue;
      const factors::DensityRow* row = terms_.builtin_row(factor.term);
      if (row == nullptr || factor.weight != 1 ||
          factors_.trace.calls[row->call].part != factors::DensityCall::Part::Density)
        throw Undrawable("a term is not a built-in density");
      add(factors_.trace.calls[row->call].family, factors_.trace.arguments_of(*row).front(),
          laws::family_of(factors_.trace, *row));
    }
    for (const DeclaredParameter& parameter : parameters_) add_uniform(parameter, parameter.value);
    if (!open_.empty()) throw Undrawable("a parameter has no distribution");
    return std::move(laws_);
  }

 private:
  struct Element {
    const DeclaredParameter* parameter;
    std::size_t index;
  };

  bool varies(Real x) const { return !x.is_constant() && (x.node() >= varies_.size() || varies_[x.node()]); }
  bool is_open(Real x) const { return !x.is_constant() && open_.contains(x.node()); }

  void add(std::string_view name, const Value& variate, const laws::Family& family) {
    if (family.is_discrete()) throw Undrawable("a parameter has a distribution of ints");
    const std::optional<ConstraintKind> constraint = constraint_of(name);
    laws::Component component{.draws = {{family, variate.reals().size(), {}}}};
    std::vector<NodeId> variates;
    std::optional<Element> last;
    for (std::uint32_t k = 0; k < variate.reals().size(); ++k) {
      const Real x = variate.reals()[k];
      // A matrix's constraint fixes some elements, and repeats others.
      if (constraint && (x.is_constant() || (k > 0 && !is_open(x) && variate.kind() == Kind::Matrix)))
        continue;
      if (!is_open(x)) throw Undrawable("a variate is not a parameter of its own");
      const Element element = open_.extract(x.node()).mapped();
      const ConstraintKind declared = element.parameter->constraint;
      const bool fits = constraint
                            ? declared == *constraint && is_whole(element, k, variate)
                            : element.parameter->is_elementwise() || declared == ConstraintKind::Ordered ||
                                  declared == ConstraintKind::PositiveOrdered;
      if (!fits) throw Undrawable("a distribution does not fit its parameter's constraint");
      component.draws[0].targets.push_back({k, static_cast<std::uint32_t>(variates.size())});
      variates.push_back(x.node());
      last = element;
    }
    if (!last) return;
    if (family.scalar() != nullptr) confine_if_constant(component, *last);
    laws_.push_back(std::make_unique<laws::Mixture>(std::move(variates), std::vector{std::move(component)},
                                                    laws::Mixture::Mass::Constant));
  }

  /// Whether the variate is one whole vector or matrix of its parameter, in the same order.
  static bool is_whole(const Element& element, std::size_t position, const Value& variate) {
    const Value& all = element.parameter->value;
    return all.shape().without_first(all.array_rank()) == variate.shape() &&
           element.index % variate.reals().size() == position;
  }

  void confine_if_constant(laws::Component& component, const Element& element) const {
    const laws::Family& family = component.draws[0].family;
    const bool is_positive = element.parameter->constraint == ConstraintKind::PositiveOrdered;
    const double lower = is_positive ? 0 : element.parameter->lowest(element.index);
    const double upper = element.parameter->highest(element.index);
    if (std::isnan(lower) || std::isnan(upper) || !family.scalar()->log_tail) return;
    const std::vector<Real> arguments = family.parameters();
    const bool is_half =
        family.scalar()->is_symmetric && !arguments.empty() &&
        ((arguments[0].is(lower) && std::isinf(upper)) || (arguments[0].is(upper) && std::isinf(lower)));
    if (is_half || std::ranges::none_of(arguments, [&](Real x) { return varies(x); }))
      laws::confine(component, {lower, upper});
  }

  /// For the parts that no statement has given a distribution.
  void add_uniform(const DeclaredParameter& parameter, const Value& part) {
    using enum ConstraintKind;
    if (std::ranges::none_of(part.reals(), [&](Real x) { return is_open(x); })) return;
    if (parameter.is_elementwise()) {
      for (std::size_t k = 0; k < part.reals().size(); ++k) {
        const Real x = part.reals()[k];
        if (is_open(x) && std::isfinite(parameter.highest(k) - parameter.lowest(k)))
          add("uniform", x, {"uniform", x, {Real(parameter.lowest(k)), Real(parameter.highest(k))}});
      }
    } else if (part.array_rank() > 0) {
      for (int k = 0; k < part.size(); ++k) add_uniform(parameter, part[k]);
    } else if (parameter.constraint == Simplex) {
      add("dirichlet", part, {"dirichlet", part, {Value(Kind::Vector, part.shape(), 1.0)}});
    } else if (parameter.constraint == CorrMatrix) {
      add("lkj_corr", part, {"lkj_corr", part, {Real(1.0)}});
    }
  }

  const Factors& factors_;
  std::span<const DeclaredParameter> parameters_;
  std::vector<bool> varies_;
  laws::TermAlgebra terms_;
  /// The elements that have no law yet, by their nodes.
  std::unordered_map<NodeId, Element> open_;
  Laws laws_;
};

class AncestralSampler {
 public:
  /// Throws Undrawable.
  AncestralSampler(Factors& factors, const CompiledModel& prior)
      : prior_(prior),
        parameters_(declared_parameters(factors)),
        sequence_(factors.trace, find_laws(factors, parameters_), true),
        runner_(sequence_),
        density_(prior.log_density(true)),
        gradient_(prior.dimension()) {
    for (const DeclaredParameter& parameter : parameters_) eval::append_columns(parameter.value, columns_);
    for (const NodeId variate : sequence_.variates()) positions_.emplace(variate, positions_.size());
  }

  /// Nothing if the draw breaks a constraint.
  std::optional<std::vector<double>> try_draw(Rng& rng, std::size_t& overflows) try {
    std::vector<double> point(prior_.dimension());
    const Doubles drawn = runner_.draw(point, rng);
    std::vector<double> values;
    for (const Real x : columns_)
      values.push_back(x.is_constant() ? x.constant() : drawn[positions_.at(x.node())]);
    const auto is_finite = [](double x) { return std::isfinite(x); };
    if (!std::ranges::all_of(values, is_finite)) {
      ++overflows;
      return std::nullopt;
    }
    constexpr double kRounding = 1e-15;
    prior_.unconstrain_draw(values, kRounding, point);
    return is_finite(density_->gradient(point, gradient_, nullptr)) ? std::optional(point) : std::nullopt;
  } catch (const EvaluationError&) {
    return std::nullopt;
  }

 private:
  /// The arguments may read the coordinates only by way of the parameters.
  static Laws find_laws(Factors& factors, std::span<const DeclaredParameter> parameters) {
    Laws found = AncestorFinder(factors, parameters).find();
    std::vector<bool> is_drawn(factors.trace.graph().size());
    std::vector<Real> arguments;
    for (const std::unique_ptr<laws::Law>& law : found) {
      for (const NodeId variate : law->variates()) is_drawn[variate] = true;
      std::ranges::copy(law->arguments(), std::back_inserter(arguments));
    }
    const std::vector<bool> is_read = ancestors(factors.trace.graph(), arguments, is_drawn);
    if (std::count(is_read.begin(), is_read.begin() + static_cast<std::ptrdiff_t>(factors.trace.dimension),
                   true) > 0)
      throw Undrawable("an argument reads a coordinate");
    return found;
  }

  const CompiledModel& prior_;
  std::vector<DeclaredParameter> parameters_;
  laws::LawSequence sequence_;
  laws::LawSequence::Runner runner_;
  std::unique_ptr<LogDensity> density_;
  std::vector<double> gradient_;
  /// The parameters' nodes in the order of Stan CSV, and where each is among the sequence's variates.
  std::vector<Real> columns_;
  std::unordered_map<NodeId, std::size_t> positions_;
};

std::optional<PriorDraws> draw_ancestrally(Factors& factors, const CompiledModel& prior, std::size_t count,
                                           Rng& rng, const ReportProgress& progress) try {
  constexpr std::size_t kTriesForADraw = 50, kSpareTries = 500;
  AncestralSampler sampler(factors, prior);
  PriorDraws draws{{}, true};
  for (std::size_t tries = 0; draws.points.size() < count; ++tries) {
    if (tries > kSpareTries + kTriesForADraw * draws.points.size()) return std::nullopt;
    if (auto point = sampler.try_draw(rng, draws.overflows)) draws.points.push_back(std::move(*point));
    if (progress) progress("Drawing from the prior", draws.points.size(), count);
  }
  return draws;
} catch (const Undrawable&) {
  return std::nullopt;
}

}  // namespace

PriorDraws draw_from_prior(Factors& factors, const CompiledModel& prior, std::size_t count, Rng& rng,
                           const ReportProgress& progress) {
  const std::unique_ptr<Completer> completer = prior.completer();
  if (auto draws = completer ? std::nullopt : draw_ancestrally(factors, prior, count, rng, progress))
    return std::move(*draws);
  PriorDraws draws{draw_by_nuts(prior, count, rng, progress)};
  for (std::vector<double>& point : completer ? std::span(draws.points) : std::span<std::vector<double>>())
    point.assign_range(completer->complete(point, rng));
  return draws;
}

}  // namespace stanc
