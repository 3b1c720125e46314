#include "analysis/approximation_check.hpp"

#include <cmath>

#include <fmt/core.h>

namespace stanc {

std::optional<double> approximation_quality(const Chain& chain) {
  const std::string method = chain.settings.contains("method") ? chain.settings.at("method") : "";
  const bool approximate = method == "laplace" || method == "pathfinder" || method == "variational";
  if (!approximate && !chain.settings.contains("pareto_k")) return std::nullopt;
  return chain.number("pareto_k", std::nan(""));
}

Finding check_approximation(double pareto_k) {
  constexpr double kMostReliableK = 0.7;
  const char* advice = "It may be far too narrow, or in the wrong place. Use sample for results that matter.";
  if (std::isnan(pareto_k))
    return {true, "These draws are from an approximation of unknown quality.", advice};
  if (pareto_k > kMostReliableK) {
    return {
        true,
        fmt::format("The approximation is poor: its Pareto k is {:.2f}, above {}.", pareto_k, kMostReliableK),
        advice};
  }
  return {false,
          fmt::format("The approximation is close to the posterior where it has draws: its Pareto k is {}. "
                      "It cannot see other modes.",
                      pareto_k < 0 ? "below 0" : fmt::format("{:.2f}", pareto_k))};
}

std::optional<Finding> check_approximation(const Chain& chain) {
  const std::optional<double> pareto_k = approximation_quality(chain);
  return pareto_k ? std::optional(check_approximation(*pareto_k)) : std::nullopt;
}

}  // namespace stanc
