// What the user probably meant.
#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>

#include <fmt/core.h>

#include "types/rules.hpp"

namespace stanc::checker {
namespace {

/// Insertions, deletions, replacements and swaps of neighbours cost 2, and a change of case 1.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> before_last(b.size() + 1), last(b.size() + 1), row(b.size() + 1);
  for (std::size_t j = 0; j <= b.size(); ++j) last[j] = 2 * j;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    row[0] = 2 * i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t change = a[i - 1] == b[j - 1]                               ? 0
                                 : std::tolower(a[i - 1]) == std::tolower(b[j - 1]) ? 1
                                                                                    : 2;
      row[j] = std::min({last[j] + 2, row[j - 1] + 2, last[j - 1] + change});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], before_last[j - 2] + 2);
    }
    std::swap(before_last, last);
    std::swap(last, row);
  }
  return last[b.size()];
}

/// "did you mean 'sigma'?", or nothing if no candidate is near. Longer names may be further off.
std::string did_you_mean(std::string_view name, std::span<const std::string> candidates) {
  constexpr std::size_t kLongestName = 100;
  if (name.size() > kLongestName) return {};
  std::size_t least = (name.size() < 3 ? 1 : name.size() < 6 ? 3 : name.size() < 12 ? 4 : 6) + 1;
  const std::string* nearest = nullptr;
  for (const std::string& candidate : candidates) {
    if (2 * (std::max(candidate.size(), name.size()) - std::min(candidate.size(), name.size())) >= least)
      continue;
    if (const std::size_t distance = edit_distance(name, candidate); distance < least) {
      least = distance;
      nearest = &candidate;
    }
  }
  return nearest ? fmt::format("did you mean '{}'?", *nearest) : "";
}

struct ForeignName {
  std::string_view name;
  std::string_view advice;
};

/// Names from R, BUGS and Python.
constexpr std::array<ForeignName, 36> kForeignNames = {{
    {"dnorm", "Stan calls it 'normal', and it takes a standard deviation, not a precision"},
    {"gaussian", "Stan calls it 'normal'"},
    {"dlnorm", "Stan calls it 'lognormal', and it takes a standard deviation, not a precision"},
    {"dunif", "Stan calls it 'uniform'"},
    {"dbern", "Stan calls it 'bernoulli'"},
    {"dbin", "Stan calls it 'binomial', and the number of trials comes first"},
    {"dbinom", "Stan calls it 'binomial'"},
    {"dpois", "Stan calls it 'poisson'"},
    {"dexp", "Stan calls it 'exponential'"},
    {"dt", "Stan calls it 'student_t', with arguments (nu, mu, sigma)"},
    {"t", "Student's distribution is 'student_t', and a transpose is written x'"},
    {"laplace", "Stan calls it 'double_exponential'"},
    {"negative_binomial", "Stan has 'neg_binomial_2', by mean and dispersion, and 'neg_binomial'"},
    {"half_normal", "use 'normal', and declare the variable with <lower=0>"},
    {"half_cauchy", "use 'cauchy', and declare the variable with <lower=0>"},
    {"half_student_t", "use 'student_t', and declare the variable with <lower=0>"},
    {"rnorm", "Stan calls it 'normal_rng'"},
    {"runif", "Stan calls it 'uniform_rng'"},
    {"pnorm", "Stan has 'Phi' and 'normal_cdf'"},
    {"qnorm", "Stan calls it 'inv_Phi'"},
    {"plogis", "Stan calls it 'inv_logit'"},
    {"sigmoid", "Stan calls it 'inv_logit'"},
    {"ilogit", "Stan calls it 'inv_logit'"},
    {"length", "Stan has 'size' and 'num_elements'"},
    {"len", "Stan has 'size' and 'num_elements'"},
    {"nrow", "Stan calls it 'rows'"},
    {"ncol", "Stan calls it 'cols'"},
    {"ln", "Stan calls it 'log'"},
    {"ifelse", "write condition ? a : b"},
    {"c", "write an array as {1, 2} and a vector as [1, 2]'"},
    {"rep", "Stan has 'rep_vector', 'rep_array' and 'rep_matrix'"},
    {"TRUE", "Stan's truth values are 1 and 0"},
    {"FALSE", "Stan's truth values are 1 and 0"},
    {"Inf", "write positive_infinity()"},
    {"NaN", "write not_a_number()"},
    {"lp__", "read the log density with target(), and add to it with 'target +='"},
}};

std::string advice_for(std::string_view name, std::span<const std::string> candidates) {
  const auto* foreign = std::ranges::find(kForeignNames, name, &ForeignName::name);
  return foreign == kForeignNames.end() ? did_you_mean(name, candidates) : std::string(foreign->advice);
}

std::vector<std::string> function_names(const Context& context) {
  std::vector<std::string> names;
  for (const UserFunction& function : context.functions) names.push_back(function.source->name.name);
  for (std::string& name : context.registry.names()) names.push_back(std::move(name));
  return names;
}

