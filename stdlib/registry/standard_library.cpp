#include "registry/registry.hpp"

namespace stanc {
namespace {

struct StandardLibrary : Registry {
  StandardLibrary() {}
};

}  // namespace

const Registry& standard_library() {
  static const StandardLibrary library;
  return library;
}

}  // namespace stanc
