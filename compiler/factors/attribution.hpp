// Decides whose each term of the log density is. docs/factors.md states the rules for users.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "factors/factors.hpp"
#include "factors/ownership.hpp"
#include "factors/row_kinds.hpp"

namespace stanc::factors {

struct AttributedTerm {
  Term term;
  Factor::Role role;
  /// For the likelihood.
  Units::Id unit;
  /// If more than 1, it stands for that many equal observations, each censored at the same limit.
  std::uint32_t copies = 1;
};

struct Attribution {
  std::vector<AttributedTerm> terms;
  /// The inputs that are observed, ascending, each with its unit.
  std::vector<std::pair<NodeId, Units::Id>> elements;
};

/// Why a term has no owner.
struct Unattributable {
  enum class Cause : std::uint8_t {
    Residual,
    PriorAndObservation,
    SeveralObservations,
    AmongObservations,
    FixedVariate,
    Normaliser,
  };
  Cause cause;
  Term term;
};

/// Throws Unattributable.
Attribution attribute(const Trace& trace, const Choice& choice);

}  // namespace stanc::factors
