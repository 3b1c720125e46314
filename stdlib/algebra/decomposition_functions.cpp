// Decompositions. Each has a function that returns all factors as a tuple, and one for each factor alone.
#include "algebra/algebra.hpp"
#include "algebra/operations.hpp"
#include "algebra/requirements.hpp"
#include "algebra/spectral.hpp"
#include "registry/registry.hpp"

namespace stanc {
namespace {

using Factors = std::vector<ComplexMatrix>;

ComplexMatrix widened(const RealMatrix& a) { return {a, {a.rows(), a.cols()}}; }

Value factor_as(const ComplexMatrix& factor, const Type& type) {
  return is_complex(type.kind) ? factor.as(type.kind) : factor.real.as(type.kind);
}

/// `pattern` is that of the function that returns the tuple.
void add_family(Registry& registry, const char* name, std::initializer_list<const char*> factor_names,
                std::string_view pattern, Factors (*factorise)(const Value&)) {
  registry.add(name, pattern, [=](const Call& call) {
    std::vector<Value> fields;
    for (const ComplexMatrix& factor : factorise(call[0])) {
      fields.push_back(factor_as(factor, call.result_type.fields[fields.size()]));
    }
    return Value::tuple(std::move(fields));
  });
  for (std::size_t k = 0; k < factor_names.size(); ++k) {
    const auto signatures = [=] {
      std::vector<Signature> result = expand_signatures(pattern);
      for (Signature& signature : result) signature.result = Type(signature.result.fields[k]);
      return result;
    };
    registry.add(factor_names.begin()[k], signatures,
                 [=](const Call& call) { return factor_as(factorise(call[0])[k], call.result_type); });
  }
}

template <Decomposition Which>
Factors spectral(const Value& value) {
  const bool is_real = !is_complex(value.kind());
  const ComplexMatrix a = is_real ? widened(RealMatrix(value)) : ComplexMatrix::of(value);
  if (Which == Decomposition::Eigen || Which == Decomposition::Schur) require_square(a.real, "the matrix");
  Factors factors = decompose(Which, a, is_real);
  if (Which == Decomposition::Schur) {
    // Constant zeros below the diagonal take no adjoints.
    factors[1] = {upper_triangle(factors[1].real), upper_triangle(factors[1].imaginary)};
  }
  return factors;
}

Factors symmetric(const Value& value) {
  if (!is_complex(value.kind())) {
    const auto [vectors, values] = symmetric_eigensystem(RealMatrix(value));
    return {widened(vectors), widened(values)};
  }
  const ComplexMatrix a = ComplexMatrix::of(value);
  require_symmetric(a.real, "the real part of the matrix");
  const RealMatrix asymmetry = a.imaginary + transposed(a.imaginary);
  for (const Real x : asymmetry.reals()) {
    require_near(x, 0, "the sum of two opposite imaginary parts of", "a Hermitian matrix");
  }
  return decompose(Decomposition::HermitianEigen, {mirrored(a.real), a.imaginary - 0.5 * asymmetry}, false);
}

template <QrFactors (*Factorise)(const RealMatrix&)>
Factors orthogonal_triangular(const Value& value) {
  const auto [q, r] = Factorise(RealMatrix(value));
  return {widened(q), widened(r)};
}

}  // namespace

void add_decompositions(Registry& registry) {
  registry.add("cholesky_decompose", "matrix => matrix",
               [](const Call& call) { return cholesky_factor(RealMatrix(call[0]), "the matrix").as(); });
  registry.add("generalized_inverse", "matrix => matrix",
               [](const Call& call) { return spectral<Decomposition::PseudoInverse>(call[0])[0].real.as(); });
  add_family(registry, "qr", {"qr_Q", "qr_R"}, "matrix => tuple(matrix, matrix)",
             orthogonal_triangular<full_qr>);
  add_family(registry, "qr_thin", {"qr_thin_Q", "qr_thin_R"}, "matrix => tuple(matrix, matrix)",
             orthogonal_triangular<thin_qr>);
  add_family(registry, "eigendecompose_sym", {"eigenvectors_sym", "eigenvalues_sym"},
             "matrix => tuple(matrix, vector); complex_matrix => tuple(complex_matrix, complex_vector)",
             symmetric);
  add_family(registry, "eigendecompose", {"eigenvectors", "eigenvalues"},
             "matrix|complex_matrix => tuple(complex_matrix, complex_vector)",
             spectral<Decomposition::Eigen>);
  add_family(registry, "complex_schur_decompose", {"complex_schur_decompose_u", "complex_schur_decompose_t"},
             "matrix|complex_matrix => tuple(complex_matrix, complex_matrix)",
             spectral<Decomposition::Schur>);
  add_family(registry, "svd", {"svd_U", "singular_values", "svd_V"},
             "T => tuple(T, vector, T) for T in matrix|complex_matrix",
             spectral<Decomposition::SingularValues>);
}

}  // namespace stanc