/// "normal_lpdf, normal_rng": the functions of one distribution.
std::string family_of(const Context& context, std::string_view distribution) {
  std::string family;
  for (const char* suffix : {"_lpdf", "_lpmf", "_cdf", "_lcdf", "_lccdf", "_rng"}) {
    const std::string name = std::string(distribution) + suffix;
    if (is_function(context, name)) family += (family.empty() ? "" : ", ") + name;
  }
  return family;
}

/// Where a variable that is not in scope is declared all the same; empty if nowhere.
std::string declared_elsewhere(const Context& context, std::string_view name, Span use) {
  for (const ast::ProgramBlock& block : context.source.blocks) {
    for (const ast::Statement& statement : block.statements) {
      const auto* declaration = std::get_if<ast::Declaration>(&statement.node);
      if (declaration == nullptr) continue;
      for (const auto& [declared, value] : declaration->variables) {
        if (declared.name != name || declared.span.begin == use.begin) continue;
        if (context.function) return "a function sees only its own arguments: pass it as one";
        const std::string line = context.line_of(declared.span);
        if (block.kind == ast::BlockKind::Model && context.in_block(Origin::GeneratedQuantities)) {
          return fmt::format(
              "the one on {} is local to the model block; to share it, declare and compute it in "
              "transformed parameters",
              line);
        }
        return fmt::format("it is declared later, on {}: a declaration must come before any use", line);
      }
    }
  }
  const std::vector<Variable>& frame = context.frame();
  const auto earlier =
      std::find_if(frame.rbegin(), frame.rend(), [&](const Variable& v) { return v.name == name; });
  if (earlier == frame.rend()) return {};
  return fmt::format("the one on {} exists only inside its {}", context.line_of(earlier->span),
                     earlier->origin == Origin::LoopVariable ? "loop" : "braces");
}

}  // namespace

void fail_unknown_variable(const Context& context, std::string_view name, Span span) {
  std::string hint = declared_elsewhere(context, name, span);
  if (hint.empty()) {
    const std::span<const std::string_view> in_scope = context.variables_in_scope();
    hint = advice_for(name, std::vector<std::string>(in_scope.rbegin(), in_scope.rend()));
  }
  if (hint.empty() && is_function(context, name))
    hint = fmt::format("declare it, or call the function of that name: {}(...)", name);
  fail(span, fmt::format("there is no variable '{}' here", name),
       hint.empty() ? "declare it, with its type, before this line" : hint);
}

void fail_unknown_function(const Context& context, const ast::Identifier& name) {
  const Suffix suffix = suffix_of(name.name);
  const std::string_view distribution = is_probability(suffix) || suffix == Suffix::Rng ||
                                                name.name.ends_with("_pdf") || name.name.ends_with("_pmf")
                                            ? stem(name.name)
                                            : name.name;
  const std::string family = family_of(context, distribution);
  const std::string hint = family.empty() ? advice_for(name.name, function_names(context))
                                          : fmt::format("the distribution '{}' has {}", distribution, family);
  fail(name.span, fmt::format("there is no function '{}'", name.name),
       hint.empty() ? "define it in the functions block; 'mini-stanc functions' lists the built-in ones"
                    : hint);
}

void fail_unknown_distribution(const Context& context, const ast::Identifier& name) {
  std::vector<std::string> distributions;
  for (const std::string& function : function_names(context)) {
    if (suffix_of(function) == Suffix::Density) distributions.emplace_back(stem(function));
  }
  std::string hint = is_probability(suffix_of(name.name)) || suffix_of(name.name) == Suffix::Rng
                         ? fmt::format("after '~' the name has no suffix: write '{}'", stem(name.name))
                     : context.find_functions(name.name).empty() ? advice_for(name.name, distributions)
                                                                 : "";
  if (hint.empty())
    hint =
        fmt::format("to define it, write a function named {0}_lpdf, or {0}_lpmf for int outcomes", name.name);
  fail(name.span, fmt::format("there is no distribution '{}'", name.name), hint);
}

std::string conversion_hint(const Type& from, const Type& to) {
  if (from.kind == Kind::Tuple || to.kind == Kind::Tuple) return {};
  if (is_complex(from.kind) && !is_complex(to.kind)) return "take its real part with get_real()";
  const int from_rank = dimension_count(from);
  const int to_rank = dimension_count(to);
  if (from_rank == to_rank && to.kind == Kind::Int) {
    return to_rank == 0
               ? "a real never becomes an int by itself: change a declaration, or use to_int() on data"
               : "declare it as an array of int: vectors and matrices hold only reals";
  }
  if (from_rank == 0 && to_rank > 0) {
    return fmt::format("to repeat one value, use rep_{}()",
                       to.array_rank > 0 ? "array" : to_string({to.kind}));
  }
  if (from_rank == to_rank + 1) return "is an index missing?";
  if (from_rank != to_rank || is_complex(to.kind)) return {};
  if (from_rank == 1 && from.array_rank == 0 && to.array_rank == 0) return "transpose it with '";
  if (to.array_rank == 0) return fmt::format("convert it with to_{}()", to_string(to));
  if (to.array_rank == to_rank && to_rank <= 2) return fmt::format("convert it with to_array_{}d()", to_rank);
  return {};
}

}  // namespace stanc::checker
