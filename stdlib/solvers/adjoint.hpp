// The adjoint method, whose cost hardly grows with the number of parameters. For L = Σ aₖ · y(tₖ), the row
// λ(t) = dL/dy(t) obeys λ' = -λ f_y and gains aₖ at each tₖ on the way back. Then dL/dp = ∫ λ f_p dt.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "solvers/dense_solution.hpp"
#include "solvers/sensitivity_system.hpp"

namespace stanc::solvers {

class Adjoint {
 public:
  /// A solve that is done. Its function must not switch, and its system must now be without sensitivities.
  struct WayOut {
    SensitivitySystem& system;
    const Tolerances& tolerances;
    DenseSolution& solution;
    double start;
    Doubles times;
    Doubles parameters;
    /// Its integrator, if that suits stiff systems.
    Integrator* implicit;
  };

  /// `function` is a Pullback tape from t, y and p to f.
  explicit Adjoint(const Tape& function)
      : function_(function),
        inputs_(function.input_count()),
        input_adjoints_(inputs_),
        values_(function.output_count()) {}

  /// The derivatives of L in the initial state, the start and the parameters; nothing if the way back fails.
  std::optional<Doubles> solve(const WayOut& out, Doubles weights);

 private:
  class Equations;

  bool try_way_back(const WayOut& out, Doubles weights, Integrator& integrator, std::int64_t most_steps);
  void set_tolerances(const WayOut& out, Doubles weights);

  Workspace function_;
  std::vector<double> inputs_, input_adjoints_, values_;
  std::unique_ptr<Integrator> explicit_ = make_dormand_prince();
  Tolerances tolerances_;
  /// λ and the integrals.
  std::vector<double> z_;
};

}  // namespace stanc::solvers
