// Products, dot products, quadratic forms and traces.
#include <algorithm>
#include <array>
#include <optional>

#include "algebra/algebra.hpp"
#include "algebra/operations.hpp"
#include "algebra/requirements.hpp"
#include "graph/checks.hpp"
#include "math/complex.hpp"
#include "math/element_loops.hpp"
#include "math/elementwise.hpp"
#include "registry/registry.hpp"

namespace stanc {
namespace {

using Bilinear = RealMatrix (*)(const RealMatrix&, const RealMatrix&);

enum class Conjugate : bool { Neither, First };

/// Applies a real bilinear map to two real or two complex values.
Value apply_bilinear(Bilinear map, const Value& first, const Value& second, Kind result,
                     Conjugate conjugate = Conjugate::Neither) {
  if (!is_complex(result)) return map(RealMatrix(first), RealMatrix(second)).as(result);
  ComplexMatrix a = ComplexMatrix::of(first);
  const ComplexMatrix b = ComplexMatrix::of(second);
  if (conjugate == Conjugate::First) a.imaginary = -1.0 * a.imaginary;
  return ComplexMatrix{map(a.real, b.real) - map(a.imaginary, b.imaginary),
                       map(a.real, b.imaginary) + map(a.imaginary, b.real)}
      .as(result);
}

/// A function of one argument applies the map to it and itself.
Implementation bilinear(Bilinear map, Conjugate conjugate = Conjugate::Neither) {
  return [=](const Call& call) {
    return apply_bilinear(map, call[0], call.arguments.back(), call.result_type.kind, conjugate);
  };
}

Value scaled(const Value& factor, const Value& x) {
  Value result(x.kind(), x.shape());
  const std::span<Real> elements = result.mutable_reals();
  if (!is_complex(x.kind())) {
    map_elements(binary < operator*>, {factor.reals(), x.reals()}, elements);
    return result;
  }
  const Complex z = complex_at(factor.reals(), 0);
  for (std::size_t k = 0; k < elements.size() / 2; ++k)
    set_complex(elements, k, z * complex_at(x.reals(), k));
  return result;
}

/// Adding zero turns the -0 of a product such as -1 * 0 into 0.
Real multiply_ints(Reals x) { return checked_int(x[0] * x[1] + 0.0); }

Value multiply(const Call& call) {
  if (call[0].shape().rank() == 0) return scaled(call[0], call[1]);
  if (call[1].shape().rank() == 0) return scaled(call[1], call[0]);
  // Loops over observations take a row times a vector, and are spared making matrices of the two.
  if (call.result_type.kind == Kind::Real && call[0].size() == call[1].size())
    return inner_product(call[0].reals(), call[1].reals());
  return apply_bilinear([](const RealMatrix& a, const RealMatrix& b) { return a * b; }, call[0], call[1],
                        call.result_type.kind);
}

Real dot_or_square(Reals a, Reals b) { return a.data() == b.data() ? sum_of_squares(a) : dot(a, b); }

RealMatrix whole_dot(const RealMatrix& a, const RealMatrix& b) {
  require_size(a.reals().size(), "the size of the first vector", b.reals().size(), "the size of the second");
  return RealMatrix(dot_or_square(a.reals(), b.reals()));
}

RealMatrix row_dots(const RealMatrix& a, const RealMatrix& b) {
  require_same_shape(a, b);
  return tabulate(a.rows(), 1, [&](int i, int) { return dot_or_square(a.row(i), b.row(i)); });
}

RealMatrix column_dots(const RealMatrix& a, const RealMatrix& b) {
  require_same_shape(a, b);
  const RealMatrix columns = transposed(a);
  return row_dots(columns, a.reals().data() == b.reals().data() ? columns : transposed(b));
}

RealMatrix scale_rows(const RealMatrix& scales, const RealMatrix& a) {
  require_size(scales.reals().size(), "the size of the vector", a.rows(), "the matrix's row size");
  return tabulate(a.rows(), a.cols(), [&](int i, int j) { return sparse_product(scales[i], a(i, j)); });
}

RealMatrix scale_columns(const RealMatrix& a, const RealMatrix& scales) {
  require_size(scales.reals().size(), "the size of the vector", a.cols(), "the matrix's column size");
  return tabulate(a.rows(), a.cols(), [&](int i, int j) { return sparse_product(scales[j], a(i, j)); });
}

/// b' a b
RealMatrix quadratic_form(const Value& inner, const Value& outer) {
  const RealMatrix a(inner);
  const RealMatrix b(outer);
  require_square(a, "the first argument");
  return transposed(b) * (a * b);
}

/// The trace of a b.
Real trace_of_product(const RealMatrix& a, const RealMatrix& b) {
  const RealMatrix columns = transposed(b);
  require_size(a.cols(), "the left factor's column size", b.rows(), "the right factor's row size");
  require_size(a.rows(), "the left factor's row size", b.cols(), "the right factor's column size");
  return dot(a.reals(), columns.reals());
}

Value trace(const Call& call) {
  const auto diagonal_sum = [](const RealMatrix& a) {
    return sum_over(std::min(a.rows(), a.cols()), [&](int i) { return a(i, i); });
  };
  if (!is_complex(call[0].kind())) return diagonal_sum(RealMatrix(call[0]));
  const ComplexMatrix a = ComplexMatrix::of(call[0]);
  return Value::complex(diagonal_sum(a.real), diagonal_sum(a.imaginary));
}

Value matrix_power(const Call& call) {
  RealMatrix base(call[0]);
  require_square(base, "the matrix");
  check(base.reals(), Domain::Finite, "the matrix");
  check(call[1].scalar(), Domain::NonNegative, "the power");
  std::optional<RealMatrix> result;
  for (int power = decide_int(call[1].scalar()); power > 0; power /= 2) {
    if (power % 2 == 1) result = result ? *result * base : base;
    if (power > 1) base = base * base;
  }
  return result.value_or(identity(base.rows())).as();
}

void add_dot_products(Registry& registry) {
  registry.add("dot_product",
               "vector|row_vector, vector|row_vector => real; array[] real, array[] real => real;"
               "complex_vector|complex_row_vector, complex_vector|complex_row_vector => complex;"
               "array[] complex, array[] complex => complex",
               bilinear(whole_dot, Conjugate::First));
  registry.add("dot_self", "vector|row_vector => real; complex_vector|complex_row_vector => complex",
               bilinear(whole_dot, Conjugate::First));
  registry.add("rows_dot_product",
               "T, T => vector for T in vector|row_vector|matrix;"
               "T, T => complex_vector for T in complex_vector|complex_row_vector|complex_matrix",
               bilinear(row_dots));
  registry.add("columns_dot_product",
               "T, T => row_vector for T in vector|row_vector|matrix;"
               "T, T => complex_row_vector for T in complex_vector|complex_row_vector|complex_matrix",
               bilinear(column_dots));
  registry.add("rows_dot_self",
               "vector|row_vector|matrix => vector; complex_vector|complex_row_vector|complex_matrix => "
               "complex_vector",
               bilinear(row_dots, Conjugate::First));
  registry.add("columns_dot_self",
               "vector|row_vector|matrix => row_vector;"
               "complex_vector|complex_row_vector|complex_matrix => complex_row_vector",
               bilinear(column_dots, Conjugate::First));
}

void add_quadratic_forms(Registry& registry) {
  constexpr std::string_view kForm = "matrix, vector => real; matrix, matrix => matrix";
  registry.add("quad_form", kForm,
               [](const Call& call) { return quadratic_form(call[0], call[1]).as(call.result_type.kind); });
  registry.add("quad_form_sym", kForm, [](const Call& call) {
    require_symmetric(RealMatrix(call[0]), "the first argument");
    return mirrored(quadratic_form(call[0], call[1])).as(call.result_type.kind);
  });
  registry.add("quad_form_diag", "matrix, vector|row_vector => matrix", [](const Call& call) {
    const RealMatrix a(call[0]);
    const Reals scales = call[1].reals();
    require_square(a, "the matrix");
    require_size(scales.size(), "the size of the vector", a.rows(), "the size of the matrix");
    // One order of factors for both triangles keeps a symmetric matrix exactly so.
    const auto element = [&](int i, int j) {
      return sparse_product(scales[std::min(i, j)] * scales[std::max(i, j)], a(i, j));
    };
    return tabulate(a.rows(), a.rows(), element).as();
  });
  registry.add("trace", "matrix => real; complex_matrix => complex", trace);
  registry.add("trace_dot", "matrix, matrix => real", [](const Call& call) -> Value {
    return trace_of_product(RealMatrix(call[0]), RealMatrix(call[1]));
  });
  registry.add("trace_quad_form", "matrix, vector|matrix => real", [](const Call& call) -> Value {
    const RealMatrix a(call[0]);
    const RealMatrix b(call[1]);
    require_square(a, "the first argument");
    return dot(b.reals(), (a * b).reals());
  });
  registry.add("trace_gen_quad_form", "matrix, matrix, matrix => real", [](const Call& call) -> Value {
    return trace_of_product(RealMatrix(call[0]), quadratic_form(call[1], call[2]));
  });
}

}  // namespace

void add_products(Registry& registry) {
  registry.add(
      "multiply", "int, int => int",
      [](const Call& call) {
        return Value::integer(multiply_ints(std::array{call[0].scalar(), call[1].scalar()}));
      },
      multiply_ints);
  registry.add(
      "multiply",
      "real, real => real; complex, complex => complex;"
      "real, T => T for T in vector|row_vector|matrix; T, real => T for T in vector|row_vector|matrix;"
      "complex, T => T for T in complex_vector|complex_row_vector|complex_matrix;"
      "T, complex => T for T in complex_vector|complex_row_vector|complex_matrix;"
      "vector, row_vector => matrix; row_vector, vector => real; row_vector, matrix => row_vector;"
      "matrix, T => T for T in vector|matrix;"
      "complex_vector, complex_row_vector => complex_matrix; complex_row_vector, complex_vector => complex;"
      "complex_row_vector, complex_matrix => complex_row_vector;"
      "complex_matrix, T => T for T in complex_vector|complex_matrix",
      multiply, [](Reals x) { return x[0] * x[1]; });
  registry.add("diag_pre_multiply",
               "vector|row_vector, matrix => matrix; complex_vector|complex_row_vector, complex_matrix => "
               "complex_matrix",
               bilinear(scale_rows));
  registry.add("diag_post_multiply",
               "matrix, vector|row_vector => matrix; complex_matrix, complex_vector|complex_row_vector => "
               "complex_matrix",
               bilinear(scale_columns));
  registry.add("tcrossprod", "matrix => matrix",
               [](const Call& call) { return times_own_transpose(RealMatrix(call[0])).as(); });
  registry.add("crossprod", "matrix => matrix",
               [](const Call& call) { return times_own_transpose(transposed(RealMatrix(call[0]))).as(); });
  registry.add("multiply_lower_tri_self_transpose", "matrix => matrix", [](const Call& call) {
    return times_own_transpose(transposed(upper_triangle(transposed(RealMatrix(call[0]))))).as();
  });
  registry.add("matrix_power", "matrix, int => matrix", matrix_power);
  registry.add("matrix_exp", "matrix => matrix",
               [](const Call& call) { return matrix_exponential(RealMatrix(call[0])).as(); });
  registry.add("matrix_exp_multiply", "matrix, matrix => matrix", [](const Call& call) {
    return (matrix_exponential(RealMatrix(call[0])) * RealMatrix(call[1])).as();
  });
  registry.add("scale_matrix_exp_multiply", "real, matrix, matrix => matrix", [](const Call& call) {
    return (matrix_exponential(call[0].scalar() * RealMatrix(call[1])) * RealMatrix(call[2])).as();
  });
  add_dot_products(registry);
  add_quadratic_forms(registry);
}

}  // namespace stanc
