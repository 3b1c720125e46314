#include "inference/centring.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "inference/gaussian/joint_effects.hpp"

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
  double location;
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

/// Every member at every draw.
class Observations {
 public:
  Observations(const Hierarchy& hierarchy, const Window& draws)
      : hierarchy_(hierarchy), draws_(draws), all_(hierarchy.members().size() * draws.size()) {
    for (std::size_t draw = 0; draw < draws.size(); ++draw) {
      const Doubles position = draws.position(draw);
      const auto observe = [&](std::size_t member, Real location, Real scale) {
        const std::size_t coordinate = hierarchy.members()[member].coordinate;
        Observation& at = all_[member * draws.size() + draw];
        at = {position[coordinate], location.constant(), 1 / (scale.constant() * scale.constant()), 0};
        set_gradient(at, draws.gradient(draw)[coordinate]);
        return at.value;
      };
      hierarchy.descend(std::vector<Real>(position.begin(), position.end()), observe);
    }
  }

  std::span<const Observation> of(std::size_t member) const {
    return std::span(all_).subspan(member * draws_.size(), draws_.size());
  }

  /// Takes each member's gradient with the later ones following it, as they do under `centring`, which has
  /// all.
  void follow(const Centring& centring, CoordinateChange& change) {
    change.retune(centring);
    std::vector<double> position, gradient(draws_.dimension), spreads(centring.members.size());
    for (std::size_t draw = 0; draw < draws_.size(); ++draw) {
      position.assign(draws_.position(draw).begin(), draws_.position(draw).end());
      for (const std::size_t member : centring.members) {
        const Observation& at = of(member)[draw];
        const double variance = 1 / (at.prior_precision + centring.precisions[member]);
        const double mean = variance * (at.prior_precision * at.location + centring.pulls[member]);
        spreads[member] = std::sqrt(variance);
        position[hierarchy_.members()[member].coordinate] = (at.value - mean) / spreads[member];
      }
      if (!std::isfinite(change.forward(position))) continue;
      std::ranges::copy(draws_.gradient(draw), change.image_gradient().begin());
      change.reverse(gradient);
      for (const std::size_t member : centring.members) {
        set_gradient(all_[member * draws_.size() + draw],
                     gradient[hierarchy_.members()[member].coordinate] / spreads[member]);
      }
    }
  }

 private:
  static void set_gradient(Observation& at, double gradient) {
    at.rest_gradient = gradient + at.prior_precision * (at.value - at.location);
  }

  const Hierarchy& hierarchy_;
  const Window& draws_;
  /// Member after member.
  std::vector<Observation> all_;
};

/// What holds a member is the data beneath it, and not the priors of members that can follow it. That depends
/// on how they follow, so nested members are fitted in rounds, as in policy iteration.
std::vector<Factor> fit_factors(const Hierarchy& hierarchy, std::size_t dimension,
                                Observations& observations) {
  constexpr int kRounds = 3;
  const std::size_t count = hierarchy.members().size();
  std::vector<Factor> factors(count);
  const auto fit_all = [&] {
    for (std::size_t member = 0; member < count; ++member)
      factors[member] = fit_factor(observations.of(member));
  };
  if (!hierarchy.is_nested()) {
    fit_all();
    return factors;
  }
  Centring all{std::vector<std::size_t>(count), std::vector<double>(count), std::vector<double>(count)};
  std::iota(all.members.begin(), all.members.end(), 0);
  CoordinateChange change(hierarchy, dimension, all);
  for (int round = 0; round < kRounds; ++round) {
    observations.follow(all, change);
    fit_all();
    std::ranges::transform(factors, all.precisions.begin(), &Factor::precision);
    std::ranges::transform(factors, all.pulls.begin(), &Factor::pull);
  }
  return factors;
}

}  // namespace

Centring fit_centring(const Hierarchy& hierarchy, const Window& draws) {
  const std::vector<Hierarchy::Member>& members = hierarchy.members();
  Observations observations(hierarchy, draws);
  const std::vector<Factor> factors = fit_factors(hierarchy, draws.dimension, observations);

  std::vector<double> tightness(hierarchy.group_count());
  Moments log_scale;
  for (std::size_t index = 0; index < members.size(); ++index) {
    if (index == 0 || !std::ranges::equal(observations.of(index), observations.of(index - 1), {},
                                          &Observation::prior_precision, &Observation::prior_precision)) {
      log_scale = {};
      for (const Observation& at : observations.of(index)) log_scale.add(-0.5 * std::log(at.prior_precision));
    }
    const double small_scale =
        std::exp(log_scale.mean() - kSmallScaleDeviations * std::sqrt(log_scale.variance()));
    // The prior's share of the member's precision. The member adds 2 to the log scale's conditional
    // precision, of which the posterior keeps 2 (1 - share)^2.
    const double share = 1 / (1 + factors[index].precision * small_scale * small_scale);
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

CoordinateChange::CoordinateChange(const Hierarchy* hierarchy, std::size_t dimension, Centring centring,
                                   Tape tape)
    : hierarchy_(hierarchy),
      dimension_(dimension),
      centring_(std::move(centring)),
      tape_(std::move(tape)),
      workspace_(tape_),
      inputs_(tape_.input_count()),
      outputs_(dimension + 1),
      adjoints_(dimension + 1, 1.0) {}

CoordinateChange::CoordinateChange(const Hierarchy& hierarchy, std::size_t dimension,
                                   const Centring& centring)
    : CoordinateChange(&hierarchy, dimension, centring,
                       compile_change(hierarchy, dimension, centring.members)) {
  retune(centring);
}

CoordinateChange::CoordinateChange(const gaussian::JointEffects& effects, const Centring& centring)
    : CoordinateChange(nullptr, effects.dimension(), centring, effects.maps(centring).forward) {
  inverse_.emplace(effects.maps(centring).inverse);
}

bool CoordinateChange::retune(const Centring& centring) {
  if (centring.is_joint || centring_.is_joint) return centring == centring_;
  if (centring.members != centring_.members) return false;
  std::ranges::copy(centring.pulls, std::ranges::copy(centring.precisions, inputs_.data() + dimension_).out);
  return true;
}

double CoordinateChange::forward(Doubles position) {
  std::ranges::copy(position, inputs_.begin());
  return workspace_.forward(inputs_, outputs_) ? outputs_.back() : std::numeric_limits<double>::quiet_NaN();
}

void CoordinateChange::invert(Doubles image, MutableDoubles position) {
  if (inverse_) {
    if (!inverse_->forward(image, position)) std::ranges::fill(position, NAN);
    return;
  }
  std::ranges::copy(image, position.begin());
  const std::vector<Real> tuning(inputs_.begin() + dimension_, inputs_.end());
  descend_changed(*hierarchy_, centring_.members, std::vector<Real>(image.begin(), image.end()), tuning,
                  [&](std::size_t coordinate, Conditional given) {
                    position[coordinate] =
                        ((image[coordinate] - given.mean) / sqrt(given.variance)).constant();
                    return Real(image[coordinate]);
                  });
}

}  // namespace stanc
