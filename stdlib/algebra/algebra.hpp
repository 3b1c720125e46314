// The built-in functions of linear algebra.
#pragma once

namespace stanc {

class Registry;

/// All of the following.
void add_algebra(Registry& registry);

void add_products(Registry& registry);
void add_matrix_division(Registry& registry);
void add_decompositions(Registry& registry);
void add_fourier_transforms(Registry& registry);
void add_sparse_matrices(Registry& registry);
void add_covariance_functions(Registry& registry);

}  // namespace stanc
