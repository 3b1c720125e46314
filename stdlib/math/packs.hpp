// For writing a Primitive's evaluate_lanes as a function of packs.
#pragma once

#include <array>
#include <cstddef>

#include "graph/lane_math.hpp"
#include "graph/simd.hpp"

namespace stanc::simd {

/// Calls one of the functions in stanc::lanes.
template <class Function>
Pack on_pack(Function function, Pack x) {
  const auto* argument = reinterpret_cast<const double*>(&x);
  Pack result;
  function(&argument, reinterpret_cast<double*>(&result), kWidth);
  return result;
}

/// Picks lane by lane, and calls only the arms that some lane needs.
template <class IfTrue, class IfFalse>
Pack either(Mask condition, IfTrue if_true, IfFalse if_false) {
  if (all(condition)) return if_true();
  if (all(~condition)) return if_false();
  return condition ? if_true() : if_false();
}

/// The last pack is filled up with copies of its first lane.
inline Pack load_some(const double* from, std::size_t available) {
  return available >= kWidth ? load(from) : load_first(from, available, *from);
}

inline void store_some(double* to, Pack pack, std::size_t available) {
  available >= kWidth ? store(to, pack) : store_first(to, pack, available);
}

template <Pack (*kFunction)(Pack)>
void unary_lanes(const double* const* arguments, double* results, std::size_t count) {
  for (std::size_t i = 0; i < count; i += kWidth) {
    store_some(results + i, kFunction(load_some(arguments[0] + i, count - i)), count - i);
  }
}

template <Pack (*kFunction)(Pack, Pack)>
void binary_lanes(const double* const* arguments, double* results, std::size_t count) {
  for (std::size_t i = 0; i < count; i += kWidth) {
    const Pack result =
        kFunction(load_some(arguments[0] + i, count - i), load_some(arguments[1] + i, count - i));
    store_some(results + i, result, count - i);
  }
}

/// A Primitive's `evaluate`, for a function that has no form of its own on doubles.
template <Pack (*kFunction)(Pack)>
double one_lane(const double* arguments) {
  return kFunction(broadcast(arguments[0]))[0];
}

template <Pack (*kFunction)(Pack, Pack)>
double one_lane(const double* arguments) {
  return kFunction(broadcast(arguments[0]), broadcast(arguments[1]))[0];
}

/// Falls back on a Primitive's `evaluate`.
inline Pack lane_by_lane(double (*evaluate)(const double*), Pack a, Pack b) {
  Pack result = {};
  for (std::size_t k = 0; k < kWidth; ++k) result[k] = evaluate(std::array{a[k], b[k]}.data());
  return result;
}

}  // namespace stanc::simd
