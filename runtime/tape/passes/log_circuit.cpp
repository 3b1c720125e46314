// Each value is a mantissa times a power of two of its own, whose exponent is a double. So no value can
// underflow, however far a state falls behind the others. A sum aligns its products with the largest
// exponent, and loses only those below 1e-269 of it. Minus infinity is an exponent like any other.
#include "tape/passes/log_circuit.hpp"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <numbers>
#include <utility>

#include <fmt/core.h>

#include "graph/lane_math.hpp"
#include "graph/simd.hpp"

namespace stanc {
namespace {

using Gate = LogCircuit::Gate;
using Product = LogCircuit::Product;
using simd::kWidth;
using simd::Pack;

/// A mantissa may drift by this factor from 1 before its exponent takes over.
constexpr double kMostDrift = 0x1p32;
/// Exponents below this cannot add up to infinity, and so to NaN.
constexpr double kLargestExponent = 1e290;

template <class Number>
Number greater(Number a, Number b) {
  return a > b ? a : b;
}

/// 2^exponent for whole exponents up to 0; zero where that is not a normal number.
Pack power_of_two(Pack exponent) {
  constexpr double kBias = 1023;
  const Pack biased = greater(exponent, simd::broadcast(-kBias)) + (0x1p52 + kBias);
  return reinterpret_cast<Pack>(reinterpret_cast<simd::Bits>(biased) << 52);
}
double power_of_two(double exponent) { return power_of_two(simd::broadcast(exponent))[0]; }

struct Scaled {
  double mantissa;
  double exponent;
};

/// The circuit, and what its clones share besides.
struct Plan : LogCircuit {
  explicit Plan(LogCircuit circuit) : LogCircuit(std::move(circuit)) {
    for (const Gate& gate : gates) {
      const std::span<const Product> terms =
          std::span(products).subspan(gate.first_product, gate.product_count);
      const auto jumps = [](Product a, Product b) { return b.left != a.left + 1 || b.right != a.right + 1; };
      const bool is_run = std::ranges::adjacent_find(terms, jumps) == terms.end();
      packed_counts.push_back(is_run ? gate.product_count / kWidth * kWidth : 0);
    }
  }

  /// For each gate, how many of its products are taken in packs, as a row times a column can be.
  std::vector<std::uint32_t> packed_counts;
};

class LogCircuitBlock final : public CopyableBlock<LogCircuitBlock> {
 public:
  explicit LogCircuitBlock(LogCircuit circuit) : plan_(std::make_shared<const Plan>(std::move(circuit))) {}

  std::string name() const override {
    return fmt::format("chain of {} sums, {} terms", plan_->gates.size(), plan_->products.size());
  }
  double cost() const override { return 3.0 * plan_->gates.size() + 1.0 * plan_->products.size(); }

  void forward(Doubles inputs, MutableDoubles outputs, Effects& /*effects*/) override {
    const std::size_t value_count = inputs.size() + plan_->gates.size();
    mantissas_.resize(value_count + kWidth);
    exponents_.resize(value_count + kWidth);
    weights_.resize(plan_->products.size());
    totals_.resize(plan_->gates.size());
    if (!scale_inputs(inputs) || !run_scaled()) return run_on_logs(inputs, outputs);

    for (std::size_t k = 0; k < outputs.size(); ++k) outputs[k] = mantissas_[plan_->outputs[k]];
    const double* const mantissas = outputs.data();
    lanes::log(&mantissas, outputs.data(), outputs.size());
    for (std::size_t k = 0; k < outputs.size(); ++k)
      outputs[k] += std::numbers::ln2 * exponents_[plan_->outputs[k]];
  }

