#include "inference/summits.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "graph/errors.hpp"
#include "inference/climb.hpp"
#include "inference/initialisation.hpp"
#include "inference/nuts.hpp"

namespace stanc {
namespace {

/// For one climb.
constexpr double kMostGradients = 300;
/// Climbs that level off within this of one height have the same destination, or mirror images of it.
constexpr double kSameHeight = 0.1;
constexpr double kLevelGain = 1e-3;
/// The search ends when the chance that another climb finds a new destination is about this.
constexpr double kChanceOfAnother = 0.05;
constexpr int kFewestClimbs = 5;
/// It may take the gradients of this many of the chain's iterations while all climbs agree, and once they do
/// not.
constexpr double kIterationsIfAgreed = 50;
constexpr double kIterationsIfNot = 500;
/// In that case it may always take this many nanoseconds.
constexpr double kFreeCost = 50e6;
/// The cost of a climb's step besides the gradient, over that of a leapfrog step.
constexpr double kStepOverhead = 20;
/// One start in so many is this much wider than a chain's, unless a solver might take very long out there.
constexpr int kWideEvery = 3;
constexpr double kWidening = 4;

/// Counts where climbs end, to tell when more of them would find nothing new.
class Destinations {
 public:
  int climbs() const { return climbs_; }
  bool has(double height) const { return find(height) < summits_.size(); }

  /// For a climb that ended at home, or nowhere.
  void add() { ++climbs_; }
  void add(double height) {
    ++climbs_;
    if (!has(height)) summits_.push_back({height, 0});
    ++summits_[find(height)].climbs;
  }

  /// The chance of a new destination is about the share of climbs that were alone at theirs (Good 1953).
  bool are_exhausted() const {
    const auto alone = std::ranges::count(summits_, 1, &Tally::climbs);
    return static_cast<double>(alone + 1) <= climbs_ * kChanceOfAnother;
  }
  bool agree() const { return summits_.empty() || summits_.front().climbs == climbs_; }

 private:
  struct Tally {
    double height;
    int climbs;
  };

  std::size_t find(double height) const {
    const auto is_level = [&](const Tally& tally) { return std::abs(height - tally.height) < kSameHeight; };
    return std::ranges::find_if(summits_, is_level) - summits_.begin();
  }

  std::vector<Tally> summits_;
  int climbs_ = 0;
};

class SummitSearch {
 public:
  SummitSearch(const Model& model, const Walker& walker, const Basin& home)
      : model_(model), walker_(walker), home_(home), target_(model), here_(model.dimension()) {
    target_.set_centring(walker.centring);
  }

  std::vector<Summit> run(double leapfrogs_per_iteration, Rng& rng,
                          const std::function<bool()>& should_stop) {
    const double step_cost = target_.cost() + kStepOverhead * Nuts::overhead(model_.dimension());
    const auto can_afford_more = [&] {
      if (destinations_.climbs() < kFewestClimbs) return true;
      if (destinations_.agree()) return gradients_ < kIterationsIfAgreed * leapfrogs_per_iteration;
      return gradients_ < std::max(kIterationsIfNot * leapfrogs_per_iteration, kFreeCost / step_cost);
    };
    const std::unique_ptr<LogDensity> density = model_.log_density(true);
    while (!destinations_.are_exhausted() && can_afford_more() && !should_stop()) {
      try {
        // Home need not have a top. The first climb shows where the others would go after passing through.
        const bool from_home = destinations_.climbs() == 0;
        climb(from_home ? to_vector(walker_.point.position.values()) : random_start(*density, rng),
              from_home);
      } catch (const EvaluationError&) {
        // A line search goes where no chain may. One that does meets the error itself.
        destinations_.add();
      }
    }
    return std::move(summits_);
  }

 private:
  Eigen::VectorXd random_start(LogDensity& density, Rng& rng) const {
    const bool is_wide = destinations_.climbs() % kWideEvery == 0 && model_.has_fixed_cost();
    return to_vector(find_start(model_, density, {}, rng)) * (is_wide ? kWidening : 1);
  }

  void climb(const Eigen::VectorXd& start, bool from_home) {
    const double last_gradient = gradients_ + kMostGradients;
    Lbfgs climber(objective_, start, {.tolerance = 1e-4});
    const Evaluation& top = climber.current();
    bool is_known = false;
    while (climber.status() == OptimiserStatus::Running && !is_known && gradients_ < last_gradient) {
      const double before = top.value;
      climber.step();
      if (!from_home && is_at_home(top))
        return home_top_ ? destinations_.add(*home_top_) : destinations_.add();
      // That saves confirming it again.
      is_known = top.value - before < kLevelGain && destinations_.has(top.value);
    }
    const bool has_top = is_known || climber.status() == OptimiserStatus::Converged;
    if (!has_top || is_at_home(top)) return destinations_.add();
    if (from_home) home_top_ = top.value;
    destinations_.add(top.value);
    const Eigen::VectorXd scales = climber.diagonal().cwiseSqrt();
    const Target::Image image = image_of(top);
    summits_.push_back({{top.point.begin(), top.point.end()},
                        {scales.begin(), scales.end()},
                        rough_log_mass(climber),
                        {image.position.begin(), image.position.end()},
                        image.log_density});
  }

  Target::Image image_of(const Evaluation& at) {
    std::ranges::copy(view(at.point), here_.position.data());
    here_.log_density = at.value;
    return target_.image(here_);
  }

  bool is_at_home(const Evaluation& at) {
    const Target::Image image = image_of(at);
    return home_.holds_summit(image.position, image.log_density);
  }

  const Model& model_;
  const Walker& walker_;
  const Basin& home_;
  Target target_;
  Point here_;
  double gradients_ = 0;
  const Objective objective_ = [this, uncounted = objective_of(target_, model_.dimension())](
                                   const Eigen::VectorXd& point, Eigen::VectorXd& gradient) {
    ++gradients_;
    return uncounted(point, gradient);
  };
  /// The height of the summit outside home, if any, that a climb from home leads to.
  std::optional<double> home_top_;
  Destinations destinations_;
  std::vector<Summit> summits_;
};

}  // namespace

std::vector<Summit> find_summits(const Model& model, const Walker& walker, const Basin& home,
                                 double leapfrogs_per_iteration, Rng& rng,
                                 const std::function<bool()>& should_stop) {
  return SummitSearch(model, walker, home).run(leapfrogs_per_iteration, rng, should_stop);
}

}  // namespace stanc
