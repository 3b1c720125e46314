// A model from a formula on Real, and ways to sample it in memory.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "inference/hierarchy.hpp"
#include "inference/initialisation.hpp"
#include "inference/markov_chain.hpp"
#include "tape/tape.hpp"

namespace stanc {

/// Its columns are its coordinates.
class FormulaModel final : public Model {
 public:
  FormulaModel(std::size_t dimension, const std::function<Real(Reals)>& log_density)
      : FormulaModel(dimension, record(dimension, [&](Reals x) { return std::vector{log_density(x)}; })) {}

  std::size_t dimension() const override { return columns_.size(); }
  const std::vector<std::string>& columns() const override { return columns_; }
  std::size_t parameter_column_count() const override { return dimension(); }
  std::size_t transformed_column_count() const override { return 0; }
  std::unique_ptr<LogDensity> log_density(bool) const override { return std::make_unique<Density>(tape_); }
  std::unique_ptr<OutputWriter> output_writer() const override { return std::make_unique<Writer>(); }
  const Hierarchy* hierarchy() const override { return hierarchy_.members().empty() ? nullptr : &hierarchy_; }
  std::string explain_rejection(Doubles) const override { return "the formula's reason"; }
  std::vector<std::string> parameter_names() const override { return {"x"}; }
  std::string parameter_at(std::size_t) const override { return "x"; }
  void unconstrain(const DataSet&, MutableDoubles) const override {
    throw std::logic_error("takes no named values");
  }
  void unconstrain(Doubles columns, MutableDoubles point) const override {
    std::ranges::copy(columns, point.begin());
  }

 private:
  struct Density final : LogDensity {
    explicit Density(const Tape& tape) : workspace(tape), nanoseconds(tape.cost()) {}
    double gradient(Doubles point, MutableDoubles gradient, std::string*) override {
      return workspace.gradient(point, gradient);
    }
    double cost() const override { return nanoseconds; }

    Workspace workspace;
    double nanoseconds;
  };

  struct Writer final : OutputWriter {
    void write(Doubles point, MutableDoubles values, Effects) override {
      std::ranges::copy(point, values.begin());
    }
  };

  FormulaModel(std::size_t dimension, Recording recording)
      : hierarchy_(recording), tape_(std::move(recording), TapeMode::LogDensity) {
    while (columns_.size() < dimension) columns_.push_back("x." + std::to_string(columns_.size() + 1));
  }

  std::vector<std::string> columns_;
  Hierarchy hierarchy_;
  Tape tape_;
};

/// The normal log density without its constant, noted as a prior.
inline Real normal_term(Real x, Real location, Real scale) {
  note_location_scale(x, location, scale);
  return -0.5 * square((x - location) / scale) - log(scale);
}

/// One chain's draws.
struct Sample {
  std::vector<std::vector<double>> draws;
  std::vector<double> log_densities;
  int divergences = 0;
  double leapfrogs_per_draw = 0;
  ChainState state;

  double mean(const std::function<double(Doubles)>& statistic) const {
    double total = 0;
    for (const std::vector<double>& draw : draws) total += statistic(draw);
    return total / static_cast<double>(draws.size());
  }
  double share_below(std::size_t coordinate, double value) const {
    return mean([&](Doubles x) { return x[coordinate] < value; });
  }
};

inline Sample draws_of(MarkovChain& chain, int count) {
  Sample result;
  for (int i = 0; i < count; ++i) {
    const Transition transition = chain.advance();
    const Target::Image draw = chain.draw();
    result.draws.emplace_back(draw.position.begin(), draw.position.end());
    result.log_densities.push_back(draw.log_density);
    result.divergences += transition.divergent;
    result.leapfrogs_per_draw += 1.0 * transition.leapfrogs / count;
  }
  result.state = chain.state();
  return result;
}

inline Sample sample(const Model& model, const SamplerSettings& settings, std::uint64_t seed = 1) {
  Rng rng(seed);
  const std::vector<double> start = find_start(model, *model.log_density(true), {}, rng);
  MarkovChain chain(model, settings, ChainState::starting_at(start, settings, rng));
  while (chain.warming_up()) chain.advance();
  return draws_of(chain, settings.draws);
}

}  // namespace stanc
