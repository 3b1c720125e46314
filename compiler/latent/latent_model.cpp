// compile(), and the model that it gives for a program with int parameters or missing outcomes. The sampler
// sees the joint density with those summed out, and each row of output draws them again.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "data/tables.hpp"
#include "discrete/summed_density.hpp"
#include "eval/bound_program.hpp"
#include "eval/lazy.hpp"
#include "eval/tape_density.hpp"
#include "factors/int_errors.hpp"
#include "factors/weighted.hpp"
#include "latent/missing_outcomes.hpp"

namespace stanc {
namespace {

using discrete::IntSampler;
using discrete::SummedDensity;
using eval::Lazy;
using eval::TapeDensity;
using latent::MissingOutcomes;

constexpr std::string_view kNoValues = "no values of the int parameters are possible at this point";

/// What does not depend on the density.
struct Parts {
  /// Here the missing outcomes are placeholders.
  std::unique_ptr<CompiledModel> joint;
  /// Null if there are none.
  std::unique_ptr<CompiledModel> twin;
  TapeOptions options;
  Lazy<MissingOutcomes> missing = {};

  CompiledModel& outputs() const { return twin ? *twin : *joint; }
};

class LatentCompleter final : public Completer {
 public:
  LatentCompleter(const Parts& parts, const IntSampler& sampler)
      : ints_(parts.joint->bound().ints()), sampler_(sampler), point_(parts.outputs().dimension()) {
    if (parts.twin)
      missing_.emplace(parts.missing.get([&] { return MissingOutcomes(*parts.joint, *parts.twin); }));
  }

  Doubles complete(Doubles coordinates, Rng& rng) override {
    if (!draw_ints(coordinates, rng)) throw Rejection(std::string(kNoValues));
    if (missing_) missing_->draw(point_, rng);
    return point_;
  }

  bool draw_ints(Doubles coordinates, Rng& rng) {
    std::ranges::copy(coordinates, point_.begin());
    return sampler_.draw(coordinates, rng, MutableDoubles(point_).subspan(ints_.first, ints_.bounds.size()));
  }
  Doubles point() const { return point_; }

 private:
  const discrete::Ints& ints_;
  IntSampler sampler_;
  std::optional<MissingOutcomes::Drawer> missing_;
  std::vector<double> point_;
};

class LatentWriter final : public OutputWriter {
 public:
  LatentWriter(const CompiledModel& model, Computation outputs)
      : model_(model), completer_(model.completer()), writer_(model.joint().writer_of(outputs)) {}

  void write(Doubles point, MutableDoubles values, Effects effects) override {
    if (point.size() == model_.dimension()) {
      std::ranges::fill(values, NAN);
      point = completer_->complete(point, effects.rng != nullptr ? *effects.rng : own_rng_);
    }
    writer_->write(point, values, effects);
  }

 private:
  const CompiledModel& model_;
  std::unique_ptr<Completer> completer_;
  std::unique_ptr<OutputWriter> writer_;
  Rng own_rng_;
};

class LatentModel final : public CompiledModel {
 public:
  /// Without and with the Jacobian.
  using GivenDensities = std::array<std::optional<Recording>, 2>;

  explicit LatentModel(std::shared_ptr<const Parts> parts, GivenDensities given = {})
      : parts_(std::move(parts)), given_(std::move(given)) {}

  const checked::Program& program() const override { return parts_->joint->program(); }
  const eval::BoundProgram& bound() const override { return parts_->joint->bound(); }
  const CompiledModel& joint() const override { return parts_->outputs(); }
  std::size_t dimension() const override { return bound().coordinate_count(); }

  const std::vector<std::string>& columns() const override { return joint().columns(); }
  std::size_t parameter_column_count() const override { return joint().parameter_column_count(); }
  std::size_t transformed_column_count() const override { return joint().transformed_column_count(); }
  std::vector<std::string> parameter_names() const override { return joint().parameter_names(); }
  std::string parameter_at(std::size_t coordinate) const override { return joint().parameter_at(coordinate); }
  std::vector<std::string> coordinate_names() const override { return joint().coordinate_names(); }
  void save_only(std::span<const std::string> variables) override { parts_->outputs().save_only(variables); }

  std::unique_ptr<CompiledModel> with_density(Recording with_jacobian, Recording without) const override {
    return std::make_unique<LatentModel>(parts_,
                                         GivenDensities{std::move(without), std::move(with_jacobian)});
  }
  Recording record(Computation computation, std::vector<Site>* regions) const override {
    if (computation >= Computation::Outputs) return joint().record(computation, regions);
    return summed(computation == Computation::LogDensity).log_density();
  }
  std::vector<discrete::Step> int_order() const override { return summed(true).order(); }

  std::unique_ptr<LogDensity> log_density(bool jacobian) const override {
    return density(jacobian).for_thread(jacobian, {});
  }
  const Hierarchy* hierarchy() const override { return density(true).hierarchy(); }
  const gaussian::JointEffects* joint_effects() const override {
    return density(true).joint_effects([this] { return summed(true).log_density(); });
  }
  std::size_t graph_size() const override { return density(true).graph_size(); }
  bool has_fixed_cost() const override { return density(true).has_fixed_cost(); }

