#include "parallel/world.hpp"

#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string_view>

#include <dlfcn.h>
#include <fmt/core.h>

#include "platform/platform.hpp"

namespace stanc {

std::unique_ptr<World> join_world() {
  const char* size = std::getenv("OMPI_COMM_WORLD_SIZE");
  if (size == nullptr || size == std::string_view("1")) return nullptr;
  const std::filesystem::path path = platform::beside_own_executable("libmini-stanc-mpi.so");
  // Open MPI's own plugins look for its symbols globally.
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (module == nullptr) {
    throw std::runtime_error(
        fmt::format("to run under mpirun, build mini-stanc where Open MPI is installed: {}", dlerror()));
  }
  const auto join =
      reinterpret_cast<decltype(&mini_stanc_join_world)>(dlsym(module, "mini_stanc_join_world"));
  return std::unique_ptr<World>(join());
}

}  // namespace stanc
