// The ODE and DAE solvers' arguments, and their solution as a block.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "graph/checks.hpp"
#include "solvers/adjoint.hpp"
#include "solvers/piecewise_solution.hpp"
#include "solvers/solvers.hpp"

namespace stanc::solvers {
namespace {

struct Method {
  MakeIntegrator make;
  double tolerance;
  std::int64_t max_steps;
  /// It solves for each step by Newton's method, so it always needs the Jacobian.
  bool is_multistep;
};

constexpr Method kDormandPrince{make_dormand_prince, 1e-6, 1'000'000, false};
constexpr Method kCashKarp{make_cash_karp, 1e-6, 1'000'000, false};
constexpr Method kAdams{make_adams, 1e-10, 100'000'000, true};
constexpr Method kBdf{make_bdf, 1e-10, 100'000'000, true};

enum class AdjointUse : std::uint8_t { Barred, Allowed, Asked };

/// The arguments that every solver has.
struct Equations {
  const Callback& function;
  const Value& state;
  const Value* rates;  ///< Of a DAE.
  Real start;
  Reals times;
  std::span<const Value> passed;
};

/// Checks what is constant. So a fault of the data shows while recording, and the rest when the solver runs.
void check_known_inputs(Reals state, Real start, Reals times) {
  const auto check_known = [](Reals values, std::string_view what) {
    for (const Real x : values) {
      if (x.is_constant()) check(x, Domain::Finite, what);
    }
  };
  check_known(state, "the initial state");
  check_known({&start, 1}, "the initial time");
  check_known(times, "a time");
  double latest = -INFINITY;
  for (const double time : as_doubles(times)) {
    if (time < latest)
      throw Rejection(fmt::format("the times must not decrease, but {} follows {}", time, latest));
    if (time <= start.constant()) {
      throw Rejection(fmt::format("the times must come after the initial time, {}, but one is {}",
                                  start.constant(), time));
    }
    if (time > latest) latest = time;
  }
}

/// Inputs: the initial state, the start, the times, a DAE's initial rates, and the parameters. The rates
/// follow from the rest, so they have no derivative of their own.
class Trajectory : public Block {
 public:
  struct Setup {
    Method method;
    Tolerances tolerances;
    std::size_t time_count;
    /// The inputs among the initial state and the start that vary. Each has a column of sensitivities.
    std::vector<std::size_t> varying;
    bool times_vary;
    /// Set for the adjoint method.
    std::optional<Tape> pullback = {};
    double cost = 0;

    Sensitivities sensitivities() const { return pullback ? Sensitivities::Sums : Sensitivities::Each; }
  };

  Trajectory(SensitivitySystem system, SwitchFinder finder, std::shared_ptr<const Setup> setup)
      : system_(std::move(system)),
        finder_(std::move(finder)),
        setup_(std::move(setup)),
        integrator_(setup_->method.make()) {
    if (setup_->pullback) adjoint_.emplace(*setup_->pullback);
  }

  std::unique_ptr<Block> clone() const override {
    return std::make_unique<Trajectory>(system_, finder_, setup_);
  }
  std::string name() const override {
    return fmt::format("{} {}{}", system_.is_implicit() ? "dae" : "ode", system_.states(),
                       adjoint_ ? ", adjoint" : "");
  }

  bool has_effects() const override { return system_.has_effects(); }

  double cost() const override { return setup_->cost; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects& effects) override {
    solve(inputs, effects, expects_reverse(effects) ? setup_->sensitivities() : Sensitivities::None);
    const std::size_t n = system_.states();
    for (std::size_t k = 0; k < setup_->time_count; ++k) system_.copy_column(state_at(k), 0, &outputs[k * n]);
  }

  void reverse(Doubles inputs, Doubles /*outputs*/, Doubles output_adjoints,
               MutableDoubles input_adjoints) override {
    if (solved_ == Sensitivities::None) solve(inputs, {}, setup_->sensitivities());
    if (solved_ == Sensitivities::Sums && !pull_back_by_adjoint(inputs, output_adjoints, input_adjoints))
      solve(inputs, {}, Sensitivities::Each);
    if (solved_ == Sensitivities::Each) pull_back_by_sensitivities(output_adjoints, input_adjoints);
    const std::size_t n = system_.states();
    for (std::size_t k = 0; setup_->times_vary && k < setup_->time_count; ++k) {
      const Doubles adjoints = output_adjoints.subspan(k * n, n);
      input_adjoints[n + 1 + k] += std::inner_product(adjoints.begin(), adjoints.end(), &slopes_[k * n], 0.0);
    }
  }

