// Seeded random programs, shaped like models.
#pragma once

#include <array>
#include <numeric>
#include <random>
#include <vector>

#include "graph/block.hpp"
#include "graph/checks.hpp"
#include "graph/recorder.hpp"
#include "graph/recording.hpp"
#include "tape/tape.hpp"

namespace stanc {

inline constexpr std::size_t kInputs = 24;

/// y = (Σ x, Π of the first two); rejects a sum above 40.
class SumAndProduct : public CopyableBlock<SumAndProduct> {
 public:
  std::string name() const override { return "sum and product"; }
  bool mergeable() const override { return true; }
  void forward(Doubles x, MutableDoubles y, Effects& /*effects*/) override {
    y[0] = std::accumulate(x.begin(), x.end(), 0.0);
    y[1] = x[0] * x[1];
    if (y[0] > 40) throw Rejection("too large");
  }
  void reverse(Doubles x, Doubles /*y*/, Doubles dy, MutableDoubles dx) override {
    for (double& each : dx) each += dy[0];
    dx[0] += dy[1] * x[1];
    dx[1] += dy[1] * x[0];
  }
};

/// Builds vectors from earlier ones, as models do, and adds some to a target.
class RandomProgram {
 public:
  using Column = std::vector<Real>;

  /// With no `lanes`, the seed chooses the vectors' length.
  RandomProgram(unsigned seed, Reals inputs, std::size_t lanes)
      : random_(seed), inputs_(inputs), lanes_(lanes) {
    if (lanes == 0) lanes_ = std::array{1, 3, 8, 13, 41, 150, 601}[below(seed % 8 == 0 ? 7 : 5)];
    for (int k = 0; k < 3; ++k) columns_.push_back(leaf());
    for (std::size_t steps = 3 + below(10); steps > 0; --steps) {
      columns_.push_back(derive());
      if (below(3) == 0 || steps == 1) observe(columns_.back());
    }
  }

  std::vector<Real> outputs(TapeMode mode) {
    if (mode == TapeMode::LogDensity) return {sum(terms_)};
    Column outputs = columns_.back();
    outputs.insert(outputs.end(), {sum(terms_), inputs_[0], 2.5, outputs.front()});
    return outputs;
  }

 private:
  std::size_t below(std::size_t count) { return random_() % count; }
  double datum(bool is_coarse) {
    return is_coarse ? static_cast<double>(below(3)) - 1 : static_cast<double>(below(2000)) / 1000 - 1;
  }

  template <class Element>
  Column each(Element element) {
    ++current_site;
    Column column;
    for (std::size_t i = 0; i < lanes_; ++i) column.push_back(element(i));
    return column;
  }

  Column leaf() {
    const std::size_t start = below(kInputs);
    const bool is_coarse = below(2) == 0;
    switch (below(6)) {
      case 0:
        return each([&](std::size_t) { return datum(is_coarse); });
      case 1:
        return each([&](std::size_t) { return inputs_[start]; });
      case 2:
        return each([&](std::size_t i) { return inputs_[(start + i) % kInputs]; });
      case 3:
        return each([&](std::size_t i) { return inputs_[is_coarse ? i / 9 % kInputs : below(5)]; });
      default:
        Column coefficients(std::array{2, 5, 14, 40}[below(4)]);
        for (std::size_t k = 0; k < coefficients.size(); ++k) {
          const Real input = inputs_[(start + k) % kInputs];
          coefficients[k] = start % 4 == 0 ? sin(input) : start % 4 == 1 ? input - 0.5 * inputs_[0] : input;
        }
        return each([&](std::size_t) {
          Column row(coefficients.size());
          for (Real& x : row) x = datum(is_coarse) / 3;
          return dot(row, coefficients);
        });
    }
  }

  Column operand() { return below(3) == 0 ? leaf() : columns_[columns_.size() - 1 - below(3)]; }

