// A user's function as a solver needs it: recorded once, and replayed on doubles with its Jacobian.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "registry/registry.hpp"
#include "solvers/steady_part.hpp"
#include "tape/executor.hpp"

namespace stanc::solvers {

/// The nodes among `arguments`, in order: what a solution can depend on through the user's function.
std::vector<Real> parameters_in(std::span<const Value> arguments);

/// `callback` as a function of the Reals of `leading`, and then of parameters_in(passed).
Formula as_formula(Callback callback, std::vector<Value> leading, std::vector<Value> passed,
                   std::size_t output_count);

/// With or without batches. For a small function or its Jacobian, gathering their lanes may cost more than
/// they save.
Tape quickest_tape(Recording recording, TapeMode mode);

/// A tape only knows that a check failed. This runs its formula on constants, where the check throws.
void repeat_checks(const Formula& formula, Doubles inputs);

/// Whether a recording of a user's function prints. A solver's block then has effects, and keeps its order.
bool prints(const Recording& recording);

/// A tolerance or a limit on steps, which must be known while recording.
double control(const Value& argument, std::string_view what);

/// Random numbers are on offer only where nothing is differentiated, so a solver then skips its derivatives.
inline bool expects_reverse(const Effects& effects) { return effects.rng == nullptr; }

bool all_finite(Doubles values);

/// Its inputs are the Reals of the leading arguments, which the solver supplies, and then the parameters.
/// A copy shares the tape and has its own memory.
class RecordedFunction {
 public:
  /// An element of the Jacobian that may not be zero.
  struct Entry {
    std::uint32_t output;
    std::uint32_t input;
  };

  /// Only the kinds and shapes of `leading` matter. The Jacobian covers the inputs from `first_variable` on.
  /// With states, the inputs begin with a time and those, and the function may have a steady part.
  RecordedFunction(const Callback& callback, std::vector<Value> leading, std::span<const Value> passed,
                   std::size_t output_count, std::size_t first_variable, std::size_t state_count = 0);

  std::size_t parameter_count() const { return shared_->input_count - shared_->leading_count; }
  MutableDoubles inputs() { return {memory(), shared_->input_count}; }
  /// Rough nanoseconds for evaluate() with the Jacobian.
  double cost() const { return shared_->cost; }
  /// Or derivatives that are no formula.
  bool has_blocks() const { return shared_->needs_sweeps || !executor_.program().block_steps.empty(); }
  bool has_effects() const { return shared_->prints; }
  /// Sets the parameters from the end of a block's inputs, and where prints go.
  void begin(Doubles block_inputs, Effects effects);

  const Formula& formula() const { return shared_->formula; }

  /// See SteadyPart::hold(). It lasts until the next begin().
  void hold(double first, double last, Steadiness steadiness) {
    if (steady_part_) steady_part_->hold(first, last, steadiness);
  }

  auto with_input_moved(std::size_t input, double change, const auto& work) {
    release();
    const double original = std::exchange(inputs()[input], inputs()[input] + change);
    auto result = work();
    inputs()[input] = original;
    release();
    return result;
  }

  /// False if a check fails.
  [[nodiscard]] bool try_evaluate(bool with_jacobian) {
    if (steady_part_ && !steady_part_->update({memory(), executor_.program().input_count})) return false;
    if (!executor_.forward_in_place(effects_)) return false;
    if (shared_->needs_sweeps) sweep_backwards(with_jacobian);
    return true;
  }
  /// Throws Rejection with the function's own message.
  void evaluate(bool with_jacobian) {
    if (!try_evaluate(with_jacobian)) fail();
  }

  double value(std::size_t output) const { return results()[place_of_value(output)]; }
  void copy_values(double* to) const {
    for (std::size_t output = 0; output < shared_->output_count; ++output) to[output] = value(output);
  }
  double partial(std::size_t entry) const { return results()[place_of_partial(entry)]; }
  /// By rising input.
  std::span<const Entry> entries() const { return shared_->entries; }

  /// The values and partials lie scattered here, each always in the same place.
  const double* results() const { return shared_->needs_sweeps ? swept_.data() : memory(); }
  Cell place_of_value(std::size_t output) const { return shared_->places[output]; }
  Cell place_of_partial(std::size_t entry) const { return shared_->places[shared_->output_count + entry]; }

 private:
  struct Shared {
    Formula formula;
    std::size_t leading_count = 0;
    std::size_t input_count = 0;
    std::size_t output_count = 0;
    std::vector<Entry> entries;
    /// Of the tape's outputs in its memory, and of the values and partials in results().
    std::vector<Cell> cells, places;
    /// The function holds a block with no derivative as a formula, so the tape's outputs lack the partials.
    bool needs_sweeps = false;
    bool prints = false;
    double cost = 0;
  };

  Tape compile(Shared& shared, std::size_t first_variable, std::size_t state_count);
  void release() { hold(0, 0, Steadiness::None); }
  /// The function's own inputs, and then the steady part's outputs.
  double* memory() const { return executor_.memory(); }
  [[noreturn]] void fail() const;
  void sweep_backwards(bool with_jacobian);

  std::shared_ptr<Shared> shared_;
  /// compile() sets it.
  std::optional<SteadyPart> steady_part_;
  Workspace::Executor executor_;
  Effects effects_;
  std::vector<double> swept_;
  std::vector<double> output_adjoints_;
  std::vector<double> input_adjoints_;
};

}  // namespace stanc::solvers
