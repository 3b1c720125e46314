#include "inference/scouting.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/errors.hpp"
#include "inference/climb.hpp"
#include "inference/gaussian/joint_effects.hpp"
#include "inference/summits.hpp"

namespace stanc {
namespace {

constexpr int kMostPilots = 3;
constexpr int kLongestPilot = 200;
/// A pilot that shows no sign of much mass may take the gradients of this many of the chain's iterations.
constexpr double kPilotIterations = 200;
constexpr double kLargestReportedError = 10;

/// The walker, in the coordinates to search in. Parabolas describe only the chain's own mode, and would keep
/// all starts near it.
Walker guide_of(const Model& model, const ChainState& state) {
  Walker guide = state.walker;
  if (!guide.centring.is_joint || model.joint_effects()->source_of(guide.centring)->is_exact()) return guide;
  Target target(model);
  target.set_centring(guide.centring);
  guide.recentre(std::get<AutomaticWarmup>(state.tuner).former_centring, target);
  return guide;
}

class Scout {
 public:
  Scout(const Model& model, const SamplerSettings& settings, const ChainState& state,
        const std::function<bool()>& should_stop)
      : model_(model),
        settings_(settings),
        guide_(guide_of(model, state)),
        warmup_(std::get<AutomaticWarmup>(state.tuner)),
        should_stop_(should_stop),
        rng_(Rng(state.walker.rng)()),
        basins_{*warmup_.basin} {}

  ScoutingReport run() {
    std::vector<Summit> summits =
        find_summits(model_, guide_, home(), warmup_.leapfrogs_per_iteration, rng_, should_stop_);
    std::ranges::stable_sort(summits, std::ranges::greater(), &Summit::rough_log_mass);
    std::vector<const Summit*> piloted;
    for (const Summit& summit : summits) {
      if (std::ssize(piloted) == kMostPilots) break;
      const auto is_same = [&](const Summit* other) { return are_same(summit, *other); };
      if (!is_worth_a_pilot(summit) || std::ranges::any_of(piloted, is_same)) continue;
      piloted.push_back(&summit);
      pilot(summit);
    }
    std::erase_if(basins_,
                  [&, own = basins_.front()](const Basin& basin) { return !basin.could_rival(own); });
    return {std::move(better_place_), std::move(basins_)};
  }

 private:
  const Basin& home() const { return basins_.front(); }

  bool are_same(const Summit& a, const Summit& b) const {
    for (std::size_t i = 0; i < a.image.size(); ++i) {
      // Summits far from home may lie on a flat ridge, and be located roughly.
      const double remoteness =
          std::min(std::abs(a.image[i] - home().centre[i]), std::abs(b.image[i] - home().centre[i]));
      if (std::abs(a.image[i] - b.image[i]) > 4 * home().spread[i] + remoteness / 2) return false;
    }
    return std::abs(a.height - b.height) < 1;
  }

  bool is_worth_a_pilot(const Summit& summit) const {
    const auto holds = [&](const Basin& basin) { return basin.holds_summit(summit.image, summit.height); };
    return summit.rough_log_mass + roughness(model_.dimension()) > home().mass.estimate &&
           std::ranges::none_of(basins_, holds);
  }

  void pilot(const Summit& summit) {
    SamplerSettings settings = settings_;
    settings.warmup = kLongestPilot;
    settings.stop_when_settled = true;
    settings.initial_step_size = 1;
    settings.initial_metric = Metric{summit.scales};
    ChainState start = ChainState::starting_at(summit.position, settings, Rng(rng_()));
    start.walker.centring = guide_.centring;
    MarkovChain chain(model_, settings, std::move(start));
    try {
      double leapfrogs = 0;
      for (bool is_decided = false; !is_decided && !should_stop_();) {
        leapfrogs += chain.advance().leapfrogs;
        const auto& warmup = std::get<AutomaticWarmup>(chain.state().tuner);
        if (!warmup.basin) continue;
        const bool is_too_slow = leapfrogs > kPilotIterations * warmup_.leapfrogs_per_iteration;
        is_decided = (warmup.iteration == warmup.last_fitted && judge(warmup, chain.state().walker)) ||
                     warmup.next_fit == 0 || (is_too_slow && !warmup.basin->could_rival(home()));
      }
    } catch (const EvaluationError&) {
      // No chain could stay there either.
    }
  }

  /// Whether a pilot's latest fit shows what its summit is. If that is a new basin, it is noted.
  bool judge(const AutomaticWarmup& pilot, const Walker& walker) {
    const Basin& basin = *pilot.basin;
    const Box core = basin.core();
    if (std::ranges::any_of(basins_, [&](const Basin& known) { return core.overlaps(known.core()); }))
      return true;
    if (!pilot.is_steady) return false;
    // A chain that is still drifting may be on its way to more mass than either.
    if (pilot.is_ready() && warmup_.is_steady && home().is_negligible_beside(basin)) {
      better_place_ = walker;
      basins_.insert(basins_.begin(), basin);
      return true;
    }
    const bool is_known = basin.is_negligible_beside(home()) || (pilot.is_ready() && pilot.is_mixed);
    if (is_known) basins_.push_back(basin);
    return is_known;
  }

  const Model& model_;
  const SamplerSettings& settings_;
  Walker guide_;
  const AutomaticWarmup& warmup_;
  const std::function<bool()>& should_stop_;
  Rng rng_;
  /// The first is the chain's home.
  std::vector<Basin> basins_;
  std::optional<Walker> better_place_;
};

}  // namespace

std::optional<ScoutingReport> scout(const Model& model, const SamplerSettings& settings,
                                    const ChainState& state, const std::function<bool()>& should_stop) {
  ScoutingReport report = Scout(model, settings, state, should_stop).run();
  return should_stop() ? std::nullopt : std::optional(std::move(report));
}

std::optional<RivalMode> heaviest_rival(const Model& model, const ChainState& state) {
  std::vector<Basin> rivals = state.scouting.basins;
  if (rivals.empty()) return state.scouting.inherited_rival;
  const Basin& own = std::get<AutomaticWarmup>(state.tuner).basin.value();
  const Box visited = state.scouting.visited.value_or(own.core());
  std::erase_if(
      rivals, [&](const Basin& basin) { return !basin.could_rival(own) || basin.core().overlaps(visited); });
  if (rivals.empty()) return std::nullopt;
  const Basin& rival =
      *std::ranges::max_element(rivals, {}, [](const Basin& basin) { return basin.mass.estimate; });
  const bool is_weighed = rival.mass.error + own.mass.error < kLargestReportedError;
  return RivalMode{model.parameter_at(rival.most_different_coordinate(own)),
                   is_weighed ? rival.mass.estimate - own.mass.estimate : NAN};
}

}  // namespace stanc
