#include "solvers/newton_matrix.hpp"

#include <cmath>

#include <Eigen/LU>

namespace stanc::solvers {

struct NewtonMatrix::Dense {
  Eigen::MatrixXd matrix;
  Eigen::PartialPivLU<Eigen::MatrixXd> lu;
};

NewtonMatrix::NewtonMatrix() : dense_(std::make_unique<Dense>()) {}
NewtonMatrix::~NewtonMatrix() = default;

double* NewtonMatrix::elements(std::size_t size) {
  rows_.resize(size);
  dense_->matrix.resize(static_cast<Eigen::Index>(size), static_cast<Eigen::Index>(size));
  return dense_->matrix.data();
}

bool NewtonMatrix::factorise() {
  const Eigen::MatrixXd& lu = dense_->lu.compute(dense_->matrix).matrixLU();
  factors_.clear();
  for (std::uint32_t i = 0; i < rows_.size(); ++i) {
    rows_[dense_->lu.permutationP().indices()[i]].source = i;
    Row& row = rows_[i];
    row.inverse_pivot = 1 / lu(i, i);
    if (!std::isfinite(row.inverse_pivot) || row.inverse_pivot == 0) return false;
    row.lower.clear();
    row.upper.clear();
    const auto add = [&](std::vector<RowTerm>& terms, std::uint32_t column) {
      if (lu(i, column) == 0) return;
      terms.push_back({static_cast<std::uint32_t>(factors_.size()), column});
      factors_.push_back(-lu(i, column));
    };
    // The row that was solved last comes last.
    for (std::uint32_t column = 0; column < i; ++column) add(row.lower, column);
    for (auto column = static_cast<std::uint32_t>(rows_.size() - 1); column > i; --column)
      add(row.upper, column);
  }
  return std::ranges::all_of(factors_, [](double x) { return std::isfinite(x); });
}

void NewtonMatrix::solve(const Rows& right, Rows& solution, std::size_t width) const {
  const std::size_t solved = rows_.size() * width;
  for (std::size_t k = solved / kLanes; k < right.size(); ++k) solution[k] = right[k];
  with_strip_for(width, [&]<class Strip>(Strip) {
    const std::span<const Row> rows = rows_;
    const double* factors = factors_.data();
    for (std::size_t first = 0; first < width; first += Strip::kLength) {
      const double* b = &doubles_of(right)[first];
      double* x = &doubles_of(solution)[first];
      for (std::size_t i = 0; i < rows.size(); ++i) {
        Strip sum(b + rows[i].source * width);
        sum.add(rows[i].lower, factors, x, width);
        sum.store(x + i * width);
      }
      for (std::size_t i = rows.size(); i-- > 0;) {
        Strip sum(x + i * width);
        sum.add(rows[i].upper, factors, x, width);
        sum.scale(rows[i].inverse_pivot);
        sum.store(x + i * width);
      }
    }
  });
}

}  // namespace stanc::solvers
