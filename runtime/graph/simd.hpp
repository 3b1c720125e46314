// Four doubles at a time on every processor, for code whose layout or rounding is not to depend on it.
#pragma once

#include "graph/packs.hpp"

namespace stanc::simd {

inline constexpr std::size_t kWidth = 4;
using Pack = packs::VectorOf<double, kWidth>;
using Mask = packs::MaskOf<Pack>;
using Bits = packs::BitsOf<Pack>;

using packs::all;
using packs::min;
using packs::store;
using packs::total;

inline Pack broadcast(double x) { return packs::broadcast<Pack>(x); }
inline Pack load(const double* from) { return packs::load<Pack>(from); }

}  // namespace stanc::simd
