// Elementary functions on arrays, in the form of Primitive::evaluate_lanes.
#pragma once

#include <cstddef>

namespace stanc::lanes {

void exp(const double* const* arguments, double* results, std::size_t count);
/// With the digits of std::exp, and faster. The results must not overlap the arguments.
void exact_exp(const double* const* arguments, double* results, std::size_t count);
void expm1(const double* const* arguments, double* results, std::size_t count);
void log(const double* const* arguments, double* results, std::size_t count);
void log1p(const double* const* arguments, double* results, std::size_t count);
void pow(const double* const* arguments, double* results, std::size_t count);
void sin(const double* const* arguments, double* results, std::size_t count);
void cos(const double* const* arguments, double* results, std::size_t count);
void tanh(const double* const* arguments, double* results, std::size_t count);
void erf(const double* const* arguments, double* results, std::size_t count);
void erfc(const double* const* arguments, double* results, std::size_t count);
void tan(const double* const* arguments, double* results, std::size_t count);
void asin(const double* const* arguments, double* results, std::size_t count);
void acos(const double* const* arguments, double* results, std::size_t count);
void atan(const double* const* arguments, double* results, std::size_t count);
void sinh(const double* const* arguments, double* results, std::size_t count);
void cosh(const double* const* arguments, double* results, std::size_t count);
void asinh(const double* const* arguments, double* results, std::size_t count);
void acosh(const double* const* arguments, double* results, std::size_t count);
void atanh(const double* const* arguments, double* results, std::size_t count);
void lgamma(const double* const* arguments, double* results, std::size_t count);
void digamma(const double* const* arguments, double* results, std::size_t count);

double scalar_lgamma(double x);
double scalar_digamma(double x);

/// Σ log(x) and Σ log1p(x), each as one logarithm of a product.
double sum_of_logs(const double* x, std::size_t count);
double sum_of_log1ps(const double* x, std::size_t count);

}  // namespace stanc::lanes
