#include "multivariate/arguments.hpp"

#include "algebra/operations.hpp"
#include "algebra/requirements.hpp"
#include "distributions/random.hpp"
#include "graph/block.hpp"

namespace stanc {

int count_pairs(const Vectors& variates, const Vectors& parameters) {
  if (variates.is_array() && parameters.is_array()) {
    require_size(variates.count(), "the size of the array of variates", parameters.count(),
                 "the size of the array of parameters");
  }
  const int count = variates.is_array() ? variates.count() : parameters.count();
  if (count > 0) {
    require_size(variates.length(), "the size of the variate", parameters.length(),
                 "the size of the parameter");
  }
  return count;
}

RealMatrix factor_of(const Value& matrix, MatrixForm form, std::string_view name) {
  RealMatrix a(matrix);
  if (form == MatrixForm::Whole) return cholesky_factor(a, name);
  require_square(a, name);
  require_cholesky_factor(a, name);
  return a;
}

Real draw_standard_normal() {
  return draw([](const double*, Rng& rng) { return random::normal(rng); }, Reals());
}

Real draw_log_gamma(Real shape) {
  return draw([](const double* x, Rng& rng) { return random::log_of_gamma(rng, x[0]); }, {shape});
}

}  // namespace stanc
