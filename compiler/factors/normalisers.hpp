// Finds the densities that a subtracted tail, or another term of their arguments, may normalise.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "factors/terms.hpp"

namespace stanc::factors {

/// A row, and the position of the term that holds it.
struct HeldRow {
  const DensityRow* row;
  std::size_t term;
};

/// Pairs tails with the rows that have the same family and arguments.
class NormaliserPairs {
 public:
  NormaliserPairs(const Trace& trace, std::span<const HeldRow> densities, std::span<const HeldRow> tails);

  struct Match {
    /// Those in the narrowest scope around the tail that has any.
    std::span<const HeldRow> candidates = {};
    /// Whether the tail is the only one of its call there. If there is one for each, the candidate is its
    /// own.
    bool is_alone = false;
  };
  Match match(const DensityRow& tail) const;

 private:
  std::uint64_t key_of(const DensityRow& row) const;

  const Trace& trace_;
  /// Each list ascends.
  std::unordered_map<std::uint64_t, std::vector<HeldRow>> densities_;
  std::map<std::pair<std::uint64_t, const checked::Expression*>, std::vector<HeldRow>> tails_;
};

/// One of `terms` that may well be a normaliser which is written out, as in `-N * log1m_exp(-lambda)`. It
/// reads the parameters only through the arguments of `densities`, and has more weight than a prior would.
std::optional<Term> find_written_normaliser(const Trace& trace, std::span<const Term> terms,
                                            std::span<const HeldRow> densities,
                                            const std::vector<bool>& varies);

}  // namespace stanc::factors
