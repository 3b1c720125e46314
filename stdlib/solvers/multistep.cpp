// Implicit multistep methods, from SUNDIALS. A state and its sensitivities are one vector to it. Their Newton
// matrix is taken as block diagonal, so one small factorisation serves every column.
#include <algorithm>
#include <cmath>
#include <exception>
#include <limits>

#include <Eigen/LU>
#include <cvode/cvode.h>
#include <ida/ida.h>
#include <nvector/nvector_serial.h>
#include <sunmatrix/sunmatrix_dense.h>

#include "algebra/dense_kernels.hpp"
#include "solvers/sensitivity_system.hpp"

namespace stanc::solvers {
namespace {

using Matrix = Eigen::MatrixXd;
using MatrixView = Eigen::Map<Matrix>;

double* data(N_Vector vector) { return NV_DATA_S(vector); }
MutableDoubles view(N_Vector vector) { return {data(vector), static_cast<std::size_t>(NV_LENGTH_S(vector))}; }

// Debian builds SUNDIALS without optimisation, so its inner loops are replaced by these.

void linear_sum(double a, N_Vector x, double b, N_Vector y, N_Vector result) {
  const MutableDoubles xs = view(x), ys = view(y), to = view(result);
  for (std::size_t i = 0; i < to.size(); ++i) to[i] = a * xs[i] + b * ys[i];
}

void scale(double factor, N_Vector x, N_Vector result) {
  std::ranges::transform(view(x), data(result), [factor](double element) { return factor * element; });
}

int scale_add_multi(int count, double* factors, N_Vector x, N_Vector* ys, N_Vector* results) {
  for (int k = 0; k < count; ++k) linear_sum(factors[k], x, 1, ys[k], results[k]);
  return 0;
}

double weighted_norm(N_Vector x, N_Vector weights) {
  const MutableDoubles xs = view(x), ws = view(weights);
  double total = 0;
  for (std::size_t i = 0; i < xs.size(); ++i) total += (xs[i] * ws[i]) * (xs[i] * ws[i]);
  return std::sqrt(total / static_cast<double>(xs.size()));
}

template <class T>
using Owned = std::unique_ptr<std::remove_pointer_t<T>, void (*)(T)>;

template <class T>
Owned<T> own(T pointer, std::type_identity_t<void (*)(T)> release) {
  if (pointer == nullptr) throw std::bad_alloc();
  return {pointer, release};
}

// Failures are reported in our own words. Version 7 prints its own through the context, and 6 through a file.
#if SUNDIALS_VERSION_MAJOR >= 7
SUNContext new_context() {
  SUNContext context = nullptr;
  if (SUNContext_Create(SUN_COMM_NULL, &context) == 0) SUNContext_ClearErrHandlers(context);
  return context;
}
int silence_cvode(void* cvode) { return CVodeSetMaxHnilWarns(cvode, -1); }
int silence_ida(void* /*ida*/) { return 0; }
#else
SUNContext new_context() {
  SUNContext context = nullptr;
  SUNContext_Create(nullptr, &context);
  return context;
}
int silence_cvode(void* cvode) { return CVodeSetErrFile(cvode, nullptr); }
int silence_ida(void* ida) { return IDASetErrFile(ida, nullptr); }
#endif

/// What one solve shares with SUNDIALS and its callbacks.
class Session {
 public:
  explicit Session(const InitialValueProblem& problem)
      : problem(problem),
        context(own(new_context(), [](SUNContext made) { SUNContext_Free(&made); })),
        matrix(own(SUNDenseMatrix(states(), states(), context.get()), SUNMatDestroy)),
        linear_solver(own(SUNLinSolNewEmpty(context.get()), SUNLinSolFreeEmpty)) {
    linear_solver->content = this;
    linear_solver->ops->gettype = [](SUNLinearSolver) { return SUNLINEARSOLVER_DIRECT; };
    linear_solver->ops->setup = [](SUNLinearSolver solver, SUNMatrix newton) {
      return of(solver->content).factorise(newton);
    };
    linear_solver->ops->solve = [](SUNLinearSolver solver, SUNMatrix, N_Vector x, N_Vector b, double) {
      return of(solver->content).solve(x, b);
    };
  }

  static Session& of(void* user_data) { return *static_cast<Session*>(user_data); }
  sunindextype states() const { return static_cast<sunindextype>(problem.system.states()); }

  Owned<N_Vector> wrap(MutableDoubles values) const {
    auto vector = own(N_VMake_Serial(static_cast<sunindextype>(values.size()), values.data(), context.get()),
                      N_VDestroy);
    vector->ops->nvlinearsum = linear_sum;
    vector->ops->nvscale = scale;
    vector->ops->nvconst = [](double value, N_Vector x) { std::ranges::fill(view(x), value); };
    vector->ops->nvscaleaddmulti = scale_add_multi;
    vector->ops->nvwrmsnorm = weighted_norm;
    return vector;
  }

