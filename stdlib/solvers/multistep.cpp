// Implicit multistep methods, from SUNDIALS. A state and its sensitivities are one vector to it. Their Newton
// matrix is taken as block diagonal, so one small factorisation serves every column.
#include <algorithm>
#include <cmath>
#include <exception>
#include <limits>
#include <optional>

#include <Eigen/LU>
#include <cvode/cvode.h>
#include <ida/ida.h>
#include <nvector/nvector_serial.h>
#include <sunmatrix/sunmatrix_dense.h>
#include <sunnonlinsol/sunnonlinsol_newton.h>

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

  /// Throws if a flag from SUNDIALS is a failure.
  void check(int flag, double reached, int too_much_work, std::string_view likely_cause) const {
    if (failure_) std::rethrow_exception(failure_);
    if (flag == too_much_work) problem.fail_on_steps(reached);
    if (flag < 0) problem.fail(reached, likely_cause);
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
      if (all_finite(results)) return 0;
      if (problem.system.forgive_undershoot(problem.tolerances.absolute)) work();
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

/// What CVODE and IDA have in common.
class Multistep : public Integrator {
 public:
  double advance(const Leg& leg, std::int64_t& steps_left) final {
    int flag = too_much_work_;
    while (flag == too_much_work_ && steps_left > 0) {
      const double before = returned_;
      const long steps_before = steps_taken();
      flag = solve(leg, std::min(steps_left, kStepsPerCall));
      steps_left -= steps_taken() - steps_before;
      const bool has_stalled = returned_ - before <= kStepsPerCall * kLeastRelativeStep * std::abs(before);
      if (flag == too_much_work_ && steps_left > 0 && has_stalled) flag = std::numeric_limits<int>::min();
    }
    session_->check(flag, returned_, too_much_work_, likely_cause_);
    return std::clamp(end_of_step(), returned_, std::max(returned_, leg.stop));
  }

  void read(double time, MutableDoubles state, MutableDoubles rates) final {
    const InitialValueProblem& problem = session_->problem;
    if (time == returned_ && rates.empty() && state.data() != problem.state.data()) {
      std::ranges::copy(problem.state, state.begin());
      return;
    }
    for (const int derivative : {0, 1}) {
      NV_DATA_S(window_.get()) = (derivative == 0 ? state : rates).data();
      if ((derivative == 0 || !rates.empty()) && interpolate(time, derivative, window_.get()) < 0)
        problem.fail(time, likely_cause_);
    }
  }

 protected:
  Multistep(int too_much_work, std::string_view likely_cause)
      : too_much_work_(too_much_work), likely_cause_(likely_cause) {}

  void open(const InitialValueProblem& problem) {
    memory_.reset();
    newton_.reset();
    for (Owned<N_Vector>* vector : {&state_, &rates_, &window_}) vector->reset();
    session_.emplace(problem);
    state_ = session_->wrap(problem.state);
    window_ = session_->wrap(problem.state);
  }

  /// Moves the problem's state to `returned_`, and gives a flag that is negative on failure.
  virtual int solve(const Leg& leg, long max_steps) = 0;
  virtual long steps_taken() const = 0;
  virtual double end_of_step() const = 0;
  virtual int interpolate(double time, int derivative, N_Vector result) const = 0;

  std::optional<Session> session_;
  Owned<N_Vector> state_{nullptr, nullptr}, rates_{nullptr, nullptr};
  Owned<SUNNonlinearSolver> newton_{nullptr, nullptr};
  Owned<void*> memory_{nullptr, nullptr};
  double returned_ = 0;

 private:
  /// Points to wherever read() is to write.
  Owned<N_Vector> window_{nullptr, nullptr};
  int too_much_work_;
  std::string_view likely_cause_;
};

template <class T>
T ask(int (*getter)(void*, T*), void* memory) {
  T answer = 0;
  getter(memory, &answer);
  return answer;
}

class Cvode : public Multistep {
 public:
  explicit Cvode(int method)
      : Multistep(CV_TOO_MUCH_WORK,
                  "it cannot meet its tolerances; the solution or its derivative may be infinite or "
                  "undefined there"),
        method_(method) {}

  void start(const InitialValueProblem& problem, double t) override {
    returned_ = t;
    open(problem);
    memory_ = own(CVodeCreate(method_, session_->context.get()), [](void* made) { CVodeFree(&made); });
    void* const cvode = memory_.get();
    const auto rate = [](double time, N_Vector z, N_Vector result, void* user) {
      return Session::of(user).evaluate(time, z, nullptr, result);
    };
    const auto jacobian = [](double time, N_Vector z, N_Vector, SUNMatrix result, void* user, N_Vector,
                             N_Vector,
                             N_Vector) { return Session::of(user).jacobian(time, z, nullptr, 0, result); };
    expect_success({silence_cvode(cvode), CVodeInit(cvode, rate, t, state_.get()),
                    CVodeSetUserData(cvode, &*session_), CVodeWFtolerances(cvode, Session::weigh_errors),
                    CVodeSetLinearSolver(cvode, session_->linear_solver.get(), session_->matrix.get()),
                    CVodeSetJacFn(cvode, jacobian), CVodeSetMaxErrTestFails(cvode, kMostFailuresPerStep),
                    CVodeSetMaxConvFails(cvode, kMostFailuresPerStep)});
  }

  void restart(double t, double first_step) override {
    returned_ = t;
    expect_success(
        {CVodeReInit(memory_.get(), t, state_.get()), CVodeSetInitStep(memory_.get(), first_step)});
  }

 private:
  int solve(const Leg& leg, long max_steps) override {
    CVodeSetStopTime(memory_.get(), leg.stop);
    CVodeSetMaxNumSteps(memory_.get(), max_steps);
    return CVode(memory_.get(), leg.goal, state_.get(), &returned_,
                 leg.is_one_step ? CV_ONE_STEP : CV_NORMAL);
  }
  long steps_taken() const override { return ask(CVodeGetNumSteps, memory_.get()); }
  double end_of_step() const override { return ask(CVodeGetCurrentTime, memory_.get()); }
  int interpolate(double time, int derivative, N_Vector result) const override {
    return CVodeGetDky(memory_.get(), time, derivative, result);
  }

  int method_;
};

class Ida : public Multistep {
 public:
  Ida()
      : Multistep(IDA_TOO_MUCH_WORK,
                  "it cannot meet its tolerances; the residual must be zero at the start, and the system of "
                  "index 1") {}

  void start(const InitialValueProblem& problem, double t) override {
    returned_ = t;
    open(problem);
    rates_ = session_->wrap(problem.rates);
    memory_ = own(IDACreate(session_->context.get()), [](void* made) { IDAFree(&made); });
    void* const ida = memory_.get();
    const auto residual = [](double time, N_Vector z, N_Vector rate, N_Vector result, void* user) {
      return Session::of(user).evaluate(time, z, data(rate), result);
    };
    const auto jacobian = [](double time, double rate_weight, N_Vector z, N_Vector rate, N_Vector,
                             SUNMatrix result, void* user, N_Vector, N_Vector, N_Vector) {
      return Session::of(user).jacobian(time, z, data(rate), rate_weight, result);
    };
    expect_success({silence_ida(ida), IDAInit(ida, residual, t, state_.get(), rates_.get()),
                    IDASetUserData(ida, &*session_), IDAWFtolerances(ida, Session::weigh_errors),
                    IDASetLinearSolver(ida, session_->linear_solver.get(), session_->matrix.get()),
                    IDASetJacFn(ida, jacobian), IDASetMaxErrTestFails(ida, kMostFailuresPerStep),
                    IDASetMaxConvFails(ida, kMostFailuresPerStep)});
  }

  void restart(double t, double first_step) override {
    returned_ = t;
    auto newton = own(SUNNonlinSol_Newton(state_.get(), session_->context.get()),
                      [](SUNNonlinearSolver made) { SUNNonlinSolFree(made); });
    expect_success({IDAReInit(memory_.get(), t, state_.get(), rates_.get()),
                    IDASetInitStep(memory_.get(), first_step),
                    IDASetNonlinearSolver(memory_.get(), newton.get()),
                    SUNNonlinSolSetConvTestFn(newton.get(), test_convergence, nullptr)});
    newton_ = std::move(newton);
  }

 private:
  /// The Newton matrix leaves out how sensitivities depend on the state, so their correction comes an
  /// iteration late. IDA's own test takes that for divergence, and can then stay at first order for millions
  /// of steps.
  static int test_convergence(SUNNonlinearSolver, N_Vector, N_Vector correction, double tolerance,
                              N_Vector weights, void*) {
    return weighted_norm(correction, weights) <= tolerance / 3 ? 0 : SUN_NLS_CONTINUE;
  }

  int solve(const Leg& leg, long max_steps) override {
    IDASetStopTime(memory_.get(), leg.stop);
    IDASetMaxNumSteps(memory_.get(), max_steps);
    return IDASolve(memory_.get(), leg.goal, &returned_, state_.get(), rates_.get(),
                    leg.is_one_step ? IDA_ONE_STEP : IDA_NORMAL);
  }
  long steps_taken() const override { return ask(IDAGetNumSteps, memory_.get()); }
  double end_of_step() const override { return ask(IDAGetCurrentTime, memory_.get()); }
  int interpolate(double time, int derivative, N_Vector result) const override {
    return IDAGetDky(memory_.get(), time, derivative, result);
  }
};

}  // namespace

std::unique_ptr<Integrator> make_adams() { return std::make_unique<Cvode>(CV_ADAMS); }
std::unique_ptr<Integrator> make_bdf() { return std::make_unique<Cvode>(CV_BDF); }
std::unique_ptr<Integrator> make_implicit_bdf() { return std::make_unique<Ida>(); }

}  // namespace stanc::solvers
