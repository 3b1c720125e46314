// The built-ins: their arguments, their ready-made likelihoods, and the blocks that they record.
#include "laplace/laplace.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "algebra/requirements.hpp"
#include "distributions/elementwise.hpp"
#include "laplace/approximation.hpp"
#include "multivariate/arguments.hpp"
#include "solvers/recorded_function.hpp"

namespace stanc::laplace {
namespace {

using Values = std::span<const Value>;

class Marginal : public CopyableBlock<Marginal> {
 public:
  explicit Marginal(Approximation approximation) : approximation_(std::move(approximation)) {}

  std::string name() const override { return fmt::format("Laplace marginal {}", approximation_.size()); }
  bool has_effects() const override { return approximation_.has_effects(); }
  double cost() const override { return approximation_.cost(); }

  void forward(Doubles inputs, MutableDoubles outputs, Effects& effects) override {
    approximation_.fit(inputs, effects);
    outputs[0] = approximation_.log_marginal();
  }

  void reverse(Doubles, Doubles, Doubles output_adjoints, MutableDoubles input_adjoints) override {
    if (output_adjoints[0] != 0) approximation_.add_gradient(output_adjoints[0], input_adjoints);
  }

 private:
  Approximation approximation_;
};

/// Standard normal variates follow the covariance among its inputs.
class LatentDraw : public CopyableBlock<LatentDraw> {
 public:
  explicit LatentDraw(Approximation approximation) : approximation_(std::move(approximation)) {}

  std::string name() const override { return fmt::format("Laplace draw {}", approximation_.size()); }
  bool differentiable() const override { return false; }
  bool has_effects() const override { return approximation_.has_effects(); }
  double cost() const override { return approximation_.cost(); }

  void forward(Doubles inputs, MutableDoubles outputs, Effects& effects) override {
    approximation_.fit(inputs, effects);
    const std::size_t n = outputs.size();
    std::ranges::copy(inputs.subspan(n + triangle_size(static_cast<int>(n)), n), outputs.begin());
    approximation_.draw(outputs);
  }

