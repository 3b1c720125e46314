// A search brackets the first place at which any level leaves its side. A level that is linear cannot come
// back, so one look at the far end finds it. A curved one is monotone between its turns, which are levels
// too.
#include "solvers/switch_finder.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "graph/plain_evaluator.hpp"
#include "graph/subgraph.hpp"
#include "solvers/steepness.hpp"

namespace stanc::solvers {
namespace {

using Kind = Level::Kind;

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
/// Switches within this relative distance count as one.
constexpr double kMargin = 64 * kEpsilon;
/// Stands for an infinite end.
constexpr double kFarthest = 1e150;
/// In nodes, of which an entry's own memory counts as kKnownOverhead.
constexpr std::size_t kMostKnown = 1 << 21;
constexpr std::size_t kKnownOverhead = 64;
constexpr std::size_t kFewLevels = 8;
constexpr std::size_t kLeastNodesForTape = 64;

/// Halves the digits that two far-apart numbers have in common, or else their distance.
double split_point(double a, double b, double least_scale) {
  const double small = std::max(std::min(std::abs(a), std::abs(b)), least_scale);
  const double large = std::abs(a) > std::abs(b) ? a : b;
  if (std::abs(large) < 1e6 * small) return std::midpoint(a, b);
  return std::copysign(std::sqrt(small) * std::sqrt(std::abs(large)), large);
}

}  // namespace

SwitchFinder::SwitchFinder(const Formula& formula, std::size_t input_count, std::size_t state_count)
    : state_count_(state_count), inputs_(input_count) {
  outline_ = std::make_shared<const Outline>(record(input_count, formula), state_count);
  if (outline_->has_paths()) return;
  switches_ = std::make_shared<const Switches>(find_switches(outline_->follow(inputs_), state_count));
  outline_.reset();
  const Recording* const steepness = switches_->character.steepness.get();
  if (steepness != nullptr && steepness->graph->size() > kLeastNodesForTape)
    steepness_tape_.emplace(Tape(needed_part(*steepness), TapeMode::Values));
}

void SwitchFinder::begin(double least_scale) {
  sequel_.reset();
  paths_.begin();
  least_scale_ = least_scale;
}

void SwitchFinder::trace(Range range) {
  inputs_[0] = range.first;
  switches_ = paths_.switches_for(*outline_, inputs_, state_count_);
  if (switches_->levels.size() > kFewLevels) drop_idle_levels(range);
}

/// A search of a table may leave a level for each row that it has passed. One that is a straight line, and is
/// on the same side at both ends of the range, cannot change within it.
void SwitchFinder::drop_idle_levels(Range range) {
  const Move move = [&](double x) { inputs_[0] = x; };
  evaluate(near_, range.first, move);
  evaluate(far_, std::clamp(range.second, -kFarthest, kFarthest), move);
  std::vector<std::size_t> kept;
  for (std::size_t k = 0; k < switches_->levels.size(); ++k) {
    const Level& level = switches_->levels[k];
    const double near = near_.levels[k], far = far_.levels[k];
    const bool is_straight = level.kind == Kind::Sign && !level.is_curved && !level.is_pieced;
    const bool stays = (near > 0 && far > 0) || (near <= 0 && far <= 0);
    // Other levels may read parameters even where the path does not, and so stay for some only.
    if (!level.steers || !is_straight || !stays) kept.push_back(k);
  }
  switches_ = std::make_shared<const Switches>(switches_->only(kept));
}

double SwitchFinder::beside(double x, double goal) const {
  const double margin = kMargin * std::max(std::abs(x), least_scale_);
  return goal > x ? std::min(x + margin, goal) : std::max(x - margin, goal);
}

void SwitchFinder::evaluate(Probe& probe, double x, const Move& move) {
  move(x);
  probe.x = x;
  const Graph* const graph = switches_->recording.graph.get();
  const Reals outputs = switches_->recording.outputs;
  probe.levels.assign(outputs.size(), NAN);
  try {
    PlainEvaluator evaluator(*graph, inputs_);
    std::ranges::transform(outputs, probe.levels.begin(), [&](Real level) { return evaluator.value(level); });
  } catch (const EvaluationError&) {
    // A block failed. The solver will meet that too, if it comes here. A switch may go unseen.
    stretch_.character.steadiness = Steadiness::None;
  }
}

void SwitchFinder::note_sides(const Probe& probe) {
  for (std::size_t k = 0; k < sides_.size(); ++k) {
    const Level& level = switches_->levels[k];
    const double value = probe.levels[k];
    if (!std::isnan(sides_[k])) continue;
    if (level.counts()) {
      sides_[k] = std::floor(value);
    } else if (level.is_switch() || value > 0 || value < 0) {
      sides_[k] = value > 0 ? 1 : -1;
    }
  }
}

bool SwitchFinder::has_changed(std::size_t k, const Probe& probe) const {
  const Level& level = switches_->levels[k];
  const double value = probe.levels[k];
  if (level.counts())
    return std::abs(std::floor(value) - sides_[k]) > 0 || (std::isnan(sides_[k]) && std::isfinite(value));
  return level.is_switch() ? (value > 0) != (sides_[k] > 0) : value * sides_[k] < 0;
}

bool SwitchFinder::any_changed(const Probe& probe) const {
  return std::ranges::any_of(followed_, [&](std::size_t k) { return has_changed(k, probe); });
}

double SwitchFinder::boundary(std::size_t k) const {
  if (!switches_->levels[k].counts()) return 0;
  return far_.levels[k] > sides_[k] ? sides_[k] + 1 : sides_[k];
}

/// The first of the secants' crossings, with the far values weighted; NaN if there is none.
double SwitchFinder::crossing_estimate(double weight) const {
  const double span = far_.x - near_.x;
  double first = NAN;
  for (const std::size_t k : followed_) {
    if (!has_changed(k, far_)) continue;
    const double near = std::abs(near_.levels[k] - boundary(k));
    const double far = weight * std::abs(far_.levels[k] - boundary(k));
    if (!std::isfinite(near + far)) continue;
    const double x =
        near < far ? near_.x + span * (near / (near + far)) : far_.x - span * (far / (near + far));
    first = span > 0 ? std::fmin(first, x) : std::fmax(first, x);
  }
  return first;
}

/// Regula falsi in its Illinois form, with a bisection whenever it has made poor progress.
void SwitchFinder::narrow(const Move& move) {
  constexpr int kStepsToProgress = 4;
  constexpr double kLandmarkPrecision = 1e-10;
  double weight = 1;
  double earlier_span = std::abs(far_.x - near_.x);
  bool moved_far = false;
  const auto is_curved_landmark_alone = [&] {
    return std::ranges::all_of(followed_, [&](std::size_t k) {
      const Level& level = switches_->levels[k];
      return !has_changed(k, far_) || (level.is_curved && !level.is_switch());
    });
  };
  bool is_rough = true;
  for (int step = 1;; ++step) {
    const auto [low, high] = std::minmax(near_.x, far_.x);
    is_rough = is_rough && is_curved_landmark_alone();
    const double least =
        is_rough ? kLandmarkPrecision * std::max(std::abs(low), least_scale_) : kEpsilon * least_scale_;
    if (high - low <= least || std::nextafter(low, high) == high) return;

    double x = crossing_estimate(weight);
    if (step % kStepsToProgress == 0 && high - low > std::exchange(earlier_span, high - low) / 16) x = NAN;
    if (std::isnan(x)) x = split_point(low, high, least_scale_);
    x = std::max(x, std::max(low + least / 2, std::nextafter(low, high)));
    x = std::min(x, std::min(high - least / 2, std::nextafter(high, low)));
    evaluate(trial_, x, move);
    const bool is_far = any_changed(trial_);
    weight = step > 1 && is_far == moved_far ? weight * (is_far ? 2 : 0.5) : 1;
    moved_far = is_far;
    std::swap(trial_, is_far ? far_ : near_);
  }
}

std::vector<Cut::Cause> SwitchFinder::find_causes() const {
  const Graph* const graph = switches_->recording.graph.get();
  const Reals outputs = switches_->recording.outputs;
  std::vector<std::size_t> changed;
  // A switch may only follow another, as `fmod(t, 24) < 2` does when the remainder wraps.
  std::vector<bool> follows(graph->size());
  for (const std::size_t k : followed_) {
    const Level& level = switches_->levels[k];
    if (!level.is_switch() || !has_changed(k, far_)) continue;
    changed.push_back(k);
    if (!level.operation.is_constant()) follows[level.operation.node()] = true;
  }
  for (NodeId id = 0; changed.size() > 1 && id < follows.size(); ++id) {
    for (const Real x : graph->operands(id))
      follows[id] = follows[id] || (!x.is_constant() && follows[x.node()]);
  }
  std::vector<Cut::Cause> causes;
  PlainEvaluator evaluator(*graph, inputs_);
  for (const std::size_t k : changed) {
    if (follows[outputs[k].node()]) continue;
    std::vector<double> gradient(inputs_.size());
    evaluator.reverse({&outputs[k], 1}, std::vector{1.0}, gradient);
    causes.push_back({std::move(gradient), (far_.levels[k] - first_.levels[k]) / (far_.x - first_.x)});
  }
  return causes;
}

Cut SwitchFinder::locate(double to, const Move& move, bool is_on_path) {
  first_ = near_;
  narrow(move);
  const bool is_exactly_far = std::ranges::any_of(
      followed_, [&](std::size_t k) { return has_changed(k, far_) && far_.levels[k] == boundary(k); });
  const double place = is_exactly_far ? far_.x : near_.x;
  evaluate(trial_, beside(far_.x, to), move);
  if (any_changed(trial_)) std::swap(trial_, far_);
  const bool is_switch = std::ranges::any_of(
      followed_, [&](std::size_t k) { return switches_->levels[k].is_switch() && has_changed(k, far_); });
  // Rounding makes a path waver, so only a point that was tried is known to be on the near side.
  Cut cut{place, is_on_path ? near_.x : beside(near_.x, first_.x), far_.x, is_switch};
  if (is_switch && std::ranges::count(switches_->reads, true) > (switches_->reads[0] ? 1 : 0)) {
    move(near_.x);
    cut.causes = find_causes();
  }
  return cut;
}

/// Of the ramp or peak of a level that changes between `near_` and `probe`; 0 if unknown.
double SwitchFinder::width(std::size_t k, const Probe& probe) const {
  const Level& level = switches_->levels[k];
  if (level.is_curved || (level.kind != Kind::Ramp && level.kind != Kind::Peak)) return 0;
  const double run = std::abs((probe.x - near_.x) / (probe.levels[k] - near_.levels[k]));
  return level.kind == Kind::Ramp ? run : std::sqrt(run);
}

/// Samples cannot miss what is wide, so one cut may stand for a crowd of such landmarks.
std::optional<Cut> SwitchFinder::pass_wide_landmarks(double from, double to, const Move& move) {
  constexpr double kWidthsToACut = 4;
  const auto least_width = [&](const Probe& probe) {
    double least = INFINITY;
    for (const std::size_t k : followed_) {
      if (has_changed(k, probe)) least = std::min(least, width(k, probe));
    }
    return least;
  };
  const double reach = std::min(kWidthsToACut * least_width(far_), std::abs(to - from));
  if (!(std::abs(crossing_estimate(1) - from) < reach)) return std::nullopt;
  const double x = reach < std::abs(to - from) ? from + std::copysign(reach, to - from) : to;
  evaluate(trial_, x, move);
  if (x == from || 2 * kWidthsToACut * least_width(trial_) < reach) return std::nullopt;
  return Cut{x, x, x, false};
}

std::optional<Cut> SwitchFinder::search(double from, double to, const Move& move) {
  // The slope of a curve may itself cross twice, so it gets several looks.
  constexpr int kLooks = 8;
  const bool is_curved =
      std::ranges::any_of(followed_, [&](std::size_t k) { return switches_->levels[k].is_curved; });
  const double span = std::abs(to - from);
  const bool is_endless = std::abs(to) == kFarthest;
  double distance = !is_curved ? span : is_endless ? 0.25 : span / kLooks;
  while (near_.x != to) {
    evaluate(far_, distance < span ? from + std::copysign(distance, to - from) : to, move);
    if (any_changed(far_)) {
      const std::optional<Cut> cut = pass_wide_landmarks(from, to, move);
      if (cut && cut->place == to) break;
      return cut ? *cut : locate(to, move, false);
    }
    note_sides(far_);
    std::swap(near_, far_);
    distance = is_endless ? distance * std::max(8.0, distance / 100) : distance + span / kLooks;
  }
  return std::nullopt;
}

std::optional<Cut> SwitchFinder::search_ahead(Range range, Repeats repeats) {
  const auto [from, to] = range;
  const Move move = [&](double x) { inputs_[0] = x; };
  stretch_ = {switches_->character, from, to - from};
  const std::vector<Level>& levels = switches_->levels;
  followed_.clear();
  for (std::size_t k = 0; k < levels.size(); ++k) {
    watches_state_ |= levels[k].reads_state;
    if (!levels[k].reads_state && (repeats == Repeats::Include || !levels[k].repeats)) followed_.push_back(k);
  }
  sides_.assign(levels.size(), NAN);
  evaluate(near_, from, move);
  note_sides(near_);
  const bool is_beyond_reach = std::isinf(to) && from * std::copysign(1.0, to) >= kFarthest;
  if (followed_.empty() || is_beyond_reach) return std::nullopt;
  std::optional<Cut> cut = search(from, std::isinf(to) ? std::copysign(kFarthest, to) : to, move);
  if (cut) stretch_.length = cut->place - from;

  const auto leaves_path = [&](std::size_t k) { return levels[k].steers && has_changed(k, far_); };
  if (cut && repeats == Repeats::Include && switches_->is_steered_steadily &&
      !(cut->is_switch && std::ranges::any_of(followed_, leaves_path))) {
    sequel_ = {cut->after, to};
  }
  return cut;
}

void SwitchFinder::remember(Range range, Known known) {
  std::size_t size = kKnownOverhead;
  if (outline_ && known.stretch.character.steepness)
    size += known.stretch.character.steepness->graph->weight();
  if (known_size_ + size > kMostKnown) {
    known_.clear();
    known_size_ = 0;
  }
  known_size_ += size;
  known_.emplace(std::pair(range, least_scale_), std::move(known));
}

std::optional<Cut> SwitchFinder::next(double from, double to, Repeats repeats) {
  watches_state_ = false;
  if (!has_work()) {
    stretch_ = {switches_->character, from, to - from};
    return std::nullopt;
  }
  const Range range{from, to};
  const bool is_sequel = std::exchange(sequel_, std::nullopt) == range;
  const auto found = repeats == Repeats::Include ? known_.find({range, least_scale_}) : known_.end();
  if (found != known_.end()) {
    stretch_ = found->second.stretch;
    return found->second.cut;
  }
  if (outline_ && !is_sequel) trace(range);
  std::optional<Cut> cut = search_ahead(range, repeats);
  if (repeats == Repeats::Skip) return cut;
  if (std::find(switches_->reads.begin() + 1, switches_->reads.end(), true) == switches_->reads.end()) {
    if (stretch_.character.steepness && !reads_parameters(*stretch_.character.steepness)) {
      steepness();
      stretch_.character.steepness.reset();
    }
    remember(range, {stretch_, cut});
  }
  return cut;
}

double SwitchFinder::steepness() {
  const Recording* const formula = stretch_.character.steepness.get();
  if (stretch_.steepness || formula == nullptr) return stretch_.steepness.value_or(0);
  steepness_inputs_.assign(inputs_.begin(), inputs_.end());
  steepness_inputs_[0] = stretch_.start;
  steepness_inputs_.push_back(stretch_.length);
  double found = NAN;
  try {
    if (!steepness_tape_) {
      found = PlainEvaluator(*formula->graph, steepness_inputs_).value(formula->outputs[0]);
    } else if (!steepness_tape_->forward(steepness_inputs_, {&found, 1})) {
      found = NAN;
    }
  } catch (const EvaluationError&) {
    // The solver will meet that too.
  }
  return stretch_.steepness.emplace(std::isnan(found) ? INFINITY : found);
}

std::optional<Cut> SwitchFinder::next_on_path(double from, double to, const Move& move) {
  constexpr int kLooks = 4;
  followed_.clear();
  for (std::size_t k = 0; k < sides_.size(); ++k) {
    if (switches_->levels[k].reads_state) followed_.push_back(k);
  }
  for (int look = 1; look <= kLooks; ++look) {
    evaluate(far_, std::lerp(from, to, 1.0 * look / kLooks), move);
    if (!any_changed(far_)) continue;
    evaluate(near_, std::lerp(from, to, (look - 1.0) / kLooks), move);
    return locate(to, move, true);
  }
  return std::nullopt;
}

void add_jump(const Cut& cut, std::vector<double> delays, Doubles before, Doubles after,
              const std::function<std::vector<double>(double change, double delay)>& between,
              MutableDoubles total) {
  constexpr double kSameDelay = 1e-6;
  constexpr double kApart = 1e-10;
  // Those come from arms that are not taken, and from levels that only touch zero.
  std::erase_if(delays, [](double delay) { return !std::isfinite(delay); });
  std::ranges::sort(delays);
  std::vector<double> earlier(before.begin(), before.end());
  for (std::size_t k = 0; k < delays.size(); ++k) {
    std::vector<double> later(after.begin(), after.end());
    if (k + 1 < delays.size()) {
      const double gap = delays[k + 1] - delays[k];
      if (gap <= kSameDelay * std::abs(delays[k])) continue;
      const double scale = std::max(std::abs(cut.place), gap);
      later = between(kApart * scale / gap, delays[k] + gap / 2);
    }
    for (std::size_t i = 0; i < total.size() && delays[k] != 0; ++i)
      total[i] += (earlier[i] - later[i]) * delays[k];
    earlier = std::move(later);
  }
}

}  // namespace stanc::solvers
