// Reverse-mode derivatives of a computation as it runs (Hogan 2014, "Fast reverse-mode automatic
// differentiation using expression templates in C++"). Each new variable pushes its value and its partial
// derivatives in earlier variables, and a sweep pops them.
//
// While a stack is current, a Real that is not a constant names one of its variables, so every built-in works
// on it as it does on nodes, for arguments of any size. Native code pushes for itself, through top().
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "graph/block.hpp"
#include "graph/primitive.hpp"

namespace stanc {

class AdjointStack {
 public:
  /// Takes what is sent to constants.
  static constexpr NodeId kNowhere = 0;
  /// Marks the operand of each variable's first partial.
  static constexpr NodeId kFirst = NodeId{1} << 31;

  struct [[gnu::packed]] Partial {
    double slope;
    NodeId operand;
  };

  /// Stands for the partials of several variables at once.
  class Step {
   public:
    virtual ~Step() = default;
    /// Both are indexed by variable, and the step's own begin at `first`.
    virtual void reverse(NodeId first, const double* values, double* adjoints) = 0;
  };

  struct Top {
    double* values = nullptr;
    std::uint64_t size = 0;
    Partial* first = nullptr;
    Partial* next = nullptr;
    /// There is room for kSpare more variables and partials while `next` is below this.
    Partial* limit = nullptr;
  };
  static constexpr std::size_t kSpare = 4096;

  AdjointStack() { clear(); }
  AdjointStack(const AdjointStack&) = delete;
  AdjointStack& operator=(const AdjointStack&) = delete;
  ~AdjointStack();

  /// Keeps the memory.
  void clear();
  /// Throws EvaluationError rather than exhaust the machine's memory.
  void reserve(std::size_t variables, std::size_t partials);
  Top& top() { return top_; }

  double value(Real x) const { return x.is_constant() ? x.constant() : top_.values[x.node()]; }
  static NodeId id_of(Real x) { return x.is_constant() ? kNowhere : x.node(); }

  /// Variables without partials: inputs if `step` is null, and else its outputs. Returns the first.
  NodeId add_variables(Doubles values, std::unique_ptr<Step> step = nullptr);
  /// write(add) calls add(operand, slope), at most `most` times. Constant operands are left out.
  Real push(double value, std::size_t most, const auto& write) {
    if (top_.next >= top_.limit || most > kSpare) reserve(1, most);
    Partial* const first = top_.next;
    Partial* next = first;
    write([&next](Real operand, double slope) {
      if (!operand.is_constant()) *next++ = {slope, operand.node()};
    });
    if (next == first) return value;
    first->operand |= kFirst;
    top_.next = next;
    top_.values[top_.size] = value;
    return Real::of_node(static_cast<NodeId>(top_.size++));
  }

  /// A new variable that equals `x`, even if that is a constant.
  Real push_copy(Real x);
  Real apply(const Primitive& function, Reals arguments);
  Real sum(Reals terms);
  Real dot(Reals a, Reals b);
  Real log_sum_exp(Reals terms);
  std::vector<Real> call(std::unique_ptr<Block> block, Reals inputs, std::size_t output_count,
                         Effects effects);

  /// The adjoint of each variable, until the stack next changes. It may be called again with other adjoints.
  Doubles sweep(Reals outputs, Doubles output_adjoints);

  struct Mark {
    std::size_t variables = 0, partials = 0, stretches = 0;
  };
  Mark mark() const {
    return {top_.size, static_cast<std::size_t>(top_.next - top_.first), stretches_.size()};
  }
  /// Adds the derivatives of `term` in the variables before the mark to `slopes`, and drops all later
  /// variables.
  void fold(const Mark& mark, Real term, std::vector<double>& slopes);
  /// A variable with such slopes.
  Real push_folded(double value, std::vector<double> slopes);

 private:
  NodeId add_unset_variables(std::size_t count);
  void sweep_down_to(const Mark& mark, double* adjoints);

  struct Stretch {
    NodeId first, end;
    std::unique_ptr<Step> step;
  };

  Top top_;
  std::size_t value_capacity_ = 0, partial_capacity_ = 0;
  /// Its share of the memory that all stacks take.
  std::size_t counted_bytes_ = 0;
  /// Of variables without partials, in order.
  std::vector<Stretch> stretches_;
  std::vector<double> adjoints_;
  std::vector<double> scratch_;
};

/// Counts only while nothing is being recorded. See ImmediateScope.
inline constinit thread_local AdjointStack* current_stack = nullptr;

}  // namespace stanc
