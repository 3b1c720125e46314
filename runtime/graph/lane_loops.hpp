// The functions of lane_math.hpp that are our own, for vectors of any width.
#pragma once

#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstddef>
#include <numbers>

#include "graph/pack_math.hpp"

namespace stanc::lanes {

/// Σ log(x + offset). Mantissas are multiplied and exponents added, so nothing underflows.
template <class V>
double log_of_product(const double* x, std::size_t count, double offset) {
  constexpr std::size_t kRun = 960;  // A product of this many mantissas in [3/4, 3/2) is finite.
  double total = 0;
  for (std::size_t start = 0; start < count; start += kRun) {
    V product = packs::broadcast<V>(1);
    V exponents = {};
    for (std::size_t i = start; i < count && i < start + kRun; i += packs::kLanes<V>) {
      const auto [exponent, fraction] =
          packs::detail::parts_of(packs::load_some<V>(x + i, count - i, 1 - offset) + offset);
      exponents += exponent;
      product *= 1 + fraction;
    }
    total += std::log(packs::fold(product, [](auto a, auto b) { return a * b; })) +
             packs::total(exponents) * std::numbers::ln2;
  }
  return total;
}

/// The product is carried as its excess over 1, which keeps the digits of tiny terms. That fails if it
/// overflows or comes near zero, and then some terms are large enough for the plain product to serve.
template <class V>
double log_of_product_of_one_plus(const double* x, std::size_t count) {
  constexpr std::size_t kLanes = packs::kLanes<V>;
  const auto combine = [](auto a, auto b) { return a * (1 + b) + b; };
  V excess = {}, other_excess = {}, lowest = {};
  std::size_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    const V first = packs::load<V>(x + i), second = packs::load<V>(x + i + kLanes);
    excess = combine(excess, first);
    other_excess = combine(other_excess, second);
    lowest = packs::min(lowest, packs::min(first, second));
  }
  for (; i < count; i += kLanes) {
    const V rest = packs::load_some<V>(x + i, count - i, 0);
    excess = combine(excess, rest);
    lowest = packs::min(lowest, rest);
  }
  const double total = packs::fold(combine(excess, other_excess), combine);
  if (packs::all(lowest * static_cast<double>(count) > -1) && total <= DBL_MAX) return std::log1p(total);
  return log_of_product<V>(x, count, 1);
}

template <class V>
void exact_exp_of(const double* const* arguments, double* results, std::size_t count) {
  // Two lanes are no faster than the library.
  if (packs::kLanes<V> == 2) {
    for (std::size_t i = 0; i < count; ++i) results[i] = std::exp(arguments[0][i]);
    return;
  }
  packs::unary_lanes<packs::exp_unless_doubtful<V>, V>(arguments, results, count);
  // A list of the doubtful lanes spares a mispredicted branch for each.
  constexpr std::size_t kStretch = 256;
  std::array<std::uint8_t, kStretch> doubtful;
  for (std::size_t start = 0; start < count; start += kStretch) {
    std::size_t found = 0;
    for (std::size_t i = 0; i < (count - start < kStretch ? count - start : kStretch); ++i) {
      doubtful[found] = static_cast<std::uint8_t>(i);
      found += std::bit_cast<std::uint64_t>(results[start + i]) >> 63;
    }
    for (std::size_t k = 0; k < found; ++k)
      results[start + doubtful[k]] = std::exp(arguments[0][start + doubtful[k]]);
  }
}

struct Loops {
  using Unary = void (*)(const double* const* arguments, double* results, std::size_t count);
  Unary exp, exact_exp, expm1, tanh, log, log1p, lgamma, digamma;
  double (*log_of_product)(const double* x, std::size_t count, double offset);
  double (*log_of_product_of_one_plus)(const double* x, std::size_t count);
};

template <class V>
constexpr Loops kLoops = {packs::unary_lanes<packs::exp<V>, V>,
                          exact_exp_of<V>,
                          packs::unary_lanes<packs::expm1<V>, V>,
                          packs::unary_lanes<packs::tanh<V>, V>,
                          packs::unary_lanes<packs::log<V>, V>,
                          packs::unary_lanes<packs::log1p<V>, V>,
                          packs::unary_lanes<packs::lgamma<V>, V>,
                          packs::unary_lanes<packs::digamma<V>, V>,
                          log_of_product<V>,
                          log_of_product_of_one_plus<V>};

/// On x86-64 these need AVX-512, whatever the rest is built for.
extern const Loops kWidestLoops;

}  // namespace stanc::lanes
