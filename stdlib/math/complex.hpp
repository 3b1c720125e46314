// Complex numbers whose parts are Reals.
#pragma once

#include <cstddef>

#include "graph/real.hpp"

namespace stanc {

struct Complex {
  Real re = 0.0;
  Real im = 0.0;
};

/// Element `index` of a complex Value's Reals.
inline Complex complex_at(Reals parts, std::size_t index) { return {parts[2 * index], parts[2 * index + 1]}; }
inline void set_complex(std::span<Real> parts, std::size_t index, Complex z) {
  parts[2 * index] = z.re;
  parts[2 * index + 1] = z.im;
}

inline Complex conj(Complex z) { return {z.re, -z.im}; }
/// The squared modulus.
inline Real norm(Complex z) { return square(z.re) + square(z.im); }

inline Complex operator-(Complex z) { return {-z.re, -z.im}; }
inline Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
inline Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
inline Complex operator*(Complex a, Complex b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
inline Complex operator*(Real a, Complex b) { return {a * b.re, a * b.im}; }
inline Complex operator*(Complex a, Real b) { return b * a; }
inline Complex operator/(Complex a, Real b) { return {a.re / b, a.im / b}; }
inline Complex operator/(Complex a, Complex b) {
  // Scaling the divisor keeps its squared modulus from overflowing or vanishing.
  const Real scale = fmax(abs(b.re), abs(b.im));
  const Complex unit = b / scale;
  return a * conj(unit) / (norm(unit) * scale);
}
inline Complex& operator+=(Complex& a, Complex b) { return a = a + b; }
inline Complex& operator-=(Complex& a, Complex b) { return a = a - b; }
inline Complex& operator*=(Complex& a, Complex b) { return a = a * b; }

}  // namespace stanc
