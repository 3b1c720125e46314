// mini-stanc functions: prints the signatures of built-in functions.
#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "registry/registry.hpp"
#include "types/higher_order.hpp"

namespace stanc {
namespace {

void print_signatures(const std::string& name) {
  std::vector<std::string> signatures = higher_order_signatures(name);
  for (const Overload& overload : standard_library().overloads(name))
    signatures.push_back(to_string(overload.signature));
  // Plain types come before deep arrays.
  std::ranges::stable_sort(signatures, {}, [](const std::string& text) {
    return std::ranges::count(text, ',') + std::ranges::count(text, '[');
  });
  for (const std::string& signature : signatures) say("{}{}\n", name, signature);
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
    } else {
      print_signatures(name_);
    }
    return 0;
  }

 private:
  std::string name_;
};

}  // namespace

std::unique_ptr<Command> make_functions_command() { return std::make_unique<Functions>(); }

}  // namespace stanc
