#include "solvers/nordsieck.hpp"

#include <cstring>
#include <type_traits>

namespace stanc::solvers {
namespace {

/// (x + first) ... (x + last)
Polynomial rising_product(int first, int last) {
  Polynomial product = {1};
  for (int root = first; root <= last; ++root) {
    for (int power = kMostOrder; power >= 0; --power)
      product[power] = root * product[power] + (power > 0 ? product[power - 1] : 0);
  }
  return product;
}

Polynomial scaled(Polynomial polynomial, double factor) {
  for (double& coefficient : polynomial) coefficient *= factor;
  return polynomial;
}

/// From 0 to x.
Polynomial integral(const Polynomial& polynomial) {
  Polynomial result = {};
  for (int power = 1; power <= kMostOrder; ++power) result[power] = polynomial[power - 1] / power;
  return result;
}

double integral_over_last_step(const Polynomial& polynomial) {
  double total = 0;
  for (int power = 0; power <= kMostOrder; ++power)
    total += (power % 2 == 0 ? 1 : -1) * polynomial[power] / (power + 1);
  return total;
}

/// Calls work(order) with the order as a constant, so that an element's coefficients stay in registers.
template <int kOrder = 1>
[[gnu::always_inline]] inline void with_constant(int order, const auto& work) {
  if (order == kOrder) return work(std::integral_constant<int, kOrder>());
  if constexpr (kOrder < kMostOrder) with_constant<kOrder + 1>(order, work);
}

}  // namespace

const MultistepFamily& backward_differences() {
  static const MultistepFamily family = [] {
    // Higher orders are unstable for many stiff systems.
    MultistepFamily formulas(1);
    for (int q = 1; q <= 5; ++q) {
      const Polynomial corrector = rising_product(1, q);
      const double factorial = corrector[0];
      formulas.push_back({scaled(corrector, 1 / factorial), rising_product(0, q - 1), factorial});
    }
    return formulas;
  }();
  return family;
}

const MultistepFamily& adams_moulton() {
  static const MultistepFamily family = [] {
    MultistepFamily formulas(1);
    for (int q = 1; q <= kMostOrder; ++q) {
      const Polynomial slope = rising_product(1, q - 1);
      Polynomial corrector = scaled(integral(slope), 1 / integral_over_last_step(slope));
      corrector[0] = 1;
      formulas.push_back({corrector, scaled(integral(rising_product(0, q - 2)), q),
                          -(q + 1) * integral_over_last_step(rising_product(0, q - 1))});
    }
    return formulas;
  }();
  return family;
}

void Nordsieck::start(const Rows& state, const Rows& rates, double step) {
  order_ = 1;
  coefficients_[0] = state;
  coefficients_[1] = rates;
  rescale(step);
}

void Nordsieck::predict(Rows& value, Rows& slope, double factor) const {
  with_constant(order_, [&](auto order) {
    constexpr int kOrder = decltype(order)::value;
    for (std::size_t k = 0; k < value.size(); ++k) {
      Lanes sum = coefficients_[kOrder][k], derivative = {};
#pragma GCC unroll 12
      for (int power = kOrder - 1; power >= 0; --power) {
        derivative += sum;
        sum += coefficients_[power][k];
      }
      value[k] = sum;
      slope[k] = factor * derivative;
    }
  });
}

void Nordsieck::advance(const Rows& correction, const Polynomial& corrector) {
  with_constant(order_, [&](auto order) {
    constexpr int kOrder = decltype(order)::value;
    for (std::size_t k = 0; k < correction.size(); ++k) {
      Lanes shifted[kOrder + 1];
#pragma GCC unroll 13
      for (int power = 0; power <= kOrder; ++power) shifted[power] = coefficients_[power][k];
      const Lanes change = correction[k];
      // Each round of Horner's rule completes one coefficient.
#pragma GCC unroll 13
      for (int done = 0; done <= kOrder; ++done) {
#pragma GCC unroll 12
        for (int power = kOrder - 1; power >= done; --power) shifted[power] += shifted[power + 1];
        coefficients_[done][k] = shifted[done] + corrector[done] * change;
      }
    }
  });
}

void Nordsieck::rescale(double ratio) {
  double factor = 1;
  for (int power = 1; power <= order_; ++power) {
    factor *= ratio;
    for (Lanes& each : coefficients_[power]) each *= factor;
  }
}

void Nordsieck::add(const Rows& rows, double factor, const Polynomial& polynomial, int end) {
  for (int power = 1; power < end; ++power) {
    for (std::size_t k = 0; k < rows.size(); ++k)
      coefficients_[power][k] += factor * polynomial[power] * rows[k];
  }
}

void Nordsieck::raise_order(const Rows& rows, double factor, const Polynomial& leading) {
  coefficients_[++order_].assign(rows.size(), Lanes{});
  add(rows, factor, leading, order_ + 1);
}

void Nordsieck::lower_order(const Polynomial& leading) {
  add(coefficients_[order_], -1, leading, order_);
  --order_;
}

void Nordsieck::value_at(double x, MutableDoubles to) const {
  for (std::size_t k = 0; k < coefficients_[0].size(); ++k) {
    Lanes sum = {};
    for (int power = order_; power >= 0; --power) sum = sum * x + coefficients_[power][k];
    std::memcpy(&to[k * kLanes], &sum, sizeof sum);
  }
}

void Nordsieck::slope_at(double x, double factor, MutableDoubles to) const {
  for (std::size_t k = 0; k < coefficients_[0].size(); ++k) {
    Lanes sum = {};
    for (int power = order_; power > 0; --power) sum = sum * x + factor * power * coefficients_[power][k];
    std::memcpy(&to[k * kLanes], &sum, sizeof sum);
  }
}

}  // namespace stanc::solvers
