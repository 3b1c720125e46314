// A model runs on tapes. They only say that a point failed, so a failed point is run again on constants.
#include "eval/compile.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "eval/bound_program.hpp"
#include "eval/constraints.hpp"
#include "eval/diagnosis.hpp"
#include "eval/lazy.hpp"
#include "eval/rounded_draw.hpp"
#include "eval/sizes.hpp"
#include "eval/tape_density.hpp"
#include "graph/subgraph.hpp"
#include "io/draws.hpp"

namespace stanc {
namespace {

using checked::Origin;
using eval::BoundProgram;
using eval::Lazy;
using eval::TapeDensity;

std::vector<Real> constants(Doubles point) { return {point.begin(), point.end()}; }

class TapeOutputWriter : public OutputWriter {
 public:
  /// Without a tape, every draw is interpreted.
  TapeOutputWriter(const BoundProgram& program, Computation outputs, const std::optional<Tape>& tape)
      : program_(program), outputs_(outputs) {
    if (tape) workspace_.emplace(*tape);
  }

  void write(Doubles point, MutableDoubles values, Effects effects) override {
    if (workspace_ && try_tape(point, values, effects)) return;
    const ImmediateScope scope(effects);
    const auto interpret = [&](Computation outputs) {
      std::ranges::copy(as_doubles(program_.columns(constants(point), outputs, {})), values.begin());
    };
    std::ranges::fill(values, std::numeric_limits<double>::quiet_NaN());
    try {
      interpret(outputs_);
    } catch (const Rejection&) {
      const ImmediateScope silent({});
      if (outputs_ == Computation::Outputs) interpret(Computation::OutputsBeforeGenerated);
      throw;
    }
  }

 private:
  /// A failure leaves the effects as they were.
  bool try_tape(Doubles point, MutableDoubles values, Effects effects) {
    const Rng rng = effects.rng ? *effects.rng : Rng();
    const std::size_t printed = effects.printed ? effects.printed->size() : 0;
    try {
      if (workspace_->forward(point, values, effects)) return true;
    } catch (const EvaluationError&) {
      // Interpreting meets the error again, and can say where.
    }
    if (effects.rng) *effects.rng = rng;
    if (effects.printed) effects.printed->resize(printed);
    return false;
  }

  const BoundProgram& program_;
  Computation outputs_;
  std::optional<Workspace> workspace_;
};

class TapeModel : public CompiledModel {
 public:
  TapeModel(std::shared_ptr<const checked::Program> program, const DataSet& data,
            const CompileOptions& options)
      : bound_(std::move(program), data, options), tape_options_(options.tape) {}

  TapeModel(BoundProgram bound, const TapeOptions& options, Recording with_jacobian, Recording without)
      : bound_(std::move(bound)),
        tape_options_(options),
        given_densities_{std::move(without), std::move(with_jacobian)} {}

  const BoundProgram& bound() const override { return bound_; }
  std::unique_ptr<CompiledModel> with_density(Recording with_jacobian, Recording without) const override {
    return std::make_unique<TapeModel>(bound_, tape_options_, std::move(with_jacobian), std::move(without));
  }

  const checked::Program& program() const override { return bound_.program(); }
  std::size_t dimension() const override { return bound_.dimension(); }
  std::size_t parameter_column_count() const override {
    return bound_.column_count(Computation::OutputsBeforeTransformed);
  }
  std::size_t transformed_column_count() const override {
    return bound_.column_count(Computation::OutputsBeforeGenerated) - parameter_column_count();
  }

  const std::vector<std::string>& columns() const override {
    return columns_.get([&] {
      std::vector<std::string> names = all_columns();
      if (!bound_.saved()) return names;
      std::vector<std::string> kept;
      for (const std::size_t column : *bound_.saved()) kept.push_back(std::move(names[column]));
      return kept;
    });
  }

  void save_only(std::span<const std::string> variables) override {
    if (variables.empty()) return;
    std::vector<std::size_t> columns = select_columns(all_columns(), variables);
    std::ranges::sort(columns);
    bound_.save_only(std::move(columns));
    columns_.reset();
  }

  std::vector<std::string> parameter_names() const override {
    std::vector<std::string> names;
    for (const auto& output : bound_.outputs()) {
      if (output.variable->origin == Origin::Parameters) names.push_back(output.variable->name);
    }
    return names;
  }

  Recording record(Computation computation, std::vector<Site>* regions) const override {
    return bound_.record(computation, {.regions = regions});
  }

  std::unique_ptr<LogDensity> log_density(bool jacobian) const override {
    return density(jacobian).for_thread(
        jacobian, [this, jacobian](Doubles point) { throw_if_rejected(point, jacobian); });
  }

