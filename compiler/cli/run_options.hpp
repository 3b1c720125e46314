// Options that several commands share.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"
#include "inference/initialisation.hpp"

namespace stanc {

Option include_path_option(std::vector<std::string>* folders);
Option impute_option(std::vector<std::string>* names);
Option set_option(std::vector<std::string>* assignments);
Option threads_option(std::optional<int>* threads);
/// Below 2^31, so that R can hold it as an integer.
std::uint32_t random_seed();

Option variables_option(std::vector<std::string>* variables, std::string help);
Option save_option(std::vector<std::string>* variables);

/// What an argument of --init asks for: a radius, "pathfinder" or a file. It warns of names in the file that
/// are not parameters.
InitSettings read_init(const std::string& argument, const Model& model);

/// The N of "chain-N.csv", or of that chain's warmup file or checkpoint.
std::optional<int> chain_of_file(std::string_view name);

}  // namespace stanc
