#include "native/processor.hpp"

#ifdef __x86_64__
// The header names a type that clang has only in C.
#ifndef _Bool
#define _Bool bool
#endif
#include <sys/platform/x86.h>
#endif

namespace stanc::native {

int processor_lanes() {
#if defined(__x86_64__)
  if (!CPU_FEATURE_ACTIVE(AVX2) || !CPU_FEATURE_ACTIVE(FMA)) return 0;
  return CPU_FEATURE_ACTIVE(AVX512F) && CPU_FEATURE_ACTIVE(AVX512DQ) && CPU_FEATURE_ACTIVE(AVX512VL) ? 8 : 4;
#elif defined(__aarch64__)
  return 2;
#else
  return 0;
#endif
}

}  // namespace stanc::native
