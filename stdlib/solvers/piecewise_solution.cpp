// Switches on time are found ahead, and the integrator stops at them. Switches on the state are looked for in
// each step once it is taken. Where a level g(t, y, p) crosses at time τ, a sensitivity s jumps by (f⁻ - f⁺)
// dτ/dp, with dτ/dp = -(g_y s + g_p) / (g_t + g_y f⁻).
#include "solvers/piecewise_solution.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "solvers/consistency.hpp"

namespace stanc::solvers {
namespace {

using Vector = std::vector<double>;

/// A multistep method cannot start on a stretch of this relative length, and one Euler step is exact enough.
constexpr double kShortestStretch = 512 * std::numeric_limits<double>::epsilon();
/// Below this share of a level's mean slope, the equations did not bring it to zero: the solver's error did.
constexpr double kLeastSlope = 1e-8;
constexpr double kFirstShare = 1e-7;
/// Between two times.
constexpr int kMostStops = 1'000'000;
constexpr int kMostIdleSteps = 1000;

double power_of_two_below(double x) { return std::exp2(std::logb(x)); }

class PiecewiseSolution {
 public:
  PiecewiseSolution(const InitialValueProblem& problem, SensitivitySystem& system, Integrator& integrator,
                    SwitchFinder& finder, const Solution& solution)
      : problem_(problem),
        system_(system),
        integrator_(integrator),
        finder_(finder),
        solution_(solution),
        n_(system_.states()),
        t_(problem.start),
        steps_left_(problem.tolerances.max_steps) {}

  void run() {
    const double end = problem_.times.back();
    // Round numbers let the finder reuse its searches where the start or the times are parameters.
    finder_.begin(1e-6 * power_of_two_below(problem_.times.front() - t_));
    const double grain = power_of_two_below(end - t_) / 4;
    horizon_ = finder_.traces() ? std::fmax(end, grain * std::ceil(end / grain)) : end;
    side_ = finder_.beside(t_, end);
    if (finder_.has_work()) system_.confine(side_, end);
    if (solution_.start_column != 0) {
      // To start dt later is to start from y - f dt.
      add_to_column(problem_.state, solution_.start_column, -1,
                    system_.values(t_, problem_.state.data(), nullptr));
    }
    while (!is_done()) {
      if (++stops_ > kMostStops)
        problem_.fail(
            t_, "its function switches without end; do both sides of a comparison push the state across it?");
      const std::optional<Cut> cut = look_ahead(end);
      if (!advance_to(cut ? cut->place : end) || !cut || is_done()) continue;
      if (cut->is_switch) cross_in_time(*cut);
      side_ = cut->after;
    }
  }

 private:
  /// z, and z' for a DAE.
  struct Columns {
    Vector state, rates;
  };
  struct Point {
    double t;
    Columns z;
  };

  bool is_done() const { return next_output_ == problem_.times.size(); }
  void copy_state(Columns& z) const {
    z.state.assign(problem_.state.begin(), problem_.state.end());
    z.rates.assign(problem_.rates.begin(), problem_.rates.end());
  }

  Vector column_of(Doubles z, std::size_t column) const {
    Vector elements(n_);
    system_.copy_column(z, column, elements.data());
    return elements;
  }
  void add_to_column(MutableDoubles z, std::size_t column, double factor, Doubles change) const {
    for (std::size_t i = 0; i < n_; ++i) z[system_.place(i, column)] += factor * change[i];
  }

  void show_finder(const Columns& z) {
    system_.copy_column(z.state, 0, &finder_.inputs()[1]);
    if (system_.is_implicit()) system_.copy_column(z.rates, 0, &finder_.inputs()[1 + n_]);
  }

  std::optional<Cut> look_ahead(double end) {
    if (!finder_.has_work()) return std::nullopt;
    copy_state(last_);
    show_finder(last_);
    const double limit = finder_.beside(end, std::min(side_, end));
    const double from = std::min(side_, limit);
    std::optional<Cut> cut = finder_.next(from, horizon_ > end ? horizon_ : limit);
    const Steadiness steadiness = finder_.character().steadiness;
    if (!cut) {
      system_.confine(from, limit, steadiness);
      return std::nullopt;
    }
    system_.confine(from, std::min(cut->before, limit), steadiness);
    if (cut->after > limit) return std::nullopt;
    return cut;
  }

