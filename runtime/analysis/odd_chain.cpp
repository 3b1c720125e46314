#include "analysis/odd_chain.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "analysis/convergence.hpp"

namespace stanc {

std::vector<double> chain_numbers(std::span<const Chain> chains) {
  std::vector<double> numbers;
  for (const Chain& chain : chains) numbers.push_back(chain.number("id", 1));
  if (std::set(numbers.begin(), numbers.end()).size() < numbers.size())
    std::iota(numbers.begin(), numbers.end(), 1);
  return numbers;
}

std::optional<StuckChain> find_stuck_chain(std::span<const std::size_t> divergent, std::size_t chains,
                                           std::size_t rows) {
  constexpr std::size_t kFewest = 10;
  constexpr double kLeastShareOfDraws = 0.03;
  constexpr std::size_t kLeastRatio = 3;
  if (chains < 2) return std::nullopt;
  std::vector<std::size_t> counts(chains);
  for (const std::size_t draw : divergent) ++counts[draw / rows];
  const auto worst = std::ranges::max_element(counts);
  const StuckChain chain{static_cast<std::size_t>(worst - counts.begin()), std::exchange(*worst, 0)};
  const bool stands_out = chain.divergences >= kFewest && chain.divergences >= kLeastShareOfDraws * rows &&
                          2 * chain.divergences > divergent.size() &&
                          chain.divergences >= kLeastRatio * std::ranges::max(counts);
  return stands_out ? std::optional(chain) : std::nullopt;
}

std::optional<StrayChain> find_stray_chain(std::span<const double> draws, std::size_t chains, double rhat) {
  constexpr std::size_t kMostChains = 64;
  if (chains < 3 || chains > kMostChains || draws.empty() || rhat < kStrayRhat) return std::nullopt;
  const std::size_t rows = draws.size() / chains;
  const double agreement = std::min(1 + (rhat - 1) / 5, kStrayRhat);
  VariableSummariser summariser(chains - 1, rows);
  std::vector<StrayChain> candidates;
  for (std::size_t chain = 0; chain < chains; ++chain) {
    std::vector<double> others(draws.begin(), draws.begin() + chain * rows);
    others.insert(others.end(), draws.begin() + (chain + 1) * rows, draws.end());
    if (const double rest = summariser.summarise(others, {}).rhat; rest < agreement)
      candidates.push_back({chain, rest});
  }
  return candidates.size() == 1 ? std::optional(candidates[0]) : std::nullopt;
}

}  // namespace stanc
