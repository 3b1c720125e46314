// What the head of each chain's file says of the program and the data that gave its draws.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/legend.hpp"
#include "io/stan_csv.hpp"
#include "syntax/parse.hpp"

namespace stanc {

using HeadLines = std::vector<std::pair<std::string, std::string>>;

/// Where the data were: the arguments of --data and --set, and the folder in which they were given.
struct DataSource {
  std::vector<std::string> paths = {};
  std::vector<std::string> assignments = {};
  std::string folder = {};
};

/// Older fits and CmdStan's give only some of it.
struct FitOrigin {
  /// The main file, and then what each #include read.
  std::vector<NamedText> program = {};
  std::string program_path = {};
  DataSource data = {};
  /// As hash_text() writes them, or empty.
  std::string program_hash = {};
  std::string data_hash = {};
  /// The first chain's.
  std::uint32_t seed = 0;
  bool seeds_differ = false;
  /// The method that found the parameters, even if generate-quantities has run since.
  std::string method = {};
  /// The arguments of --save.
  std::vector<std::string> saved = {};
  bool is_prior_only = false;
  /// Whether generate-quantities took the parameters from a fit that may have had another program or data.
  bool is_borrowed = false;
  Legend legend = {};
};

std::uint64_t hash_of(const Sources& program);

/// The settings that hold the program's text, the data's source and the arguments of --save.
HeadLines remember(const Sources& program, const DataSource& data, std::span<const std::string> saved);
/// The settings with which generate-quantities passes on how its parameters were fitted.
HeadLines pass_on(const Chain& fitted);

/// Throws FileError if the chains come from different programs or data.
FitOrigin read_origin(const FitFiles& files);

/// Throws std::invalid_argument, which names the command, if the fit is an optimum or has only the prior.
void require_posterior(const FitFiles& files, std::string_view command);

}  // namespace stanc
