// The operations that are made of instructions, exp and log1p.
#pragma once

#include <optional>

#include "graph/op.hpp"

namespace stanc {

/// log1p_exp, inv_logit or log_sum_exp in the very steps that evaluation on constants takes; nothing for any
/// other operation. All go through exp(-|x|), which a value and its derivative then share.
inline std::optional<Real> spell_out(Op op, Reals x) {
  const auto decay = [](Real y) { return exp(-abs(y)); };
  if (op == Op::Log1pExp) return larger(x[0], 0.0) + log1p(decay(x[0]));
  if (op == Op::InvLogit) return select(x[0] < 0.0, decay(x[0]), 1.0) * (1.0 / (1.0 + decay(x[0])));
  if (op == Op::LogSumExp) return larger(x[0], x[1]) + log1p(decay(log_sum_exp_gap(x[0], x[1])));
  return std::nullopt;
}

}  // namespace stanc