 private:
  Doubles state_at(std::size_t time) const { return {&trajectory_[time * system_.size()], system_.size()}; }

  /// False if the way back fails.
  bool pull_back_by_adjoint(Doubles inputs, Doubles output_adjoints, MutableDoubles input_adjoints) {
    const std::size_t n = system_.states();
    system_.begin(inputs, {}, Sensitivities::None, 0);
    const std::optional<Doubles> found = adjoint_->solve(
        {system_, setup_->tolerances, dense_, inputs[n], inputs.subspan(n + 1, setup_->time_count),
         inputs.last(system_.parameter_count()), setup_->method.is_multistep ? integrator_.get() : nullptr},
        output_adjoints);
    if (!found) return false;
    std::ranges::copy(found->first(n + 1), input_adjoints.begin());
    std::ranges::copy(found->subspan(n + 1), input_adjoints.last(system_.parameter_count()).begin());
    return true;
  }

  void pull_back_by_sensitivities(Doubles output_adjoints, MutableDoubles input_adjoints) {
    const std::size_t n = system_.states();
    const std::size_t columns = system_.columns();
    const std::size_t width = system_.width();
    totals_.assign(width, 0);
    with_strip_for(width, [&]<class Strip>(Strip) {
      for (std::size_t first = 0; first < width; first += Strip::kLength) {
        Strip total;
        for (std::size_t k = 0; k < setup_->time_count; ++k) {
          for (std::size_t i = 0; i < n; ++i)
            total.add(output_adjoints[k * n + i], &state_at(k)[i * width + first]);
        }
        total.store(&totals_[first]);
      }
    });
    for (std::size_t column = 1; column < columns; ++column) {
      const bool is_initial = column <= setup_->varying.size();
      input_adjoints[is_initial ? setup_->varying[column - 1] : input_adjoints.size() - (columns - column)] +=
          totals_[column];
    }
  }

  void solve(Doubles inputs, Effects effects, Sensitivities sensitivities) {
    const bool with_sensitivities = sensitivities != Sensitivities::None;
    const std::size_t n = system_.states();
    const double start = inputs[n];
    const Doubles times = inputs.subspan(n + 1, setup_->time_count);
    known_.assign(inputs.begin(), inputs.end());
    check_known_inputs(Reals(known_).first(n), start, Reals(known_).subspan(n + 1, times.size()));
    std::ranges::copy(inputs.last(system_.parameter_count()),
                      finder_.inputs().last(system_.parameter_count()).begin());
    system_.begin(inputs, effects, sensitivities, setup_->varying.size());
    solved_ = sensitivities;

    const auto set = [&](std::vector<double>& z, Doubles values) {
      z.assign(system_.size(), 0);
      for (std::size_t i = 0; i < n; ++i) z[system_.place(i, 0)] = values[i];
    };
    set(state_, inputs);
    if (system_.is_implicit()) set(rates_, inputs.subspan(n + 1 + times.size()));
    std::size_t start_column = 0;
    for (std::size_t k = 0; with_sensitivities && k < setup_->varying.size(); ++k) {
      const std::size_t column = 1 + k % (system_.columns() - 1);
      if (setup_->varying[k] < n) {
        state_[system_.place(setup_->varying[k], column)] = 1;
      } else {
        start_column = column;
      }
    }
    trajectory_.resize(times.size() * system_.size());
    slopes_.resize(with_sensitivities && setup_->times_vary ? times.size() * n : 0);
    dense_.clear();
    solve_piecewise(
        {system_, setup_->tolerances, start, times, state_, rates_}, system_, *integrator_, finder_,
        {start_column, trajectory_, slopes_, sensitivities == Sensitivities::Sums ? &dense_ : nullptr});
  }

