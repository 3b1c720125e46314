#include "algebra/algebra.hpp"

namespace stanc {

void add_algebra(Registry& registry) {
  add_products(registry);
  add_matrix_division(registry);
  add_decompositions(registry);
  add_fourier_transforms(registry);
  add_sparse_matrices(registry);
  add_covariance_functions(registry);
}

}  // namespace stanc
