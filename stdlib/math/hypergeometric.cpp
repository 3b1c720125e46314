// The generalised hypergeometric series (DLMF 16.2.1), and the built-ins that sum it.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "graph/block.hpp"
#include "graph/checks.hpp"
#include "math/dual.hpp"
#include "math/elementwise.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

constexpr int kMaxTerms = 10'000'000;
/// Terms this much larger than their sum leave it with half its digits.
constexpr double kMaxCancellation = 1e8;
constexpr Dual kNoSum(kNaN, kNaN);

/// Sums pFq(a; b; z) term by term.
class Series {
 public:
  Series(std::span<const Dual> a, std::span<const Dual> b, Dual z) : a_(a), b_(b), z_(z) {}

  Dual sum() {
    const bool has_unit_radius = a_.size() == b_.size() + 1;
    const double size = std::abs(z_.value);
    Dual total = kNoSum;
    if (is_polynomial() || size == 0 || a_.size() <= b_.size() || (has_unit_radius && size < 1)) {
      total = sum_until_settled(has_unit_radius ? size : 0);
    } else if (has_unit_radius && size == 1) {
      total = extrapolate();
    }
    // Near a root the sum has few digits however it is found, so its slope in log z counts towards its size.
    return largest_term_ > kMaxCancellation * (std::abs(total.value) + std::abs(slope_in_log_z_)) ? kNoSum
                                                                                                  : total;
  }

 private:
  bool is_polynomial() const {
    return std::ranges::any_of(
        a_, [](Dual a) { return a.value <= 0 && a.value == std::floor(a.value) && a.slope == 0; });
  }

  /// Returns the size of the new term relative to the last.
  double add_term() {
    Dual ratio = z_ / (count_ + 1);
    for (const Dual a : a_) ratio = ratio * (a + count_);
    for (const Dual b : b_) ratio = ratio / (b + count_);
    term_ = term_ * ratio;
    total_ = total_ + term_;
    largest_term_ = std::max(largest_term_, std::abs(term_.value));
    ++count_;
    slope_in_log_z_ += count_ * term_.value;
    return std::abs(ratio.value);
  }

  Dual sum_until_settled(double limiting_ratio) {
    // Terms can grow again until every b + k is positive.
    double min_count = 2;
    for (const Dual b : b_) min_count = std::max(min_count, 2 - b.value);
    while (count_ < kMaxTerms && std::isfinite(total_.value)) {
      const double ratio = std::max(add_term(), limiting_ratio);
      if (term_.value == 0 && term_.slope == 0) return total_;
      if (count_ >= min_count && ratio < 1 && is_negligible(term_ / (1 - ratio), total_)) return total_;
    }
    return kNoSum;
  }

  /// At z = 1 or -1 the remainder after n terms is a series in n^-s, n^-(s + 1), ..., whose leading terms
  /// Richardson's extrapolation removes.
  Dual extrapolate() {
    constexpr int kLevels = 7;
    Dual exponent = z_.value > 0 ? 0 : 1;
    double scale = 4;
    for (const Dual a : a_) exponent = exponent - a;
    for (const Dual b : b_) exponent = exponent + b;
    for (const auto parameters : {a_, b_})
      for (const Dual parameter : parameters) scale += std::abs(parameter.value);
    const double first_count = 2 * std::ceil(4 * scale);
    if (!(exponent.value > 0 && first_count * (1 << kLevels) < kMaxTerms)) return kNoSum;

    std::array<Dual, kLevels> sums;
    for (int level = 0; level < kLevels; ++level) {
      while (count_ < first_count * (1 << level)) add_term();
      sums[level] = total_;
    }
    for (int removed = 0; removed + 1 < kLevels; ++removed) {
      const Dual shrinkage = exp(-std::numbers::ln2 * (exponent + removed));
      for (int level = kLevels - 1; level > removed; --level)
        sums[level] = (sums[level] - shrinkage * sums[level - 1]) / (1 - shrinkage);
    }
    return sums.back();
  }

  std::span<const Dual> a_;
  std::span<const Dual> b_;
  Dual z_;
  int count_ = 0;
  Dual term_ = 1;
  Dual total_ = 1;
  double largest_term_ = 1;
  double slope_in_log_z_ = 0;
};

