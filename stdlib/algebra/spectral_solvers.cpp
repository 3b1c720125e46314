#include "algebra/spectral_solvers.hpp"

#include <algorithm>
#include <numeric>

#include <Eigen/Eigenvalues>
#include <Eigen/SVD>

namespace stanc {
namespace {

template <class Solver>
SpectralFactors eigensystem(const typename Solver::MatrixType& a) {
  const Solver solver(a);
  if (solver.info() != Eigen::Success) return {};
  return {solver.eigenvectors(), solver.eigenvalues()};
}

template <class Matrix>
SpectralFactors singular_system(const Matrix& a) {
  const Eigen::JacobiSVD<Matrix> solver(a, Eigen::ComputeThinU | Eigen::ComputeThinV);
  if (solver.info() != Eigen::Success) return {};
  return {solver.matrixU(), solver.singularValues(), solver.matrixV()};
}

}  // namespace

SpectralFactors real_eigensystem(const Eigen::MatrixXd& a) {
  return eigensystem<Eigen::EigenSolver<Eigen::MatrixXd>>(a);
}

SpectralFactors complex_eigensystem(const Eigen::MatrixXcd& a) {
  return eigensystem<Eigen::ComplexEigenSolver<Eigen::MatrixXcd>>(a);
}

// The Schur form of a Hermitian matrix is diagonal, so it needs no solver of its own.
SpectralFactors hermitian_eigensystem(const Eigen::MatrixXcd& a) {
  const SpectralFactors schur = schur_form(a);
  if (schur.empty()) return {};
  std::vector<Eigen::Index> order(a.rows());
  std::iota(order.begin(), order.end(), 0);
  const auto value = [&](Eigen::Index k) { return schur[1](k, k).real(); };
  std::ranges::sort(order, {}, value);
  SpectralFactors sorted{a, Eigen::MatrixXcd(a.rows(), 1)};
  for (Eigen::Index k = 0; k < a.rows(); ++k) {
    sorted[0].col(k) = schur[0].col(order[k]);
    sorted[1](k) = value(order[k]);
  }
  return sorted;
}

SpectralFactors schur_form(const Eigen::MatrixXcd& a) {
  const Eigen::ComplexSchur<Eigen::MatrixXcd> solver(a);
  if (solver.info() != Eigen::Success) return {};
  return {solver.matrixU(), solver.matrixT()};
}

SpectralFactors real_singular_system(const Eigen::MatrixXd& a) { return singular_system(a); }
SpectralFactors complex_singular_system(const Eigen::MatrixXcd& a) { return singular_system(a); }

}  // namespace stanc
