#include "cli/inputs.hpp"

#include <stdexcept>

#include <fmt/core.h>

#include "cli/caller.hpp"
#include "cli/terminal.hpp"

namespace stanc {
namespace {

template <class Input>
const Input* find_held(std::map<std::string, Input> Caller::*inputs, const std::string& name) {
  const Caller* caller = Caller::current();
  return caller != nullptr && (caller->*inputs).contains(name) ? &(caller->*inputs).at(name) : nullptr;
}

}  // namespace

FrontEndResult check_program(const std::string& argument, std::span<const std::string> include_paths) {
  const FrontEndOptions options{{include_paths.begin(), include_paths.end()}};
  const std::string* text = find_held(&Caller::programs, argument);
  return text != nullptr ? check_text(*text, argument, options) : check_file(argument, options);
}

std::shared_ptr<const checked::Program> require_program(const FrontEndResult& checked,
                                                        std::string_view name) {
  if (checked.program) return checked.program;
  const std::string errors = render(checked.diagnostics, *checked.sources);
  if (Caller::current() != nullptr) throw std::runtime_error(errors);
  show(errors);
  throw std::runtime_error(fmt::format("cannot compile {}", name));
}

DataSet load_data(std::span<const std::string> arguments, std::span<const std::string> assignments) {
  return DataSet::load(arguments, assignments,
                       [](const std::string& name) { return find_held(&Caller::data, name); });
}

bool is_held_fit(const std::string& argument) { return find_held(&Caller::fits, argument) != nullptr; }

FitFiles open_fit(std::span<const std::string> arguments, int threads) {
  if (arguments.size() != 1 || !is_held_fit(arguments.front())) return FitFiles(arguments, threads);
  return FitFiles::at(find_held(&Caller::fits, arguments.front())->chains, threads);
}

const DataSet* held_data(const FitFiles& files) {
  const Caller::Fit* fit = files.is_held() ? find_held(&Caller::fits, files.paths().front()) : nullptr;
  return fit != nullptr && fit->data ? &*fit->data : nullptr;
}

}  // namespace stanc
