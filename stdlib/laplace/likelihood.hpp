// A log likelihood of the latent vector, recorded once with its gradient and Hessian. Sweeping that tape
// backwards gives the third derivatives.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "registry/registry.hpp"
#include "tape/tape.hpp"

namespace stanc::laplace {

/// A place in the lower triangle of a symmetric matrix.
struct Entry {
  std::size_t row;
  std::size_t col;
};

/// Its inputs are theta and then the parameters. A copy shares the tape and has its own memory.
class Likelihood {
 public:
  /// `callback` takes theta and then `passed`.
  Likelihood(const Callback& callback, int size, std::span<const Value> passed);

  /// Rough nanoseconds for evaluate().
  double cost() const { return shared_->cost; }
  bool has_effects() const { return shared_->prints; }

  /// Sets the parameters from the end of a block's inputs, and where prints go.
  void begin(Doubles block_inputs, Effects effects);
  /// False if a check fails or a result is not finite.
  [[nodiscard]] bool evaluate(Doubles theta);
  /// Throws the Rejection that explains why evaluate() returned false.
  [[noreturn]] void fail() const;

  double value() const { return outputs_[0]; }
  Doubles gradient() const { return Doubles(outputs_).subspan(1, size_); }
  /// Where minus the Hessian, W, may not be zero; by rising column.
  std::span<const Entry> entries() const { return shared_->entries; }
  /// The element of W for each entry.
  Doubles curvature() const { return Doubles(outputs_).subspan(1 + size_); }

  /// The derivative, by every input, of a weighted sum of the three results. Empty weights are zeros.
  Doubles pull_back(double value_weight, Doubles gradient_weights, Doubles curvature_weights);

 private:
  struct Shared {
    Formula formula;
    std::vector<Entry> entries;
    bool prints = false;
    double cost = 0;
  };

  static Tape compile(Shared& shared, std::size_t size, std::size_t input_count);

  std::size_t size_;
  std::vector<double> inputs_;
  std::shared_ptr<Shared> shared_;
  Workspace workspace_;
  Effects effects_;
  std::vector<double> outputs_;
  std::vector<double> output_adjoints_;
  std::vector<double> input_adjoints_;
};

}  // namespace stanc::laplace
