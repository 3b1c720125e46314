// What each row of a distribution's function is about, going by its variate.
#pragma once

#include <cstdint>
#include <vector>

#include "factors/dependence.hpp"

namespace stanc::factors {

/// Flags for each of trace.data.
struct Choice {
  /// Its elements are observations wherever they are read.
  std::vector<bool> is_outcome;
  /// Those, and the variables whose elements are observations where they are censored.
  std::vector<bool> may_be_observed;
  /// Whether the user named them.
  bool is_named;
};

/// Bits, so that a node can have those of all the rows beneath it.
enum RowKind : std::uint8_t {
  /// Densities: of outcomes, of parameters, of other containers of data, and of a fixed number.
  kOutcome = 1,
  kParameter = 2,
  kOtherData = 4,
  kFixed = 8,
  /// A density of an expression in outcomes and parameters. It is a kOutcome too.
  kResidual = 16,
  /// Any tail, and one at a limit that is read from the data.
  kTail = 32,
  kTailAtData = 64,
};

class RowKinds {
 public:
  RowKinds(const Trace& trace, const Choice& choice, const std::vector<bool>& varies);

  /// The kinds of the rows that a node is made of, without those in other rows' arguments.
  std::uint8_t beneath(Real x) const { return x.is_constant() ? 0 : beneath_[x.node()]; }
  bool is_any(Real x, int kinds) const { return (beneath(x) & kinds) != 0; }
  Value variate_of(const DensityRow& row) const;
  /// Whether no parameter is in the variate.
  bool is_pure(const DensityRow& row) const;
  /// The elements of outcomes in a row's variate; or failing those, of any data.
  std::vector<NodeId> elements_of(const DensityRow& row) const;
  const DataReads& outcomes() const { return outcomes_; }
  bool reads_data(Real x) const { return data_(x).any(); }

 private:
  std::uint8_t kind_of(const DensityRow& row, const std::vector<bool>& has_density) const;

  const Trace& trace_;
  const std::vector<bool>& varies_;
  DataReads outcomes_, data_;
  std::vector<std::uint8_t> beneath_;
};

}  // namespace stanc::factors
