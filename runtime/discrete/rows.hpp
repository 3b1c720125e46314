// A row of a table: the log weights of one int's values, at the present values of the others.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "discrete/row_sums.hpp"
#include "discrete/specialiser.hpp"

namespace stanc::discrete {

/// A part of a joint density.
struct Clause {
  enum class Kind : std::uint8_t {
    /// The log density has `weight` times the node.
    Term,
    /// The density is zero unless the node lies in `domain`.
    Condition,
    /// The program stops unless the node is 0.
    Error,
  };

  Kind kind;
  Real node;
  double weight = 1;
  Domain domain = Domain::Any;
};

struct Entry {
  /// The constant minus infinity for what is impossible at any point.
  Real log_weight = 0.0;
  std::optional<ErrorAtValue> error = {};

  bool is_impossible() const { return log_weight.is(-HUGE_VAL); }
};

struct Row {
  /// It belongs to every entry.
  Real shared = 0.0;
  std::vector<Entry> entries;
};

/// Whether a term that is NaN stands for a failed check, which is in another table.
enum class NanTerms : std::uint8_t { Kept, Impossible };

class RowMaker {
 public:
  RowMaker(const Graph& graph, const Ints& ints, Scopes& scopes)
      : graph_(graph),
        ints_(ints),
        scopes_(scopes),
        own_nodes_(graph.size()),
        specialiser_(graph, ints, scopes) {}

  void assign(Int which, int value) { specialiser_.assign(which, value, value); }
  /// The sum of the clauses and of `others`, which each have an entry for every value.
  Row make(Int which, std::span<const Clause> clauses, std::span<const std::vector<Entry>> others,
           NanTerms nan);
  /// The errors so far that depend on continuous inputs too, and so are not in any Entry.
  Reals open_errors() const { return open_errors_; }

 private:
  struct Draft {
    Int which;
    RowSums terms, violations;
    std::vector<Entry> entries;
  };

  /// Halves the run for those clauses that differ along it.
  void add_run(Draft& draft, std::span<const Clause> clauses, Run run);
  void add_clause(Draft& draft, const Clause& clause, Real value, Run run);
  void add_term(RowSums& sums, Real term, double weight, Run run, int depth);

  const Graph& graph_;
  const Ints& ints_;
  Scopes& scopes_;
  std::size_t own_nodes_;
  Specialiser specialiser_;
  std::vector<Real> open_errors_;
};

}  // namespace stanc::discrete
