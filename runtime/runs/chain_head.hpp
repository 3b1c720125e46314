// The settings at the head of a chain's file.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runs/sampling.hpp"

namespace stanc {

struct HeadSetting {
  std::string key;
  std::string value;
  /// What a user calls it, if a run cannot be resumed with another value.
  std::string_view meaning = {};
};

/// With RunSettings::origin, those that have a meaning decide the chain's draws, along with the build. Stored
/// fits are held against them, so their keys and the wording of their values must stay.
std::vector<HeadSetting> head_settings(const Model& model, const RunSettings& settings,
                                       const ChainRun& chain);

/// What decides the rounding.
std::string describe_build();

/// Of the build, and the settings that have a meaning.
std::uint64_t hash_of_run(const Model& model, const RunSettings& settings, const ChainRun& chain);

/// Values that begin so are checksums, which tell a user nothing.
constexpr std::string_view kHashPrefix = "xxh3:";
std::string hash_text(std::uint64_t hash);

/// Readers know only Stan's three metrics. The automatic one goes by its diagonal.
std::string_view stan_name(MetricKind metric);

}  // namespace stanc
