#include "workflow/evidence.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <stdexcept>

#include <fmt/format.h>

#include "factors/dependence.hpp"
#include "graph/errors.hpp"
#include "workflow/observed_values.hpp"

namespace stanc {
namespace {

using factors::Factor;
using factors::Factors;

/// Beyond this the error is itself poorly estimated.
constexpr double kLargestTrustedError = 0.2;

/// The first term of an observation that does not have exactly one built-in distribution of its own.
const Factor* find_written_likelihood(const Factors& factors) {
  const factors::Trace& trace = factors.trace;
  const std::vector<bool> has_builtin =
      factors::propagate<bool>(trace.graph(), std::logical_or{}, [&](NodeId id, bool operands) {
        const factors::DensityRow* const row = trace.row_at(Real::of_node(id));
        return operands || (row != nullptr && trace.calls[row->call].function == nullptr);
      });
  std::vector<bool> is_normalised(factors.observations.size());
  for (const Factor& factor : factors.factors) {
    if (factor.role == Factor::Role::Likelihood && factor.weight == 1 && !factor.term.is_constant() &&
        has_builtin[factor.term.node()])
      is_normalised[factor.observation] = true;
  }
  const auto found = std::ranges::find_if(factors.factors, [&](const Factor& factor) {
    return factor.role == Factor::Role::Likelihood && !is_normalised[factor.observation];
  });
  return found != factors.factors.end() ? &*found : nullptr;
}

/// Why the program rejects an ordinary point, if it does.
std::optional<std::string> find_rejection(const CompiledModel& model) {
  constexpr double kRadius = 2;
  const std::unique_ptr<LogDensity> density = model.log_density(true);
  std::vector<double> gradient(model.dimension());
  for (const std::vector<double>& point : priors::scattered_points(model.dimension(), kRadius)) {
    try {
      if (!std::isfinite(density->gradient(point, gradient, nullptr))) model.throw_if_rejected(point, true);
    } catch (const Rejection& rejection) {
      const std::string_view message = rejection.what();
      // The prior's mass allows for its own T[,].
      if (message.find("the distribution is truncated") == message.npos)
        return std::string(message.substr(0, message.find('\n')));
    }
  }
  return std::nullopt;
}

std::vector<Finding> find_assumptions(const Factors& factors) {
  std::vector<Finding> findings;
  if (const Factor* written = find_written_likelihood(factors)) {
    findings.push_back(
        {true,
         fmt::format("The likelihood is written out or weighted at {}", factors.describe(written->site)),
         "The evidence is right only if that is a whole density, with all its constants."});
  }
  if (const std::optional<std::string> rejection = find_rejection(factors.model)) {
    findings.push_back({true,
                        fmt::format("The program rejects values that the declarations allow: {}", *rejection),
                        "They count as having a likelihood of 0. If they are meant to lie outside the prior, "
                        "declare that as bounds and sample again."});
  }
  return findings;
}

}  // namespace

Evidence estimate_evidence(const Factors& factors, const priors::PriorMass& prior,
                           const PosteriorPoints& points, const BridgeSettings& settings) {
  Evidence evidence{
      .prior = prior, .observed = factors.describe_observed(), .problems = find_assumptions(factors)};
  for (const std::vector<double>& own : observed_values(factors))
    evidence.values.insert(evidence.values.end(), own.begin(), own.end());
  std::ranges::sort(evidence.values);
  evidence.log_evidence = bridge_sample(factors.model, points.values, points.chains, settings);
  evidence.log_evidence.estimate -= evidence.prior.log_mass;
  if (evidence.log_evidence.mcse > kLargestTrustedError) {
    evidence.problems.push_back({true, "The Monte Carlo error is large, and may be larger than it seems.",
                                 "Sample again with many more --draws, and write hierarchical parameters in "
                                 "non-centred form."});
  }
  return evidence;
}

std::vector<NamedEvidence> rank_by_evidence(std::vector<NamedEvidence> fits) {
  const auto is_close = [](double a, double b) {
    return std::abs(a - b) <= 1e-9 * (std::abs(a) + std::abs(b)) || a == b;
  };
  for (const NamedEvidence& fit : fits) {
    if (std::ranges::equal(fit.evidence.values, fits.front().evidence.values, is_close)) continue;
    throw std::invalid_argument(
        fmt::format("a Bayes factor needs the same data on the same scale, but the values of {} in {} differ "
                    "from those of {} "
                    "in {}. For a model of log(y), write y ~ lognormal(...)",
                    fits.front().evidence.observed, fits.front().name, fit.evidence.observed, fit.name));
  }
  std::ranges::stable_sort(fits, std::ranges::greater(),
                           [](const NamedEvidence& fit) { return fit.evidence.log_evidence.estimate; });
  return fits;
}

}  // namespace stanc
