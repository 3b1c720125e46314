#include "workflow/priors/prior_mass.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <unordered_map>

#include <fmt/format.h>

#include "factors/known_values.hpp"
#include "factors/weighted.hpp"
#include "graph/recorder.hpp"
#include "workflow/priors/circles.hpp"
#include "workflow/priors/statements.hpp"

namespace stanc::priors {
namespace {

using factors::Underivable;

constexpr double kTolerance = 1e-6;

/// A family with its arguments.
using Law = std::pair<std::string, std::vector<std::uint64_t>>;

Law law_of(std::string family, Reals arguments) {
  Law law{std::move(family), {}};
  for (const Real x : arguments) law.second.push_back(x.bits());
  return law;
}

class Integrator {
 public:
  explicit Integrator(factors::Factors& factors)
      : factors_(factors),
        recorder_(*factors.trace.recording.graph),
        parameters_(factors),
        prior_(read_prior(factors, parameters_)),
        domains_(domains_of(factors, parameters_)),
        masses_(factors.trace.graph()) {}

  PriorMass run() {
    assign_statements();
    require_proper();
    require_no_circle();
    find_truncated_laws();
    for (const ParameterDomain& domain : domains_) add_mass(domain);
    for (const PriorTerms::Extra& normaliser : prior_.normalisers) add_term(normaliser.term, normaliser.site);
    result_.log_mass += constant_sum(varying_);
    add_constants();
    return std::move(result_);
  }

 private:
  const std::string& name_of(const ParameterDomain& domain) const {
    return parameters_.name(domain.parameter);
  }
  const Statement* statement_of(Real element) const {
    const auto found = statements_.find(element.node());
    return found != statements_.end() ? found->second : nullptr;
  }
  bool is_flat(const ParameterDomain& domain) const {
    return std::ranges::none_of(domain.elements, [&](Real x) { return statement_of(x) != nullptr; });
  }
  static void list(std::vector<std::string>& names, const std::string& name) {
    if (names.empty() || names.back() != name) names.push_back(name);
  }

  void assign_statements() {
    for (const ParameterDomain& domain : domains_) {
      for (const Real element : domain.elements) owners_.emplace(element.node(), &domain);
    }
    for (const Statement& statement : prior_.statements) {
      for (const Real element : statement.variate) {
        const ParameterDomain& domain = *owners_.at(element.node());
        const auto [entry, is_new] = statements_.emplace(element.node(), &statement);
        const bool is_mirror_image =
            entry->second == &statement && (domain.constraint == ConstraintKind::CorrMatrix ||
                                            domain.constraint == ConstraintKind::CovMatrix);
        if (is_new || is_mirror_image) continue;
        refuse_prior(
            factors_, statement.site,
            fmt::format("gives {} a second prior, and the normaliser of their product is unknown. Keep one",
                        name_of(domain)));
      }
    }
  }

  void require_proper() const {
    std::vector<std::string> improper;
    for (const ParameterDomain& domain : domains_) {
      if (domain.constraint == ConstraintKind::UnitVector) {
        throw Underivable(
            fmt::format("the files do not hold the length behind the unit vector {}. Declare a vector with a "
                        "std_normal prior, "
                        "and divide it by its norm2",
                        name_of(domain)));
      }
      if (is_flat(domain) && !log_volume(domain)) list(improper, name_of(domain));
    }
    if (improper.empty()) return;
    throw Underivable(
        fmt::format("the prior of {} is flat over an unbounded range, and with an improper prior the "
                    "evidence is undefined. "
                    "Give every element a distribution or two bounds, and sample again",
                    fmt::join(improper, ", ")));
  }

  void require_no_circle() const {
    Parents parents;
    for (const ParameterDomain& domain : domains_) {
      for (const Real element : domain.elements) {
        std::vector<Real>& own = parents[element.node()] = {domain.bounds.lower, domain.bounds.upper};
        const Statement* const statement = statement_of(element);
        if (statement == nullptr) continue;
        // The first element stands for a multivariate statement's arguments, which may be very many.
        if (statement->variate.front().node() != element.node()) {
          own.push_back(statement->variate.front());
          continue;
        }
        own.insert(own.end(), statement->arguments.begin(), statement->arguments.end());
        own.insert(own.end(), {statement->truncation.lower, statement->truncation.upper});
      }
    }
    if (const std::optional<NodeId> element = find_circle(factors_.trace.graph(), parents)) {
      throw Underivable(
          fmt::format("through its arguments or bounds, the prior of {0} depends on {0} itself, so it may be "
                      "improper. Write "
                      "each prior in terms of parameters that come before it",
                      name_of(*owners_.at(*element))));
    }
  }

  /// The laws that the program takes a tail of.
  void find_truncated_laws() {
    const factors::Trace& trace = factors_.trace;
    factors::KnownValues known(trace.graph(), trace.data_values());
    for (const factors::DensityRow& row : trace.rows) {
      const factors::DensityCall& call = trace.calls[row.call];
      if (call.part == factors::DensityCall::Part::Density) continue;
      const std::vector<Value> all = trace.arguments_of(row);
      std::vector<Real> arguments =
          reals_of(std::span(all).subspan(call.part == factors::DensityCall::Part::MassBetween ? 2 : 1));
      for (Real& argument : arguments) argument = known(argument);
      truncated_.insert(law_of(call.family, arguments));
    }
  }

