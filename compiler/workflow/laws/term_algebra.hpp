// Algebra on the nodes of a trace: what they read, their summands, and copies with a node replaced.
#pragma once

#include <span>
#include <vector>

#include "factors/trace.hpp"
#include "graph/recorder.hpp"

namespace stanc::laws {

/// Inputs of the trace's data, ascending.
using Elements = std::span<const NodeId>;

struct Summand {
  double coefficient;
  Real term;
};

/// While it lives, arithmetic on this thread adds nodes to the trace.
class TermAlgebra {
 public:
  explicit TermAlgebra(factors::Trace& trace) : trace_(trace), recorder_(*trace.recording.graph) {}

  const factors::Trace& trace() const { return trace_; }
  bool holds(Real x, Op op) const { return trace_.graph().holds(x, op); }
  /// A copy, since the graph grows.
  std::vector<Real> operands(Real x) const;
  /// Null unless `x` is a row of a built-in's function.
  const factors::DensityRow* builtin_row(Real x) const;

  bool reads(Real x, Elements elements);
  bool reads_parameters(Real x);
  /// The nodes on the way from the elements to `x`, ascending. With `into_rows` false, a built-in's row
  /// counts as one node.
  std::vector<NodeId> readers(Real x, Elements elements, bool into_rows = true);

  /// `x` as a sum with constant coefficients. It looks through all markers but the rows of built-ins and of
  /// tails, and keeps a log_sum_exp whole.
  std::vector<Summand> summands(Real x);
  /// The terms, if `x` is the log of the sum of their exponentials; otherwise none.
  std::vector<Real> log_sum_exp_terms(Real x) const;
  /// `x` with `value` in the place of `node`. `readers` are those of its nodes that may change, ascending.
  /// Throws Undrawable if one is a block.
  Real replaced(Real x, std::span<const NodeId> readers, NodeId node, Real value);

 private:
  /// The lowest and the highest input of data that a node reads.
  struct Reach {
    NodeId first = UINT32_MAX, last = 0;
    bool has_parameters = false;
  };

  /// The differences in log(sum(exp(term - shift))); none for a node of another form.
  std::vector<Real> shifted_terms(Real logarithm) const;
  const Reach& reach(NodeId node);
  bool may_read(Real x, Elements elements);

  factors::Trace& trace_;
  Recorder recorder_;
  std::vector<Reach> reaches_;
};

Real sum_of(std::span<const Summand> summands);

}  // namespace stanc::laws
