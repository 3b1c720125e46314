// A recording of the log density that keeps what sampling throws away: the observed data are inputs, and each
// row of a distribution's function is a node of its own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "eval/compile.hpp"
#include "graph/graph.hpp"
#include "types/checked_program.hpp"

namespace stanc::factors {

/// A variable of the data or transformed data whose elements are inputs of the graph.
struct DataInput {
  checked::Slot slot;
  /// Its constants.
  Value value;
  /// The node of its first element. The others follow in the order of Value::reals().
  NodeId first;
};

/// One call of a function such as normal_lpdf or foo_lccdf.
struct DensityCall {
  enum class Part : std::uint8_t {
    /// _lpdf or _lpmf.
    Density,
    /// _lcdf or _cdf.
    LowerTail,
    /// _lccdf.
    UpperTail,
    /// The mass within T[a, b]. The arguments begin with both bounds.
    MassBetween,
  };

  const checked::Expression* source;
  /// "normal", "bernoulli_logit_glm", or a user's "foo".
  std::string family;
  Part part;
  /// The user's function that gave each row, or null for a built-in.
  const checked::Function* function;
  /// The variate first.
  std::vector<Value> arguments;
  /// For each argument, whether each row has its own part of it.
  std::vector<bool> is_cut;
};

struct DensityRow {
  /// A position in Trace::calls.
  std::uint32_t call;
  std::uint32_t row;
  /// Stands for the row's value, which is its first operand.
  NodeId node;
};

/// One run of a statement or of a density's row. Scopes nest, and each made the nodes from `first` to just
/// before `end`.
struct TraceScope {
  enum class Kind : std::uint8_t { Statement, Pass, Loop, Density };
  static constexpr std::uint32_t kNone = UINT32_MAX;

  Kind kind;
  Site site;
  std::uint32_t parent;
  NodeId first, end;
  /// Nodes of data whose values chose its branch, an index or a size.
  std::vector<Real> steering = {};
  /// What the scalar that it assigns to held before, such as a running total.
  Real overwritten = 0.0;
};

/// One addition to the target.
struct Increment {
  /// Unique to it.
  NodeId node;
  bool is_jacobian;
};

/// What a condition on observed data does.
enum class DataBranches : std::uint8_t {
  /// The trace takes the arm that the data take, and holds for those data alone.
  Followed,
  /// Both arms are recorded. A size or the end of a loop is still followed.
  Recorded,
};

struct Trace {
  /// The inputs are the model's coordinates, and then the elements of `data`. The one output is the log
  /// density with the Jacobian.
  Recording recording;
  std::size_t dimension = 0;
  std::vector<DataInput> data = {};
  std::vector<DensityCall> calls = {};
  /// In the order of their nodes, as the next two are.
  std::vector<DensityRow> rows = {};
  std::vector<TraceScope> scopes = {};
  std::vector<Increment> increments = {};
  /// Blocks of direct code that read some of `data` as constants.
  std::vector<NodeId> blocks_with_data = {};
  /// The constrained parameters, in the order of their declarations.
  std::vector<Value> parameters = {};

  const Graph& graph() const { return *recording.graph; }
  /// The values of the inputs that follow the coordinates.
  std::vector<double> data_values() const;
  /// Null unless `x` is a row's node.
  const DensityRow* row_at(Real x) const;
  /// A row's own arguments, the variate first. Of a cut argument, that is an element, a row or a vector.
  std::vector<Value> arguments_of(const DensityRow& row) const;
  /// The innermost scope that made the node, or TraceScope::kNone.
  std::uint32_t scope_of(NodeId node) const;
  /// Whether any value of `data` has shaped the graph, which other data would then not share.
  bool is_steered() const;
  /// These three take an input of `data`. Indices count from 1, and a name is such as "y[3]".
  const DataInput& data_at(NodeId input) const;
  std::vector<int> indices_of(NodeId input) const;
  std::string name_of(const checked::Program& program, NodeId input) const;
};

/// Whether the node only stands for its first operand, as those of rows and increments do.
bool is_marker(const Graph& graph, NodeId node);

/// Unrolls the whole model. Throws EvaluationError if it is too large.
Trace trace_model(const CompiledModel& model, std::span<const checked::Slot> inputs, DataBranches branches);

}  // namespace stanc::factors
