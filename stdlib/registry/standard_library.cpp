#include "containers/containers.hpp"
#include "math/math.hpp"
#include "registry/registry.hpp"

namespace stanc {
namespace {

struct StandardLibrary : Registry {
  StandardLibrary() {
    add_math(*this);
    add_containers(*this);
  }
};

}  // namespace

const Registry& standard_library() {
  static const StandardLibrary library;
  return library;
}

}  // namespace stanc
