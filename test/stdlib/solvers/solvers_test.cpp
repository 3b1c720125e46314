// Each solver against a problem whose solution is a formula, in value and in every derivative.
#include "solvers/solvers.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include <gtest/gtest.h>

#include "graph/checks.hpp"
#include "graph/graph.hpp"
#include "parallel/threads.hpp"
#include "runtime/graph/stacked_formula.hpp"
#include "stdlib/built_in.hpp"
#include "tape/tape.hpp"

namespace stanc {
namespace {

using Arguments = std::span<const Value>;
using Results = std::vector<Real>;

Value vector(Results reals) { return Value::vector(std::move(reals)); }
Value array(const Results& reals) { return {Kind::Real, {static_cast<int>(reals.size())}, reals}; }

Results run(const std::string& name, const Callback& callback, const std::vector<Value>& arguments) {
  Results results;
  (*standard_library().higher_order(name))({arguments, Type{}, {&callback, 1}}).flatten_into(results);
  return results;
}

/// The values, then the Jacobian by rows. Offering random numbers makes a solver put off its derivatives.
std::vector<double> values_and_jacobian(const Formula& formula, const std::vector<double>& point, Rng* rng) {
  const Tape tape(record(point.size(), formula), TapeMode::Pullback);
  Workspace workspace(tape);
  std::vector<double> all(tape.output_count());
  EXPECT_TRUE(workspace.forward(point, all, {rng}));
  for (std::size_t k = 0; k < tape.output_count(); ++k) {
    std::vector<double> adjoints(tape.output_count()), row(point.size());
    adjoints[k] = 1;
    workspace.reverse(adjoints, row);
    all.insert(all.end(), row.begin(), row.end());
  }
  return all;
}

void expect_same(const Formula& solved, const Formula& exact, const std::vector<double>& point,
                 double tolerance) {
  const std::vector<double> expected = values_and_jacobian(exact, point, nullptr);
  Rng rng(1, 0);
  for (Rng* offered : {static_cast<Rng*>(nullptr), &rng}) {
    const std::vector<double> found = values_and_jacobian(solved, point, offered);
    ASSERT_EQ(found.size(), expected.size());
    for (std::size_t k = 0; k < found.size(); ++k)
      EXPECT_NEAR(found[k], expected[k], tolerance) << "element " << k;
  }
  const Results folded = solved(Results(point.begin(), point.end()));
  for (std::size_t k = 0; k < folded.size(); ++k) EXPECT_NEAR(folded[k].constant(), expected[k], tolerance);
}

void expect_refusal(const std::string& name, const Callback& callback, const std::vector<Value>& arguments,
                    const std::string& words) {
  SCOPED_TRACE(name);
  expect_complaint(words, [&] { run(name, callback, arguments); });
}

const std::string kOdes[] = {"ode_rk45", "ode_ckrk", "ode_adams", "ode_bdf"};

/// u' = -k t u and v' = c - u', where the passed vector is (k, 7, c).
Value decay(Arguments x) {
  const Real loss = x[2].reals()[0] * x[0].scalar() * x[1].reals()[0];
  return vector({-loss, x[2].reals()[2] + loss + (x[2].reals()[1] - 7.0)});
}

/// The point is u0, v0, t0, two times, k and c. The second time is asked for twice.
Results exact_decay(Reals p) {
  Results states;
  for (const Real t : {p[3], p[4], p[4]}) {
    const Real u = p[0] * exp(-p[5] * (square(t) - square(p[2])) / 2.0);
    states.insert(states.end(), {u, p[1] + p[0] - u + p[6] * (t - p[2])});
  }
  return states;
}

TEST(Ode, HasEveryDerivative) {
  const std::vector<double> point{1.5, -0.5, 0.25, 1, 2, 0.8, 0.3};
  const auto solver = [](const std::string& name, const std::vector<Value>& controls) {
    return [=](Reals p) {
      std::vector<Value> arguments{vector({p[0], p[1]}), p[2], array({p[3], p[4], p[4]})};
      arguments.insert(arguments.end(), controls.begin(), controls.end());
      arguments.push_back(vector({p[5], 7.0, p[6]}));
      return run(name, decay, arguments);
    };
  };
  const Value tight = real(1e-11), each = vector({1e-11, 1e-11});
  for (const std::string& name : kOdes) {
    SCOPED_TRACE(name);
    expect_same(solver(name, {}), exact_decay, point, 2e-5);
    expect_same(solver(name + "_tol", {tight, tight, real(1e5)}), exact_decay, point, 1e-8);
  }
  expect_same(solver("ode_adjoint_tol_ctl", {tight, each, tight, each, tight, tight, real(1e5), real(10),
                                             real(1), real(1), real(2)}),
              exact_decay, point, 1e-8);
}

TEST(Ode, ControlsTheErrorOfSensitivitiesAtAnEquilibrium) {
  const Callback relax = [](Arguments x) { return vector({x[2].scalar() - x[1].reals()[0]}); };
  for (const std::string& name : kOdes) {
    expect_same(
        [&](Reals p) {
          return run(name, relax, {vector({1.0}), real(0), array({5.0}), p[0]});
        },
        [](Reals p) { return Results{p[0] + (1.0 - p[0]) * std::exp(-5.0)}; }, {1}, 1e-5);
  }
}

TEST(Ode, SolvesAStiffSystemInFewSteps) {
  const Callback stiff = [](Arguments x) {
    return vector({-1e8 * (x[1].reals()[0] - x[1].reals()[1]), -x[2].scalar() * x[1].reals()[1]});
  };
  const auto arguments = [](Real k) {
    return std::vector{vector({0.0, 1.0}), real(0),    array({1.0}), real(1e-8),
                       real(1e-8),         real(2000), real(k)};
  };
  expect_same([&](Reals p) { return run("ode_bdf_tol", stiff, arguments(p[0])); },
              [](Reals p) { return Results(2, exp(-p[0])); }, {0.7}, 1e-6);
  expect_refusal("ode_rk45_tol", stiff, arguments(0.7), "max_num_steps = 2000");
}

/// y' = -V diag(d) V⁻¹ y, where V = I + u wᵀ and wᵀu = 0. Each parameter scales one of the rates d.
struct MixedDecay {
  MixedDecay(std::size_t states, double stiffness, Rng& rng) {
    for (std::size_t i = 0; i < states; ++i) {
      u.push_back(i % 2 == 0 ? 2 * rng.uniform() : 0);
      w.push_back(i % 2 == 0 ? 0 : 1 - 2 * rng.uniform());
      rates.push_back(i == 0 ? 0.3 : std::pow(stiffness, rng.uniform()));
    }
  }