  int evaluate(double t, N_Vector z, const double* rates, N_Vector result) {
    return guarded(view(result), [&] { problem.system.evaluate(t, data(z), rates, data(result)); });
  }

  int jacobian(double t, N_Vector z, const double* rates, double rate_weight, SUNMatrix result) {
    return guarded({SM_DATA_D(result), static_cast<std::size_t>(SM_LDATA_D(result))},
                   [&] { problem.system.jacobian(t, data(z), rates, 1, rate_weight, SM_DATA_D(result)); });
  }

  /// The norm is a root mean square over all columns; the factor keeps each within the tolerance on its own.
  static int weigh_errors(N_Vector z, N_Vector weights, void* user_data) {
    const InitialValueProblem& problem = of(user_data).problem;
    const double factor = std::sqrt(static_cast<double>(problem.system.columns()));
    const MutableDoubles zs = view(z), ws = view(weights);
    for (std::size_t i = 0; i < zs.size();) {
      for (const double floor : problem.tolerances.absolute) {
        ws[i] = factor / (floor + problem.tolerances.relative * std::abs(zs[i]));
        ++i;
      }
    }
    return 0;
  }

  /// `advance(time, reached)` moves problem.state to that time, and returns a flag that is negative on
  /// failure.
  void run(const auto& advance, int too_much_work, std::string_view likely_cause) const {
    double reached = problem.start;
    for (std::size_t k = 0; k < problem.times.size(); ++k) {
      const int flag = problem.times[k] == reached ? 0 : advance(problem.times[k], &reached);
      if (failure_) std::rethrow_exception(failure_);
      if (flag == too_much_work) problem.fail_on_steps(reached);
      if (flag < 0) problem.fail(reached, likely_cause);
      std::ranges::copy(problem.state, problem.output(k).begin());
    }
  }

  const InitialValueProblem& problem;
  const Owned<SUNContext> context;
  const Owned<SUNMatrix> matrix;
  const Owned<SUNLinearSolver> linear_solver;

 private:
  // A callback's positive result asks for a shorter step, and a negative one ends the solve.
  static constexpr int kRetry = 1;
  static constexpr int kAbandon = -1;

  /// No exception may pass through C.
  int guarded(Doubles results, const auto& work) {
    try {
      work();
      return all_finite(results) ? 0 : kRetry;
    } catch (...) {
      failure_ = std::current_exception();
      return kAbandon;
    }
  }

  // With many small columns, a product with the inverse is much faster than two triangular solves, and
  // Newton's iteration needs only an approximation.
  int factorise(SUNMatrix newton) {
    inverse_ = lu_.compute(MatrixView(SM_DATA_D(newton), states(), states())).inverse();
    return inverse_.allFinite() ? 0 : kRetry;
  }

  int solve(N_Vector x, N_Vector b) const {
    // Read by rows, each array is its own transpose, and x' = b' inverse'.
    const auto n = static_cast<int>(states());
    std::ranges::fill(view(x), 0);
    add_product(data(x), 1, data(b), inverse_.data(), static_cast<int>(problem.system.columns()), n, n);
    return 0;
  }

  Eigen::PartialPivLU<Matrix> lu_;
  Matrix inverse_;
  std::exception_ptr failure_;
};

/// Set-up fails only for want of memory.
void expect_success(std::initializer_list<int> flags) {
  if (std::ranges::any_of(flags, [](int flag) { return flag != 0; })) throw std::bad_alloc();
}

/// A step that no longer moves the time is a failure, not something to repeat up to max_num_steps times.
constexpr double kLeastRelativeStep = 4 * std::numeric_limits<double>::epsilon();
/// Steps between checks of that.
constexpr std::int64_t kStepsPerCall = 500;
/// Lets the step shrink far enough to cross a jump in the function.
constexpr int kMostFailuresPerStep = 50;

/// Calls `solve(max_steps)` until it reaches its time, fails, stalls or has used up the steps.
int in_stages(const InitialValueProblem& problem, const double* reached, int too_much_work,
              const auto& solve) {
  for (std::int64_t left = problem.tolerances.max_steps; left > 0; left -= kStepsPerCall) {
    const double before = *reached;
    const int flag = solve(std::min(left, kStepsPerCall));
    if (flag != too_much_work) return flag;
    if (left > kStepsPerCall && *reached - before <= kStepsPerCall * kLeastRelativeStep * std::abs(before))
      return std::numeric_limits<int>::min();
  }
  return too_much_work;
}

class Cvode : public Integrator {
 public:
  explicit Cvode(int method) : method_(method) {}

