// The linear system of an implicit step. One small matrix serves every column of the state.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "solvers/rows.hpp"

namespace stanc::solvers {

/// Its LU factors are kept without their zeros, so chains and bands of states cost little to solve.
class NewtonMatrix {
 public:
  NewtonMatrix();
  ~NewtonMatrix();

  /// Column-major, to be filled before factorise().
  double* elements(std::size_t size);
  /// False if it is singular or not finite.
  [[nodiscard]] bool factorise();
  /// For rows of this width. Those beyond its own size are copied.
  void solve(const Rows& right, Rows& solution, std::size_t width) const;

 private:
  /// Of both factors.
  struct Row {
    /// Where it was before pivoting.
    std::size_t source;
    double inverse_pivot;
    std::vector<RowTerm> lower, upper;
  };
  struct Dense;

  std::unique_ptr<Dense> dense_;
  std::vector<Row> rows_;
  std::vector<double> factors_;
};

}  // namespace stanc::solvers
