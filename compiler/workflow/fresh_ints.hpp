// The int parameters of new data. Those that most fitted observations share, such as a change point, keep
// their draws. The others belong to the old rows, so they are drawn anew from their prior.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "discrete/summed_density.hpp"
#include "eval/compile.hpp"

namespace stanc {

class FreshInts {
 public:
  /// Both models have one program. `observed` is as in FactorOptions.
  FreshInts(const CompiledModel& fitted, const CompiledModel& changed,
            const std::vector<std::string>& observed);

  const std::vector<std::string>& variables() const { return variables_; }
  /// The parameter columns that the fit must supply.
  const std::vector<std::string>& kept_columns() const { return kept_columns_; }
  /// All parameter columns, with stand-ins for the fresh ints.
  std::vector<double> all_columns(Doubles kept) const;
  /// Replaces those in a point of the joint model. Throws Rejection if no values are possible.
  void redraw(MutableDoubles point, Rng& rng);

 private:
  std::vector<std::string> variables_, kept_columns_;
  /// For each parameter column, unless it is kept.
  std::vector<std::optional<double>> stand_ins_;
  /// Positions in a point.
  std::vector<std::size_t> given_, fresh_;
  std::optional<discrete::IntSampler> sampler_;
};

}  // namespace stanc
