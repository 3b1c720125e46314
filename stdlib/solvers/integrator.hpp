// What a method for differential equations sees of them, and what it offers.
#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "solvers/rows.hpp"

namespace stanc::solvers {

/// z' = f(t, z), or 0 = f(t, z, z') if it is implicit, where z is a matrix (rows.hpp). The first rows are the
/// states. Nothing depends on any others, which are only integrals.
class System {
 public:
  bool is_implicit() const { return is_implicit_; }
  std::size_t states() const { return states_; }
  /// Of a row of z, and of all z, with their padding.
  std::size_t width() const { return width_; }
  std::size_t size() const { return (rows_ * width_ + kLanes - 1) / kLanes * kLanes; }
  std::size_t place(std::size_t row, std::size_t column) const { return row * width_ + column; }
  void copy_column(Doubles z, std::size_t column, double* to) const {
    for (std::size_t i = 0; i < rows_; ++i) to[i] = z[place(i, column)];
  }
  /// Gives each element of z the number of its row.
  void spread(Doubles per_row, Rows& z) const;

  /// `rates` is z', or null for an ODE.
  virtual void evaluate(double t, const double* z, const double* rates, double* result) = 0;
  /// Overwrites a column-major matrix with state_weight f_y + rate_weight f_y', where y is the states' first
  /// column.
  virtual void jacobian(double t, const double* z, const double* rates, double state_weight,
                        double rate_weight, double* matrix) = 0;
  /// A state that decays to nothing may come out just below it, where a power or a root is NaN. For the rest
  /// of this solve the function then gets 0. False if that was so already.
  virtual bool forgive_undershoot() = 0;

 protected:
  System(std::size_t states, std::size_t rows, bool is_implicit)
      : states_(states), rows_(rows), is_implicit_(is_implicit) {}
  ~System() = default;

  std::size_t states_;
  std::size_t rows_;
  bool is_implicit_;
  std::size_t width_ = 1;
};

struct Tolerances {
  double relative;
  std::vector<double> absolute;  ///< For each row.
  std::int64_t max_steps;        ///< Between one output time and the next.
};

struct InitialValueProblem {
  System& system;
  const Tolerances& tolerances;
  double start;
  Doubles times;
  MutableDoubles state;  ///< z at the start; the solver overwrites it.
  MutableDoubles rates;  ///< Likewise z' of a DAE.

  /// Throws Rejection.
  [[noreturn]] void fail(double reached, std::string_view cause) const;
  [[noreturn]] void fail_on_steps(double reached) const;
  [[noreturn]] void fail_on_stall(double reached) const;
};

/// x^(-1 / degree) within 8%, for an x that is not negative: all that the choice of a step needs, and far
/// quicker than pow. The bits of a double are a broken line through its logarithm.
inline double rough_inverse_root(double x, int degree) {
  constexpr auto kOne = std::bit_cast<std::int64_t>(0.97);
  return std::bit_cast<double>(kOne - (std::bit_cast<std::int64_t>(x) - kOne) / degree);
}

class Integrator {
 public:
  struct Leg {
    /// The next time whose state is wanted.
    double goal;
    /// No step may pass it.
    double stop;
    bool is_one_step;
    double longest_step = INFINITY;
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
