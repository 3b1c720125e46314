#pragma once

namespace stanc::native {

inline constexpr int kMostLanes = 8;

/// The doubles in a vector register of this processor: 8 with AVX-512, 4 with AVX2 and FMA, 2 with NEON, and
/// otherwise 0. GLIBC_TUNABLES narrows our code together with libm's.
int processor_lanes();

}  // namespace stanc::native