  std::unique_ptr<Completer> completer() const override {
    return std::make_unique<LatentCompleter>(*parts_, sampler());
  }
  std::unique_ptr<OutputWriter> output_writer() const override { return writer_of(Computation::Outputs); }
  std::unique_ptr<OutputWriter> writer_of(Computation outputs) const override {
    return std::make_unique<LatentWriter>(*this, outputs);
  }

  std::string explain_rejection(Doubles point) const override {
    LatentCompleter completer(*parts_, sampler());
    Rng rng;
    const bool is_possible = completer.draw_ints(point, rng);
    const std::string reason = parts_->joint->explain_rejection(completer.point().first(bound().dimension()));
    return is_possible || bound().ints().bounds.empty()
               ? reason
               : std::string(kNoValues) + ". At one of them:\n" + reason;
  }
  void throw_if_rejected(Doubles point, bool jacobian) const override {
    std::vector<double> gradient(point.size());
    if (log_density(jacobian)->gradient(point, gradient, nullptr) == -HUGE_VAL)
      throw Rejection(explain_rejection(point));
  }

  void unconstrain(const DataSet& values, MutableDoubles point) const override {
    through_joint(point, [&](MutableDoubles whole) { joint().unconstrain(values, whole); });
  }
  void unconstrain(Doubles parameter_columns, MutableDoubles point) const override {
    through_joint(point, [&](MutableDoubles whole) { joint().unconstrain(parameter_columns, whole); });
  }
  bool unconstrain_draw(Doubles parameter_columns, double rounding, MutableDoubles point) const override {
    bool was_moved = false;
    through_joint(point, [&](MutableDoubles whole) {
      was_moved = joint().unconstrain_draw(parameter_columns, rounding, whole);
    });
    return was_moved;
  }

 private:
  void through_joint(MutableDoubles point, const std::function<void(MutableDoubles)>& change) const {
    std::vector<double> whole(point.begin(), point.end());
    for (const discrete::IntBounds& bounds : bound().ints().bounds) whole.push_back(bounds.lowest);
    whole.resize(joint().dimension());
    change(whole);
    std::copy_n(whole.begin(), point.size(), point.begin());
  }

  Recording record_joint(bool jacobian) const try {
    if (std::optional<Recording>& given = given_.at(jacobian ? 1 : 0)) return std::move(*given);
    if (!parts_->twin)
      return factors::whole_density(factors::trace_model(*this, {}, factors::DataBranches::Followed),
                                    jacobian);
    factors::FactorOptions options{.branches = factors::DataBranches::Recorded, .needs_observations = false};
    for (const checked::Imputation& imputation : program().imputations) {
      if (imputation.is_drawn) options.observed.push_back(program().globals[imputation.data].name);
    }
    const factors::Factors factors = factors::find_factors(*this, options);
    return factors::weighted_density(factors, {std::vector(factors.observations.size(), 1.0)}, jacobian);
  } catch (const Rejection&) {
    return stanc::record(bound().dimension(), [](Reals) { return std::vector<Real>{-HUGE_VAL}; });
  }

  const SummedDensity& summed(bool jacobian) const {
    return *summed_.at(jacobian ? 1 : 0).get([&] {
      return factors::naming_ints(
          bound(), [&] { return std::make_unique<SummedDensity>(record_joint(jacobian), bound().ints()); });
    });
  }
  const TapeDensity& density(bool jacobian) const {
    return densities_.at(jacobian ? 1 : 0).get([&] {
      return TapeDensity(summed(jacobian).log_density(), parts_->options);
    });
  }
  const IntSampler& sampler() const {
    return sampler_.get(
        [&] { return IntSampler(summed(true), {.native_code = parts_->options.native_code}); });
  }

  std::shared_ptr<const Parts> parts_;
  /// In place of the program's own. Each is taken once.
  mutable GivenDensities given_;
  std::array<Lazy<std::unique_ptr<SummedDensity>>, 2> summed_;
  std::array<Lazy<TapeDensity>, 2> densities_;
  Lazy<IntSampler> sampler_;
};

}  // namespace

std::unique_ptr<CompiledModel> compile(std::shared_ptr<const checked::Program> program, const DataSet& given,
                                       const CompileOptions& options) {
  const DataSet data = match_tables(*program, given).data;
  std::unique_ptr<CompiledModel> twin;
  if (program->with_drawn_cells)
    twin = compile_joint(program->with_drawn_cells, data, {.seed = options.seed, .tape = options.tape});
  std::unique_ptr<CompiledModel> joint = compile_joint(std::move(program), data, options);
  if (!twin && joint->bound().ints().bounds.empty()) return joint;
  return std::make_unique<LatentModel>(
      std::make_shared<Parts>(std::move(joint), std::move(twin), options.tape));
}

}  // namespace stanc
