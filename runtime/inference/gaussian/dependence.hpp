// Splits a log density's coordinates into effects, which enter it through linear forms, and the others, on
// which the coefficients of those forms depend.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.hpp"

namespace stanc::gaussian {

/// On the effects.
enum class Dependence : std::uint8_t { None, Affine, Other };

/// A copy of what the outputs need, in which products of matrices are scalar formulas and log(exp(x)) is x.
/// Throws TooLarge past `most_nodes`.
Recording written_out(const Recording& whole, std::size_t most_nodes);

/// Whether each input is an effect. Those of `members` are, and any other unless it scales a linear form.
std::vector<bool> choose_effects(const Graph& graph, std::span<const std::size_t> members);

std::vector<Dependence> find_dependence(const Graph& graph, const std::vector<bool>& is_effect);

}  // namespace stanc::gaussian
