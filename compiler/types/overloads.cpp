// Choosing among functions of the same name, and explaining why none fits.
#include <algorithm>
#include <cstdlib>
#include <limits>

#include <fmt/core.h>

#include "types/rules.hpp"

namespace stanc::checker {
namespace {

/// Whether a built-in has no derivative for the argument at this position, out of `count`.
bool takes_only_data(std::string_view name, std::size_t position, std::size_t count) {
  // The Wiener functions may end in a precision.
  if (name.starts_with("wiener_"))
    return position + 1 == count && (count == 9 || count == (name == "wiener_lpdf" ? 7 : 6));
  return name == "to_int" || name == "quantile" || name == "hmm_hidden_state_prob" ||
         name.starts_with("linspaced_");
}

/// One view of the parameters of either kind of function.
class Candidate {
 public:
  Candidate(const Context& context, const Callee& callee)
      : callee_(callee), user_(callee.builtin ? nullptr : &context.functions[callee.function]) {}

  const Callee& callee() const { return callee_; }
  std::size_t size() const {
    return user_ ? user_->parameters.size() : callee_.builtin->signature.arguments.size();
  }
  const Type& type(std::size_t k) const {
    return user_ ? user_->parameters[k].type : callee_.builtin->signature.arguments[k];
  }
  bool refuses_as_not_data(std::size_t k, const Expression& argument) const {
    return !argument.is_data &&
           (user_ ? user_->parameters[k].data_only : takes_only_data(callee_.name, k, size()));
  }

  std::optional<int> cost(std::span<const Expression> arguments) const {
    if (size() != arguments.size()) return std::nullopt;
    int total = 0;
    for (std::size_t k = 0; k < arguments.size(); ++k) {
      const std::optional<int> cost = promotion_cost(arguments[k].type, type(k));
      if (!cost) return std::nullopt;
      total += *cost;
    }
    for (std::size_t k = 0; k < arguments.size(); ++k) {
      if (refuses_as_not_data(k, arguments[k])) return std::nullopt;
    }
    return total;
  }

  /// How far the arguments are from fitting: by count, then by wrong arguments, then by how wrong those are.
  int distance(std::span<const Expression> arguments) const {
    int total = 10'000 * std::abs(static_cast<int>(size()) - static_cast<int>(arguments.size()));
    for (std::size_t k = 0; k < std::min(size(), arguments.size()); ++k) {
      const Type& given = arguments[k].type;
      total += promotion_cost(given, type(k))
                   .value_or(100 + 10 * std::abs(dimension_count(given) - dimension_count(type(k))) +
                             5 * static_cast<int>(is_complex(given.kind) != is_complex(type(k).kind)) +
                             2 * static_cast<int>(given.kind != type(k).kind));
    }
    return total;
  }

  std::string describe(bool as_tilde) const {
    if (user_) return checker::describe(*user_);
    const auto& [arguments, result] = callee_.builtin->signature;
    if (!is_probability(suffix_of(callee_.name)))
      return fmt::format("{} {}{}", to_string(result), callee_.name, type_list(arguments));
    const std::string given = type_list(std::span(arguments).subspan(1));
    if (as_tilde) return fmt::format("{} ~ {}{}", to_string(arguments[0]), stem(callee_.name), given);
    return fmt::format("real {}({} | {}", callee_.name, to_string(arguments[0]), given.substr(1));
  }

