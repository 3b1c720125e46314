// Variable elimination, recorded as nodes of the joint density's own graph.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "discrete/order.hpp"
#include "discrete/rows.hpp"
#include "discrete/summands.hpp"
#include "graph/recorder.hpp"

namespace stanc::discrete {

/// The conditional distribution of one int, given those that are summed out after it.
struct Table {
  Step step;
  /// Up to a constant in each row. The summed int runs fastest, and before it the last that is given.
  std::vector<Real> log_weights;
};

/// While it lives, arithmetic records into the graph. It keeps references.
class Eliminator {
 public:
  Eliminator(Graph& graph, const Ints& ints);

  Scopes& scopes() { return scopes_; }

  // These three append clauses. They must all come before the first sum_out().
  void add_terms(std::span<const Summand> sums, std::vector<Clause>& clauses);
  /// Only if the node reads ints, and may lie outside the domain.
  void add_check(Real node, Domain domain, std::vector<Clause>& clauses);
  /// For a block that reads ints: that it accepts its inputs, or the errors that it looks for. One that only
  /// prints gives none.
  void add_block(NodeId block, std::vector<Clause>& clauses);

  /// The log of the sum, over the ints of `summed` and those that the clauses read. `tables`, unless null,
  /// receives one for each of them, in order. Throws TooManyValues and ErrorAtValue.
  Real sum_out(std::span<const Clause> clauses, const Scope& summed, std::vector<Table>* tables = nullptr);
  /// After that, a block that stops the run at errors which depend on continuous inputs, if there are any.
  std::optional<Real> record_open_errors();

 private:
  class Pass;

  Graph& graph_;
  const Ints& ints_;
  Recorder recorder_;
  Scopes scopes_;
  Intervals intervals_;
  Splitter splitter_;
  std::optional<RowMaker> rows_;
  const Block* error_block_ = nullptr;
};

}  // namespace stanc::discrete
