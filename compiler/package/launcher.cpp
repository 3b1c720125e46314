// A package's bin/mini-stanc: runs the build that suits this processor.
#include <climits>
#include <cstdio>
#include <cstring>

#include <sys/platform/x86.h>
#include <unistd.h>

namespace {

/// What x86-64-v3 adds to the level before. glibc has already asked the processor and the kernel.
bool has_v3() {
  return CPU_FEATURE_ACTIVE(AVX2) && CPU_FEATURE_ACTIVE(FMA) && CPU_FEATURE_ACTIVE(BMI1) &&
         CPU_FEATURE_ACTIVE(BMI2) && CPU_FEATURE_ACTIVE(F16C) && CPU_FEATURE_ACTIVE(LZCNT) &&
         CPU_FEATURE_ACTIVE(MOVBE);
}

}  // namespace

int main(int, char** argv) {
  char folder[PATH_MAX] = {};
  if (readlink("/proc/self/exe", folder, sizeof folder - 1) < 0) {
    std::perror("error: cannot read /proc/self/exe");
    return 1;
  }
  *std::strrchr(folder, '/') = '\0';
  char program[2 * PATH_MAX];
  std::snprintf(program, sizeof program, "%s/%s/%s/mini-stanc", folder, MINI_STANC_BUILDS,
                has_v3() ? "x86-64-v3" : "x86-64");
  execv(program, argv);
  std::fprintf(stderr, "error: cannot run %s: %m\n", program);
  return 1;
}
