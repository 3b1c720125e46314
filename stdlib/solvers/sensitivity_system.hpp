// Differential equations together with the equations of their forward sensitivities.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "solvers/recorded_function.hpp"

namespace stanc::solvers {

/// An ODE y' = f(t, y, p), or a DAE 0 = f(t, y, y', p). Integrators see one state z of several columns: y,
/// then its derivative s in each initial condition that varies, then in each parameter. Those obey the
/// linearised equation, whose function is f_y s + f_y' s' + f_p.
class SensitivitySystem {
 public:
  SensitivitySystem(RecordedFunction function, std::size_t states, bool is_implicit);

  /// Without `with_sensitivities`, z is only y.
  void begin(Doubles block_inputs, Effects effects, bool with_sensitivities, std::size_t initial_columns);

  bool is_implicit() const { return is_implicit_; }
  bool has_effects() const { return function_.has_effects(); }
  std::size_t states() const { return states_; }
  std::size_t columns() const { return columns_; }
  std::size_t size() const { return states_ * columns_; }

  /// Rough nanoseconds for evaluate() with sensitivities.
  double cost(std::size_t initial_columns) const;

  /// `rates` is z', which an ODE does not read.
  void evaluate(double t, const double* z, const double* rates, double* result);
  /// f alone.
  Doubles values(double t, const double* y, const double* rates);
  /// Overwrites a column-major matrix with state_weight f_y + rate_weight f_y'.
  void jacobian(double t, const double* y, const double* rates, double state_weight, double rate_weight,
                double* matrix);

 private:
  void run(double t, const double* y, const double* rates, bool with_jacobian);

  RecordedFunction function_;
  std::size_t states_;
  bool is_implicit_;
  std::size_t columns_ = 1;
  // Where the entries of f_y' and of f_p begin.
  std::size_t first_rate_entry_;
  std::size_t first_parameter_entry_;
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
  MutableDoubles state;       ///< z at the start; the integrator may overwrite it.
  MutableDoubles rates;       ///< Likewise z' of a DAE.
  MutableDoubles trajectory;  ///< Receives z at each of the times.

  MutableDoubles output(std::size_t k) const { return trajectory.subspan(k * state.size(), state.size()); }
  /// Throws Rejection.
  [[noreturn]] void fail(double reached, std::string_view cause) const;
  [[noreturn]] void fail_on_steps(double reached) const;
};

class Integrator {
 public:
  virtual ~Integrator() = default;
  virtual void integrate(const InitialValueProblem& problem) = 0;
};

using MakeIntegrator = std::unique_ptr<Integrator> (*)();
std::unique_ptr<Integrator> make_dormand_prince();
std::unique_ptr<Integrator> make_cash_karp();
std::unique_ptr<Integrator> make_adams();
std::unique_ptr<Integrator> make_bdf();
/// For a DAE.
std::unique_ptr<Integrator> make_implicit_bdf();

}  // namespace stanc::solvers
