#include "inference/nuts.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "graph/errors.hpp"

namespace stanc {
namespace {

using Outcome = Integrator::Outcome;

/// Weights are rescaled before they come near overflow.
constexpr double kLargestLogWeight = 300;

/// The span from one state to another, times the momentum at each, summed pack by pack.
struct TurnTest {
  void add(std::size_t i) {
    const Pack span = outer[i] - inner[i];
    at_inner += span * inner[packs + i];
    at_outer += span * outer[packs + i];
  }
  bool turns(Integrator::Direction direction) const {
    const double sign = direction == Integrator::Direction::Forward ? 1 : -1;
    return std::min(sign * simd::total(at_inner), sign * simd::total(at_outer)) <= 0;
  }

  const Pack* inner;
  const Pack* outer;
  std::size_t packs;
  Pack at_inner = {};
  Pack at_outer = {};
};

}  // namespace

Nuts::Nuts(Target& target, const Metric& metric, int max_depth, Integrator::Steps steps)
    : integrator_(target, metric, steps),
      packs_(pack_count(metric.dimension())),
      candidate_(metric.dimension()),
      chosen_(metric.dimension()),
      // Not initialised, so that depths which are never reached take no pages.
      memory_(
          std::make_unique_for_overwrite<Pack[]>(packs_ * (6 + 4 * static_cast<std::size_t>(max_depth)))) {
  Pack* next = memory_.get();
  const auto take = [&](std::size_t vectors) { return std::exchange(next, next + vectors * packs_); };
  for (Integrator::End& end : ends_) end = {take(2), take(1)};
  for (int depth = 0; depth < max_depth; ++depth) {
    span_starts_[depth] = take(2);
    span_ends_[depth] = take(2);
  }
}

bool Nuts::turns(Phase inner, Phase outer, Direction direction) const {
  TurnTest test{inner, outer, packs_};
  for (std::size_t i = 0; i < packs_; ++i) test.add(i);
  return test.turns(direction);
}

bool Nuts::joined_spans_turn(Phase first, Phase first_end, Phase second, Phase second_end,
                             Direction direction) const {
  if (second == second_end) return turns(first, second_end, direction);
  // In one pass, since with many parameters reading the states is what takes the time.
  TurnTest whole{first, second_end, packs_};
  TurnTest early{first, second, packs_};
  TurnTest late{first_end, second_end, packs_};
  for (std::size_t i = 0; i < packs_; ++i) {
    whole.add(i);
    early.add(i);
    late.add(i);
  }
  return whole.turns(direction) || early.turns(direction) || late.turns(direction);
}

void Nuts::weigh_reached(double energy, bool counts_as_accepted, Tally& tally, Rng& rng) {
  if (tally.weight_origin - energy > kLargestLogWeight) {
    const double factor = std::exp(energy - tally.weight_origin);
    tally.tree_weight *= factor;
    tally.subtree_weight *= factor;
    tally.weight_origin = energy;
  }
  const double weight = std::exp(tally.weight_origin - energy);
  const bool rescaled = tally.weight_origin != tally.initial_energy;
  if (counts_as_accepted)
    tally.acceptance_sum += std::min(1.0, rescaled ? std::exp(tally.initial_energy - energy) : weight);
  // Each state of the subtree ends up as the candidate with a probability in proportion to its weight.
  tally.subtree_weight += weight;
  if (rng.uniform() * tally.subtree_weight < weight) {
    swap(integrator_.reached(), candidate_);
    tally.candidate_energy = energy;
  }
}

bool Nuts::build_subtree(Integrator::End& end, int depth, Direction direction, Tally& tally, Rng& rng) {
  tally.subtree_weight = 0;
  for (unsigned index = 0; index < 1U << depth; ++index) {
    const int spans_ending = std::countr_one(index);
    const int ones = std::popcount(index);
    Phase previous = end.phase;
    Phase current = spans_ending == 0 ? span_starts_[ones] : span_ends_[spans_ending];
    const Outcome outcome = integrator_.step(end, direction, current);
    ++tally.steps;
    if (outcome == Outcome::Irreversible) return false;
    if (!(end.energy - tally.initial_energy < Integrator::kDivergentError)) {
      tally.divergent = true;
      return false;
    }
    // A divided step counts as rejected, or warmup would lengthen the step until every one is divided.
    weigh_reached(end.energy, outcome == Outcome::Whole, tally, rng);
    if (spans_ending > 0 && turns(previous, current, direction)) return false;
    for (int level = 2; level <= spans_ending; ++level) {
      const int start = ones - level;
      if (joined_spans_turn(span_starts_[start], span_ends_[level - 1], span_starts_[start + 1], current,
                            direction)) {
        return false;
      }
    }
  }
  return true;
}

Transition Nuts::transition(Point& point, Stepping stepping, int max_depth, Rng& rng) {
  Transition result{.step_size = stepping.size, .energy = integrator_.start(point, stepping, ends_, rng)};
  Tally tally{.initial_energy = result.energy, .weight_origin = result.energy};
  std::uint64_t directions = rng();
  for (bool turned = false; !turned && result.depth < max_depth; directions >>= 1) {
    const std::size_t side = directions & 1;
    const Direction direction = side == 1 ? Direction::Forward : Direction::Backward;
    Integrator::End& end = ends_[side];
    Phase old_end = end.phase;
    if (!build_subtree(end, result.depth, direction, tally, rng)) {
      end.phase = old_end;
      break;
    }
    // Favouring the new subtree moves further, and keeps the distribution.
    if (rng.uniform() * tally.tree_weight < tally.subtree_weight) {
      swap(candidate_, chosen_);
      result.energy = tally.candidate_energy;
      result.moved = true;
    }
    tally.tree_weight += tally.subtree_weight;
    turned = joined_spans_turn(ends_[1 - side].phase, old_end, span_starts_[0], end.phase, direction);
    // The end keeps the memory of the subtree's last state.
    (result.depth == 0 ? span_starts_[0] : span_ends_[result.depth]) = old_end;
    ++result.depth;
  }
  if (result.moved) swap(point, chosen_);
  result.acceptance = tally.acceptance_sum / tally.steps;
  result.leapfrogs = integrator_.gradients();
  result.divergent = tally.divergent;
  return result;
}

Transition Nuts::transition_by_steps(Point& point, Stepping stepping, int steps, Rng& rng) {
  Transition result{.step_size = stepping.size,
                    .depth = static_cast<int>(std::bit_width(static_cast<unsigned>(steps))),
                    .energy = integrator_.start(point, stepping, ends_, rng)};
  Integrator::End& end = ends_[1];
  int whole_steps = 0;
  bool is_sound = true;
  for (int step = 0; step < steps && is_sound; ++step) {
    const Outcome outcome =
        integrator_.step(end, Direction::Forward, std::exchange(span_starts_[0], end.phase));
    whole_steps += outcome == Outcome::Whole ? 1 : 0;
    result.divergent =
        outcome != Outcome::Irreversible && !(end.energy - result.energy < Integrator::kDivergentError);
    is_sound = outcome != Outcome::Irreversible && !result.divergent;
  }
  result.leapfrogs = integrator_.gradients();
  if (!is_sound) return result;
  const double chance = std::min(1.0, std::exp(result.energy - end.energy));
  result.acceptance = chance * whole_steps / steps;
  result.moved = rng.uniform() < chance;
  if (result.moved) {
    swap(point, integrator_.reached());
    result.energy = end.energy;
  }
  return result;
}

double Nuts::search_step_size(const Point& point, Stepping stepping, Rng& rng) {
  constexpr double kSmallest = 1e-300;
  constexpr double kLargest = 1e100;
  const auto accepts = [&] {
    const double energy = integrator_.start(point, stepping, ends_, rng);
    return energy - integrator_.probe(ends_[1]) > std::log(0.8);
  };
  const bool growing = accepts();
  do {
    stepping.size *= growing ? 2 : 0.5;
    if (stepping.size > kLargest) {
      throw EvaluationError(
          "the posterior is improper: it stays flat however far the sampler steps. "
          "Give every parameter a prior");
    }
    if (stepping.size < kSmallest) {
      throw EvaluationError(
          "no step is small enough to be accepted. The log density may not be continuous, or the posterior "
          "may be improper");
    }
  } while (accepts() == growing);
  return growing ? stepping.size / 2 : stepping.size;
}

}  // namespace stanc
