#include "multivariate/multivariate.hpp"

namespace stanc {

void add_multivariate(Registry& registry) {
  add_elliptical_distributions(registry);
  add_matrix_distributions(registry);
  add_composition_distributions(registry);
  add_hidden_markov_models(registry);
  add_dynamic_linear_models(registry);
}

}  // namespace stanc