  SensitivitySystem system_;
  SwitchFinder finder_;
  std::shared_ptr<const Setup> setup_;
  std::unique_ptr<Integrator> integrator_;
  Sensitivities solved_ = Sensitivities::None;
  DenseSolution dense_;
  std::optional<Adjoint> adjoint_;
  std::vector<double> state_, rates_, trajectory_, slopes_, totals_;
  std::vector<Real> known_;
};

/// Takes the adjoint method where it is the cheaper. The counts suit a smooth solution and a method of order
/// five.
void choose_gradient(Trajectory::Setup& setup, const SensitivitySystem& system, AdjointUse use) {
  const bool is_multistep = setup.method.is_multistep;
  const double relative = std::min(setup.tolerances.relative, 1e-2);
  const double evaluations = 12 * std::pow(relative, -0.2);
  const auto way_out = [&](std::size_t sensitivities) {
    return evaluations *
           (system.function_cost() +
            (is_multistep ? 2 : 1) * (20 + system.column_cost() * static_cast<double>(1 + sensitivities)));
  };
  setup.cost = way_out(setup.varying.size() + system.parameter_count());
  // Keeping the steps adds about half.
  const double with_sums = 1.5 * way_out(SensitivitySystem::kSumCount);
  if (use == AdjointUse::Barred || with_sums >= setup.cost) return;

  const std::size_t input_count = 1 + system.states() + system.parameter_count();
  const Tape pullback = quickest_tape(record(input_count, system.formula()), TapeMode::Pullback);
  // The way back starts afresh at each time. If it is stiff, it then follows a transient.
  const double restart = is_multistep && use != AdjointUse::Asked ? -3 * std::log(relative) : 7;
  const double way_back = (evaluations + restart * static_cast<double>(setup.time_count)) *
                          (60 + pullback.cost() + 0.5 * static_cast<double>(input_count));
  if (with_sums + way_back >= setup.cost) return;
  setup.pullback = pullback;
  setup.cost = with_sums + way_back;
}

Value solve(const Equations& equations, const Method& method, Tolerances tolerances,
            AdjointUse use = AdjointUse::Allowed) {
  const auto& [function, state, rates, start, times, passed] = equations;
  const std::size_t n = state.size();
  if (n == 0 || times.empty()) throw EvaluationError("the initial state and the times must not be empty");
  if (rates != nullptr && rates->size() != state.size()) {
    throw EvaluationError(
        fmt::format("the initial state has size {}, but its derivative has size {}", n, rates->size()));
  }
  check_known_inputs(state.reals(), start, times);
  std::vector<Real> inputs(state.reals().begin(), state.reals().end());
  inputs.push_back(start);
  inputs.insert(inputs.end(), times.begin(), times.end());
  // A DAE's times are data; they can be nodes only where nothing is differentiated.
  const bool is_ode = rates == nullptr;
  Trajectory::Setup setup{method, std::move(tolerances), times.size(), {}, is_ode && !all_constant(times)};
  for (std::size_t input = 0; input < n + (is_ode ? 1 : 0); ++input) {
    if (!inputs[input].is_constant()) setup.varying.push_back(input);
  }
  std::vector<Value> leading(is_ode ? 2 : 3, Value(state.kind(), state.shape()));
  leading.front() = Real(0.0);
  if (!is_ode) rates->flatten_into(inputs);
  const std::vector<Real> parameters = parameters_in(passed);
  inputs.insert(inputs.end(), parameters.begin(), parameters.end());

  const bool needs_jacobian = method.is_multistep || !setup.varying.empty() || !parameters.empty();
  const std::size_t state_count = is_ode ? n : 2 * n;
  RecordedFunction recorded(function, std::move(leading), passed, n, needs_jacobian ? 1 : 1 + n, state_count);
  SwitchFinder finder(recorded.formula(), recorded.inputs().size(), state_count);
  SensitivitySystem system(std::move(recorded), setup.tolerances.absolute, !is_ode);
  choose_gradient(setup, system, is_ode && !finder.may_switch() ? use : AdjointUse::Barred);
  // To locate a switch on the state takes a method that can interpolate, and so does the adjoint.
  if (&method == &kCashKarp && (finder.may_watch_state() || setup.pullback)) setup.method = kDormandPrince;
  auto block = std::make_unique<Trajectory>(std::move(system), std::move(finder),
                                            std::make_shared<const Trajectory::Setup>(std::move(setup)));
  const Shape shape{static_cast<int>(times.size()), state.size()};
  return {state.kind(), shape, call(std::move(block), inputs, shape.count())};
}

std::int64_t max_steps(const Value& argument) {
  return static_cast<std::int64_t>(std::clamp(control(argument, "max_num_steps"), 1.0, 1e18));
}

/// `controls` is empty, or holds rel_tol, abs_tol and max_num_steps.
Value solve(const Equations& equations, const Method& method, std::span<const Value> controls) {
  const std::size_t n = equations.state.size();
  if (controls.empty())
    return solve(equations, method, {method.tolerance, std::vector(n, method.tolerance), method.max_steps});
  return solve(equations, method,
               {control(controls[0], "rel_tol"), std::vector(n, control(controls[1], "abs_tol")),
                max_steps(controls[2])});
}

Equations ode(const Call& call, std::span<const Value> passed) {
  return {call.callbacks[0], call[0], nullptr, call[1].scalar(), call[2].reals(), passed};
}

/// The gradient is found as for any other solver, at the tightest of the tolerances.
Value ode_adjoint(const Call& call) {
  const std::size_t n = call[0].size();
  Tolerances tolerances{std::min({control(call[3], "rel_tol_forward"), control(call[5], "rel_tol_backward"),
                                  control(call[7], "rel_tol_quadrature")}),
                        std::vector(n, control(call[8], "abs_tol_quadrature")), max_steps(call[9])};
  for (const Value& absolute : {call[4], call[6]}) {
    if (absolute.reals().size() != n) {
      throw EvaluationError(
          fmt::format("there are {} states, but {} absolute tolerances", n, absolute.size()));
    }
    for (std::size_t i = 0; i < n; ++i) {
      tolerances.absolute[i] =
          std::min(tolerances.absolute[i], control(absolute.reals()[i], "an absolute tolerance"));
    }
  }
  control(call[10], "num_steps_between_checkpoints");
  const auto choice = [&](std::size_t index, std::string_view what) {
    const double chosen = control(call[index], what);
    if (chosen > 2) throw Rejection(fmt::format("{} is {}, but must be 1 or 2", what, chosen));
    return chosen;
  };
  choice(11, "interpolation_polynomial");
  const bool is_stiff = std::max(choice(12, "solver_forward"), choice(13, "solver_backward")) == 2;
  return solve(ode(call, call.arguments.subspan(14)), is_stiff ? kBdf : kAdams, std::move(tolerances),
               AdjointUse::Asked);
}

}  // namespace

void add_differential_equations(Registry& registry) {
  static constexpr std::pair<const char*, const Method*> kOdes[] = {
      {"ode_rk45", &kDormandPrince}, {"ode_ckrk", &kCashKarp}, {"ode_adams", &kAdams}, {"ode_bdf", &kBdf}};
  for (const std::size_t controls : {0, 3}) {
    const std::string suffix = controls > 0 ? "_tol" : "";
    for (const auto& [name, method] : kOdes) {
      registry.add_higher_order(name + suffix, [controls, method = method](const Call& call) {
        return solve(ode(call, call.arguments.subspan(3 + controls)), *method,
                     call.arguments.subspan(3, controls));
      });
    }
    registry.add_higher_order("dae" + suffix, [controls](const Call& call) {
      return solve({call.callbacks[0], call[0], &call[1], call[2].scalar(), call[3].reals(),
                    call.arguments.subspan(4 + controls)},
                   kBdf, call.arguments.subspan(4, controls));
    });
  }
  registry.add_higher_order("ode_adjoint_tol_ctl", ode_adjoint);

  static constexpr std::pair<const char*, const Method*> kOlder[] = {{"integrate_ode", &kDormandPrince},
                                                                     {"integrate_ode_rk45", &kDormandPrince},
                                                                     {"integrate_ode_adams", &kAdams},
                                                                     {"integrate_ode_bdf", &kBdf}};
  for (const auto& [name, method] : kOlder) {
    registry.add_higher_order(name, [method = method](const Call& call) {
      return solve(ode(call, call.arguments.subspan(3, 3)), *method, call.arguments.subspan(6));
    });
  }
}

}  // namespace stanc::solvers
