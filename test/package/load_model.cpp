// load_model LIBRARY: succeeds if this is the BridgeStan library of x ~ normal(3, 1).
#include <cstdio>

#include <dlfcn.h>

#include "../../compiler/api/bridgestan.hpp"

#define CALL(name) reinterpret_cast<decltype(&(name))>(dlsym(library, #name))

int main(int, char** argv) {
  void* library = dlopen(argv[1], RTLD_NOW);
  if (library == nullptr) {
    std::fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  const bs_model* model = CALL(bs_model_construct)("", 1, nullptr);
  double point = 1, value = 0, gradient = 0;
  if (model) CALL(bs_log_density_gradient)(model, true, true, &point, &value, &gradient, nullptr);
  return gradient == 2 ? 0 : 1;
}