  /// Leaves the state at `stop` in the problem. False if a switch on the state came first.
  bool advance_to(double stop) {
    while (t_ < stop && !is_done()) {
      const double goal = std::min(problem_.times[next_output_], stop);
      if (finder_.has_work() && (is_running_ ? stop : goal) - t_ <= kShortestStretch * std::abs(t_)) {
        hop(goal);
        continue;
      }
      if (!is_running_) start(stop);
      const bool watches = finder_.watches_state();
      const double reached =
          integrator_.advance({goal, stop, watches || solution_.dense != nullptr}, steps_left_);
      if (solution_.dense != nullptr) solution_.dense->add_step(system_, integrator_, t_, reached);
      if (watches && !watch(reached)) return false;
      write_outputs(reached);
    }
    if (is_running_ && !is_done()) integrator_.read(t_, problem_.state, problem_.rates);
    return true;
  }

  void prepare_state() {
    if (system_.is_implicit()) make_sensitivities_consistent(system_, t_, problem_.state, problem_.rates);
  }

  /// A pulse that rises from a switch, as (t - lag) exp(-k (t - lag)) does, can be of any length. Steps that
  /// grow from a safe one, or else from a very short one, meet it on its own scale.
  double first_step(double stop) {
    const double steepness = finder_.steepness();
    if (steepness * (stop - t_) <= 1) return 0;
    return std::max({1 / steepness, kFirstShare * (stop - t_), kShortestStretch * std::abs(t_)});
  }

  void start(double stop) {
    prepare_state();
    if (has_started_) {
      integrator_.restart(t_, first_step(stop));
    } else {
      integrator_.start(problem_, t_);
    }
    is_running_ = has_started_ = true;
  }

  void hop(double goal) {
    if (is_running_) integrator_.read(t_, problem_.state, problem_.rates);
    is_running_ = false;
    prepare_state();
    Vector rates(problem_.rates.begin(), problem_.rates.end());
    rates.resize(system_.size());
    if (!system_.is_implicit()) system_.evaluate(t_, problem_.state.data(), nullptr, rates.data());
    for (std::size_t i = 0; i < rates.size(); ++i) problem_.state[i] += (goal - t_) * rates[i];
    write_outputs(goal);
  }

  void write_outputs(double reached) {
    for (; !is_done() && problem_.times[next_output_] <= reached; ++next_output_) {
      const double time = problem_.times[next_output_];
      const MutableDoubles output =
          solution_.trajectory.subspan(next_output_ * system_.size(), system_.size());
      if (is_running_) {
        integrator_.read(time, output, {});
      } else {
        std::ranges::copy(problem_.state, output.begin());
      }
      if (!solution_.slopes.empty())
        std::ranges::copy(system_.values(time, output.data(), nullptr), &solution_.slopes[next_output_ * n_]);
      steps_left_ = problem_.tolerances.max_steps;
      stops_ = 0;
    }
    t_ = reached;
  }

  /// Within the last step.
  void read(double time, Columns& z) {
    z = last_;
    if (time > t_) integrator_.read(time, z.state, z.rates);
  }

  /// Looks at the step from t_ to `reached`. False if it met a switch, and has dealt with that.
  bool watch(double reached) {
    idle_steps_ = reached - t_ > kShortestStretch * std::abs(t_) ? 0 : idle_steps_ + 1;
    if (idle_steps_ > kMostIdleSteps) problem_.fail_on_stall(t_);
    const std::optional<Cut> cut = finder_.next_on_path(t_, reached, [&](double time) {
      read(time, seen_);
      finder_.inputs()[0] = system_.confined(time);
      show_finder(seen_);
    });
    if (!cut) {
      std::swap(last_, seen_);
      return true;
    }
    // So near a switch, the rounding of a line that is held could change the side.
    system_.confine(system_.window().first, system_.window().last);
    Point near{system_.confined(cut->before), {}}, far{system_.confined(cut->after), {}};
    read(cut->before, near.z);
    read(cut->after, far.z);
    const Vector before = rates_at(near, -1), after = rates_at(far, 1);
    const auto is_driven = [&](const Cut::Cause& cause) {
      return slope(cause, before) / cause.mean_slope > kLeastSlope;
    };
    const auto cause = std::ranges::find_if(cut->causes, is_driven);
    const bool slides =
        cause != cut->causes.end() && slope(*cause, after) / slope(*cause, before) < -kLeastSlope;
    if (cause != cut->causes.end() && !slides) {
      write_outputs(cut->after);
      cross(*cut, std::move(near), std::move(far));
    } else {
      write_outputs(reached);
      integrator_.read(reached, problem_.state, problem_.rates);
      if (slides) slide(*cause, before, after);
    }
    side_ = std::max(side_, t_);
    return false;
  }

