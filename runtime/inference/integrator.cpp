#include "inference/integrator.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <boost/random/normal_distribution.hpp>

namespace stanc {
namespace {

/// A step that changes the energy by more is divided.
constexpr double kLargestStepError = 3;
constexpr int kMostHalvings = 8;
/// The kick has a pole at half a turn.
constexpr double kLargestAngle = 2.2;

/// The leading momentum for a kick that is `factor` times as strong.
void rescale_lead(const Pack* momentum, const Pack* lead, double factor, Pack* result, std::size_t packs) {
  for (std::size_t i = 0; i < packs; ++i) result[i] = momentum[i] + factor * (lead[i] - momentum[i]);
}

double error_between(const Integrator::End& a, const Integrator::End& b) {
  return std::abs(a.energy - b.energy);
}

}  // namespace

Integrator::Integrator(Target& target, const Metric& metric, Steps steps)
    : target_(target),
      steps_(steps),
      packs_(pack_count(metric.dimension())),
      trial_(metric.dimension()),
      set_aside_(metric.dimension()),
      memory_(std::make_unique_for_overwrite<Pack[]>(7 * packs_)) {
  Pack* next = memory_.get();
  const auto take = [&](std::size_t vectors) { return std::exchange(next, next + vectors * packs_); };
  spare_momentum_ = take(1);
  returning_momentum_ = take(1);
  returned_ = {take(2), take(1)};
  for (Pack*& scratch : scratch_) scratch = take(1);
  set_metric(metric);
}

void Integrator::set_metric(const Metric& metric) {
  scales_ = PaddedVector(metric.scales);
  stretcher_ = Stretcher(metric);
}

Integrator::Stride Integrator::stride(double sign, int halvings) const {
  const double time = sign * stepping_.size / (1 << halvings);
  const double half_angle = std::min(kLargestAngle, std::abs(time) * stepping_.frequency) / 2;
  if (half_angle == 0) return {time / 2, time};
  const double tangent = std::tan(half_angle);
  const double kick = time / 2 * tangent / half_angle;
  return {kick, 2 * kick / (1 + tangent * tangent)};
}

void Integrator::whiten_gradient(const Point& point, const auto& use) {
  const std::size_t packs = packs_;
  const Pack* scales = scales_.packs();
  const Pack* gradient = point.gradient.packs();
  if (stretcher_.is_identity()) {
    for (std::size_t i = 0; i < packs; ++i) use(i, scales[i] * gradient[i]);
    return;
  }
  const auto [scaled, stretched] = scratch_;
  for (std::size_t i = 0; i < packs; ++i) scaled[i] = scales[i] * gradient[i];
  stretcher_.apply(scaled, stretched);
  for (std::size_t i = 0; i < packs; ++i) use(i, stretched[i]);
}

double Integrator::start(const Point& origin, Stepping stepping, std::array<End, 2>& ends, Rng& rng) {
  origin_ = &origin;
  gradients_ = 0;
  if (stepping.size != stepping_.size || stepping.frequency != stepping_.frequency) {
    stepping_ = stepping;
    whole_ = stride(1, 0);
  }
  End& backward = ends[0];
  End& forward = ends[1];
  Pack* momentum = forward.phase + packs_;
  momentum[packs_ - 1] = Pack{};
  boost::random::normal_distribution<double> normal;
  for (double& value : MutableDoubles(reinterpret_cast<double*>(momentum), scales_.size()))
    value = normal(rng);

  Pack squares = {};
  whiten_gradient(origin, [&](std::size_t i, Pack gradient) {
    forward.phase[i] = backward.phase[i] = Pack{};
    backward.phase[packs_ + i] = momentum[i];
    forward.leading_momentum[i] = momentum[i] + whole_.kick * gradient;
    backward.leading_momentum[i] = momentum[i] - whole_.kick * gradient;
    squares += momentum[i] * momentum[i];
  });
  return forward.energy = backward.energy = 0.5 * simd::total(squares) - origin.log_density;
}

void Integrator::leapfrog(const End& from, End& to, Stride stride) {
  const std::size_t packs = packs_;
  const Pack* before = from.phase;
  const Pack* leading_momentum = from.leading_momentum;
  Pack* after = to.phase;
  Pack* next_momentum = to.leading_momentum;
  const Pack* scales = scales_.packs();
  const Pack* start = origin_->position.packs();
  Pack* position = trial_.position.packs();
  if (stretcher_.is_identity()) {
    for (std::size_t i = 0; i < packs; ++i) {
      const Pack displacement = after[i] = before[i] + stride.drift * leading_momentum[i];
      position[i] = start[i] + scales[i] * displacement;
    }
  } else {
    for (std::size_t i = 0; i < packs; ++i) after[i] = before[i] + stride.drift * leading_momentum[i];
    Pack* displacement = scratch_[0];
    stretcher_.apply(after, displacement);
    for (std::size_t i = 0; i < packs; ++i) position[i] = start[i] + scales[i] * displacement[i];
  }

  target_.evaluate(trial_);
  ++gradients_;

  Pack squares = {};
  whiten_gradient(trial_, [&](std::size_t i, Pack gradient) {
    const Pack kick = stride.kick * gradient;
    const Pack momentum = leading_momentum[i] + kick;
    after[packs + i] = momentum;
    next_momentum[i] = momentum + kick;
    squares += momentum * momentum;
  });
  to.energy = 0.5 * simd::total(squares) - trial_.log_density;
}

double Integrator::leapfrog_in_parts(const End& from, End& to, double sign, int halvings) {
  const Stride part = stride(sign, halvings);
  const double share = std::abs(part.kick) / whole_.kick;
  rescale_lead(from.phase + packs_, from.leading_momentum, share, to.leading_momentum, packs_);
  double lowest = from.energy;
  double highest = from.energy;
  for (int taken = 0; taken < 1 << halvings; ++taken) {
    leapfrog({taken == 0 ? from.phase : to.phase, to.leading_momentum}, to, part);
    lowest = std::min(lowest, to.energy);
    highest = std::max(highest, to.energy);
    if (!std::isfinite(to.energy)) return HUGE_VAL;
    if (highest - lowest > kDivergentError) break;
  }
  rescale_lead(to.phase + packs_, to.leading_momentum, 1 / share, to.leading_momentum, packs_);
  return highest - lowest;
}

std::optional<int> Integrator::find_halvings(const End& from, End& to, double sign, double whole_error,
                                             int limit) {
  // On a smooth density, each halving of a stable step quarters the error. At a jump or a wall it stays.
  constexpr double kStagnant = 0.1;
  double previous = whole_error;
  for (int halvings = 1; halvings < limit; ++halvings) {
    const double error = leapfrog_in_parts(from, to, sign, halvings);
    if (error <= kLargestStepError) return halvings;
    const bool is_stagnant = std::isinf(error)
                                 ? std::isinf(previous)
                                 : std::abs(error - previous) < kStagnant * std::min(error, kDivergentError);
    if (halvings == kMostHalvings || (halvings > 1 && is_stagnant)) return 0;
    previous = error;
  }
  return std::nullopt;
}

bool Integrator::divide(const End& from, End& to, double sign) {
  const int halvings = find_halvings(from, to, sign, error_between(from, to), kMostHalvings + 1).value_or(0);
  if (halvings == 0) {
    leapfrog(from, to, stride(sign, 0));
    if (!(to.energy - from.energy < kDivergentError)) return true;
  }

  swap(trial_, set_aside_);
  rescale_lead(to.phase + packs_, to.leading_momentum, -1, returning_momentum_, packs_);
  const End back{to.phase, returning_momentum_, to.energy};
  leapfrog(back, returned_, stride(-sign, 0));
  const double whole_error = error_between(back, returned_);
  // The range of the energy is the same both ways, so the way back needs no more halvings than these.
  const int limit = halvings > 0 ? halvings : kMostHalvings + 1;
  const bool is_reversible =
      !(whole_error <= kLargestStepError) &&
      find_halvings(back, returned_, -sign, whole_error, limit).value_or(halvings) == halvings;
  swap(trial_, set_aside_);
  return is_reversible;
}

Integrator::Outcome Integrator::step(End& end, Direction direction, Phase phase) {
  const double sign = direction == Direction::Forward ? 1 : -1;
  End to{phase, spare_momentum_};
  leapfrog(end, to, {sign * whole_.kick, sign * whole_.drift});
  Outcome outcome = Outcome::Whole;
  if (steps_ == Steps::Divisible && !(error_between(end, to) <= kLargestStepError))
    outcome = divide(end, to, sign) ? Outcome::Divided : Outcome::Irreversible;
  target_.note_if_rejected(trial_);
  spare_momentum_ = std::exchange(end, to).leading_momentum;
  return outcome;
}

double Integrator::probe(End& end) {
  leapfrog(end, end, whole_);
  return end.energy;
}

}  // namespace stanc