  /// The log of a sum passes its adjoint to the log of each factor of a product, by that product's share.
  void reverse(Doubles inputs, Doubles /*outputs*/, Doubles output_adjoints,
               MutableDoubles input_adjoints) override {
    const Plan& plan = *plan_;
    adjoints_.assign(mantissas_.size(), 0);
    double* const adjoints = adjoints_.data();
    for (std::size_t k = 0; k < output_adjoints.size(); ++k) adjoints[plan.outputs[k]] += output_adjoints[k];
    const Gate* const gates = plan.gates.data();
    const Product* const all_products = plan.products.data();
    const std::uint32_t* const packed_counts = plan.packed_counts.data();
    const double* const all_weights = weights_.data();
    const double* const totals = totals_.data();
    for (std::size_t index = plan.gates.size(); index-- > 0;) {
      const Gate gate = gates[index];
      const double adjoint = adjoints[inputs.size() + index];
      if (adjoint == 0) continue;
      adjoints[gate.factor] += gate.product_count == 0 ? -adjoint : adjoint;
      const double rate = adjoint * (1 / totals[index]);
      const Product* const products = all_products + gate.first_product;
      const double* const weights = all_weights + gate.first_product;
      std::size_t k = 0;
      for (; k < packed_counts[index]; k += kWidth) {
        const Pack shares = rate * simd::load(weights + k);
        for (double* const to : {adjoints + products->left + k, adjoints + products->right + k})
          simd::store(to, simd::load(to) + shares);
      }
      for (; k < gate.product_count; ++k) {
        const double share = rate * weights[k];
        adjoints[products[k].left] += share;
        adjoints[products[k].right] += share;
      }
    }
    std::copy_n(adjoints, inputs.size(), input_adjoints.begin());
  }

 private:
  /// False if an input is NaN or too large.
  bool scale_inputs(Doubles logs) {
    constexpr double kRounder = 0x1.8p52;
    double* const mantissas = mantissas_.data();
    double* const exponents = exponents_.data();
    simd::Mask are_ordinary = ~simd::Mask{};
    for (std::size_t k = 0; k < logs.size(); k += kWidth) {
      const Pack x = packs::load_some<simd::Pack>(&logs[k], logs.size() - k, 0);
      const Pack exponent = (x * std::numbers::log2e + kRounder) - kRounder;
      are_ordinary &= exponent < kLargestExponent;
      simd::store(exponents + k, exponent);
      // Of a huge log, no more than its rounding error is left.
      const Pack rest = x - exponent * std::numbers::ln2;
      simd::store(mantissas + k, simd::min(greater(rest, simd::broadcast(-1)), simd::broadcast(1)));
    }
    lanes::exp(&mantissas, mantissas, logs.size());
    return simd::all(are_ordinary);
  }

  /// The sum of `count` products, and the part that each has in its mantissa.
  [[gnu::always_inline]] static Scaled add_up(const Product* products, std::size_t count,
                                              std::size_t packed_count, const double* __restrict mantissas,
                                              const double* __restrict exponents,
                                              double* __restrict weights) {
    const auto exponent = [&](std::size_t k) {
      return exponents[products[k].left] + exponents[products[k].right];
    };
    const auto pack_of_exponents = [&](std::size_t k) {
      return simd::load(exponents + products->left + k) + simd::load(exponents + products->right + k);
    };
    double peak = -DBL_MAX;
    double total = -0.0;
    if (packed_count > 0) {
      Pack peaks = simd::broadcast(peak);
      for (std::size_t k = 0; k < packed_count; k += kWidth) peaks = greater(pack_of_exponents(k), peaks);
      peak = greater(greater(peaks[0], peaks[2]), greater(peaks[1], peaks[3]));
    }
#pragma GCC unroll 3
    for (std::size_t k = packed_count; k < count; ++k) peak = greater(peak, exponent(k));
    if (packed_count > 0) {
      Pack totals = {};
      for (std::size_t k = 0; k < packed_count; k += kWidth) {
        const Pack parts = simd::load(mantissas + products->left + k) *
                           simd::load(mantissas + products->right + k) *
                           power_of_two(pack_of_exponents(k) - peak);
        simd::store(weights + k, parts);
        totals += parts;
      }
      total = simd::total(totals);
    }
#pragma GCC unroll 3
    for (std::size_t k = packed_count; k < count; ++k) {
      total += weights[k] =
          mantissas[products[k].left] * mantissas[products[k].right] * power_of_two(exponent(k) - peak);
    }
    return {total, peak};
  }

