// Distributions over the categories 1 to K, whose parameters are whole vectors.
#pragma once

#include "registry/prepared.hpp"

namespace stanc {

class Registry;

/// Rejects log odds that give no probabilities. Minus infinity, for a category that cannot occur, passes.
void check_log_odds(Reals log_odds);

/// `outcomes` is an int or an array of them.
Real categorical_logit_lpmf(const Value& outcomes, Reals log_odds);
/// `locations` is a scalar or a vector, and `cutpoints` a vector or an array of them.
Real ordered_logistic_lpmf(const Value& outcomes, const Value& locations, const Value& cutpoints);

Prepared prepare_categorical_rng(const Value& probabilities);
Prepared prepare_categorical_logit_rng(const Value& log_odds);

void add_categorical(Registry& registry);

}  // namespace stanc
