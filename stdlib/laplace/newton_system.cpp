#include "laplace/newton_system.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "algebra/dense_kernels.hpp"
#include "graph/errors.hpp"
#include "solvers/recorded_function.hpp"

namespace stanc::laplace {
namespace {

/// Enough to outweigh the rounding errors of a singular K.
constexpr double kJitter = 1e-11;

}  // namespace

NewtonSystem::NewtonSystem(int size)
    : size_(size), count_(size), covariance_(count_ * count_), scales_(count_), scratch_(count_) {}

template <class Element>
void NewtonSystem::fill_triangle(std::vector<double>& triangle, const Element& element) const {
  triangle.resize(count_ * (count_ + 1) / 2);
  double* next = triangle.data();
  for (std::size_t col = 0; col < count_; ++col) {
    for (std::size_t row = col; row < count_; ++row) *next++ = element(row, col);
  }
}

bool NewtonSystem::factorise_in_place(std::vector<double>& triangle) {
  tiles_.resize(size_, size_);
  tiles_.load_triangle(triangle.data());
  tiles_.factorise();
  tiles_.store_triangle(triangle.data());
  return solvers::all_finite(triangle);
}

bool NewtonSystem::factorise_covariance(double jitter, std::vector<double>& factor) {
  fill_triangle(factor, [&](std::size_t row, std::size_t col) {
    const double element = covariance_row(col)[row];
    if (row != col) return element;
    return element == 0 ? std::sqrt(std::numeric_limits<double>::min()) : element * (1 + jitter);
  });
  return factorise_in_place(factor);
}

void NewtonSystem::set_covariance(Doubles triangle) {
  if (!solvers::all_finite(triangle)) throw Rejection("the covariance matrix is not finite");
  const double* next = triangle.data();
  for (std::size_t col = 0; col < count_; ++col) {
    for (std::size_t row = col; row < count_; ++row)
      covariance_[row * count_ + col] = covariance_[col * count_ + row] = *next++;
  }
  if (!factorise_covariance(0, root_) && !factorise_covariance(kJitter, root_))
    throw Rejection("the covariance matrix is not positive semi-definite");
}

bool NewtonSystem::factorise(std::span<const Entry> entries, Doubles curvature) {
  for (std::size_t k = 0; k < entries.size(); ++k) {
    if (entries[k].row == entries[k].col ? curvature[k] < 0 : curvature[k] != 0)
      return factorise_whitened(entries, curvature);
  }
  return factorise_positive_part(entries, curvature);
}

bool NewtonSystem::factorise_positive_part(std::span<const Entry> entries, Doubles curvature) {
  is_whitened_ = false;
  std::ranges::fill(scales_, 0);
  for (std::size_t k = 0; k < entries.size(); ++k) {
    if (entries[k].row == entries[k].col) scales_[entries[k].row] = std::sqrt(std::max(curvature[k], 0.0));
  }
  fill_triangle(factor_, [&](std::size_t row, std::size_t col) {
    return (row == col ? 1 : 0) + scales_[row] * covariance_row(col)[row] * scales_[col];
  });
  return factorise_in_place(factor_);
}

bool NewtonSystem::factorise_whitened(std::span<const Entry> entries, Doubles curvature) {
  is_whitened_ = true;
  for (auto* matrix : {&whole_root_, &weighted_root_, &whitened_}) matrix->assign(count_ * count_, 0.0);
  const double* next = root_.data();
  for (std::size_t col = 0; col < count_; ++col) {
    for (std::size_t row = col; row < count_; ++row) whole_root_[row * count_ + col] = *next++;
  }
  const auto add_row = [&](std::size_t to, double weight, std::size_t from) {
    for (std::size_t k = 0; k <= from; ++k)
      weighted_root_[to * count_ + k] += weight * whole_root_[from * count_ + k];
  };
  for (std::size_t k = 0; k < entries.size(); ++k) {
    const auto [row, col] = entries[k];
    add_row(row, curvature[k], col);
    if (row != col) add_row(col, curvature[k], row);
  }
  add_product(whitened_.data(), 1, whole_root_.data(), weighted_root_.data(), size_, size_, size_,
              Transpose::Left);
  fill_triangle(factor_, [&](std::size_t row, std::size_t col) {
    return (row == col ? 1 : 0) + whitened_[col * count_ + row];
  });
  return factorise_in_place(factor_);
}

void NewtonSystem::multiply_by_covariance(Doubles x, MutableDoubles result) const {
  std::ranges::fill(result, 0);
  for (std::size_t col = 0; col < count_; ++col) {
    if (x[col] == 0) continue;
    const Doubles column = covariance_row(col);
    for (std::size_t row = 0; row < count_; ++row) result[row] += x[col] * column[row];
  }
}

void NewtonSystem::substitute(const std::vector<double>& factor, MutableDoubles x) const {
  substitute_forward(factor.data(), x.data(), size_);
  substitute_backward(factor.data(), x.data(), size_);
}

void NewtonSystem::divide_by_covariance(MutableDoubles x) {
  constexpr double kDamping = 1e-6;
  if (factorise_covariance(kDamping, factor_)) substitute(factor_, x);
}

void NewtonSystem::solve(MutableDoubles x) {
  if (is_whitened_) {  // L'^-1 B^-1 L' x
    std::ranges::fill(scratch_, 0);
    add_lower_transposed_product(scratch_.data(), root_.data(), x.data(), size_);
    substitute(factor_, scratch_);
    substitute_backward(root_.data(), scratch_.data(), size_);
    std::ranges::copy(scratch_, x.begin());
    return;
  }
  // The result is both x - S B^-1 S K x, which cancels where W K is large, and S B^-1 S^-1 x, which needs
  // W > 0. Each element of x takes the form that suits it.
  right_side_.assign(count_, 0.0);
  for (std::size_t k = 0; k < count_; ++k) {
    if (scales_[k] * scales_[k] * covariance_row(k)[k] > 1)
      right_side_[k] = std::exchange(x[k], 0) / scales_[k];
  }
  multiply_by_covariance(x, scratch_);
  for (std::size_t k = 0; k < count_; ++k) right_side_[k] -= scales_[k] * scratch_[k];
  substitute(factor_, right_side_);
  for (std::size_t k = 0; k < count_; ++k) x[k] += scales_[k] * right_side_[k];
}

double NewtonSystem::log_determinant() const {
  double total = 0;
  for (std::size_t col = 0, diagonal = 0; col < count_; diagonal += count_ - col, ++col)
    total += 2 * std::log(factor_[diagonal]);
  return total;
}

void NewtonSystem::correlate(MutableDoubles variates) {
  std::ranges::copy(variates, scratch_.begin());
  substitute_backward(factor_.data(), scratch_.data(), size_);
  std::ranges::fill(variates, 0);
  add_lower_product(variates.data(), root_.data(), scratch_.data(), size_);
}

}  // namespace stanc::laplace
