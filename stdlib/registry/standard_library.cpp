#include "algebra/algebra.hpp"
#include "containers/containers.hpp"
#include "distributions/distributions.hpp"
#include "laplace/laplace.hpp"
#include "math/math.hpp"
#include "multivariate/multivariate.hpp"
#include "registry/registry.hpp"
#include "solvers/solvers.hpp"
#include "transforms/transforms.hpp"

namespace stanc {
namespace {

struct StandardLibrary : Registry {
  StandardLibrary() {
    add_math(*this);
    add_containers(*this);
    add_algebra(*this);
    add_transforms(*this);
    add_distributions(*this);
    add_multivariate(*this);
    add_solvers(*this);
    add_laplace(*this);
  }
};

}  // namespace

const Registry& standard_library() {
  static const StandardLibrary library;
  return library;
}

}  // namespace stanc
