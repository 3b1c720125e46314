// Eigen's iterative decompositions, kept apart because they are slow to compile. Each returns the factors
// that Decomposition lists, or none if it does not converge.
#pragma once

#include <vector>

#include <Eigen/Core>

namespace stanc {

using SpectralFactors = std::vector<Eigen::MatrixXcd>;

SpectralFactors real_eigensystem(const Eigen::MatrixXd& a);
SpectralFactors complex_eigensystem(const Eigen::MatrixXcd& a);
SpectralFactors hermitian_eigensystem(const Eigen::MatrixXcd& a);
SpectralFactors schur_form(const Eigen::MatrixXcd& a);
SpectralFactors real_singular_system(const Eigen::MatrixXd& a);
SpectralFactors complex_singular_system(const Eigen::MatrixXcd& a);

}  // namespace stanc
