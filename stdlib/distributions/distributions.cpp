// Turns the tables of distributions into built-in functions.
#include "distributions/distributions.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include "distributions/categorical.hpp"
#include "distributions/elementwise.hpp"
#include "distributions/glm.hpp"
#include "distributions/wiener.hpp"
#include "registry/registry.hpp"

namespace stanc {
namespace {

constexpr std::size_t kMaxDistributions = 48;
constexpr std::size_t kAspectCount = static_cast<std::size_t>(Aspect::Draw) + 1;

/// The registry wants a plain function for scalars, so each aspect of each table entry has one of its own.
template <std::size_t... Slot>
constexpr std::array<Real (*)(Reals), sizeof...(Slot)> scalar_functions(std::index_sequence<Slot...>) {
  return {[](Reals arguments) {
    return evaluate(*all_distributions()[Slot / kAspectCount], static_cast<Aspect>(Slot % kAspectCount),
                    arguments);
  }...};
}

constexpr auto kScalarFunctions =
    scalar_functions(std::make_index_sequence<kMaxDistributions * kAspectCount>());

std::vector<Signature> probability_signatures(const Distribution& distribution) {
  std::string pattern(distribution.variate.types);
  for (const Parameter& parameter : distribution.parameters()) pattern.append(",").append(parameter.types);
  return expand_signatures(pattern + " => real");
}

std::vector<Signature> draw_signatures(const Distribution& distribution) {
  std::string pattern;
  for (const Parameter& parameter : distribution.parameters())
    pattern.append(parameter.rng_types).append(",");
  std::vector<Signature> signatures =
      expand_signatures(pattern + (distribution.variate.is_discrete ? " => int" : " => real"));
  const auto is_container = [](const Type& type) { return type.array_rank + rank_of(type.kind) > 0; };
  for (Signature& signature : signatures)
    signature.result.array_rank = std::ranges::any_of(signature.arguments, is_container) ? 1 : 0;
  return signatures;
}

void add_distribution(Registry& registry, std::size_t index) {
  const Distribution& distribution = *all_distributions()[index];
  const auto add = [&](std::string_view suffix, Aspect aspect) {
    const auto signatures = aspect == Aspect::Draw ? draw_signatures : probability_signatures;
    registry.add(
        std::string(distribution.name).append(suffix),
        [&distribution, signatures] { return signatures(distribution); },
        [&distribution, aspect](const Call& call) { return evaluate(distribution, aspect, call.arguments); },
        kScalarFunctions.at(index * kAspectCount + static_cast<std::size_t>(aspect)));
  };
  add(distribution.variate.is_discrete ? "_lpmf" : "_lpdf", Aspect::LogDensity);
  if (distribution.log_tail && distribution.offers_cdf) add("_cdf", Aspect::Cdf);
  if (distribution.log_tail && distribution.offers_log_tails) {
    add("_lcdf", Aspect::LogCdf);
    add("_lccdf", Aspect::LogCcdf);
  }
  if (distribution.sample) add("_rng", Aspect::Draw);
}

}  // namespace

std::span<const Distribution* const> all_distributions() {
  static const std::vector<const Distribution*> all = [] {
    std::vector<const Distribution*> entries;
    for (const auto table : {unbounded_distributions(), positive_distributions(), bounded_distributions(),
                             discrete_distributions()}) {
      for (const Distribution& distribution : table) entries.push_back(&distribution);
    }
    return entries;
  }();
  return all;
}

const Distribution& distribution_named(std::string_view name) {
  for (const Distribution* distribution : all_distributions())
    if (distribution->name == name) return *distribution;
  throw std::invalid_argument("not a distribution: " + std::string(name));
}

void add_distributions(Registry& registry) {
  for (std::size_t index = 0; index < all_distributions().size(); ++index) add_distribution(registry, index);
  add_categorical(registry);
  add_glms(registry);
  add_wiener(registry);
}

}  // namespace stanc
