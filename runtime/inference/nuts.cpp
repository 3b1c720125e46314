#include "inference/nuts.hpp"

#include <bit>
#include <cmath>
#include <utility>

#include <boost/random/normal_distribution.hpp>

#include "graph/errors.hpp"

namespace stanc {
namespace {

constexpr double kDivergentEnergyError = 1000;
/// Weights are rescaled before they come near overflow.
constexpr double kLargestLogWeight = 300;

/// The span from one state to another, times the momentum at each, summed pack by pack.
struct TurnTest {
  void add(std::size_t i) {
    const Pack span = outer[i] - inner[i];
    at_inner += span * inner[packs + i];
    at_outer += span * outer[packs + i];
  }
  bool turns(double step) const {
    return std::min(step * simd::total(at_inner), step * simd::total(at_outer)) <= 0;
  }

  const Pack* inner;
  const Pack* outer;
  std::size_t packs;
  Pack at_inner = {};
  Pack at_outer = {};
};

}  // namespace

Nuts::Nuts(Target& target, const Metric& metric, int max_depth)
    : target_(target),
      packs_(pack_count(metric.dimension())),
      trial_(metric.dimension()),
      candidate_(metric.dimension()),
      chosen_(metric.dimension()),
      // Not initialised, so that depths which are never reached take no pages.
      memory_(
          std::make_unique_for_overwrite<Pack[]>(packs_ * (8 + 4 * static_cast<std::size_t>(max_depth)))) {
  Pack* next = memory_.get();
  const auto take = [&](std::size_t vectors) { return std::exchange(next, next + vectors * packs_); };
  for (End& end : ends_) end = {take(2), take(1)};
  for (Pack*& scratch : scratch_) scratch = take(1);
  for (int depth = 0; depth < max_depth; ++depth) {
    span_starts_[depth] = take(2);
    span_ends_[depth] = take(2);
  }
  set_metric(metric);
}

void Nuts::set_metric(const Metric& metric) {
  scales_ = PaddedVector(metric.scales);
  stretcher_ = Stretcher(metric);
}

void Nuts::whiten_gradient(const Point& point, const auto& use) {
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

double Nuts::start(const Point& origin, double step_size, Rng& rng) {
  const End& backward = ends_[0];
  const End& forward = ends_[1];
  Pack* momentum = forward.phase + packs_;
  momentum[packs_ - 1] = Pack{};
  boost::random::normal_distribution<double> normal;
  for (double& value : MutableDoubles(reinterpret_cast<double*>(momentum), scales_.size()))
    value = normal(rng);

  Pack squares = {};
  whiten_gradient(origin, [&](std::size_t i, Pack gradient) {
    forward.phase[i] = backward.phase[i] = Pack{};
    backward.phase[packs_ + i] = momentum[i];
    forward.leading_momentum[i] = momentum[i] + 0.5 * step_size * gradient;
    backward.leading_momentum[i] = momentum[i] - 0.5 * step_size * gradient;
    squares += momentum[i] * momentum[i];
  });
  return 0.5 * simd::total(squares) - origin.log_density;
}

double Nuts::leapfrog(const Point& origin, Phase from, Phase to, Pack* leading_momentum, double step) {
  const std::size_t packs = packs_;
  const Pack* scales = scales_.packs();
  const Pack* start = origin.position.packs();
  Pack* position = trial_.position.packs();
  if (stretcher_.is_identity()) {
    for (std::size_t i = 0; i < packs; ++i) {
      const Pack displacement = to[i] = from[i] + step * leading_momentum[i];
      position[i] = start[i] + scales[i] * displacement;
    }
  } else {
    for (std::size_t i = 0; i < packs; ++i) to[i] = from[i] + step * leading_momentum[i];
    Pack* displacement = scratch_[0];
    stretcher_.apply(to, displacement);
    for (std::size_t i = 0; i < packs; ++i) position[i] = start[i] + scales[i] * displacement[i];
  }

  target_.evaluate(trial_);

  Pack squares = {};
  whiten_gradient(trial_, [&](std::size_t i, Pack gradient) {
    const Pack kick = 0.5 * step * gradient;
    const Pack momentum = leading_momentum[i] + kick;
    to[packs + i] = momentum;
    leading_momentum[i] = momentum + kick;
    squares += momentum * momentum;
  });
  return 0.5 * simd::total(squares) - trial_.log_density;
}

bool Nuts::turns(Phase inner, Phase outer, double step) const {
  TurnTest test{inner, outer, packs_};
  for (std::size_t i = 0; i < packs_; ++i) test.add(i);
  return test.turns(step);
}

bool Nuts::joined_spans_turn(Phase first, Phase first_end, Phase second, Phase second_end,
                             double step) const {
  if (second == second_end) return turns(first, second_end, step);
  // In one pass, since with many parameters reading the states is what takes the time.
  TurnTest whole{first, second_end, packs_};
  TurnTest early{first, second, packs_};
  TurnTest late{first_end, second_end, packs_};
  for (std::size_t i = 0; i < packs_; ++i) {
    whole.add(i);
    early.add(i);
    late.add(i);
  }
  return whole.turns(step) || early.turns(step) || late.turns(step);
}

void Nuts::weigh_trial(double energy, Tally& tally, Rng& rng) {
  if (tally.weight_origin - energy > kLargestLogWeight) {
    const double factor = std::exp(energy - tally.weight_origin);
    tally.tree_weight *= factor;
    tally.subtree_weight *= factor;
    tally.weight_origin = energy;
  }
  const double weight = std::exp(tally.weight_origin - energy);
  const bool rescaled = tally.weight_origin != tally.initial_energy;
  tally.acceptance_sum += std::min(1.0, rescaled ? std::exp(tally.initial_energy - energy) : weight);
  // Each state of the subtree ends up as the candidate with a probability in proportion to its weight.
  tally.subtree_weight += weight;
  if (rng.uniform() * tally.subtree_weight < weight) {
    swap(trial_, candidate_);
    tally.candidate_energy = energy;
  }
}

bool Nuts::build_subtree(const Point& origin, const End& end, int depth, double step, Tally& tally,
                         Rng& rng) {
  tally.subtree_weight = 0;
  Phase previous = end.phase;
  for (unsigned index = 0; index < 1U << depth; ++index) {
    const int spans_ending = std::countr_one(index);
    const int ones = std::popcount(index);
    Phase current = spans_ending == 0 ? span_starts_[ones] : span_ends_[spans_ending];
    const double energy = leapfrog(origin, previous, current, end.leading_momentum, step);
    ++tally.leapfrogs;
    if (!(energy - tally.initial_energy < kDivergentEnergyError)) {
      tally.divergent = true;
      return false;
    }
    weigh_trial(energy, tally, rng);
    if (spans_ending > 0 && turns(previous, current, step)) return false;
    for (int level = 2; level <= spans_ending; ++level) {
      const int start = ones - level;
      if (joined_spans_turn(span_starts_[start], span_ends_[level - 1], span_starts_[start + 1], current,
                            step)) {
        return false;
      }
    }
    previous = current;
  }
  return true;
}

Transition Nuts::transition(Point& point, double step_size, int max_depth, Rng& rng) {
  Transition result{.step_size = step_size, .energy = start(point, step_size, rng)};
  Tally tally{.initial_energy = result.energy, .weight_origin = result.energy};
  std::uint64_t directions = rng();
  for (bool turned = false; !turned && result.depth < max_depth; directions >>= 1) {
    const std::size_t side = directions & 1;
    const double step = side == 1 ? step_size : -step_size;
    End& end = ends_[side];
    if (!build_subtree(point, end, result.depth, step, tally, rng)) break;
    // Favouring the new subtree moves further, and keeps the distribution.
    if (rng.uniform() * tally.tree_weight < tally.subtree_weight) {
      swap(candidate_, chosen_);
      result.energy = tally.candidate_energy;
      result.moved = true;
    }
    tally.tree_weight += tally.subtree_weight;
    Phase& last = result.depth == 0 ? span_starts_[0] : span_ends_[result.depth];
    turned = joined_spans_turn(ends_[1 - side].phase, end.phase, span_starts_[0], last, step);
    std::swap(end.phase, last);
    ++result.depth;
  }
  if (result.moved) swap(point, chosen_);
  result.acceptance = tally.acceptance_sum / tally.leapfrogs;
  result.leapfrogs = tally.leapfrogs;
  result.divergent = tally.divergent;
  return result;
}

double Nuts::search_step_size(const Point& point, double step_size, Rng& rng) {
  constexpr double kSmallest = 1e-300;
  constexpr double kLargest = 1e100;
  const auto accepts = [&] {
    const double energy = start(point, step_size, rng);
    const End& end = ends_[1];
    return energy - leapfrog(point, end.phase, span_starts_[0], end.leading_momentum, step_size) >
           std::log(0.8);
  };
  const bool growing = accepts();
  do {
    step_size *= growing ? 2 : 0.5;
    if (step_size > kLargest) {
      throw EvaluationError(
          "the posterior is improper: it stays flat however far the sampler steps. "
          "Give every parameter a prior");
    }
    if (step_size < kSmallest) {
      throw EvaluationError("no step is small enough to be accepted. The log density may not be continuous");
    }
  } while (accepts() == growing);
  return growing ? step_size / 2 : step_size;
}

}  // namespace stanc
