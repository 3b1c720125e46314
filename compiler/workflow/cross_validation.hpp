// Cross-validation from the model block: importance sampling, then moment matching, then refits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "analysis/loo.hpp"
#include "workflow/held_out.hpp"
#include "workflow/pointwise.hpp"

namespace stanc {

enum class Matching : std::uint8_t {
  Never,
  /// Unless it is slow, by counted operations, and no refits would be slower.
  IfWorthwhile,
  Always,
};

struct CrossValidationSettings {
  Matching matching = Matching::IfWorthwhile;
  /// Whether to refit without each entry whose Pareto k stays high.
  bool refits = false;
  /// Its seed also deals the folds.
  RefitSettings refit = {};
  /// No result depends on it.
  int threads = 1;
  /// Threads may call it at the same time.
  std::function<void(std::string_view label, std::size_t done, std::size_t total)> progress = {};
};

/// Takes the smoothed and normalised log weights that leave out each of `count` entries from `first`: those
/// of all draws for one entry, and then for the next. They are for the fit's own draws, so moment matching
/// does not change them.
using WeightsVisitor =
    std::function<void(std::size_t first, std::size_t count, std::span<const double> log_weights)>;

/// Leaves out each entry in turn. `visit`, if any, is called on this thread for one block after another.
Loo cross_validate(const Pointwise& pointwise, const CrossValidationSettings& settings,
                   const WeightsVisitor& visit = {});

/// Deals the entries into folds at random, and refits without each fold. Throws std::invalid_argument if
/// there are more folds than entries.
Loo cross_validate_in_folds(const Pointwise& pointwise, int folds, const CrossValidationSettings& settings);

/// An entry of a Loo, whose log likelihood is that of an entry of a Pointwise and a constant.
struct Counterpart {
  std::size_t entry;
  std::size_t derived;
  double offset = 0;
};

/// Moment matching and refits, as the settings ask, for these entries with a high Pareto k.
void mend(Loo& loo, std::span<const Counterpart> entries, const Pointwise& pointwise,
          const CrossValidationSettings& settings);

}  // namespace stanc
