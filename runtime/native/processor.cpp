#include "native/processor.hpp"

#include "platform/platform.hpp"

namespace stanc::native {

int processor_lanes() {
#if defined(__x86_64__)
  static const int lanes = [] {
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || platform::is_hidden("AVX2"))
      return 0;
    const bool is_wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                         __builtin_cpu_supports("avx512vl");
    return is_wide && !platform::is_hidden("AVX512F") ? 8 : 4;
  }();
  return lanes;
#elif defined(__aarch64__)
  return 2;
#else
  return 0;
#endif
}

}  // namespace stanc::native
