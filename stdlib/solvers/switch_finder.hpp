// Locates a function's switches and landmarks (see switches.hpp) for given parameters.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "solvers/known_paths.hpp"
#include "solvers/switches.hpp"
#include "tape/tape.hpp"

namespace stanc::solvers {

/// A value of the variable at which a solver stops.
struct Cut {
  double place;
  /// Next to `place`, and safely on either side of a switch, in the order of the search.
  double before, after;
  bool is_switch;

  struct Cause {
    /// Of its level, in every input.
    std::vector<double> gradient;
    /// How fast the level changed on the way here.
    double mean_slope;
  };
  /// The switches that change here on their own account. Empty where no parameter or state can move them.
  std::vector<Cause> causes = {};
};

class SwitchFinder {
 public:
  /// The formula's inputs are the variable, `state_count` states, and parameters.
  SwitchFinder(const Formula& formula, std::size_t input_count, std::size_t state_count);

  /// False if there is never anything to find.
  bool has_work() const { return outline_ || !switches_->levels.empty(); }
  bool traces() const { return outline_ != nullptr; }
  bool may_switch() const { return outline_ || std::ranges::any_of(switches_->levels, &Level::is_switch); }
  bool may_watch_state() const {
    return outline_ || std::ranges::any_of(switches_->levels, &Level::reads_state);
  }
  bool reads(std::size_t input) const { return outline_ || switches_->reads[input]; }
  /// The caller sets the states and parameters.
  MutableDoubles inputs() { return inputs_; }

  /// Must precede the searches with new parameters. Values of the variable are told apart to rounding, but
  /// not on a smaller scale than this.
  void begin(double least_scale = kLeastScale);
  /// A little way from `x` towards `goal`: past a switch that is at `x` but for rounding.
  double beside(double x, double goal) const;

  enum class Repeats : bool { Skip, Include };
  /// The first cut that does not depend on the state. `to` may be infinite, and may be below `from`.
  std::optional<Cut> next(double from, double to, Repeats repeats = Repeats::Include);

  /// Of the function, from where next() last began to its cut.
  const Character& character() const { return stretch_.character; }
  /// Over the same stretch; see steepness.hpp. It is 0 without curves, and infinite if there is no bound.
  double steepness();

  /// Whether there are switches on the state, from where next() last began.
  bool watches_state() const { return watches_state_; }
  /// The first of those to change since then. `move` sets the inputs for a value of the variable.
  std::optional<Cut> next_on_path(double from, double to, const std::function<void(double)>& move);

 private:
  struct Probe {
    double x = 0;
    std::vector<double> levels;
  };
  struct Stretch {
    Character character;
    double start = 0, length = 0;
    /// Once it is worked out.
    std::optional<double> steepness = {};
  };
  /// What a search yields that no parameter or state can change.
  struct Known {
    Stretch stretch;
    std::optional<Cut> cut;
  };
  using Move = std::function<void(double)>;
  /// The start and the end of a search.
  using Range = std::pair<double, double>;

  static constexpr double kLeastScale = 1e-100;

  void trace(Range range);
  void drop_idle_levels(Range range);
  std::optional<Cut> search_ahead(Range range, Repeats repeats);
  void remember(Range range, Known known);
  void evaluate(Probe& probe, double x, const Move& move);
  void note_sides(const Probe& probe);
  bool has_changed(std::size_t k, const Probe& probe) const;
  bool any_changed(const Probe& probe) const;
  double boundary(std::size_t k) const;
  double crossing_estimate(double weight) const;
  std::optional<Cut> search(double from, double to, const Move& move);
  std::optional<Cut> pass_wide_landmarks(double from, double to, const Move& move);
  double width(std::size_t k, const Probe& probe) const;
  void narrow(const Move& move);
  Cut locate(double to, const Move& move, bool is_on_path);
  std::vector<Cut::Cause> find_causes() const;

  /// Set if the function has regions, which must be traced anew after a switch that steers them.
  std::shared_ptr<const Outline> outline_;
  KnownPaths paths_;
  std::shared_ptr<const Switches> switches_;
  std::size_t state_count_;
  std::vector<double> inputs_;
  double least_scale_ = kLeastScale;
  Stretch stretch_;
  /// The search that would go on along the present trace.
  std::optional<Range> sequel_;
  bool watches_state_ = false;

  /// The levels that the present search follows.
  std::vector<std::size_t> followed_;
  /// For each level, its sign or its whole part at the start; NaN while unknown.
  std::vector<double> sides_;
  /// No level has changed at `near_`, and one has at `far_`. The search narrows them from `first_`.
  Probe first_, near_, far_, trial_;
  /// Each is a function of its range and least scale, so it saves time and changes no result.
  std::map<std::pair<Range, double>, Known> known_;
  /// In nodes.
  std::size_t known_size_ = 0;
  std::vector<double> steepness_inputs_;
  /// For a large formula that serves every stretch.
  std::optional<Workspace> steepness_tape_;
};

/// Adds Σ (f before - f after) × delay over the causes of a cut to `total`, where a delay is the derivative
/// of a cause's place in one parameter. That is Leibniz's rule, and the jump condition of an ODE's
/// sensitivities. Causes with different delays come apart as the parameter moves. Then `between(change,
/// delay)` must give f with the parameter moved by `change` and the variable by `change` × `delay`.
void add_jump(const Cut& cut, std::vector<double> delays, Doubles before, Doubles after,
              const std::function<std::vector<double>(double change, double delay)>& between,
              MutableDoubles total);

}  // namespace stanc::solvers