/// 2F1(a, b; c; z), by Pfaff's and Euler's transformations (DLMF 15.8.1) where the terms would cancel.
Dual gauss_series(Dual a, Dual b, Dual c, Dual z) {
  if (z.value < 0) {
    if (a.value < b.value) std::swap(a, b);
    return exp(-a * log(1 - z)) * gauss_series(a, c - b, c, z / (z - 1));
  }
  const Dual total = Series(std::array{a, b}, {&c, 1}, z).sum();
  if (!std::isnan(total.value) || z.value >= 1) return total;
  return exp((c - a - b) * log(1 - z)) * Series(std::array{c - a, c - b}, {&c, 1}, z).sum();
}

Dual transform_and_sum(std::span<const Dual> a, std::span<const Dual> b, Dual z) {
  if (a.empty() && b.empty()) return exp(z);
  if (a.size() == 2 && b.size() == 1) return gauss_series(a[0], a[1], b[0], z);
  // Kummer's transformation makes the terms keep their sign.
  if (z.value < 0 && z.value > -700 && a.size() == 1 && b.size() == 1)
    return exp(z) * Series(std::array{b[0] - a[0]}, b, -z).sum();
  return Series(a, b, z).sum();
}

/// Inputs: a, b, z.
class Hypergeometric final : public CopyableBlock<Hypergeometric> {
 public:
  Hypergeometric(std::size_t a_count, Reals inputs) : a_count_(a_count), arguments_(inputs.size()) {
    for (std::size_t k = 0; k < inputs.size(); ++k)
      if (!inputs[k].is_constant()) varying_.push_back(k);
  }

  std::string name() const override { return fmt::format("hypergeometric {}F{}", a_count_, b_count()); }
  bool mergeable() const override { return true; }
  double cost() const override { return 500.0 * (1 + varying_.size()); }

  void forward(Doubles inputs, MutableDoubles outputs, Effects& /*effects*/) override {
    outputs[0] = evaluate(inputs, inputs.size()).value;
  }

  void reverse(Doubles inputs, Doubles /*outputs*/, Doubles output_adjoints,
               MutableDoubles input_adjoints) override {
    if (output_adjoints[0] == 0) return;
    for (const std::size_t k : varying_) input_adjoints[k] += output_adjoints[0] * evaluate(inputs, k).slope;
  }

 private:
  std::size_t b_count() const { return arguments_.size() - a_count_ - 1; }

  Dual evaluate(Doubles inputs, std::size_t differentiated) {
    for (std::size_t k = 0; k < inputs.size(); ++k) arguments_[k] = Dual(inputs[k], k == differentiated);
    const std::span<const Dual> all = arguments_;
    return transform_and_sum(all.first(a_count_), all.subspan(a_count_, b_count()), all.back());
  }

  std::size_t a_count_;
  std::vector<Dual> arguments_;
  std::vector<std::size_t> varying_;
};

Real checked_pFq(Reals a, Reals b, Real z) {
  check(a, Domain::Finite, "a");
  check(b, Domain::Finite, "b");
  check(z, Domain::Finite, "z");
  std::vector<Real> inputs(a.begin(), a.end());
  inputs.insert(inputs.end(), b.begin(), b.end());
  inputs.push_back(z);
  const Real result = call(std::make_unique<Hypergeometric>(a.size(), inputs), inputs, 1)[0];
  if (!require(logical_not(is_nan(result))))
    throw Rejection(
        fmt::format("the series diverges or cannot be summed accurately at z = {}", to_string(z)));
  return result;
}

Value general_series(const Call& call) {
  return checked_pFq(call[0].reals(), call[1].reals(), call[2].scalar());
}

Real hypergeometric_1F0(Real a, Real z) {
  reject_if(logical_not(abs(z) < 1), "z", z, "strictly between -1 and 1");
  return power(1 - z, -a);
}

}  // namespace

void add_hypergeometric_functions(Registry& registry) {
  constexpr std::string_view kSeries =
      "vector|row_vector|array[] real, vector|row_vector|array[] real, real => real";
  add_elementwise(registry, "hypergeometric_1F0", "real, real => real", binary<hypergeometric_1F0>);
  add_elementwise(registry, "hypergeometric_2F1", "real, real, real, real => real",
                  [](Reals x) { return checked_pFq(x.first(2), x.subspan(2, 1), x[3]); });
  registry.add("hypergeometric_3F2", kSeries, [](const Call& call) {
    check_same_shape(call[0].shape(), {3});
    check_same_shape(call[1].shape(), {2});
    return general_series(call);
  });
  registry.add("hypergeometric_pFq", kSeries, general_series);
}

}  // namespace stanc
