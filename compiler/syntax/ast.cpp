#include "syntax/ast.hpp"

#include <array>

namespace stanc::ast {

std::string_view spelling(Operator op) {
  static constexpr auto kSpellings =
      std::to_array<std::string_view>({"||", "&&",  "==", "!=", "<",  "<=", ">",  ">=", "+", "-", "*", "/",
                                       "%",  "%/%", "\\", ".*", "./", "^",  ".^", "!",  "-", "+", "'"});
  static_assert(kSpellings.size() == static_cast<std::size_t>(Operator::Transpose) + 1);
  return kSpellings[static_cast<std::size_t>(op)];
}

std::string_view spelling(TypeName name) {
  static constexpr auto kSpellings = std::to_array<std::string_view>({"int",
                                                                      "real",
                                                                      "complex",
                                                                      "vector",
                                                                      "row_vector",
                                                                      "matrix",
                                                                      "complex_vector",
                                                                      "complex_row_vector",
                                                                      "complex_matrix",
                                                                      "tuple",
                                                                      "ordered",
                                                                      "positive_ordered",
                                                                      "simplex",
                                                                      "unit_vector",
                                                                      "sum_to_zero_vector",
                                                                      "sum_to_zero_matrix",
                                                                      "cholesky_factor_corr",
                                                                      "cholesky_factor_cov",
                                                                      "corr_matrix",
                                                                      "cov_matrix",
                                                                      "column_stochastic_matrix",
                                                                      "row_stochastic_matrix"});
  static_assert(kSpellings.size() == static_cast<std::size_t>(TypeName::RowStochasticMatrix) + 1);
  return kSpellings[static_cast<std::size_t>(name)];
}

std::string_view spelling(BlockKind kind) {
  static constexpr auto kSpellings =
      std::to_array<std::string_view>({"functions", "data", "transformed data", "parameters",
                                       "transformed parameters", "model", "generated quantities"});
  return kSpellings[static_cast<std::size_t>(kind)];
}

}  // namespace stanc::ast