  const Hierarchy* hierarchy() const override { return density(true).hierarchy(); }
  const gaussian::JointEffects* joint_effects() const override {
    return density(true).joint_effects(
        [this] { return given_copy_ ? std::move(*given_copy_) : record(Computation::LogDensity, nullptr); });
  }
  std::size_t graph_size() const override { return density(true).graph_size(); }
  bool has_fixed_cost() const override { return density(true).has_fixed_cost(); }

  std::string parameter_at(std::size_t coordinate) const override { return bound_.parameter_at(coordinate); }

  std::unique_ptr<OutputWriter> output_writer() const override { return writer_of(Computation::Outputs); }

  std::unique_ptr<OutputWriter> writer_of(Computation outputs) const override {
    return std::make_unique<TapeOutputWriter>(bound_, outputs, outputs_tape(outputs));
  }

  std::vector<std::string> coordinate_names() const override {
    std::vector<std::string> names;
    for (const auto& output : bound_.outputs()) {
      if (output.variable->origin != Origin::Parameters) break;
      if (output.first_latent) continue;
      output.imputation != nullptr
          ? output.append_column_names(names)
          : eval::append_coordinate_names(output.variable->name, output.declaration->type, output.sizes,
                                          names);
    }
    return names;
  }

  void throw_if_rejected(Doubles point, bool jacobian) const override {
    const ImmediateScope scope({});
    bound_.log_density(constants(point), {.jacobian = jacobian});
  }

  std::string explain_rejection(Doubles point) const override { return eval::diagnose(bound_, point); }

  void unconstrain(const DataSet& values, MutableDoubles point) const override {
    bound_.unconstrain(
        [&](const BoundProgram::Output& parameter, eval::Frame&) -> std::optional<Value> {
          if (parameter.imputation != nullptr || !values.contains(parameter.variable->name))
            return std::nullopt;
          return values.read(parameter.variable->name, parameter.sizes);
        },
        0, point);
  }

  void unconstrain(Doubles parameter_columns, MutableDoubles point) const override {
    constexpr double kSixDigits = 5e-6;
    bound_.unconstrain([&](const BoundProgram::Output& parameter,
                           eval::Frame&) { return eval::from_columns(parameter.sizes, parameter_columns); },
                       kSixDigits, point);
  }

  bool unconstrain_draw(Doubles parameter_columns, double rounding, MutableDoubles point) const override {
    return eval::unconstrain_draw(bound_, parameter_columns, rounding, point);
  }

 private:
  const std::optional<Tape>& outputs_tape(Computation outputs) const {
    return outputs_.at(static_cast<int>(outputs) - static_cast<int>(Computation::Outputs)).get([&] {
      return compile_outputs(outputs);
    });
  }

  const TapeDensity& density(bool jacobian) const {
    return (jacobian ? log_density_ : without_jacobian_).get([&] {
      std::optional<Recording>& given = given_densities_.at(jacobian ? 1 : 0);
      if (given && jacobian) given_copy_ = needed_part(*given);
      const Computation computation =
          jacobian ? Computation::LogDensity : Computation::LogDensityWithoutJacobian;
      return TapeDensity(
          given ? std::move(*given) : bound_.record(computation, {.ranks = eval::team_of(tape_options_)}),
          tape_options_);
    });
  }

  std::vector<std::string> all_columns() const {
    std::vector<std::string> names;
    for (const auto& output : bound_.outputs()) output.append_column_names(names);
    return names;
  }

  std::optional<Tape> compile_outputs(Computation outputs) const {
    try {
      return Tape(bound_.record(outputs, {}), TapeMode::Values, tape_options_);
    } catch (const Rejection&) {
      return std::nullopt;
    }
  }

  BoundProgram bound_;
  TapeOptions tape_options_;
  /// In place of the program's own, without and with the Jacobian. density() takes each once.
  mutable std::array<std::optional<Recording>, 2> given_densities_;
  /// Of the one with the Jacobian, since compiling it leaves nothing for joint_effects().
  mutable std::optional<Recording> given_copy_;
  Lazy<std::vector<std::string>> columns_;
  Lazy<TapeDensity> log_density_, without_jacobian_;
  std::array<Lazy<std::optional<Tape>>, 3> outputs_;
};

}  // namespace

std::unique_ptr<CompiledModel> compile_joint(std::shared_ptr<const checked::Program> program,
                                             const DataSet& data, const CompileOptions& options) {
  return std::make_unique<TapeModel>(std::move(program), data, options);
}

void validate_data(const checked::Program& program, const DataSet& data) {
  const ImmediateScope scope({});
  eval::Frame frame(program, nullptr);
  eval::read_data(program, data, frame);
}

}  // namespace stanc
