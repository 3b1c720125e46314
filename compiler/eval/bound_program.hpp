// A program with its data: the blocks in their order, and the constraints of their variables.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "discrete/ints.hpp"
#include "eval/compile.hpp"
#include "eval/interpreter.hpp"
#include "transforms/transforms.hpp"

namespace stanc::eval {

/// Reads and checks the data block's variables. `before_each`, unless empty, may add the variable to `data`.
void read_data(const checked::Program& program, const DataSet& data, Frame& frame,
               const std::function<void(Interpreter&, const checked::Declaration&)>& before_each = {});
/// The chains draw from the streams that count up from 0.
inline Rng transformed_data_rng(std::uint64_t seed) { return Rng(seed, 0xDA7A'0000'0000'0000); }

class DirectBlocks;

/// Immutable. Its computations record, or under an ImmediateScope they compute. Their points have the
/// unconstrained coordinates, then the int parameters, and then any imputed cells that are drawn.
class BoundProgram {
 public:
  /// A variable that has columns in the output.
  struct Output {
    const checked::Statement* statement;
    const checked::Declaration* declaration;
    const checked::Variable* variable;
    DataType sizes;
    /// How many unconstrained coordinates it has; none unless it is a parameter.
    std::size_t coordinates;
    /// Where its elements begin in a point, if they stand there as they are.
    std::optional<std::size_t> first_latent = {};
    /// Null unless it holds imputed cells.
    const checked::Imputation* imputation = nullptr;

    void append_column_names(std::vector<std::string>& names) const;
  };
  /// The constrained value that a parameter should take, if any. `earlier` holds the parameters before it.
  using Assigner = std::function<std::optional<Value>(const Output& parameter, Frame& earlier)>;

  BoundProgram(std::shared_ptr<const checked::Program> program, const DataSet& data,
               const CompileOptions& options);

  const checked::Program& program() const { return *program_; }
  /// The data and transformed data that later blocks read. The others are left empty.
  const Frame& constants() const { return constants_; }
  std::size_t dimension() const { return dimension_; }
  const discrete::Ints& ints() const { return ints_; }
  std::size_t coordinate_count() const { return ints_.first; }
  /// In the order of their columns.
  const std::vector<Output>& outputs() const { return outputs_; }
  std::size_t column_count(Computation outputs) const;
  /// These two take a position in a point. The second is such as "z[3]", and only for what is no coordinate.
  const std::string& parameter_at(std::size_t position) const;
  std::string latent_at(std::size_t position) const;

  /// `direct`, if not null, runs the blocks' statements in the interpreter's place.
  Real log_density(Reals point, Settings settings, DirectBlocks* direct = nullptr) const;
  std::vector<Real> columns(Reals point, Computation outputs, Settings settings,
                            DirectBlocks* direct = nullptr) const;
  /// Either of those.
  std::vector<Real> compute(Computation computation, Reals point, const Settings& settings,
                            DirectBlocks* direct = nullptr) const;
  /// Restricts columns() to these ascending positions.
  void save_only(std::vector<std::size_t> columns) { saved_ = std::move(columns); }
  const std::optional<std::vector<std::size_t>>& saved() const { return saved_; }
  /// A log density that rejects every point is recorded as minus infinity.
  Recording record(Computation computation, const Settings& settings) const;
  /// On constants only. `rounding` is as in transforms.hpp.
  void unconstrain(const Assigner& assigner, double rounding, MutableDoubles point) const;

 private:
  /// A data matrix is often read only to make a centred copy.
  void free_unread_constants();
  void size_outputs();
  void place_latents();
  const Output& output_at(std::size_t position) const;
  /// See Plan.
  std::size_t allowance_for(Computation computation) const;
  /// Nothing if the plan has changed.
  std::optional<Recording> record_once(Computation computation, const Settings& settings) const;
  Recording record_as_direct_code(Computation computation, const Settings& settings) const;
  Frame start_frame() const;
  void set_parameters(Interpreter& interpreter, Frame& frame, Reals point, bool jacobian) const;

  std::shared_ptr<const checked::Program> program_;
  bool compiles_;
  Unrolling unrolling_;
  Frame constants_;
  std::vector<Output> outputs_;
  std::size_t dimension_ = 0;
  discrete::Ints ints_;
  std::optional<std::vector<std::size_t>> saved_;
};

}  // namespace stanc::eval
