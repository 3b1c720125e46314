// All that inference knows of a program with its data.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "graph/block.hpp"

namespace stanc {

class DataSet;
class Hierarchy;
namespace gaussian {
class JointEffects;
}

/// One thread's view of a log density on unconstrained coordinates.
class LogDensity {
 public:
  virtual ~LogDensity() = default;

  /// The log density with all its constants, or minus infinity for a rejected point. Throws EvaluationError
  /// if the run must stop. What the program prints is appended to `printed`, if that is not null.
  virtual double gradient(Doubles point, MutableDoubles gradient, std::string* printed) = 0;
  /// An estimate of one gradient's cost in nanoseconds, from counted operations and not from a clock.
  virtual double cost() const = 0;
};

/// One thread's means of turning a point into a row of output.
class OutputWriter {
 public:
  virtual ~OutputWriter() = default;

  /// Fills one value for each of the model's columns. Throws Rejection or EvaluationError, naming the
  /// statement that failed. After a Rejection the generated quantities are NaN, and the other values hold.
  virtual void write(Doubles point, MutableDoubles values, Effects effects) = 0;
};

/// Immutable, and shared between threads.
class Model {
 public:
  virtual ~Model() = default;

  /// The number of unconstrained coordinates.
  virtual std::size_t dimension() const = 0;
  /// Stan CSV names of the parameters, then the transformed parameters, then the generated quantities.
  virtual const std::vector<std::string>& columns() const = 0;
  virtual std::size_t parameter_column_count() const = 0;
  virtual std::size_t transformed_column_count() const = 0;

  virtual std::unique_ptr<LogDensity> log_density(bool jacobian) const = 0;
  virtual std::unique_ptr<OutputWriter> output_writer() const = 0;
  /// The priors that the sampler may non-centre, or null if there are none.
  virtual const Hierarchy* hierarchy() const { return nullptr; }
  /// Those that it may non-centre together, or null. The first call takes time in proportion to the nodes
  /// that the log density was recorded as.
  virtual const gaussian::JointEffects* joint_effects() const { return nullptr; }
  virtual std::size_t graph_size() const { return 0; }
  /// False if a gradient may take much longer at some points than at others, as with a solver.
  virtual bool has_fixed_cost() const { return true; }

  /// Why a point is rejected or its gradient is not finite, as "file:line:column: ...". It is slow.
  virtual std::string explain_rejection(Doubles point) const = 0;

  /// The names declared in the parameters block.
  virtual std::vector<std::string> parameter_names() const = 0;
  /// The name of the parameter that a coordinate belongs to.
  virtual std::string parameter_at(std::size_t coordinate) const = 0;
  /// Overwrites the coordinates of the parameters that `values` names and keeps the rest. Throws
  /// EvaluationError for a wrong size or a value outside its constraint.
  virtual void unconstrain(const DataSet& values, MutableDoubles point) const = 0;
  /// The same from every parameter's columns of a row of output, allowing for their rounding.
  virtual void unconstrain(Doubles parameter_columns, MutableDoubles point) const = 0;
};

}  // namespace stanc
