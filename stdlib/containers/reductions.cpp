// Functions of all the elements of a container.
#include <bit>
#include <cmath>

#include "algebra/real_matrix.hpp"
#include "containers/elements.hpp"
#include "graph/bulk.hpp"
#include "graph/checks.hpp"
#include "math/complex.hpp"
#include "math/element_loops.hpp"
#include "math/elementwise.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

/// Combines in pairs, level by level, so that each level is one batch on the tape.
Real combine(Reals x, Real (*operation)(Real, Real), Real if_empty) {
  if (x.empty()) return if_empty;
  std::vector<Real> level(x.begin(), x.end());
  for (std::size_t count = level.size(); count > 1; count = (count + 1) / 2) {
    for (std::size_t i = 0; i < count; i += 2)
      level[i / 2] = i + 1 < count ? operation(level[i], level[i + 1]) : level[i];
  }
  return level[0];
}

Reals non_empty(Reals x) {
  if (x.empty()) throw EvaluationError("the argument has size 0, but must have at least one element");
  return x;
}

Real product(Reals x) { return combine(x, operator*, 1); }

/// A finite extreme of constants is found in bulk. Of zeros, `pairwise` would keep the last one's sign.
Real extreme(Reals x, double (*in_bulk)(std::span<const double>), Real (*pairwise)(Real, Real),
             Real if_empty) {
  const double found = all_constant(x) ? in_bulk(as_doubles(x)) : kNaN;
  if (found == 0) return *std::find_if(x.rbegin(), x.rend(), [](Real element) { return element.is(0); });
  return std::isfinite(found) ? found : combine(x, pairwise, if_empty);
}

Real minimum(Reals x) { return extreme(x, bulk::smallest, fmin, kInfinity); }
Real maximum(Reals x) { return extreme(x, bulk::largest, fmax, -kInfinity); }

/// So few ints have an exact sum in any order.
Real sum_of_ints(Reals x) {
  constexpr std::size_t kMostExact = 1 << 22;
  return x.size() <= kMostExact && all_constant(x) ? bulk::regrouped_sum(as_doubles(x)) : sum(x);
}

Real sum_of_squared_differences(Reals a, Reals b) {
  std::vector<Real> differences(a.size());
  map_elements(binary<(operator-)>, {a, b}, differences);
  return sum_of_squares(differences);
}

Real mean(Reals x) { return sum(non_empty(x)) / static_cast<double>(x.size()); }

Real variance(Reals x) {
  if (x.size() == 1) return 0;
  const Real centre = mean(x);
  return sum_of_squared_differences(x, {&centre, 1}) / (x.size() - 1.0);
}

Real squared_distance(const Call& call) {
  check_same_shape(call[0].shape(), call[1].shape());
  return sum_of_squared_differences(call[0].reals(), call[1].reals());
}

Value reduce_complex(const Value& x, Complex (*operation)(Complex, Complex), Complex total) {
  for (std::size_t i = 0; 2 * i < x.reals().size(); ++i) total = operation(total, complex_at(x.reals(), i));
  return Value::complex(total.re, total.im);
}

/// `Number` is double for constants.
template <class Number>
void accumulate(std::span<Real> reals, std::size_t first, std::size_t stride) {
  if (reals.empty()) return;
  auto total = std::bit_cast<Number>(reals[first]);
  for (std::size_t i = first + stride; i < reals.size(); i += stride)
    reals[i] = total += std::bit_cast<Number>(reals[i]);
}

Value cumulative_sum(const Call& call) {
  Value result = call[0];
  const std::span<Real> reals = result.mutable_reals();
  const std::size_t width = is_complex(result.kind()) ? 2 : 1;
  const auto run = all_constant(reals) ? accumulate<double> : accumulate<Real>;
  for (std::size_t part = 0; part < width; ++part) run(reals, part, width);
  if (result.kind() == Kind::Int) std::ranges::for_each(reals, checked_int);
  return result;
}

/// The second argument holds the components' log densities for one observation, or an array of such.
Value log_mixture(const Call& call) {
  const Reals proportions = call[0].reals();
  const Value& densities = call[1];
  check_same_shape(call[0].shape(), densities.shape().without_first(densities.shape().rank() - 1));
  check(proportions, Domain::Probability, "a mixing proportion");
  check(densities.reals(), Domain::NotNan, "a log density");
  std::vector<Real> observations;
  for (Reals rest = densities.reals(); !rest.empty(); rest = rest.subspan(proportions.size()))
    observations.push_back(log_mix(proportions, rest.first(proportions.size())));
  return sum(observations);
}

void add_reduction(Registry& registry, const char* name, std::string_view pattern, Real (*reduction)(Reals)) {
  registry.add(name, pattern, [reduction](const Call& call) {
    const Real result = reduction(call[0].reals());
    return call.result_type.kind == Kind::Int ? Value::integer(checked_int(result)) : Value(result);
  });
}

}  // namespace

void add_reductions(Registry& registry) {
  constexpr std::string_view kOfInts = "array[] int => int";
  add_reduction(registry, "sum", kOfInts, sum_of_ints);
  add_reduction(registry, "prod", kOfInts, product);
  add_reduction(registry, "min", kOfInts, [](Reals x) { return minimum(non_empty(x)); });
  add_reduction(registry, "max", kOfInts, [](Reals x) { return maximum(non_empty(x)); });

  constexpr std::string_view kOfReals = "array[] real|vector|row_vector|matrix => real";
  add_reduction(registry, "sum", kOfReals, sum);
  add_reduction(registry, "prod", kOfReals, product);
  add_reduction(registry, "min", kOfReals, minimum);
  add_reduction(registry, "max", kOfReals, maximum);
  add_reduction(registry, "mean", kOfReals, mean);
  add_reduction(registry, "variance", kOfReals, variance);
  add_reduction(registry, "sd", kOfReals, [](Reals x) { return sqrt(variance(x)); });
  add_reduction(registry, "log_sum_exp", kOfReals, log_sum_exp);

  constexpr std::string_view kOfSequence = "array[] real|vector|row_vector => real";
  add_reduction(registry, "norm1", kOfSequence,
                [](Reals x) { return sum_over(x.size(), [&](int i) { return abs(x[i]); }); });
  add_reduction(registry, "norm2", kOfSequence, [](Reals x) { return sqrt(sum_of_squares(x)); });

  constexpr std::string_view kOfComplex =
      "array[] complex|complex_vector|complex_row_vector|complex_matrix => complex";
  registry.add("sum", kOfComplex, [](const Call& call) {
    return reduce_complex(call[0], operator+, {0, 0});
  });
  registry.add("prod", kOfComplex, [](const Call& call) {
    return reduce_complex(call[0], operator*, {1, 0});
  });

  constexpr std::string_view kOfTwoVectors = "vector|row_vector, vector|row_vector => real";
  registry.add("squared_distance", kOfTwoVectors, squared_distance);
  registry.add("distance", kOfTwoVectors, [](const Call& call) { return sqrt(squared_distance(call)); });

  registry.add("cumulative_sum",
               "T => T for T in array[] int|array[] real|array[] "
               "complex|vector|row_vector|complex_vector|complex_row_vector",
               cumulative_sum);
  registry.add("softmax", "vector => vector",
               [](const Call& call) { return Value::vector(softmax(call[0].reals())); });
  registry.add("log_softmax", "vector => vector",
               [](const Call& call) { return Value::vector(log_softmax(non_empty(call[0].reals()))); });
  registry.add("log_mix", "array[] real|vector|row_vector, array[] real|vectors => real", log_mixture);
}

}  // namespace stanc