  void integrate(const InitialValueProblem& problem) override {
    Session session(problem);
    const auto state = session.wrap(problem.state);
    const auto memory =
        own(CVodeCreate(method_, session.context.get()), [](void* made) { CVodeFree(&made); });
    void* const cvode = memory.get();
    const auto rate = [](double t, N_Vector z, N_Vector result, void* user) {
      return Session::of(user).evaluate(t, z, nullptr, result);
    };
    const auto jacobian = [](double t, N_Vector z, N_Vector, SUNMatrix result, void* user, N_Vector, N_Vector,
                             N_Vector) { return Session::of(user).jacobian(t, z, nullptr, 0, result); };
    expect_success({silence_cvode(cvode), CVodeInit(cvode, rate, problem.start, state.get()),
                    CVodeSetUserData(cvode, &session), CVodeWFtolerances(cvode, Session::weigh_errors),
                    CVodeSetLinearSolver(cvode, session.linear_solver.get(), session.matrix.get()),
                    CVodeSetJacFn(cvode, jacobian), CVodeSetStopTime(cvode, problem.times.back()),
                    CVodeSetMaxErrTestFails(cvode, kMostFailuresPerStep),
                    CVodeSetMaxConvFails(cvode, kMostFailuresPerStep)});
    const auto advance = [&](double time, double* reached) {
      return in_stages(problem, reached, CV_TOO_MUCH_WORK, [&](long steps) {
        CVodeSetMaxNumSteps(cvode, steps);
        return CVode(cvode, time, state.get(), reached, CV_NORMAL);
      });
    };
    session.run(
        advance, CV_TOO_MUCH_WORK,
        "it cannot meet its tolerances; the solution or its derivative may be infinite or undefined there");
  }

 private:
  int method_;
};

/// Makes each column of sensitivities satisfy f_y s + f_y' s' + f_p = 0 at the start, by choosing s' and by
/// moving s within the null space of f_y', where the algebraic variables lie.
void make_consistent(const InitialValueProblem& problem) {
  SensitivitySystem& system = problem.system;
  const auto n = static_cast<Eigen::Index>(system.states());
  const auto columns = static_cast<Eigen::Index>(system.columns());
  if (columns == 1) return;
  MatrixView state(problem.state.data(), n, columns);
  MatrixView rates(problem.rates.data(), n, columns);
  Matrix by_state(n, n), by_rate(n, n), residuals(n, columns);
  system.jacobian(problem.start, state.data(), rates.data(), 1, 0, by_state.data());
  system.jacobian(problem.start, state.data(), rates.data(), 0, 1, by_rate.data());
  system.evaluate(problem.start, state.data(), rates.data(), residuals.data());
  residuals.col(0).setZero();

  const Matrix algebraic = Eigen::FullPivLU<Matrix>(by_rate).kernel();
  Matrix both(n, n + algebraic.cols());
  both << by_rate, by_state * algebraic;
  const Matrix correction = Eigen::FullPivLU<Matrix>(both).solve(residuals);
  rates -= correction.topRows(n);
  state -= algebraic * correction.bottomRows(algebraic.cols());
}

class Ida : public Integrator {
 public:
  void integrate(const InitialValueProblem& problem) override {
    make_consistent(problem);
    Session session(problem);
    const auto state = session.wrap(problem.state);
    const auto rates = session.wrap(problem.rates);
    const auto memory = own(IDACreate(session.context.get()), [](void* made) { IDAFree(&made); });
    void* const ida = memory.get();
    const auto residual = [](double t, N_Vector z, N_Vector rate, N_Vector result, void* user) {
      return Session::of(user).evaluate(t, z, data(rate), result);
    };
    const auto jacobian = [](double t, double rate_weight, N_Vector z, N_Vector rate, N_Vector,
                             SUNMatrix result, void* user, N_Vector, N_Vector, N_Vector) {
      return Session::of(user).jacobian(t, z, data(rate), rate_weight, result);
    };
    expect_success({silence_ida(ida), IDAInit(ida, residual, problem.start, state.get(), rates.get()),
                    IDASetUserData(ida, &session), IDAWFtolerances(ida, Session::weigh_errors),
                    IDASetLinearSolver(ida, session.linear_solver.get(), session.matrix.get()),
                    IDASetJacFn(ida, jacobian), IDASetStopTime(ida, problem.times.back()),
                    IDASetMaxErrTestFails(ida, kMostFailuresPerStep),
                    IDASetMaxConvFails(ida, kMostFailuresPerStep)});
    const auto advance = [&](double time, double* reached) {
      return in_stages(problem, reached, IDA_TOO_MUCH_WORK, [&](long steps) {
        IDASetMaxNumSteps(ida, steps);
        return IDASolve(ida, time, reached, state.get(), rates.get(), IDA_NORMAL);
      });
    };
    session.run(
        advance, IDA_TOO_MUCH_WORK,
        "it cannot meet its tolerances; the residual must be zero at the start, and the system of index 1");
  }
};

}  // namespace

std::unique_ptr<Integrator> make_adams() { return std::make_unique<Cvode>(CV_ADAMS); }
std::unique_ptr<Integrator> make_bdf() { return std::make_unique<Cvode>(CV_BDF); }
std::unique_ptr<Integrator> make_implicit_bdf() { return std::make_unique<Ida>(); }

}  // namespace stanc::solvers
