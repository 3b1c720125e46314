// A package's bin/mini-stanc: runs the build that suits this processor.
#include <climits>
#include <cstdio>
#include <cstring>

#include <unistd.h>

int main(int, char** argv) {
  char folder[PATH_MAX] = {};
  if (readlink("/proc/self/exe", folder, sizeof folder - 1) < 0) {
    std::perror("error: cannot read /proc/self/exe");
    return 1;
  }
  *std::strrchr(folder, '/') = '\0';
  char program[2 * PATH_MAX];
  std::snprintf(program, sizeof program, "%s/%s/%s/mini-stanc", folder, MINI_STANC_BUILDS,
                __builtin_cpu_supports("x86-64-v3") ? "x86-64-v3" : "x86-64");
  execv(program, argv);
  std::fprintf(stderr, "error: cannot run %s: %m\n", program);
  return 1;
}