  void add_mass(const ParameterDomain& domain) {
    if (is_flat(domain)) {
      const Real volume = log_volume(domain).value();
      if (!volume.is_constant()) {
        throw Underivable(fmt::format(
            "the bounds of {0} depend on other parameters, so its flat prior changes theirs too. To make it "
            "uniform given them, add {0} ~ uniform(lower, upper) with those bounds, and sample again",
            name_of(domain)));
      }
      result_.log_mass += volume.constant();
      return list(result_.uniform, name_of(domain));
    }
    std::vector<const Statement*> statements;
    for (const Real element : domain.elements) statements.push_back(statement_of(element));
    const Statement& first = **std::ranges::find_if(statements, std::identity{});
    const std::optional<Real> mass = mass_of(domain, statements);
    if (!mass || (mass->is_constant() && !std::isfinite(mass->constant()))) {
      refuse_prior(
          factors_, first.site,
          fmt::format("has no known normaliser over the values that the declaration of {} allows. Choose "
                      "a distribution whose support matches it",
                      name_of(domain)));
    }
    if (!mass->is_constant() && !truncated_.contains(law_of(first.family, first.arguments))) {
      refuse_prior(factors_, first.site,
                   fmt::format("is cut by the declaration of {}, and the mass that is left depends on other "
                               "parameters, so it changes their prior too. {}, and sample again",
                               name_of(domain),
                               domain.constraint == ConstraintKind::SumToZero
                                   ? "Multiply a vector with a fixed prior by the scale"
                                   : "Add T[lower, upper] with the declared bounds"));
    }
    if (!mass->is(0)) list(result_.cut, name_of(domain));
    add_term(*mass, first.site);
  }

  /// A statement over several domains counts at the first.
  std::optional<Real> mass_of(const ParameterDomain& domain, std::span<const Statement* const> statements) {
    if (std::ranges::count(statements, nullptr) > 0) return std::nullopt;
    const Statement& first = *statements.front();
    if (std::ranges::count(statements, &first) < std::ssize(statements)) {
      const auto is_scalar = [](const Statement* each) { return each->variate.size() == 1; };
      return std::ranges::all_of(statements, is_scalar) ? masses_.of_elements(statements, domain)
                                                        : std::nullopt;
    }
    if (domain.elements.size() == 1 && first.variate.size() == 1 &&
        domain.constraint != ConstraintKind::None) {
      if (const std::optional<Real> mass = masses_.of_elements(statements, domain)) return mass;
    }
    if (!counted_.insert(&first).second) return 0.0;
    std::set<const ParameterDomain*> covered;
    for (const Real element : first.variate) covered.insert(owners_.at(element.node()));
    return masses_.of_statement(first, std::vector(covered.begin(), covered.end()));
  }

  void add_term(Real term, Site site) {
    if (term.is_constant()) {
      result_.log_mass += term.constant();
    } else {
      varying_.push_back({term, site});
    }
  }

  /// The sum of terms that must cancel but for a constant.
  double constant_sum(std::span<const PriorTerms::Extra> terms) const {
    constexpr double kRadius = 8;
    constexpr int kFewestPoints = 10;
    if (terms.empty()) return 0;
    std::vector<Real> nodes;
    for (const PriorTerms::Extra& each : terms) nodes.push_back(each.term);
    const Tape tape = factors::values_tape(factors_.trace, nodes);
    Workspace workspace(tape);
    std::vector<double> values(nodes.size());
    // Sums by their rounding errors, the most exact first.
    std::multimap<double, double> sums;
    for (const std::vector<double>& point : scattered_points(factors_.trace.dimension, kRadius)) {
      if (!workspace.forward(point, values)) continue;
      const double size = std::accumulate(values.begin(), values.end(), 0.0,
                                          [](double sum, double x) { return sum + std::abs(x); });
      if (std::isfinite(size))
        sums.emplace(kTolerance * (1 + size), std::accumulate(values.begin(), values.end(), 0.0));
    }
    const auto agrees = [&](const auto& sum) {
      return std::abs(sum.second - sums.begin()->second) <= 2 * sum.first;
    };
    if (sums.size() >= kFewestPoints && std::ranges::all_of(sums, agrees)) return sums.begin()->second;
    refuse_prior(
        factors_, terms.back().site,
        "leaves a prior whose mass depends on other parameters, here or at an earlier truncation. Give "
        "each T[,] or subtracted tail the declared bounds of its parameter");
  }

  /// A lone constant is the prior's if it is just what normalises that.
  void add_constants() {
    double total = 0;
    for (const PriorTerms::Extra& each : prior_.constants) total += each.term.constant();
    if (total == 0) return;
    result_.log_mass += total;
    if (std::abs(result_.log_mass) <= kTolerance * (1 + std::abs(total))) return;
    refuse_prior(
        factors_, prior_.constants.front().site,
        "adds a constant that may belong to the prior or to the likelihood. Remove it, or add it in the "
        "statement of its observation's density, and give that program with --model");
  }

  const factors::Factors& factors_;
  Recorder recorder_;
  ParameterNodes parameters_;
  PriorTerms prior_;
  std::vector<ParameterDomain> domains_;
  Masses masses_;
  /// For each element.
  std::unordered_map<NodeId, const ParameterDomain*> owners_;
  std::unordered_map<NodeId, const Statement*> statements_;
  std::set<Law> truncated_;
  std::set<const Statement*> counted_;
  std::vector<PriorTerms::Extra> varying_;
  PriorMass result_;
};

}  // namespace

PriorMass prior_mass(factors::Factors& factors) { return Integrator(factors).run(); }

std::vector<std::vector<double>> scattered_points(std::size_t dimension, double radius) {
  constexpr int kCount = 40;
  Rng rng;
  std::vector<std::vector<double>> points(kCount, std::vector<double>(dimension));
  for (int k = 0; k < kCount; ++k) {
    for (double& coordinate : points[k])
      coordinate = radius * std::pow((k + 1.0) / kCount, 2) * (2 * rng.uniform() - 1);
  }
  return points;
}

}  // namespace stanc::priors
