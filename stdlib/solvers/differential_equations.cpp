// The ODE and DAE solvers' arguments, and their solution as a block.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include <fmt/core.h>

#include "graph/checks.hpp"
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
  };

  Trajectory(SensitivitySystem system, SwitchFinder finder, std::shared_ptr<const Setup> setup)
      : system_(std::move(system)),
        finder_(std::move(finder)),
        setup_(std::move(setup)),
        integrator_(setup_->method.make()) {}

  std::unique_ptr<Block> clone() const override {
    return std::make_unique<Trajectory>(system_, finder_, setup_);
  }
  std::string name() const override {
    return fmt::format("{} {}", system_.is_implicit() ? "dae" : "ode", system_.states());
  }

  bool has_effects() const override { return system_.has_effects(); }

  /// For a smooth solution and a method of order five.
  double cost() const override {
    const double evaluations = 12 * std::pow(setup_->tolerances.relative, -0.2) + setup_->time_count;
    return evaluations * ((setup_->method.is_multistep ? 60 : 10) + system_.cost(setup_->varying.size()));
  }

  void forward(Doubles inputs, MutableDoubles outputs, Effects& effects) override {
    solve(inputs, effects, expects_reverse(effects));
    const std::size_t n = system_.states();
    for (std::size_t k = 0; k < setup_->time_count; ++k) system_.copy_column(state_at(k), 0, &outputs[k * n]);
  }

  void reverse(Doubles inputs, Doubles /*outputs*/, Doubles output_adjoints,
               MutableDoubles input_adjoints) override {
    if (!has_sensitivities_) solve(inputs, {}, true);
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
      input_adjoints[is_initial ? setup_->varying[column - 1] : inputs.size() - (columns - column)] +=
          totals_[column];
    }
    for (std::size_t k = 0; setup_->times_vary && k < setup_->time_count; ++k) {
      const Doubles adjoints = output_adjoints.subspan(k * n, n);
      input_adjoints[n + 1 + k] += std::inner_product(adjoints.begin(), adjoints.end(), &slopes_[k * n], 0.0);
    }
  }

 private:
  Doubles state_at(std::size_t time) const { return {&trajectory_[time * system_.size()], system_.size()}; }

  void solve(Doubles inputs, Effects effects, bool with_sensitivities) {
    const std::size_t n = system_.states();
    const double start = inputs[n];
    const Doubles times = inputs.subspan(n + 1, setup_->time_count);
    known_.assign(inputs.begin(), inputs.end());
    check_known_inputs(Reals(known_).first(n), start, Reals(known_).subspan(n + 1, times.size()));
    std::ranges::copy(inputs.last(system_.parameter_count()),
                      finder_.inputs().last(system_.parameter_count()).begin());
    system_.begin(inputs, effects, with_sensitivities, setup_->varying.size());
    has_sensitivities_ = with_sensitivities;

    const auto set = [&](std::vector<double>& z, Doubles values) {
      z.assign(system_.size(), 0);
      for (std::size_t i = 0; i < n; ++i) z[system_.place(i, 0)] = values[i];
    };
    set(state_, inputs);
    if (system_.is_implicit()) set(rates_, inputs.subspan(n + 1 + times.size()));
    std::size_t start_column = 0;
    for (std::size_t k = 0; with_sensitivities && k < setup_->varying.size(); ++k) {
      if (setup_->varying[k] < n) {
        state_[system_.place(setup_->varying[k], k + 1)] = 1;
      } else {
        start_column = k + 1;
      }
    }
    trajectory_.resize(times.size() * system_.size());
    slopes_.resize(with_sensitivities && setup_->times_vary ? times.size() * n : 0);
    solve_piecewise(
        {system_, setup_->tolerances, start, times, state_, rates_, start_column, trajectory_, slopes_},
        *integrator_, finder_);
  }

  SensitivitySystem system_;
  SwitchFinder finder_;
  std::shared_ptr<const Setup> setup_;
  std::unique_ptr<Integrator> integrator_;
  bool has_sensitivities_ = false;
  std::vector<double> state_, rates_, trajectory_, slopes_, totals_;
  std::vector<Real> known_;
};

Value solve(const Equations& equations, const Method& method, Tolerances tolerances) {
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
  // To locate a switch on the state takes a method that can interpolate.
  if (&method == &kCashKarp && finder.may_watch_state()) setup.method = kDormandPrince;
  auto block =
      std::make_unique<Trajectory>(SensitivitySystem(std::move(recorded), n, !is_ode), std::move(finder),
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

/// The gradient comes from forward sensitivities here too, held to the tightest of the relative tolerances.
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
  return solve(ode(call, call.arguments.subspan(14)), is_stiff ? kBdf : kAdams, std::move(tolerances));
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