  /// y' on one side of a switch. A DAE's algebraic variables may jump, and so move on the far side.
  Vector rates_at(Point& point, double direction) {
    auto& [state, rates] = point.z;
    if (!system_.is_implicit()) {
      const Doubles values = system_.values(point.t, state.data(), nullptr);
      return {values.begin(), values.end()};
    }
    const Window window = system_.window();
    system_.confine(-INFINITY, INFINITY);
    make_state_consistent(system_, point.t, direction, direction > 0 ? Algebraic::Move : Algebraic::Keep,
                          state, rates);
    system_.confine(window.first, window.last);
    return column_of(rates, 0);
  }

  double along_state(const Cut::Cause& cause, const double* change) const {
    return std::inner_product(change, change + n_, &cause.gradient[1], 0.0);
  }
  double slope(const Cut::Cause& cause, const Vector& rates) const {
    return cause.gradient[0] + along_state(cause, rates.data());
  }
  /// g_y s + g_p
  double level_change(const Cut::Cause& cause, Doubles state, std::size_t column) const {
    const std::optional<std::size_t> input = system_.parameter_of(column);
    return along_state(cause, column_of(state, column).data()) + (input ? cause.gradient[*input] : 0);
  }

  void cross_in_time(const Cut& cut) {
    is_running_ = false;
    if (cut.causes.empty() && !system_.is_implicit()) return;
    Columns z;
    copy_state(z);
    cross(cut, {cut.before, z}, {cut.after, z});
  }

  /// Goes on from `far`, with the jumps of the sensitivities.
  void cross(const Cut& cut, Point near, Point far) {
    is_running_ = false;
    system_.confine(-INFINITY, INFINITY);
    const bool has_jumps = !cut.causes.empty() && system_.columns() > 1;
    const Vector before = has_jumps ? rates_at(near, -1) : Vector();
    const Vector after = has_jumps || system_.is_implicit() ? rates_at(far, 1) : Vector();
    for (std::size_t column = 1; has_jumps && column < system_.columns(); ++column) {
      Vector delays;
      for (const Cut::Cause& cause : cut.causes)
        delays.push_back(-level_change(cause, near.z.state, column) / slope(cause, before));
      const auto between = [&](double change, double delay) {
        Point point{near.t + change * delay, near.z};
        for (std::size_t i = 0; i < n_; ++i)
          point.z.state[system_.place(i, 0)] +=
              change * (near.z.state[system_.place(i, column)] + delay * before[i]);
        return system_.with_parameter_moved(column, change, [&] { return rates_at(point, 1); });
      };
      Vector jump(n_);
      add_jump(cut, std::move(delays), before, after, between, jump);
      add_to_column(far.z.state, column, 1, jump);
    }
    std::ranges::copy(far.z.state, problem_.state.begin());
    std::ranges::copy(far.z.rates, problem_.rates.begin());
    if (!has_jumps || cut.after <= t_) return;
    // The jumps include all that the sensitivities gain up to the far point, which is much where f_p is
    // singular.
    add_to_column(problem_.state, 0, cut.after - t_, after);
    system_.confine(cut.after, INFINITY);
    prepare_state();
    write_outputs(cut.after);
  }

  /// Both sides push the solution into the switch, and the steps chatter along it. The share of time on each
  /// side keeps the level at zero whatever the parameters (Filippov), which moves s along f⁻ - f⁺.
  void slide(const Cut::Cause& cause, const Vector& before, const Vector& after) {
    for (std::size_t column = 1; column < system_.columns(); ++column) {
      const double share =
          level_change(cause, problem_.state, column) / (slope(cause, before) - slope(cause, after));
      for (std::size_t i = 0; i < n_; ++i)
        problem_.state[system_.place(i, column)] -= share * (before[i] - after[i]);
      is_running_ = false;
    }
  }

  const InitialValueProblem& problem_;
  SensitivitySystem& system_;
  Integrator& integrator_;
  SwitchFinder& finder_;
  const Solution& solution_;
  std::size_t n_;
  double t_;
  /// t_, or just after it if a switch is there.
  double side_ = 0;
  /// Where the search for switches ends: at the last time, or a little later.
  double horizon_ = 0;
  std::size_t next_output_ = 0;
  std::int64_t steps_left_;
  /// The integrator holds the state. Otherwise the problem does.
  bool is_running_ = false;
  bool has_started_ = false;
  int stops_ = 0;
  int idle_steps_ = 0;
  /// At t_, and at the last time that the finder asked for.
  Columns last_, seen_;
};

}  // namespace

void solve_piecewise(const InitialValueProblem& problem, SensitivitySystem& system, Integrator& integrator,
                     SwitchFinder& finder, const Solution& solution) {
  PiecewiseSolution(problem, system, integrator, finder, solution).run();
}

}  // namespace stanc::solvers