 private:
  Approximation approximation_;
};

/// The solver and whether to fall back on another have no effect: NewtonSystem chooses for itself.
Value default_options(Value guess) {
  const Controls controls;
  return Value::tuple({std::move(guess), Real(controls.tolerance), Value::integer(controls.max_steps),
                       Value::integer(1), Value::integer(controls.max_halvings), Value::integer(1)});
}

Value zeros(int size) {
  check(size, Domain::NonNegative, "the size of the latent vector");
  return {Kind::Vector, {size}};
}

Controls controls_of(Values options) {
  const Controls controls{decide(options[1].scalar()), decide_int(options[2].scalar()),
                          decide_int(options[4].scalar())};
  check(controls.tolerance, Domain::NonNegativeFinite, "the tolerance");
  check(controls.max_steps, Domain::Positive, "max_num_steps");
  check(controls.max_halvings, Domain::NonNegative, "max_steps_line_search");
  if (const int solver = decide_int(options[3].scalar()); solver < 1 || solver > 3)
    throw Rejection(fmt::format("the solver is {}, but must be 1, 2 or 3", solver));
  return controls;
}

/// `rest` is hessian_block_size, the covariance's arguments, and perhaps the options. The recording shows
/// where the Hessian is zero, so the block size is only checked.
Value approximate(bool draws, const Callback& likelihood, Values passed, const Callback& covariance_function,
                  Values rest) {
  check(rest[0].scalar(), Domain::Positive, "hessian_block_size");
  const RealMatrix covariance(covariance_function(rest[1].fields()));
  require_symmetric(covariance, "the covariance matrix");
  const int n = covariance.rows();
  const Value options = rest.size() > 2 ? rest[2] : default_options(zeros(n));
  const Value& guess = options.fields()[0];
  require_size(guess.size(), "the size of the initial guess", n, "the size of the covariance matrix");
  const Controls controls = controls_of(options.fields());
  if (n == 0) {
    std::vector<Value> arguments{guess};
    arguments.insert(arguments.end(), passed.begin(), passed.end());
    return draws ? guess : likelihood(arguments);
  }

  Approximation approximation(Likelihood(likelihood, n, passed), n, controls, !covariance.is_constant());
  std::vector<Real> inputs = concatenated(guess.reals(), pack_lower(covariance));
  for (int k = 0; draws && k < n; ++k) inputs.push_back(draw_standard_normal());
  inputs = concatenated(inputs, solvers::parameters_in(passed));
  if (draws) return Value::vector(call(std::make_unique<LatentDraw>(std::move(approximation)), inputs, n));
  return call(std::make_unique<Marginal>(std::move(approximation)), inputs, 1).front();
}

/// Takes theta, y, y_index, the dispersion if the distribution has one, and the mean.
Value grouped_likelihood(const Distribution& distribution, Values arguments) {
  const Reals theta = arguments[0].reals();
  const Reals groups = arguments[2].reals();
  const Reals mean = arguments.back().reals();
  const bool has_dispersion = distribution.parameters().size() > 1;
  const Reals dispersion = has_dispersion ? arguments[3].reals() : Reals{};
  require_size(groups.size(), "the size of y_index", arguments[1].size(), "the size of y");
  require_size(mean.size(), "the size of the mean", theta.size(), "the size of the covariance matrix");
  if (has_dispersion && dispersion.size() != 1)
    require_size(dispersion.size(), "the size of eta", theta.size(),
                 "1 or the size of the covariance matrix");

  std::vector<Real> predictors, dispersions;
  for (std::size_t k = 0; k < groups.size(); ++k) {
    const int group = decide_int(groups[k]);
    if (group < 1 || std::cmp_greater(group, theta.size())) {
      throw EvaluationError(
          fmt::format("y_index[{}] is {}, but must be between 1 and {}", k + 1, group, theta.size()));
    }
    predictors.push_back(theta[group - 1] + mean[group - 1]);
    if (has_dispersion) dispersions.push_back(dispersion[dispersion.size() == 1 ? 0 : group - 1]);
  }
  std::vector<Value> operands{arguments[1], Value::vector(std::move(predictors))};
  if (has_dispersion) operands.push_back(Value::vector(std::move(dispersions)));
  return evaluate(distribution, Aspect::LogDensity, operands);
}

Implementation with_own_likelihood(bool draws) {
  return [draws](const Call& call) {
    return approximate(draws, call.callbacks[0], call[0].fields(), call.callbacks[1],
                       call.arguments.subspan(1));
  };
}

Implementation with_distribution(const char* name, bool draws) {
  return [name, draws](const Call& call) {
    const Distribution& distribution = distribution_named(name);
    const std::size_t count = 2 + distribution.parameters().size();
    const auto likelihood = [&distribution](Values values) {
      return grouped_likelihood(distribution, values);
    };
    return approximate(draws, likelihood, call.arguments.first(count), call.callbacks[0],
                       call.arguments.subspan(count));
  };
}

Value generate_options(const Call& call) {
  return default_options(call[0].is_scalar() ? zeros(decide_int(call[0].scalar())) : call[0]);
}

}  // namespace
}  // namespace stanc::laplace

namespace stanc {

void add_laplace(Registry& registry) {
  using namespace laplace;
  registry.add("generate_laplace_options", "int|vector => tuple(vector, real, int, int, int, int)",
               generate_options);
  for (const char* tol : {"", "_tol"}) {
    registry.add_higher_order(fmt::format("laplace_marginal{}", tol), with_own_likelihood(false));
    registry.add_higher_order(fmt::format("laplace_latent{}_rng", tol), with_own_likelihood(true));
    for (const char* name : {"poisson_log", "neg_binomial_2_log", "bernoulli_logit"}) {
      registry.add_higher_order(fmt::format("laplace_marginal{}_{}_lpmf", tol, name),
                                with_distribution(name, false));
      registry.add_higher_order(fmt::format("laplace_latent{}_{}_rng", tol, name),
                                with_distribution(name, true));
    }
  }
}

}  // namespace stanc
