// The public Program: its text, and calls of its functions.
#include <algorithm>
#include <cmath>
#include <ranges>

#include <fmt/format.h>

#include "api/arrays.hpp"
#include "api/model_state.hpp"
#include "eval/calls.hpp"
#include "factors/variates.hpp"
#include "syntax/format.hpp"

namespace mini_stanc {
namespace {

using stanc::Kind;
using stanc::checked::Function;

std::span<const stanc::checked::Variable> arguments_of(const Function& function) {
  return std::span(function.frame).first(function.argument_count);
}

std::string signature_of(const Function& function) {
  const auto declared = [](const auto& each) {
    return fmt::format("{} {}", to_string(each.type), each.name);
  };
  return fmt::format("{} {}({})", function.result ? to_string(*function.result) : "void", function.name,
                     fmt::join(arguments_of(function) | std::views::transform(declared), ", "));
}

/// What it costs to take the array for that type: 0 if it is one, and nothing if it cannot stand for one.
/// `outer` is the rank of the arrays around a tuple.
std::optional<int> conversion_cost(const Array& array, const stanc::Type& type, std::size_t outer = 0) {
  const std::size_t rank = outer + type.array_rank + rank_of(type.kind);
  if (array.fields.size() != type.fields.size() || !array.labels.empty()) return std::nullopt;
  int cost = 0;
  for (const auto& [field, field_type] : std::views::zip(array.fields, type.fields)) {
    const std::optional<int> own = conversion_cost(field, field_type, rank);
    if (!own) return std::nullopt;
    cost += *own;
  }
  if (array.shape.size() != rank) {
    // R has no scalars, so one element stands for any container of one.
    if (!array.shape.empty() || type.kind == Kind::Tuple) return std::nullopt;
    cost += 10;
  }
  if (type.kind == Kind::Tuple) return cost;
  if (is_complex(type.kind)) return cost + (array.number == Number::Complex ? 0 : 3);
  if (array.number == Number::Complex) return std::nullopt;
  if (type.kind != Kind::Int) return cost + (array.number == Number::Int ? 1 : 0);
  const bool is_whole = std::ranges::all_of(array.values, [](double x) { return x == std::trunc(x); });
  return is_whole ? std::optional(cost + (array.number == Number::Int ? 0 : 2)) : std::nullopt;
}

Kind without_imaginary_part(Kind kind) {
  switch (kind) {
    case Kind::Complex:
      return Kind::Real;
    case Kind::ComplexVector:
      return Kind::Vector;
    case Kind::ComplexRowVector:
      return Kind::RowVector;
    case Kind::ComplexMatrix:
      return Kind::Matrix;
    default:
      return kind;
  }
}

/// The type at which the array is read, before it is promoted.
stanc::DataType sized(const Array& array, const stanc::Type& type, std::size_t outer = 0) {
  const std::size_t rank = outer + type.array_rank + rank_of(type.kind);
  stanc::DataType sizes{array.number == Number::Complex ? type.kind : without_imaginary_part(type.kind), {}};
  for (std::size_t axis = 0; axis < rank; ++axis)
    sizes.shape.push_back(array.shape.empty() ? 1 : static_cast<int>(array.shape[axis]));
  for (const auto& [field, field_type] : std::views::zip(array.fields, type.fields))
    sizes.fields.push_back(sized(field, field_type, rank));
  return sizes;
}

const Function& choose(const stanc::checked::Program& program, std::string_view name,
                       std::span<const Array> arguments) {
  std::multimap<int, const Function*> by_cost;
  std::string signatures;
  for (const Function& function : program.functions) {
    if (function.name != name) continue;
    signatures += "\n  " + signature_of(function);
    std::optional<int> total = function.argument_count == arguments.size() ? std::optional(0) : std::nullopt;
    for (const auto& [array, declared] : std::views::zip(arguments, arguments_of(function))) {
      const std::optional<int> cost = conversion_cost(array, declared.type);
      total = total && cost ? std::optional(*total + *cost) : std::nullopt;
    }
    if (total) by_cost.emplace(*total, &function);
  }
  if (signatures.empty()) throw Error(fmt::format("the program has no function '{}'", name));
  if (by_cost.empty()) throw Error(fmt::format("the arguments do not suit{}", signatures));
  if (by_cost.count(by_cost.begin()->first) > 1)
    throw Error(fmt::format("the arguments suit more than one of{}", signatures));
  return *by_cost.begin()->second;
}

}  // namespace

Program::Program(State state) : state_(std::make_shared<const State>(std::move(state))) {
  if (!state_->checked.program) throw Error(warnings());
}

Program Program::from_file(const std::string& path, std::span<const std::string> include_paths) {
  return Program({stanc::check_file(path, {{include_paths.begin(), include_paths.end()}})});
}

Program Program::from_text(std::string text, std::string name, std::span<const std::string> include_paths) {
  return Program(
      {stanc::check_text(std::move(text), std::move(name), {{include_paths.begin(), include_paths.end()}})});
}

std::string Program::warnings() const {
  return render(state_->checked.diagnostics, *state_->checked.sources);
}
std::string Program::text() const { return expand_includes(*state_->checked.sources); }

std::vector<std::string> Program::declared_data() const {
  std::vector<std::string> names;
  for (const stanc::checked::Variable& variable : state_->checked.program->globals) {
    if (variable.origin == stanc::checked::Origin::Data) names.push_back(variable.name);
  }
  return names;
}

std::vector<std::string> Program::variates() const {
  const stanc::checked::Program& program = *state_->checked.program;
  std::vector<std::string> names;
  for (const stanc::checked::Slot slot : stanc::factors::find_variates(program).of_densities)
    names.push_back(program.globals[slot].name);
  return names;
}

std::vector<Program::Signature> Program::functions() const {
  std::vector<Signature> signatures;
  for (const Function& function : state_->checked.program->functions) {
    signatures.push_back(
        {function.name,
         {std::from_range, arguments_of(function) | std::views::transform(&stanc::checked::Variable::name)},
         signature_of(function)});
  }
  return signatures;
}

std::optional<Array> Program::call(std::string_view name, std::span<const Array> arguments, Random& random,
                                   std::string& printed) const {
  const stanc::checked::Program& program = *state_->checked.program;
  const Function& function = choose(program, name, arguments);
  return with_public_errors([&] {
    BorrowedRng rng(random.state_);
    const stanc::ImmediateScope scope({&rng, &printed});
    std::vector<stanc::Value> values;
    for (const auto& [array, declared] : std::views::zip(arguments, arguments_of(function))) {
      stanc::DataSet given("the call");
      given.add(declared.name, {file_value(array, declared.name), "the call", {}, {}});
      values.push_back(promote(given.read(declared.name, sized(array, declared.type)), declared.type));
    }
    stanc::eval::Frame frame(program, nullptr);
    stanc::eval::Interpreter interpreter(program, frame);
    const stanc::Value result = invoke(interpreter, function, values, function.span);
    return function.result ? std::optional(array_of(result)) : std::nullopt;
  });
}

}  // namespace mini_stanc
