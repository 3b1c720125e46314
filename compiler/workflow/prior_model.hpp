// A model without its likelihood.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "factors/factors.hpp"

namespace stanc {

/// It has the whole model's coordinates and columns. Throws Underivable, which names the parameters, if the
/// prior is seen to be improper.
std::unique_ptr<CompiledModel> prior_model(const factors::Factors& factors);

/// What was left out, and which terms that are not distributions were kept: a paragraph each.
std::vector<std::string> describe_prior(const factors::Factors& factors);

}  // namespace stanc
