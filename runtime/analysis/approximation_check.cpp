#include "analysis/approximation_check.hpp"

#include <cmath>

#include <fmt/core.h>

namespace stanc {
namespace {

constexpr double kMostMeanError = 0.5;
/// And its inverse is the most.
constexpr double kLeastSdRatio = 0.7;
/// The chains are short, and need only place the means and sds roughly.
constexpr double kMostRhat = 1.1;
constexpr double kMostDivergentShare = 0.01;

/// Visits each number that a file records with its key, and each name.
void for_each_record(auto& quality, const auto& number, const auto& name) {
  number("pareto_k", quality.pareto_k);
  number("nuts_mean_error", quality.nuts.mean_error.size);
  name("nuts_mean_error_of", quality.nuts.mean_error.variable);
  number("nuts_sd_ratio", quality.nuts.sd_ratio.size);
  name("nuts_sd_ratio_of", quality.nuts.sd_ratio.variable);
  number("nuts_rhat", quality.nuts.rhat);
  number("nuts_divergent_share", quality.nuts.divergent_share);
}

Finding doubt(std::string observation) {
  return {true, std::move(observation),
          "It may be far too narrow, or in the wrong place. Use sample for results that matter."};
}

}  // namespace

std::vector<std::pair<std::string, std::string>> settings_of(const Quality& quality) {
  std::vector<std::pair<std::string, std::string>> settings;
  for_each_record(
      quality,
      [&](const char* key, double value) {
        // Even with nothing known, one line must mark the draws as approximate.
        if (!std::isnan(value) || settings.empty()) settings.emplace_back(key, fmt::format("{}", value));
      },
      [&](const char* key, const std::string& name) {
        if (!name.empty()) settings.emplace_back(key, name);
      });
  return settings;
}

std::optional<Quality> approximation_quality(const Chain& chain) {
  const auto text = [&](const char* key) {
    return chain.settings.contains(key) ? chain.settings.at(key) : "";
  };
  const std::string method = text("method");
  const bool approximate = method == "laplace" || method == "pathfinder" || method == "variational";
  if (!approximate && !chain.settings.contains("pareto_k")) return std::nullopt;
  Quality quality;
  for_each_record(
      quality, [&](const char* key, double& value) { value = chain.number(key, Quality::kUnknown); },
      [&](const char* key, std::string& name) { name = text(key); });
  return quality;
}

Finding check_approximation(const Quality& quality) {
  const double k = quality.pareto_k;
  const auto& [mean_error, sd_ratio, rhat, divergent_share] = quality.nuts;
  if (std::isnan(k)) return doubt("These draws are from an approximation of unknown quality.");
  if (k > Quality::kMostReliableK) {
    return doubt(fmt::format("The approximation is poor: its Pareto k is {:.2f}, above {}.", k,
                             Quality::kMostReliableK));
  }
  const std::string shown_k = k < 0 ? "below 0" : fmt::format("{:.2f}", k);
  if (std::isnan(mean_error.size) || std::isnan(sd_ratio.size) || std::isnan(rhat) ||
      std::isnan(divergent_share)) {
    return doubt(
        fmt::format("The approximation is unconfirmed: its Pareto k is {}, but that cannot see mass "
                    "that it missed, and it has no comparison with NUTS.",
                    shown_k));
  }
  if (rhat > kMostRhat) {
    return doubt(
        fmt::format("The approximation is unconfirmed: short runs of NUTS disagree with one another "
                    "(R-hat {:.2f}), as they do if the posterior has several modes or a hard shape.",
                    rhat));
  }
  if (mean_error.size > kMostMeanError) {
    return doubt(fmt::format(
        "The approximation is poor: its mean of {} is {:.2f} sds from that in short runs of NUTS.",
        display_name(mean_error.variable), mean_error.size));
  }
  if (sd_ratio.size < kLeastSdRatio || sd_ratio.size > 1 / kLeastSdRatio) {
    return doubt(
        fmt::format("The approximation is poor: its sd of {} is {:.2g} times that in short runs of NUTS.",
                    display_name(sd_ratio.variable), sd_ratio.size));
  }
  if (divergent_share > kMostDivergentShare) {
    return doubt(
        fmt::format("The approximation is unconfirmed: {:.1f}% of the draws in short runs of NUTS diverged, "
                    "so they may have missed the same mass.",
                    100 * divergent_share));
  }
  return {
      false,
      fmt::format("The approximation is close to the posterior: its means are within {:.2f} sds and its sds "
                  "within {:.0f}% of those in short runs of NUTS, and its Pareto k is {}.",
                  mean_error.size, 100 * (std::exp(std::abs(std::log(sd_ratio.size))) - 1), shown_k)};
}

std::optional<Finding> check_approximation(const Chain& chain) {
  const std::optional<Quality> quality = approximation_quality(chain);
  return quality ? std::optional(check_approximation(*quality)) : std::nullopt;
}

}  // namespace stanc
