// Turns a checked program and its data into a model.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "discrete/order.hpp"
#include "graph/recording.hpp"
#include "inference/model.hpp"
#include "tape/tape.hpp"

namespace stanc {

namespace checked {
struct Program;
}
namespace eval {
class BoundProgram;
class Observer;
}  // namespace eval

/// Which statements are recorded operation by operation. The others run as direct code.
enum class Unrolling : std::uint8_t { WhereItPays, Never };

struct CompileOptions {
  /// Transformed data draws its random numbers from this alone.
  std::uint64_t seed = 0;
  /// Receives what transformed data prints, in whole lines, as it is printed. May be empty.
  std::function<void(std::string_view)> print = {};
  /// Its `native_code` holds for direct code too.
  TapeOptions tape = {};
  Unrolling unrolling = Unrolling::WhereItPays;
  /// Sees the calls of transformed data, and may answer them. May be null.
  eval::Observer* observer = nullptr;
};

/// The computations that a model records. The inputs of each are the unconstrained coordinates.
enum class Computation : std::uint8_t {
  LogDensity,
  LogDensityWithoutJacobian,
  /// One output for each of the model's columns.
  Outputs,
  /// The leading columns, for which the later blocks do not run.
  OutputsBeforeGenerated,
  OutputsBeforeTransformed,
};

/// One thread's means of drawing what a model's coordinates leave open: its int parameters, and missing
/// outcomes.
class Completer {
 public:
  virtual ~Completer() = default;
  /// A point of the joint model, valid until the next call. Throws Rejection if no values are possible.
  virtual Doubles complete(Doubles coordinates, Rng& rng) = 0;
};

/// A model that can also show how it was compiled. Each tape is compiled when it is first needed, so
/// log_density() and output_writer() throw EvaluationError for a mistake that every point would meet, such as
/// a constant index out of range.
class CompiledModel : public Model {
 public:
  /// Its `sites` give the source of each Site of a recording.
  virtual const checked::Program& program() const = 0;
  virtual const eval::BoundProgram& bound() const = 0;
  /// The model whose points hold the int parameters and missing outcomes too, and which cannot be sampled.
  /// This one's writers also take such points.
  virtual const CompiledModel& joint() const { return *this; }
  /// Null if there are none of those.
  virtual std::unique_ptr<Completer> completer() const { return nullptr; }
  /// How the ints are summed out.
  virtual std::vector<discrete::Step> int_order() const { return {}; }
  /// The same coordinates and columns under another log density, with and without the Jacobian. Its inputs
  /// are those of bound().
  virtual std::unique_ptr<CompiledModel> with_density(Recording with_jacobian, Recording without) const = 0;
  /// Restricts the columns to these variables or elements, and spares the work that only the others need. An
  /// empty list keeps all. Call it once, before any output is written. Throws as select_columns() does.
  virtual void save_only(std::span<const std::string> variables) = 0;
  /// Records afresh. `regions`, if not null, receives the statement at which each run of direct code begins.
  virtual Recording record(Computation computation, std::vector<Site>* regions = nullptr) const = 0;

  /// Like output_writer(), for any of the computations of outputs.
  virtual std::unique_ptr<OutputWriter> writer_of(Computation outputs) const = 0;
  /// Such as "theta.2", one for each unconstrained coordinate.
  virtual std::vector<std::string> coordinate_names() const = 0;
  /// Like unconstrain(), for columns with a relative error of up to `rounding`. A value that this may have
  /// put on or past the edge of its constraint is moved just inside. Returns whether any was.
  virtual bool unconstrain_draw(Doubles parameter_columns, double rounding, MutableDoubles point) const = 0;
  /// Throws the Rejection that the point meets, if any; a density of zero is none. It is slow.
  virtual void throw_if_rejected(Doubles point, bool jacobian) const = 0;
};

/// Reads and checks the data, runs transformed data and sizes the other blocks' variables. Throws
/// EvaluationError("file:line:column: ..."). The model does not refer to `data` afterwards.
std::unique_ptr<CompiledModel> compile(std::shared_ptr<const checked::Program> program, const DataSet& data,
                                       const CompileOptions& options = {});

/// The first step of that, which gives the joint model.
std::unique_ptr<CompiledModel> compile_joint(std::shared_ptr<const checked::Program> program,
                                             const DataSet& data, const CompileOptions& options = {});

/// Reads and checks the data block alone, and throws as compile() does.
void validate_data(const checked::Program& program, const DataSet& data);

}  // namespace stanc
