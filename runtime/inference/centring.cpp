#include "inference/centring.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace stanc {
namespace {

/// A group is worth changing if, where its scale is small, its members pin the log scale down this much more
/// tightly than the posterior does, as a ratio of precisions less one.
constexpr double kWorthwhileTightness = 0.5;
/// How far below its mean, in standard deviations, a log scale is expected to go.
constexpr double kSmallScaleDeviations = 3;

struct Conditional {
  Real mean;
  Real variance;
};

/// Calls `visit` for the changed members alone. `tuning` holds each q and then each b.
template <class Visit>
std::vector<Real> descend_changed(const Hierarchy& hierarchy, const std::vector<std::size_t>& changed,
                                  Reals coordinates, Reals tuning, Visit visit) {
  std::size_t next = 0;
  return hierarchy.descend(coordinates, [&](std::size_t member, Real location, Real scale) {
    const std::size_t coordinate = hierarchy.members()[member].coordinate;
    if (next == changed.size() || changed[next] != member) return coordinates[coordinate];
    const Real precision = tuning[next];
    const Real pull = tuning[changed.size() + next++];
    const Real variance = 1.0 / (1.0 / square(scale) + precision);
    const Real mean = location.is(0) ? variance * pull : location + variance * (pull - precision * location);
    return visit(coordinate, Conditional{mean, variance});
  });
}

Tape compile_change(const Hierarchy& hierarchy, std::size_t dimension,
                    const std::vector<std::size_t>& changed) {
  const Formula formula = [&](Reals inputs) {
    std::vector<Real> log_variances;
    std::vector<Real> outputs =
        descend_changed(hierarchy, changed, inputs.first(dimension), inputs.subspan(dimension),
                        [&](std::size_t coordinate, Conditional given) {
                          log_variances.push_back(log(given.variance));
                          return given.mean + sqrt(given.variance) * inputs[coordinate];
                        });
    outputs.push_back(0.5 * sum(log_variances));
    return outputs;
  };
  return {record(dimension + 2 * changed.size(), formula),
          TapeMode::Pullback,
          {.differentiated_inputs = dimension}};
}

/// One member at one draw.
struct Observation {
  double value;
  double prior_precision;
  /// The gradient, less that of a normal prior.
  double rest_gradient;
};

struct Factor {
  double precision = 0;
  double pull = 0;
  /// The Fisher divergence of u from a standard normal: the sum of v (rest_gradient + q x - b)^2.
  double divergence = std::numeric_limits<double>::infinity();
};

Factor best_factor_with(double precision, std::span<const Observation> observations) {
  // Residuals are taken from the first, so that their squares do not cancel.
  const auto pull_at = [&](const Observation& at) { return at.rest_gradient + precision * at.value; };
  const double first = pull_at(observations.front());
  double weights = 0;
  double residuals = 0;
  double squares = 0;
  for (const Observation& at : observations) {
    const double variance = 1 / (at.prior_precision + precision);
    const double residual = pull_at(at) - first;
    weights += variance;
    residuals += variance * residual;
    squares += variance * residual * residual;
  }
  return {precision, first + residuals / weights, squares - residuals * residuals / weights};
}

Factor fit_factor(std::span<const Observation> observations) {
  // The best q for equal weights is the ratio of the two spreads; weights move it by a modest factor.
  Moments values;
  Moments gradients;
  for (const Observation& at : observations) {
    values.add(at.value);
    gradients.add(at.rest_gradient);
  }
  const double guess = std::sqrt(gradients.variance() / values.variance());
  Factor best;
  for (const double multiple : {0.0, 0.1, 0.3, 0.6, 1.0, 1.7, 4.0}) {
    const Factor factor = best_factor_with(multiple * guess, observations);
    if (factor.divergence < best.divergence) best = factor;
  }
  return best;
}

}  // namespace

Centring fit_centring(const Hierarchy& hierarchy, const Window& draws) {
  const std::vector<Hierarchy::Member>& members = hierarchy.members();
  // Member after member.
  std::vector<Observation> observations(members.size() * draws.size());
  std::vector<Moments> log_scales(hierarchy.group_count());
  for (std::size_t draw = 0; draw < draws.size(); ++draw) {
    const Doubles position = draws.position(draw);
    const Doubles gradient = draws.gradient(draw);
    hierarchy.descend(std::vector<Real>(position.begin(), position.end()), [&](std::size_t index,
                                                                               Real location, Real scale) {
      const auto [coordinate, group] = members[index];
      const double value = position[coordinate];
      const double precision = 1 / (scale.constant() * scale.constant());
      observations[index * draws.size() + draw] = {
          value, precision, gradient[coordinate] + precision * (value - location.constant())};
      if (log_scales[group].count() == draw) log_scales[group].add(std::log(scale.constant()));
      return value;
    });
  }

  std::vector<Factor> factors;
  std::vector<double> tightness(hierarchy.group_count());
  for (std::size_t index = 0; index < members.size(); ++index) {
    factors.push_back(fit_factor(std::span(observations).subspan(index * draws.size(), draws.size())));
    const Moments& log_scale = log_scales[members[index].group];
    const double small_scale =
        std::exp(log_scale.mean() - kSmallScaleDeviations * std::sqrt(log_scale.variance()));
    // The prior's share of the member's precision. The member adds 2 to the log scale's conditional
    // precision, of which the posterior keeps 2 (1 - share)^2.
    const double share = 1 / (1 + factors.back().precision * small_scale * small_scale);
    tightness[members[index].group] += 2 * share * (2 - share) * log_scale.variance();
  }

  Centring centring;
  for (std::size_t index = 0; index < members.size(); ++index) {
    if (tightness[members[index].group] > kWorthwhileTightness && std::isfinite(factors[index].divergence)) {
      centring.members.push_back(index);
      centring.precisions.push_back(factors[index].precision);
      centring.pulls.push_back(factors[index].pull);
    }
  }
  return centring;
}

CoordinateChange::CoordinateChange(const Hierarchy& hierarchy, std::size_t dimension,
                                   const Centring& centring)
    : hierarchy_(hierarchy),
      dimension_(dimension),
      members_(centring.members),
      tape_(compile_change(hierarchy, dimension, members_)),
      workspace_(tape_),
      inputs_(dimension + 2 * members_.size()),
      outputs_(dimension + 1),
      adjoints_(dimension + 1, 1.0) {
  retune(centring);
}

bool CoordinateChange::retune(const Centring& centring) {
  if (centring.members != members_) return false;
  std::ranges::copy(centring.pulls, std::ranges::copy(centring.precisions, inputs_.data() + dimension_).out);
  return true;
}

double CoordinateChange::forward(Doubles position) {
  std::ranges::copy(position, inputs_.begin());
  return workspace_.forward(inputs_, outputs_) ? outputs_.back() : std::numeric_limits<double>::quiet_NaN();
}

void CoordinateChange::invert(Doubles image, MutableDoubles position) const {
  std::ranges::copy(image, position.begin());
  const std::vector<Real> tuning(inputs_.begin() + dimension_, inputs_.end());
  descend_changed(hierarchy_, members_, std::vector<Real>(image.begin(), image.end()), tuning,
                  [&](std::size_t coordinate, Conditional given) {
                    position[coordinate] =
                        ((image[coordinate] - given.mean) / sqrt(given.variance)).constant();
                    return Real(image[coordinate]);
                  });
}

}  // namespace stanc
