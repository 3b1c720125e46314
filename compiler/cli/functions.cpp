// mini-stanc functions: prints the signatures of built-in functions.
#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>

#include "cli/command.hpp"
#include "registry/registry.hpp"

namespace stanc {
namespace {

/// The signatures of the built-ins that take a function and a fixed number of other arguments.
std::vector<std::string> higher_order_signatures(std::string_view name) {
  const auto with_controls = [](const std::string& arguments, const char* controls, const char* result) {
    return std::vector{fmt::format("({}) => {}", arguments, result),
                       fmt::format("({}, {}) => {}", arguments, controls, result)};
  };
  const auto taking = [](const char* leading, const char* result, const char* others) {
    return fmt::format("({}, data array[] real, data array[] int) => {}, {}", leading, result, others);
  };
  if (name.starts_with("algebra_solver")) {
    return with_controls(taking("vector, vector", "vector", "vector, vector, array[] real, array[] int"),
                         "real, real, real", "vector");
  }
  if (name == "integrate_1d") {
    return with_controls(
        taking("real, real, array[] real", "real", "real, real, array[] real, array[] real, array[] int"),
        "real", "real");
  }
  if (name.starts_with("integrate_ode")) {
    auto signatures =
        with_controls(taking("real, array[] real, array[] real", "array[] real",
                             "array[] real, real, array[] real, array[] real, array[] real, array[] int"),
                      "real, real, real", "array[,] real");
    if (name == "integrate_ode") signatures.pop_back();
    return signatures;
  }
  if (name != "map_rect") return {};
  return {"(" + taking("vector, vector", "vector", "vector, array[] vector, array[,] real, array[,] int") +
          ") => vector"};
}

/// Returns how many it printed.
std::size_t print_signatures(const std::string& name) {
  std::vector<std::string> signatures = higher_order_signatures(name);
  for (const Overload& overload : standard_library().overloads(name))
    signatures.push_back(to_string(overload.signature));
  // Plain types come before deep arrays.
  std::ranges::stable_sort(signatures, {}, [](const std::string& text) {
    return std::ranges::count(text, ',') + std::ranges::count(text, '[');
  });
  for (const std::string& signature : signatures) fmt::print("{}{}\n", name, signature);
  return signatures.size();
}

std::string unknown_name_message(const std::string& name) {
  std::vector<std::string> similar = standard_library().names();
  std::erase_if(similar, [&](const std::string& other) { return other.find(name) == std::string::npos; });
  if (similar.empty()) return fmt::format("no built-in function has '{}' in its name", name);
  return fmt::format("no built-in function is named '{}'; these names contain it: {}", name,
                     fmt::join(similar, ", "));
}

class Functions : public Command {
 public:
  std::vector<Option> options() override {
    return {{"NAME", &name_, "A built-in function; all of them if left out"}};
  }

  std::vector<std::string> examples() const override {
    return {"functions normal_lpdf", "functions | grep complex_matrix"};
  }

  int run() override {
    if (name_.empty()) {
      for (const std::string& name : standard_library().names()) print_signatures(name);
    } else if (!standard_library().contains(name_)) {
      throw std::invalid_argument(unknown_name_message(name_));
    } else if (print_signatures(name_) == 0) {
      fmt::print("{} has no fixed signature: its arguments depend on the function that it is given\n", name_);
    }
    return 0;
  }

 private:
  std::string name_;
};

}  // namespace

std::unique_ptr<Command> make_functions_command() { return std::make_unique<Functions>(); }

}  // namespace stanc
