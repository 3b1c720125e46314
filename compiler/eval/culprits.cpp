#include "eval/culprits.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "eval/interpreter.hpp"
#include "eval/messages.hpp"
#include "eval/sizes.hpp"
#include "eval/usage.hpp"
#include "graph/errors.hpp"

namespace stanc::eval {
namespace {

using namespace checked;

/// Nothing if it fails, as a part that the statement never reached may.
std::optional<Value> evaluate_again(const Program& program, const Expression& expression, Frame frame) {
  const Site site = current_site;
  std::optional<Value> value;
  try {
    value = Interpreter(program, frame).evaluate(expression);
  } catch (const EvaluationError&) {
    value.reset();
  }
  current_site = site;
  return value;
}

/// Whether evaluating it again would neither record nor have an effect.
bool is_repeatable(const Program& program, const Expression& expression, const Frame& frame) {
  const Usage usage = usage_of(program, expression);
  return usage.functions.empty() && !usage.effects.draws && !usage.effects.reads_target &&
         std::ranges::all_of(usage.accesses,
                             [&](const Access& access) { return frame[access.slot].is_constant(); });
}

std::optional<std::string> unassigned_part(const Value& value, const std::string& name) {
  const auto is_unassigned = [](Real x) { return x.is(kUnassignedInt); };
  const auto holds_one = [&](const Value& part) {
    std::vector<Real> reals;
    part.flatten_into(reals);
    return std::ranges::any_of(reals, is_unassigned);
  };
  if ((value.kind() != Kind::Int && value.kind() != Kind::Tuple) || !holds_one(value)) return std::nullopt;
  if (value.is_scalar()) return name;
  const bool is_array = value.shape().rank() > 0;
  for (int k = 0; k < (is_array ? value.size() : std::ssize(value.fields())); ++k) {
    if (auto part = is_array ? unassigned_part(value[k], fmt::format("{}[{}]", name, k + 1))
                             : unassigned_part(value.fields()[k], fmt::format("{}.{}", name, k + 1)))
      return part;
  }
  return std::nullopt;
}

bool is_finite(const Value& value) {
  return std::ranges::all_of(as_doubles(value.reals()), [](double x) { return std::isfinite(x); });
}

class ElementSearch {
 public:
  ElementSearch(const Program& program, const Frame& frame) : program_(program), frame_(frame) {}

  std::optional<std::string> find(const Expression& expression) const {
    const std::optional<Value> value = evaluate_again(program_, expression, frame_);
    if (!value || is_finite(*value)) return std::nullopt;
    if (const auto* call = std::get_if<BuiltinCall>(&expression.node)) {
      if (is_log_probability(call->name)) return in_density(*call, expression.type);
      for (const Expression& argument : call->arguments) {
        if (auto found = find(argument)) return found;
      }
    }
    for (int k = 0; value->shape().rank() > 0 && k < value->size(); ++k) {
      if (!is_finite((*value)[k]))
        return fmt::format("element {}, with {}", k + 1, show(expression, *value, k));
    }
    return std::nullopt;
  }

 private:
  static bool is_log_probability(std::string_view name) {
    return std::ranges::any_of(std::array{"_lpdf", "_lpmf", "_lupdf", "_lupmf", "_lcdf", "_lccdf"},
                               [&](const char* suffix) { return name.ends_with(suffix); });
  }

  std::string show(const Expression& expression, const Value& value, int index) const {
    const std::string text = excerpt(program_, expression.span);
    return fmt::format("{}[{}] = {}", text.find(' ') == text.npos ? text : '(' + text + ')', index + 1,
                       abridged_text(value[index]));
  }

  /// A multivariate distribution is vectorised over its arrays alone, and a univariate one over all its
  /// containers. The wrong guess gives arguments that the distribution refuses.
  std::optional<std::string> in_density(const BuiltinCall& call, const Type& type) const {
    std::vector<Value> arguments;
    for (const Expression& argument : call.arguments)
      arguments.push_back(evaluate_again(program_, argument, frame_).value());
    for (const bool arrays_only : {true, false}) {
      std::vector<std::size_t> vectorised;
      for (std::size_t k = 0; k < arguments.size(); ++k) {
        if ((arrays_only ? arguments[k].array_rank() : arguments[k].shape().rank()) > 0 &&
            (vectorised.empty() || arguments[k].size() == arguments[vectorised.front()].size()))
          vectorised.push_back(k);
      }
      try {
        if (!vectorised.empty()) return first_failure(call, type, arguments, vectorised);
      } catch (const EvaluationError&) {
        continue;
      }
    }
    return std::nullopt;
  }

  std::optional<std::string> first_failure(const BuiltinCall& call, const Type& type,
                                           const std::vector<Value>& arguments,
                                           std::span<const std::size_t> vectorised) const {
    std::vector<Value> one = arguments;
    for (int index = 0; index < arguments[vectorised.front()].size(); ++index) {
      for (const std::size_t k : vectorised) one[k] = arguments[k].slice(index, 1);
      if (is_finite((*call.overload->implementation)({one, type}))) continue;
      std::vector<std::string> shown;
      for (const std::size_t k : vectorised) shown.push_back(show(call.arguments[k], arguments[k], index));
      return fmt::format("element {}, with {}", index + 1, fmt::join(shown, ", "));
    }
    return std::nullopt;
  }

  const Program& program_;
  const Frame& frame_;
};

}  // namespace

std::optional<std::string> find_unassigned_int(const Program& program, const Statement& statement,
                                               const Frame& frame) {
  for (const Access& access : own_accesses(program, statement)) {
    const Variable& variable = frame.variable(access.slot);
    if (access.read == nullptr || variable.origin == Origin::Data || variable.origin == Origin::Temporary ||
        !unassigned_part(frame[access.slot], "") || !is_repeatable(program, *access.read, frame))
      continue;
    const std::optional<Value> value = evaluate_again(program, *access.read, frame);
    if (auto part = value ? unassigned_part(*value, excerpt(program, access.read->span)) : std::nullopt)
      return part;
  }
  return std::nullopt;
}

std::optional<std::string> find_unassigned_declared(const Statement& statement, const Frame& frame) {
  const auto* declaration = std::get_if<Declaration>(&statement.node);
  if (declaration == nullptr || frame.variable(declaration->slot).origin == Origin::Data) return std::nullopt;
  return unassigned_part(frame[declaration->slot], frame.variable(declaration->slot).name);
}

std::optional<std::string> find_failed_element(const Program& program, const Statement& statement,
                                               const Frame& frame) {
  const auto* increment = std::get_if<TargetIncrement>(&statement.node);
  return increment != nullptr ? ElementSearch(program, frame).find(increment->value) : std::nullopt;
}

}  // namespace stanc::eval
