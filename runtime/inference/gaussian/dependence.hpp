// Splits a log density's coordinates into effects, which enter it through linear forms, and the others, on
// which the coefficients of those forms depend.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.hpp"

namespace stanc::gaussian {

/// On the effects.
enum class Dependence : std::uint8_t { None, Affine, Other };

/// A copy of what the outputs need, in which products of matrices are scalar formulas, log(exp(x)) is x, and
/// a density is not cut off outside its support. Throws TooLarge past `most_nodes`.
Recording written_out(const Recording& whole, std::size_t most_nodes);

/// Whether each input is an effect. Those of `members` are, and any other unless it scales a linear form.
std::vector<bool> choose_effects(const Graph& graph, std::span<const std::size_t> members);

/// How many effects an affine node may read. With one, the precision is diagonal.
enum class Reach : std::uint8_t { Any, One };

std::vector<Dependence> find_dependence(const Graph& graph, const std::vector<bool>& is_effect, Reach reach);

}  // namespace stanc::gaussian
