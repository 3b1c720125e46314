// Draws a model's outcomes as variables of its data, which may lack them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "workflow/laws/variate_map.hpp"
#include "workflow/replicates.hpp"
#include "workflow/summaries.hpp"

namespace stanc {

struct SimulatorOptions {
  /// As in FactorOptions.
  std::vector<std::string> observed = {};
  /// That of transformed data.
  std::uint64_t seed = 0;
  /// By default the observed past, unless outcomes are missing.
  std::optional<Past> past = {};
  /// If set, the data that were fitted, whose summaries are kept.
  const DataSet* fitted = nullptr;
};

/// Immutable, and shared between threads.
class Simulator {
 public:
  /// Throws Underivable if the draws would depend on an outcome that is missing, or that they should replace,
  /// and whatever compile(), find_summaries() and a Replicator throw.
  Simulator(std::shared_ptr<const checked::Program> program, DataSet data, const SimulatorOptions& options);

  /// With placeholders for the missing outcomes.
  const CompiledModel& model() const { return *model_; }
  const Replicator& replicator() const { return *replicator_; }
  /// What the user should know about the draws, a sentence each.
  std::vector<std::string> notes() const;

  /// The Stan CSV names of the observed variables, and of the data that those were transformed from.
  std::vector<std::string> columns() const;
  /// Their values, given one for each of the replicator's elements. What is not drawn is as in the data, or
  /// NaN if it is missing there.
  std::vector<double> column_values(Doubles replicates) const;

  /// Throws Underivable unless the draws can stand in for the observations, as if they had been observed.
  void require_whole_observations() const;
  /// The same, and unless the model takes nothing else from the given outcomes.
  void require_fixed_prior() const;
  /// Why data_set() cannot be called, if so.
  const std::optional<std::string>& obstacle_to_data_sets() const { return obstacle_; }
  /// The data with these outcomes. It does not check their declared bounds.
  DataSet data_set(Doubles replicates) const;
  /// Compiles the program for other data.
  std::unique_ptr<CompiledModel> model_of(const DataSet& data) const;

 private:
  /// A variable that gets draws.
  struct Outcome {
    /// How a replicate gives one of its elements.
    struct Part {
      std::size_t index, replicate;
      laws::VariateMap map = {};
    };
    Value given;
    std::vector<Part> parts = {};
  };

  void find_outcomes(DataFlow& flow);
  /// False if the variable's elements are not invertible functions of different elements of the data.
  bool add_source(DataFlow& flow, checked::Slot transformed);
  void find_dependents(const DataFlow& flow);
  void check_placeholders() const;
  std::vector<std::string_view> parameters_by_row() const;
  Value drawn_value(const Outcome& outcome, Doubles replicates) const;
  [[noreturn]] void refuse(checked::Slot variable, std::string_view message) const;
  const std::string& name_of(checked::Slot slot) const { return program_->globals[slot].name; }

  std::shared_ptr<const checked::Program> program_;
  DataSet data_;
  std::uint64_t seed_;
  Slots placeholders_;
  Past past_;
  bool has_new_data_;
  Summaries summaries_;
  std::unique_ptr<CompiledModel> model_;
  std::optional<Replicator> replicator_;
  std::map<checked::Slot, Outcome> outcomes_;
  /// The observed variables, and the data that they are computed from.
  Slots observed_, sources_;
  /// The variables through which the model reads the given outcomes, whatever is drawn.
  Slots dependents_;
  std::optional<std::string> obstacle_;
};

}  // namespace stanc
