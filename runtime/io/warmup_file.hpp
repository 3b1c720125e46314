// The file with the sampler's own columns through warmup.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace stanc {

/// "warmup-N.txt" for "chain-N.csv", and empty for any other name. Clients take every CSV file in a folder
/// for a chain. A fit of version 0.1.0 has "warmup-N.csv", and keeps it.
inline std::filesystem::path warmup_file_beside(std::filesystem::path chain) {
  constexpr std::string_view kPrefix = "chain-";
  const std::string name = chain.filename();
  if (!name.starts_with(kPrefix)) return {};
  chain.replace_filename("warmup-" + name.substr(kPrefix.size()));
  return std::filesystem::exists(chain) ? chain : chain.replace_extension(".txt");
}

}  // namespace stanc