  Column derive() {
    const Column a = operand();
    const Column b = operand();
    const auto zip = [&](auto function) { return each([&](std::size_t i) { return function(a[i], b[i]); }); };
    switch (below(20)) {
      case 0:
        return zip([](Real x, Real y) { return x - y; });
      case 1:
        return zip([](Real x, Real y) { return tanh(x * y); });
      case 2:
        return zip([](Real x, Real y) { return x / (1.0 + square(y)); });
      case 3:
        return zip([](Real x, Real y) { return log_sum_exp(x, -y); });
      case 4:
        return zip([](Real x, Real y) { return inv_logit(x) * sin(y); });
      case 5:
        return zip([](Real x, Real y) { return select(x > 0.123, log(x), sqrt(0.123 - x) * y); });
      case 6:
        return zip([](Real x, Real y) { return log(exp(x) * exp(tanh(y)) * 2.0); });
      case 7:
        return zip([](Real x, Real y) { return square(sqrt(log1p_exp(x))) + lgamma(1.0 + square(y)) / 9.0; });
      case 8:
        return zip([](Real x, Real y) {
          return pow(1.5 + cos(x), tanh(y)) * pow(inv_logit(y), 1.7) + fmax(x, 0.321);
        });
      case 9:
        return each([&](std::size_t i) { return a[(i + 1) % lanes_] - 0.5 * a[i]; });
      case 10: {
        const Real mean = sum(a) / static_cast<double>(lanes_);
        return zip([&](Real, Real y) { return y * tanh(mean); });
      }
      case 11: {
        Column state = a;
        const std::size_t stride = std::array{1, 8}[below(2)];
        ++current_site;
        for (std::size_t i = stride; i < lanes_; ++i) state[i] = 0.5 * tanh(state[i - stride]) + b[i];
        return state;
      }
      case 12: {
        const GuardScope guard(below(2) == 0 ? a[0] > 0.123 : 1.0);
        const Real result =
            call(std::make_unique<SumAndProduct>(), Column{a[0], b[0], a.back(), 0.5}, 2)[below(2)];
        return zip([&](Real x, Real) { return select(current_recorder->guard, tanh(result), 1.0) * x; });
      }
      case 13: {
        const Real total = log_sum_exp(a);
        return zip([&](Real x, Real) { return x - total; });
      }
      case 14:
        return zip([](Real x, Real) { return x * 3.0; });
      case 15:
        return each([&](std::size_t i) { return a[below(8) == 0 ? below(lanes_) : i]; });
      case 16:
        return each([&](std::size_t i) {
          return i >= 9 ? a[i]
                        : tanh(call(std::make_unique<SumAndProduct>(), Column{a[i], b[i], inputs_[0]},
                                    2)[i % 2]);
        });
      default:
        return zip([&](Real x, Real y) { return x + y * datum(false); });
    }
  }

  void observe(const Column& mean) {
    const Column other = below(2) == 0 ? leaf() : Column(lanes_, inputs_[below(kInputs)]);
    const Column scale = each([&](std::size_t i) { return exp(tanh(other[i])); });
    const std::size_t kind = below(8);
    const bool is_weighted = below(3) == 0;
    const Column terms = each([&](std::size_t i) {
      const double y = datum(false);
      check(mean[i], Domain::Finite, "mean");
      check(scale[i], Domain::PositiveFinite, "scale");
      switch (kind) {
        case 0:
          return -log1p_exp((y > 0 ? 1.0 : -1.0) * mean[i]);
        case 1:
          return -scale[i] * log1p(square(y - mean[i])) + log(scale[i]);
        case 2:
          return scale[i] * (y * mean[i] - log(1.0 + square(mean[i])));
        case 3:
          if (!mean[i].is_constant() && i % 7 == 0) check(mean[i] + 2.1234, Domain::Positive, "shifted mean");
          return mean[i];
        default:
          return -0.5 * square((y - mean[i]) / (kind == 4 ? (2 + y) * scale[i] : scale[i])) - log(scale[i]);
      }
    });
    for (const Real term : terms) terms_.push_back(is_weighted ? term * (2 + datum(true)) : term);
  }

  std::mt19937 random_;
  Reals inputs_;
  std::size_t lanes_;
  std::vector<Column> columns_;
  std::vector<Real> terms_;
};

}  // namespace stanc
