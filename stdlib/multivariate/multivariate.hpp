// Distributions of vectors and matrices.
#pragma once

namespace stanc {

class Registry;

/// All of the following.
void add_multivariate(Registry& registry);

/// The multivariate normal and Student's t, and Gaussian processes.
void add_elliptical_distributions(Registry& registry);
/// Wishart, inverse Wishart and LKJ.
void add_matrix_distributions(Registry& registry);
/// Dirichlet and multinomial.
void add_composition_distributions(Registry& registry);
void add_hidden_markov_models(Registry& registry);
void add_dynamic_linear_models(Registry& registry);

}  // namespace stanc
