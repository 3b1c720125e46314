// Differential equations together with the equations of their forward sensitivities.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "solvers/recorded_function.hpp"
#include "solvers/rows.hpp"

namespace stanc::solvers {

/// A range of times.
struct Window {
  double first = -INFINITY;
  double last = INFINITY;
};

/// An ODE y' = f(t, y, p), or a DAE 0 = f(t, y, y', p). Integrators see one state z of several columns
/// (rows.hpp): y, then its derivative s in each initial condition that varies, then in each parameter. Those
/// obey the linearised equation, whose function is f_y s + f_y' s' + f_p.
class SensitivitySystem {
 public:
  SensitivitySystem(RecordedFunction function, std::size_t states, bool is_implicit);

  /// Without `with_sensitivities`, z is only y.
  void begin(Doubles block_inputs, Effects effects, bool with_sensitivities, std::size_t initial_columns);

  bool is_implicit() const { return is_implicit_; }
  bool has_effects() const { return function_.has_effects(); }
  std::size_t states() const { return states_; }
  std::size_t parameter_count() const { return function_.parameter_count(); }
  std::size_t columns() const { return columns_; }
  /// Of a row of z, and of all z, with their padding.
  std::size_t width() const { return width_; }
  std::size_t size() const { return (states_ * width_ + kLanes - 1) / kLanes * kLanes; }
  std::size_t place(std::size_t state, std::size_t column) const { return state * width_ + column; }
  void copy_column(Doubles z, std::size_t column, double* to) const {
    for (std::size_t i = 0; i < states_; ++i) to[i] = z[place(i, column)];
  }
  /// Gives each element of z the number of its row's state.
  void spread(Doubles per_state, Rows& z) const;

  /// The function's input for a column, unless that belongs to an initial condition.
  std::optional<std::size_t> parameter_of(std::size_t column);
  auto with_parameter_moved(std::size_t column, double change, const auto& work) {
    const std::optional<std::size_t> input = parameter_of(column);
    return input ? function_.with_input_moved(*input, change, work) : work();
  }

  /// The function gets the nearest time in this range, so a step that ends at a switch sees one side of it.
  void confine(double first, double last, Steadiness steadiness = Steadiness::None) {
    window_ = {first, last};
    function_.hold(first, last, steadiness);
  }
  Window window() const { return window_; }
  double confined(double t) const { return std::min(std::max(t, window_.first), window_.last); }

  /// A state that decays to nothing may come out just below it, where a power or a root is NaN. For the rest
  /// of this solve the function then gets 0. False if that was so already.
  bool forgive_undershoot(Doubles absolute_tolerances);

  /// Rough nanoseconds for evaluate() with sensitivities.
  double cost(std::size_t initial_columns) const;

  /// `rates` is z', which an ODE does not read.
  void evaluate(double t, const double* z, const double* rates, double* result) {
    (this->*evaluate_)(t, z, rates, result);
  }
  /// f alone.
  Doubles values(double t, const double* z, const double* rates);
  /// Overwrites a column-major matrix with state_weight f_y + rate_weight f_y'.
  void jacobian(double t, const double* z, const double* rates, double state_weight, double rate_weight,
                double* matrix);

 private:
  /// One of f's outputs. The rows of its terms count among the states, the rates and the parameters.
  struct Equation {
    Cell value;
    std::vector<RowTerm> by_state = {}, by_rate = {}, by_parameter = {};
  };

  template <class Strip>
  void evaluate_in_strips(double t, const double* z, const double* rates, double* result);
  void run(double t, const double* z, const double* rates, bool with_jacobian);
  void run_without_undershoot(bool with_jacobian);

  RecordedFunction function_;
  std::size_t states_;
  bool is_implicit_;
  std::vector<Equation> equations_;
  std::size_t columns_ = 1;
  std::size_t width_ = 1;
  /// For that width.
  void (SensitivitySystem::*evaluate_)(double, const double*, const double*, double*) = nullptr;
  Window window_;
  /// The absolute tolerances, once undershoot is forgiven.
  Doubles undershoot_;
  std::vector<double> values_;
};

struct Tolerances {
  double relative;
  std::vector<double> absolute;  ///< For each state.
  std::int64_t max_steps;        ///< Between one output time and the next.
};

struct InitialValueProblem {
  SensitivitySystem& system;
  const Tolerances& tolerances;
  double start;
  Doubles times;
  MutableDoubles state;       ///< z at the start; the solver overwrites it.
  MutableDoubles rates;       ///< Likewise z' of a DAE.
  std::size_t start_column;   ///< Of the sensitivity to the start, which the solver fills; or 0.
  MutableDoubles trajectory;  ///< Receives z at each of the times.
  MutableDoubles slopes;      ///< Likewise y', unless it is empty.

  /// Throws Rejection.
  [[noreturn]] void fail(double reached, std::string_view cause) const;
  [[noreturn]] void fail_on_steps(double reached) const;
  [[noreturn]] void fail_on_stall(double reached) const;
};

/// Within 8% for an x that is not negative, and continuous: all that the choice of a step needs, and far
/// quicker than pow. The bits of a double are a broken line through its logarithm.
inline double rough_power(double x, double exponent) {
  constexpr auto kOne = static_cast<double>(std::bit_cast<std::int64_t>(0.97));
  const double logarithm = static_cast<double>(std::bit_cast<std::int64_t>(x)) - kOne;
  return std::bit_cast<double>(static_cast<std::int64_t>(kOne + exponent * logarithm));
}

class Integrator {
 public:
  struct Leg {
    /// The next time whose state is wanted.
    double goal;
    /// No step may pass it.
    double stop;
    bool is_one_step;
  };

  virtual ~Integrator() = default;
  /// From the problem's state at time t.
  virtual void start(const InitialValueProblem& problem, double t) = 0;
  /// From the same problem's present state. A first step of 0 leaves the choice to the method.
  virtual void restart(double t, double first_step) = 0;
  /// Steps to the goal or past it, and returns the time reached. It may overwrite the problem's state.
  virtual double advance(const Leg& leg, std::int64_t& steps_left) = 0;
  /// z at a time within the last step; z' of a DAE too, unless `rates` is empty. Cash-Karp cannot
  /// interpolate, so it ends its steps at the goals.
  virtual void read(double time, MutableDoubles state, MutableDoubles rates) = 0;
};

using MakeIntegrator = std::unique_ptr<Integrator> (*)();
std::unique_ptr<Integrator> make_dormand_prince();
std::unique_ptr<Integrator> make_cash_karp();
std::unique_ptr<Integrator> make_adams();
/// For a DAE too.
std::unique_ptr<Integrator> make_bdf();

}  // namespace stanc::solvers