  /// V diag(function(d)) V⁻¹ y
  Results apply(const std::function<Real(Real)>& function, Reals parameters, Reals y) const {
    Results d(rates.begin(), rates.end()), result(y.begin(), y.end());
    for (std::size_t k = 0; k < parameters.size(); ++k) d[k % d.size()] *= parameters[k];
    const auto shear = [&](double sign) {
      Real along = 0.0;
      for (std::size_t i = 0; i < w.size(); ++i) along += w[i] * result[i];
      for (std::size_t i = 0; i < u.size(); ++i) result[i] += sign * u[i] * along;
    };
    shear(-1);
    for (std::size_t i = 0; i < d.size(); ++i) result[i] *= function(d[i]);
    shear(1);
    return result;
  }

  Numbers u, w, rates;
};

TEST(Ode, HoldsItsTolerancesForAnyNumberOfColumns) {
  Rng rng(5, 0);
  for (const std::size_t count : {1, 2, 3, 5, 7, 8, 14, 16, 23, 31, 33, 50, 70}) {
    for (const std::string name : {"ode_rk45", "ode_ckrk", "ode_adams", "ode_bdf", "dae"}) {
      SCOPED_TRACE(name + " " + std::to_string(count));
      const bool is_dae = name == "dae";
      const MixedDecay system(1 + count % 6, is_dae || name == "ode_bdf" ? 1e5 : 10, rng);
      const auto slope = [&](Reals p, Reals y) { return system.apply(std::negate(), p, y); };
      const Callback function = [&](Arguments x) {
        Results result = slope(x[is_dae ? 3 : 2].reals(), x[1].reals());
        for (std::size_t i = 0; is_dae && i < result.size(); ++i) result[i] -= x[2].reals()[i];
        return vector(result);
      };
      const auto start = [&](Reals p) {
        Results y(system.u.size(), 1.0);
        y.back() = p[0];
        return y;
      };
      const auto solved = [&](Reals p) {
        std::vector arguments{vector(start(p)),
                              real(0),
                              array({0.5, 2.0}),
                              real(1e-9),
                              real(1e-9),
                              real(1e4),
                              vector({p.begin() + 1, p.end()})};
        if (is_dae) arguments.insert(arguments.begin() + 1, vector(slope(p.subspan(1), start(p))));
        return run(name + "_tol", function, arguments);
      };
      const auto exact = [&](Reals p) {
        Results states;
        for (const double t : {0.5, 2.0}) {
          for (const Real y : system.apply([t](Real d) { return exp(-t * d); }, p.subspan(1), start(p)))
            states.push_back(y);
        }
        return states;
      };
      Numbers point(count);
      for (double& x : point) x = 0.9 + 0.2 * rng.uniform();
      expect_same(solved, exact, point, 1e-7);
    }
  }
}

TEST(Ode, FollowsATransientThatIsQuickerThanTheRoundingOfTheTime) {
  const Callback bind = [](Arguments x) { return vector({1e10 * (x[2].scalar() - x[1].reals()[0])}); };
  expect_same(
      [&](Reals p) {
        return run("ode_bdf", bind, {vector({0.0}), real(1e4), array({1e4 + 1}), p[0]});
      },
      [](Reals p) { return Results{p[0]}; }, {2}, 1e-9);
}

bool uses_adjoint(const Formula& formula, std::size_t input_count) {
  return std::ranges::any_of(record(input_count, formula).graph->block_calls(),
                             [](const BlockCall& call) { return call.block->name().ends_with("adjoint"); });
}

TEST(Adjoint, HasEveryDerivative) {
  Rng rng(6, 0);
  for (const auto& [name, stiffness] : {std::pair{"ode_rk45_tol", 10.0},
                                        {"ode_ckrk_tol", 3.0},
                                        {"ode_adams_tol", 10.0},
                                        {"ode_bdf_tol", 3.0},
                                        {"ode_bdf_tol", 1e5}}) {
    SCOPED_TRACE(name);
    const MixedDecay system(24, stiffness, rng);
    const Callback slope = [&](Arguments x) {
      return vector(system.apply(std::negate(), x[2].reals(), x[1].reals()));
    };
    // The point is the start, two times, the state and the parameters. The second time is asked for twice.
    const auto some = [](const Results& states) {
      return Results{states[0], states[23], sum(Reals(states).subspan(24)), sum(states)};
    };
    const auto solved = [&, name = name](Reals p) {
      return some(run(name, slope,
                      {vector({&p[3], &p[27]}), p[0], array({p[1], p[2], p[2]}), real(1e-9), real(1e-9),
                       real(1e4), vector({p.begin() + 27, p.end()})}));
    };
    const auto exact = [&](Reals p) {
      Results states;
      for (const Real t : {p[1], p[2], p[2]}) {
        for (const Real y :
             system.apply([&](Real d) { return exp((p[0] - t) * d); }, p.subspan(27), p.subspan(3, 24)))
          states.push_back(y);
      }
      return some(states);
    };
    Numbers point{0.2, 0.7, 2};
    while (point.size() < 300) point.push_back(0.9 + 0.2 * rng.uniform());
    ASSERT_TRUE(uses_adjoint(solved, point.size()));
    expect_same(solved, exact, point, 5e-7);
  }
}

/// The last of two states at time 20. Further states and parameters, which are idle, make the adjoint method
/// pay.
void expect_among_many(const std::function<Results(Real t, Reals y, Reals p)>& slope, const Formula& start,
                       const std::function<Real(Reals)>& exact, Numbers point, double tolerance,
                       bool suits_adjoint = true) {
  const Callback function = [&](Arguments x) {
    Results slopes = slope(x[0].scalar(), x[1].reals(), x[2].reals());
    slopes.resize(x[1].reals().size(), 0.0);
    return vector(slopes);
  };
  point.resize(600, 1);
  for (const char* name : {"ode_rk45_tol", "ode_bdf_tol"}) {
    SCOPED_TRACE(name);
    const auto solved = [&](Reals p) {
      Results y = start(p);
      y.resize(20, 0.0);
      return Results{run(name, function,
                         {vector(y), real(0), array({20.0}), real(1e-8), real(1e-8), real(1e5),
                          vector({p.begin(), p.end()})})[1]};
    };
    EXPECT_EQ(uses_adjoint(solved, point.size()), suits_adjoint);
    const Numbers found = values_and_jacobian(solved, point, nullptr);
    const Numbers expected = values_and_jacobian([&](Reals p) { return Results{exact(p)}; }, point, nullptr);
    for (std::size_t k = 0; k < found.size(); ++k)
      EXPECT_NEAR(found[k], expected[k], tolerance * (1 + std::abs(expected[k]))) << k;
  }
}

Results zeros(Reals) { return {0.0, 0.0}; }

TEST(Adjoint, SeesWhatTheStateAloneDoesNotShow) {
  // A narrow pulse, and a quick wave, whose heights are zero.
  expect_among_many(
      [](Real t, Reals, Reals p) {
        return Results{0.0, p[0] * exp(-square(300.0 * (t - p[1])))};
      },
      zeros, [](Reals p) { return p[0] / (300 * std::numbers::inv_sqrtpi); }, {0, 7.3}, 1e-6);
  expect_among_many(
      [](Real t, Reals, Reals p) {
        return Results{0.0, p[0] * cos(30.0 * t)};
      },
      zeros, [](Reals p) { return p[0] * std::sin(600) / 30.0; }, {0}, 1e-5);
  // Growth from far below the absolute tolerance.
  expect_among_many(
      [](Real, Reals y, Reals p) {
        return Results{0.0, p[1] * y[1] * (1.0 - y[1])};
      },
      [](Reals p) {
        return Results{0.0, p[0]};
      },
      [](Reals p) { return 1.0 / (1.0 + (1.0 / p[0] - 1.0) * exp(-20.0 * p[1])); }, {1e-12, 1.4}, 1e-5);
}

TEST(Adjoint, SuitsStatesOfAnyScale) {
  for (const double scale : {1e-3, 1e9}) {
    expect_among_many(
        [=](Real, Reals y, Reals p) {
          return Results{-p[1] * y[0], y[0] / scale};
        },
        [=](Reals p) {
          return Results{scale * p[0], 0.0};
        },
        [](Reals p) { return -p[0] * expm1(-20.0 * p[1]) / p[1]; }, {2, 0.4}, 2e-5);
  }
}

TEST(Adjoint, GivesWayToSensitivitiesAtSwitchesAndWhereItFails) {
  expect_among_many(
      [](Real t, Reals, Reals p) {
        return Results{0.0, t > p[0]};
      },
      zeros, [](Reals p) { return 20.0 - p[0]; }, {3}, 1e-6, false);
  // The first state undershoots, where its power is NaN.
  expect_among_many(
      [](Real, Reals y, Reals p) {
        return Results{-p[0] * y[0], pow(y[0], p[1])};
      },
      [](Reals) {
        return Results{1.0, 0.0};
      },
      [](Reals p) { return 1.0 / (p[0] * p[1]); }, {5, 1.5}, 1e-6);
}

TEST(Ode, FollowsDecisionsInItsFunction) {
  const Callback switched = [](Arguments x) {
    const Formula rate = [](Reals in) { return Results{decide(in[0] < 1.0) != 0 ? -in[2] * in[1] : 0.0}; };
    const std::vector<Real> inputs{x[0].scalar(), x[1].reals()[0], x[2].scalar()};
    return vector({call(make_stacked_block("rate", rate), inputs, 1)[0]});
  };
  for (const std::string& name : kOdes) {
    expect_same(
        [&](Reals p) {
          return run(name, switched, {vector({p[0]}), real(0), array({2.0}), p[1]});
        },
        [](Reals p) { return Results{p[0] * exp(-p[1])}; }, {2, 0.5}, 1e-3);
  }
}

TEST(Ode, GivesTheSameBitsWhateverCameBefore) {
  const Callback chain = [](Arguments x) {
    const Reals y = x[1].reals();
    const Real k = x[2].scalar();
    return vector({-k * y[0], k * y[0] - y[1] * y[2], y[1] - y[2], y[2] * y[0] - y[3], y[3] - k * y[4]});
  };
  for (const std::string& name : kOdes) {
    const Formula formula = [&](Reals p) {
      return run(name, chain, {vector({1.0, 0.5, 0.2, 0.1, 0.3}), real(0), array({3.0}), p[0]});
    };
    const Tape tape(record(1, formula), TapeMode::Pullback);
    const auto solve = [](Workspace& workspace, double k) {
      Numbers all(6);
      EXPECT_TRUE(workspace.forward(Numbers{k}, std::span(all).first(5)));
      workspace.reverse(Numbers(5, 1), std::span(all).last(1));
      return all;
    };
    Workspace fresh(tape), used(tape);
    const Numbers expected = solve(fresh, 0.7);
    // Memory that stays taken moves the solver's own to other addresses.
    std::vector<Numbers> taken;
    for (int round = 1; round <= 8; ++round) {
      solve(used, round);
      taken.resize(taken.size() + round, Numbers(10));
      EXPECT_EQ(solve(used, 0.7), expected) << name;
    }
  }
}

TEST(Ode, SaysWhyItFails) {
  const Callback explode = [](Arguments x) { return vector({square(x[1].reals()[0])}); };
  const Callback checked = [](Arguments x) {
    check(x[1].reals()[0], Domain::Positive, "the stock");
    return vector({-1.0});
  };
  for (const std::string& name : kOdes) {
    const Value one = vector({1.0});
    expect_refusal(name, explode, {one, real(0), array({2.0})}, "the solver stopped at time");
    expect_refusal(name, checked, {one, real(0), array({2.0})}, "the stock is");
    expect_refusal(name, explode, {one, real(0), array({0.0})}, "after the initial time");
    expect_refusal(name, explode, {one, real(0), array({0.2, 0.1})}, "must not decrease");
    expect_refusal(name, explode, {one, real(0), array({})}, "must not be empty");
    expect_refusal(name, explode, {vector({NAN}), real(0), array({0.1})}, "the initial state is");
    expect_refusal(name, explode, {vector({1.0, 1.0}), real(0), array({0.1})}, "2 unknowns");
    expect_refusal(name + "_tol", explode, {one, real(0), array({0.1}), real(0), real(1), real(1)},
                   "rel_tol");
    expect_refusal(name + "_tol", explode, {one, real(0), array({0.9}), real(1e-9), real(1e-9), real(3)},
                   "max_num_steps");
  }
}

TEST(Dae, DifferentiatesThroughAnAlgebraicVariable) {
  // u' = -v and v = k u
  const Callback residual = [](Arguments x) {
    const Reals y = x[1].reals();
    return vector({x[2].reals()[0] + y[1], y[1] - x[3].scalar() * y[0]});
  };
  const auto solved = [&](Reals p) {
    const Real v = p[1] * p[0];
    return run("dae", residual, {vector({p[0], v}), vector({-v, 0.0}), real(0), array({1.5}), p[1]});
  };
  const auto exact = [](Reals p) { return Results{p[0] * exp(-1.5 * p[1]), p[1] * p[0] * exp(-1.5 * p[1])}; };
  expect_same(solved, exact, {2, 0.6}, 1e-7);
  expect_refusal("dae", residual, {vector({1.0, 5.0}), vector({0.0, 0.0}), real(0), array({1.0}), real(1)},
                 "residual must be zero");
}

TEST(Roots, HaveImplicitDerivatives) {
  const Callback system = [](Arguments x) {
    const Reals y = x[0].reals();
    return vector({exp(y[0]) - x[1].scalar(), y[0] * y[1] - x[2].scalar()});
  };
  const Callback rootless = [](Arguments x) { return vector({square(x[0].reals()[0]) + 1.0}); };
  for (const std::string name : {"solve_newton", "solve_powell"}) {
    expect_same(
        [&](Reals p) {
          return run(name, system, {vector({p[2], 1.0}), p[0], p[1]});
        },
        [](Reals p) {
          return Results{log(p[0]), p[1] / log(p[0])};
        },
        {30, 2, 0.5}, 1e-12);
    expect_refusal(name, rootless, {vector({0.7})}, "no solution was found");
  }
}

Results integral(const std::function<Real(Real x, Real xc, Real theta)>& f, Real a, Real b, Real theta) {
  const Callback integrand = [f](Arguments x) {
    return real(f(x[0].scalar(), x[1].scalar(), x[2].reals()[0]));
  };
  return run("integrate_1d", integrand, {a, b, array({theta}), array({}), array({})});
}

TEST(Integrals, CoverEveryKindOfRange) {
  const auto bell = [](Real x, Real, Real k) { return exp(-square(k * x)); };
  const auto antiderivative = [](Real x, Real k) {
    return (std::isinf(x.constant()) ? std::copysign(1.0, x.constant()) : erf(k * x)) /
           (2 * std::numbers::inv_sqrtpi * k);
  };
  for (const bool open_below : {false, true}) {
    for (const bool open_above : {false, true}) {
      const auto lower = [&](Reals p) { return open_below ? -INFINITY : p[0]; };
      const auto upper = [&](Reals p) { return open_above ? INFINITY : p[1]; };
      for (const std::vector<double>& point :
           {std::vector{-1.0, 0.5, 1.3}, {0.2, 0.9, 0.7}, {-2, -1, 0.7}, {1, 1, 1}}) {
        expect_same(
            [&](Reals p) { return integral(bell, lower(p), upper(p), p[2]); },
            [&](Reals p) { return Results{antiderivative(upper(p), p[2]) - antiderivative(lower(p), p[2])}; },
            point, 1e-9);
      }
    }
  }
}

TEST(Integrals, GiveTheDistanceToASingularLimit) {
  const auto singular = [](Real x, Real xc, Real k) { return pow(select(x > 2.0, xc, 3.0 - x), k - 1.0); };
  expect_same([&](Reals p) { return integral(singular, 1, 3, p[0]); },
              [](Reals p) { return Results{pow(2.0, p[0]) / p[0]}; }, {0.2}, 1e-8);
  EXPECT_THROW(integral([](Real x, Real, Real) { return 1.0 / x; }, 0, 1, 0), Rejection);
  EXPECT_THROW(integral([](Real x, Real, Real) { return log(x - 0.5); }, 0, 1, 0), Rejection);
  EXPECT_THROW(integral(singular, 2, 1, 1), Rejection);
}

TEST(Integrals, RefineSideBySideOnThreads) {
  // So narrow a peak needs more points than the rule has ready.
  const auto peak = [](Real x, Real, Real k) { return k / (1.0 + square(k * (x - 0.5))); };
  Numbers results(4);
  for_each_on_threads(4, results.size(),
                      [&](std::size_t k) { results[k] = integral(peak, 0, 1, 1000)[0].constant(); });
  EXPECT_NEAR(results[0], 2 * std::atan(500), 1e-8);
  EXPECT_EQ(results, Numbers(4, results[0]));
}

class Print final : public CopyableBlock<Print> {
 public:
  std::string name() const override { return "print"; }
  bool has_effects() const override { return true; }
  void forward(Doubles inputs, MutableDoubles, Effects& effects) override {
    if (effects.printed != nullptr && !effects.printed->ends_with(to_string(inputs[0])))
      *effects.printed += to_string(inputs[0]);
  }
};

TEST(Solvers, KeepThePrintsOfTheirFunctionsInOrder) {
  const auto printed = [](Real k) {
    call(std::make_unique<Print>(), {&k, 1}, 0);
    return k;
  };
  const Callback rate = [&](Arguments x) { return vector({printed(x[2].scalar())}); };
  const Callback residual = [&](Arguments x) { return vector({x[0].reals()[0] - printed(x[1].scalar())}); };
  const Formula formula = [&](Reals p) {
    Results terms;
    for (const Real k : p.first(2))
      terms.push_back(run("ode_bdf", rate, {vector({1.0}), real(0), array({1.0}), k})[0]);
    for (const Real k : p.subspan(2, 2))
      terms.push_back(run("solve_newton", residual, {vector({0.0}), k})[0]);
    for (const Real k : p.last(2))
      terms.push_back(integral([&](Real, Real, Real height) { return printed(height); }, 0, 1, k)[0]);
    return Results{sum(terms)};
  };
  Workspace workspace(Tape(record(6, formula), TapeMode::LogDensity, {.splitting = Splitting::Always}));
  std::string text;
  Numbers gradient(6);
  EXPECT_NEAR(workspace.gradient(Numbers{1, 2, 3, 4, 5, 6}, gradient, {.printed = &text}), 23, 1e-8);
  EXPECT_EQ(text, "123456");
}

TEST(Sums, CoverEachTermOnce) {
  const Callback partial = [](Arguments x) {
    return real(sum(x[0].reals()) * x[3].scalar() + x[2].scalar() - x[1].scalar() + 1.0);
  };
  EXPECT_EQ(run("reduce_sum", partial, {array({1.0, 2.0, 4.0}), real(1), real(10)})[0].constant(), 73);
  EXPECT_EQ(run("reduce_sum_static", partial, {array({}), real(1), real(10)})[0].constant(), 0);
  expect_refusal("reduce_sum", partial, {array({1.0}), real(0), real(10)}, "grainsize");

  const Callback shard = [](Arguments x) {
    return vector(Results(decide_int(x[3].reals()[0]), x[0].reals()[0] * x[1].reals()[0] + x[2].reals()[0]));
  };
  const auto column = [](Kind kind, Real a, Real b) { return Value(kind, {2, 1}, Results{a, b}); };
  const Results mapped =
      run("map_rect", shard,
          {vector({10.0}), column(Kind::Vector, 1, 2), column(Kind::Real, 3, 4), column(Kind::Int, 1, 2)});
  EXPECT_TRUE(std::ranges::equal(as_doubles(mapped), std::vector{13.0, 24.0, 24.0}));
}

}  // namespace
}  // namespace stanc
