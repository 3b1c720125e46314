#include "cli/run_options.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <random>
#include <stdexcept>

#include <fmt/format.h>

#include "cli/inputs.hpp"
#include "cli/terminal.hpp"
#include "io/data_set.hpp"

namespace stanc {
namespace {

/// The number, if that is all of `text`.
template <class Number>
std::optional<Number> whole_text_as(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

}  // namespace

Option include_path_option(std::vector<std::string>* folders) {
  return {"--include-path", folders, "A folder to search for #include files; may be repeated", "DIR"};
}

Option impute_option(std::vector<std::string>* names) {
  return {"--impute", names, "Data variables whose missing cells are to be estimated", "NAMES"};
}

Option set_option(std::vector<std::string>* assignments) {
  return {"--set", assignments, "One data variable, such as K=3; may be repeated", "NAME=VALUE"};
}

Option threads_option(std::optional<int>* threads) {
  return {.names = "--threads",
          .target = threads,
          .help = "The number of threads; by default one for each core",
          .minimum = 1};
}

std::uint32_t random_seed() { return std::random_device()() >> 1; }

Option variables_option(std::vector<std::string>* variables, std::string help) {
  return {"--vars", variables, std::move(help) + ", such as mu,theta[2:5]; may be repeated", "NAMES"};
}

Option save_option(std::vector<std::string>* variables) {
  return {"--save", variables, "Compute and write only these variables or elements; may be repeated",
          "NAMES"};
}

InitSettings read_init(const std::string& argument, const Model& model) {
  if (argument == "pathfinder") return {.pathfinder = true};
  if (const std::optional<double> radius = whole_text_as<double>(argument)) {
    if (*radius >= 0 && std::isfinite(*radius)) return {.radius = radius};
    throw std::invalid_argument(
        fmt::format("--init takes a file or a radius of 0 or more, but is '{}'", argument));
  }
  auto values = std::make_shared<const DataSet>(load_data({&argument, 1}));
  const std::vector<std::string> parameters = model.parameter_names();
  for (const std::string& name : values->names()) {
    if (std::ranges::count(parameters, name) == 0) {
      print_warning(
          fmt::format("{}: '{}' is not a parameter, so its value is ignored. The parameters are: {}",
                      argument, name, fmt::join(parameters, ", ")));
    }
  }
  return {.values = std::move(values)};
}

std::optional<int> chain_of_file(std::string_view name) {
  for (const auto& [prefix, suffix] : {std::pair<std::string_view, std::string_view>{"chain-", ".csv"},
                                       {"warmup-", ".txt"},
                                       {"warmup-", ".csv"},
                                       {"checkpoint-", ".bin"},
                                       {"checkpoint-", ".bin.tmp"}}) {
    if (name.starts_with(prefix) && name.ends_with(suffix))
      return whole_text_as<int>(name.substr(prefix.size(), name.size() - prefix.size() - suffix.size()));
  }
  return std::nullopt;
}

}  // namespace stanc