 private:
  Callee callee_;
  const UserFunction* user_;
};

template <class Visit>
void for_each_candidate(const Context& context, std::span<const std::string> names, Lookup lookup,
                        Visit visit) {
  for (const std::string& name : names) {
    for (const Overload& overload : context.registry.overloads(name))
      visit(Candidate(context, {name, &overload}));
    if (lookup == Lookup::Builtins) continue;
    for (const FunctionIndex function : context.find_functions(name))
      visit(Candidate(context, {name, nullptr, function}));
  }
}

/// "3 arguments", "2 or 4 arguments"
std::string argument_counts(std::span<const Candidate> candidates, std::size_t hidden) {
  std::vector<std::size_t> counts;
  for (const Candidate& candidate : candidates) counts.push_back(std::max(candidate.size(), hidden) - hidden);
  std::ranges::sort(counts);
  counts.erase(std::unique(counts.begin(), counts.end()), counts.end());
  std::string text = std::to_string(counts[0]);
  for (std::size_t k = 1; k < counts.size(); ++k)
    text += fmt::format("{} {}", k + 1 == counts.size() ? " or" : ",", counts[k]);
  return text + (counts.back() == 1 ? " argument" : " arguments");
}

}  // namespace

std::optional<Callee> find_overload(Context& context, std::span<const std::string> names, Lookup lookup,
                                    std::span<const Expression> arguments, Span span) {
  std::optional<Candidate> best;
  std::optional<Candidate> rival;
  int least = std::numeric_limits<int>::max();
  for_each_candidate(context, names, lookup, [&](const Candidate& candidate) {
    if (least == 0) return;
    const std::optional<int> cost = candidate.cost(arguments);
    if (!cost || *cost > least) return;
    if (*cost < least) {
      least = *cost;
      best = candidate;
      rival.reset();
    } else if (!candidate.callee().builtin && candidate.callee().name == best->callee().name) {
      // Two overloads of a built-in compute the same thing, and of two names the earlier wins.
      rival = candidate;
    }
  });
  if (rival) {
    fail(span,
         fmt::format("this call of '{}' with {} is ambiguous", best->callee().name,
                     type_list(types_of(arguments))),
         fmt::format("these need equally many promotions:\n  {}\n  {}\npass the exact types: 1.0 for 1, say",
                     best->describe(false), rival->describe(false)));
  }
  return best ? std::optional(best->callee()) : std::nullopt;
}

void fail_to_match(Context& context, std::span<const std::string> names,
                   std::span<const Expression> arguments, Span span, bool as_tilde) {
  std::vector<Candidate> candidates;
  for_each_candidate(context, names, Lookup::Everything,
                     [&](const Candidate& c) { candidates.push_back(c); });
  if (candidates.empty()) fail(span, fmt::format("there is no function '{}'", names[0]));
  std::ranges::stable_sort(candidates, {}, [&](const Candidate& c) { return c.distance(arguments); });

  constexpr std::size_t kShown = 4;
  std::string hint = candidates.size() == 1 ? "its signature is"
                     : candidates.size() <= kShown
                         ? "its signatures are"
                         : fmt::format("the closest of its {} signatures are", candidates.size());
  for (std::size_t k = 0; k < std::min(kShown, candidates.size()); ++k)
    hint += "\n  " + candidates[k].describe(as_tilde);

  const Candidate& closest = candidates.front();
  const std::string_view name = as_tilde ? stem(closest.callee().name) : closest.callee().name;
  const std::size_t hidden = as_tilde ? 1 : 0;
  if (closest.size() != arguments.size()) {
    fail(span,
         fmt::format("'{}' takes {}, not {}", name, argument_counts(candidates, hidden),
                     arguments.size() - hidden),
         hint);
  }
  const auto role = [&](std::size_t k) {
    return k < hidden ? fmt::format("the outcome of '{}'", name)
                      : fmt::format("argument {} of '{}'", k + 1 - hidden, name);
  };
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    const Expression& argument = arguments[k];
    if (promotion_cost(argument.type, closest.type(k))) continue;
    const std::string conversion = conversion_hint(argument.type, closest.type(k));
    fail(argument.span,
         fmt::format("{} should be {}, but {} is {}", role(k), with_article(closest.type(k)),
                     context.quote(argument.span), with_article(argument.type)),
         conversion.empty() ? hint : conversion + "\n" + hint);
  }
  std::size_t k = 0;
  while (!closest.refuses_as_not_data(k, arguments[k])) ++k;
  fail_not_data(context, arguments[k], role(k));
}

void fail_not_data(Context& context, const Expression& argument, const std::string& role) {
  fail(argument.span,
       fmt::format("{} must be data, but {} may depend on parameters", role, context.quote(argument.span)),
       context.function ? "build it from constants and from arguments that are declared 'data'"
                        : "build it from constants and variables of the data and transformed data blocks");
}

Expression make_call(Context& context, const Callee& callee, Expressions arguments, Span span) {
  const Candidate candidate(context, callee);
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    if (arguments[k].type != candidate.type(k))
      arguments[k] = context.promoted(std::move(arguments[k]), candidate.type(k));
  }
  Type type = callee.builtin ? callee.builtin->signature.result
                             : context.functions[callee.function].result.value_or(Type{});
  const bool is_data = is_discrete(type) || all_data(arguments);
  if (!callee.builtin)
    return context.expression(UserCall{callee.function, std::move(arguments)}, std::move(type), span,
                              is_data);
  return context.expression(BuiltinCall{std::string(callee.name), callee.builtin, std::move(arguments),
                                        suffix_of(callee.name) == Suffix::Jacobian},
                            std::move(type), span, is_data);
}

Expression call_builtin(Context& context, const std::string& name, Span span, Expression first,
                        ExpressionPtr second) {
  Expressions arguments;
  arguments.push_back(std::move(first));
  if (second) arguments.push_back(std::move(*second));
  const std::optional<Callee> callee = find_overload(context, {&name, 1}, Lookup::Builtins, arguments, span);
  if (!callee)
    fail(span,
         fmt::format("this needs a built-in {}{}, and there is none", name, type_list(types_of(arguments))));
  return make_call(context, *callee, std::move(arguments), span);
}

std::string describe(const UserFunction& function) {
  std::string text = fmt::format("{} {}(", function.result ? to_string(*function.result) : "void",
                                 function.source->name.name);
  for (const Parameter& parameter : function.parameters) {
    text += fmt::format("{}{}{} {}", &parameter == function.parameters.data() ? "" : ", ",
                        parameter.data_only ? "data " : "", to_string(parameter.type), parameter.name);
  }
  return text + ")";
}

}  // namespace stanc::checker