  /// False if it meets the reciprocal of zero.
  bool run_scaled() {
    const Plan& plan = *plan_;
    double* const mantissas = mantissas_.data();
    double* const exponents = exponents_.data();
    double* const all_weights = weights_.data();
    double* const totals = totals_.data();
    const Gate* const gates = plan.gates.data();
    const Product* const all_products = plan.products.data();
    const std::uint32_t* const packed_counts = plan.packed_counts.data();
    const std::size_t first_gate = plan.input_count;
    for (std::size_t index = 0, end = plan.gates.size(); index < end; ++index) {
      const Gate gate = gates[index];
      const Product* const products = all_products + gate.first_product;
      double* const weights = all_weights + gate.first_product;
      Scaled value{mantissas[gate.factor], exponents[gate.factor]};
      Scaled sum{1, 0};
      if (gate.product_count == 2) {
        sum = add_up(products, 2, 0, mantissas, exponents, weights);
      } else if (gate.product_count == 3) {
        sum = add_up(products, 3, 0, mantissas, exponents, weights);
      } else if (gate.product_count > 3) {
        sum = add_up(products, gate.product_count, packed_counts[index], mantissas, exponents, weights);
      } else if (gate.product_count == 1) {
        sum = {mantissas[products->left] * mantissas[products->right],
               exponents[products->left] + exponents[products->right]};
        weights[0] = sum.mantissa;
      } else {
        value = {1 / value.mantissa, -value.exponent};
        if (value.exponent > kLargestExponent) return false;
      }
      totals[index] = sum.mantissa;
      value = {value.mantissa * sum.mantissa, value.exponent + sum.exponent};
      if (value.mantissa > kMostDrift || value.mantissa < 1 / kMostDrift) [[unlikely]] {
        if (value.mantissa == 0) totals[index] = 1;
        value = normalised(value);
      }
      mantissas[first_gate + index] = value.mantissa;
      exponents[first_gate + index] = value.exponent;
    }
    return true;
  }

  static Scaled normalised(Scaled value) {
    if (value.mantissa == 0) return {1, -INFINITY};
    const int exponent = static_cast<int>(std::bit_cast<std::uint64_t>(value.mantissa) >> 52) - 1023;
    return {value.mantissa * std::bit_cast<double>(static_cast<std::uint64_t>(1023 - exponent) << 52),
            value.exponent + exponent};
  }

  /// Infinity and NaN spread here as they do in the program.
  void run_on_logs(Doubles inputs, MutableDoubles outputs) {
    std::vector<double>& logs = exponents_;
    std::ranges::copy(inputs, logs.begin());
    for (std::size_t index = 0; index < plan_->gates.size(); ++index) {
      const Gate& gate = plan_->gates[index];
      const auto term = [&](std::size_t k) {
        return logs[plan_->products[k].left] + logs[plan_->products[k].right];
      };
      const std::size_t end = gate.first_product + gate.product_count + gate.zero_count;
      double peak = -DBL_MAX;
      for (std::size_t k = gate.first_product; k < end; ++k) peak = std::min(greater(term(k), peak), DBL_MAX);
      double total = 0;
      for (std::size_t k = gate.first_product; k < end; ++k) total += weights_[k] = std::exp(term(k) - peak);
      totals_[index] = total == 0 ? 1 : total;
      logs[inputs.size() + index] =
          gate.product_count == 0 ? -logs[gate.factor] : logs[gate.factor] + (peak + std::log(total));
    }
    for (std::size_t k = 0; k < outputs.size(); ++k) outputs[k] = logs[plan_->outputs[k]];
  }

  std::shared_ptr<const Plan> plan_;
  // For each value.
  std::vector<double> mantissas_;
  std::vector<double> exponents_;
  std::vector<double> adjoints_;
  /// A product's share in its sum is its weight over its gate's total.
  std::vector<double> weights_;
  std::vector<double> totals_;
};

}  // namespace

std::unique_ptr<Block> make_block(LogCircuit circuit) {
  return std::make_unique<LogCircuitBlock>(std::move(circuit));
}

}  // namespace stanc
