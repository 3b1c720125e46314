// What a command's arguments name: files, or what its Caller holds.
#pragma once

#include <span>
#include <string>

#include "io/data_set.hpp"
#include "io/stan_csv.hpp"
#include "types/front_end.hpp"

namespace stanc {

FrontEndResult check_program(const std::string& argument, std::span<const std::string> include_paths);
/// Throws if it has errors, after showing them.
std::shared_ptr<const checked::Program> require_program(const FrontEndResult& checked, std::string_view name);

/// As DataSet::load().
DataSet load_data(std::span<const std::string> arguments, std::span<const std::string> assignments = {});

bool is_held_fit(const std::string& argument);
FitFiles open_fit(std::span<const std::string> arguments, int threads = 1);
/// The data that the Caller holds with the fit, or null.
const DataSet* held_data(const FitFiles& files);

}  // namespace stanc
