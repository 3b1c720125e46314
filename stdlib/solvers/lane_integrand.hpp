// An integrand and its derivatives at several points at once. They share what depends on parameters alone,
// and use the vector forms of functions.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "solvers/recorded_function.hpp"

namespace stanc::solvers {

/// A copy shares the tape and has its own memory.
class LaneIntegrand {
 public:
  static constexpr std::size_t kPoints = 16;

  /// Nothing if it is large or holds a block. Its inputs are x, xc and the parameters.
  static std::optional<LaneIntegrand> of(const RecordedFunction& integrand);

  void set_parameters(Doubles parameters) { std::ranges::copy(parameters, executor_.memory() + 2 * kPoints); }
  void set_point(std::size_t point, double x, double xc) {
    executor_.memory()[point] = x;
    executor_.memory()[kPoints + point] = xc;
  }
  /// False if a check fails at any point.
  [[nodiscard]] bool try_evaluate() {
    Effects none;
    return executor_.forward_in_place(none);
  }
  /// The value comes first, and then the partial for each of the integrand's entries.
  double result(std::size_t point, std::size_t which) const {
    return executor_.memory()[cells_[which * kPoints + point]];
  }

 private:
  explicit LaneIntegrand(const Tape& tape) : executor_(tape), cells_(output_cells(tape.program())) {}

  Workspace::Executor executor_;
  std::vector<Cell> cells_;
};

}  // namespace stanc::solvers
