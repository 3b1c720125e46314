#include "syntax/legacy.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

#include <fmt/core.h>

#include "syntax/tree.hpp"

namespace stanc::syntax {
namespace {

using ast::Expression;
using ast::Statement;
using Names = std::set<std::string, std::less<>>;

// The distributions that had _log functions. Later ones never did, so these lists do not grow.
constexpr std::string_view kContinuous[] = {"beta",
                                            "beta_proportion",
                                            "cauchy",
                                            "chi_square",
                                            "dirichlet",
                                            "double_exponential",
                                            "exp_mod_normal",
                                            "exponential",
                                            "frechet",
                                            "gamma",
                                            "gaussian_dlm_obs",
                                            "gumbel",
                                            "inv_chi_square",
                                            "inv_gamma",
                                            "inv_wishart",
                                            "lkj_corr",
                                            "lkj_corr_cholesky",
                                            "lkj_cov",
                                            "logistic",
                                            "loglogistic",
                                            "lognormal",
                                            "multi_gp",
                                            "multi_gp_cholesky",
                                            "multi_normal",
                                            "multi_normal_cholesky",
                                            "multi_normal_prec",
                                            "multi_student_t",
                                            "normal",
                                            "pareto",
                                            "pareto_type_2",
                                            "rayleigh",
                                            "scaled_inv_chi_square",
                                            "skew_double_exponential",
                                            "skew_normal",
                                            "std_normal",
                                            "student_t",
                                            "uniform",
                                            "von_mises",
                                            "weibull",
                                            "wiener",
                                            "wishart"};
constexpr std::string_view kDiscrete[] = {
    "bernoulli",         "bernoulli_logit",   "beta_binomial",  "binomial",           "binomial_logit",
    "categorical",       "categorical_logit", "discrete_range", "hypergeometric",     "multinomial",
    "multinomial_logit", "neg_binomial",      "neg_binomial_2", "neg_binomial_2_log", "ordered_logistic",
    "ordered_probit",    "poisson",           "poisson_log"};

constexpr std::pair<std::string_view, std::string_view> kRenamed[] = {{"fabs", "abs"},
                                                                      {"multiply_log", "lmultiply"},
                                                                      {"binomial_coefficient_log", "lchoose"},
                                                                      {"cov_exp_quad", "gp_exp_quad_cov"}};

bool contains(std::span<const std::string_view> names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

bool is_old_distribution(std::string_view name) {
  return contains(kContinuous, name) || contains(kDiscrete, name);
}

/// A name such as normal_ccdf_log, split into "normal" and the suffix of today, "_lccdf".
struct LogName {
  std::string distribution;
  std::string_view suffix;  ///< Empty for a density, whose suffix depends on its variate.

  std::string today(bool discrete) const {
    return distribution + std::string(!suffix.empty() ? suffix : discrete ? "_lpmf" : "_lpdf");
  }
};

std::optional<LogName> split_log_name(std::string_view name) {
  static constexpr std::pair<std::string_view, std::string_view> kSuffixes[] = {
      {"_ccdf_log", "_lccdf"}, {"_cdf_log", "_lcdf"}, {"_log", ""}};
  for (const auto& [old, today] : kSuffixes) {
    if (name.ends_with(old)) return LogName{std::string(name.substr(0, name.size() - old.size())), today};
  }
  return std::nullopt;
}

ast::ExpressionPtr boxed(Expression& expression) {
  return std::make_unique<Expression>(std::move(expression));
}

bool is_variable(const Expression& expression, std::string_view name) {
  const auto* variable = std::get_if<ast::Variable>(&expression.node);
  return variable != nullptr && variable->name == name;
}

/// Turns `lp__ + a - b` into `a - b`.
bool remove_leading_lp(Expression& sum) {
  auto* binary = std::get_if<ast::Binary>(&sum.node);
  if (binary == nullptr || precedence(binary->op) != Precedence::Sum) return false;
  if (!is_variable(*binary->left, "lp__")) return remove_leading_lp(*binary->left);
  ast::ExpressionPtr term = std::move(binary->right);
  if (binary->op == ast::Operator::Add) {
    sum = std::move(*term);
  } else {
    sum.node = ast::Unary{ast::Operator::Negate, std::move(term)};
  }
  return true;
}

class Translator {
 public:
  Translator(ast::Program& program, OldForms& found) : program_(program), found_(found) {}

  void run() {
    for (const ast::ProgramBlock& block : program_.blocks) {
      for (const ast::Function& function : block.functions) own_functions_.insert(function.name.name);
    }
    if (std::ranges::any_of(own_functions_, [](const std::string& name) { return name.ends_with("_log"); })) {
      rename_own_distributions();
    }
    for_each_body([&](Statement& statement) { translate(statement); });
    if (skipped_ambiguous_call_ && found_.any())
      for_each_body([&](Statement& statement) { translate(statement); });
  }

 private:
  void for_each_body(const auto& visit) {
    for (ast::ProgramBlock& block : program_.blocks) {
      for (ast::Function& function : block.functions) {
        for (const ast::Argument& argument : function.arguments) note_type(argument.name, argument.type.name);
        if (function.body) visit(*function.body);
      }
      for (Statement& statement : block.statements) visit(statement);
    }
  }

  // The user's own distributions

  void find_tildes(const Statement& statement, Names& sampled, Names& truncated) {
    if (const auto* tilde = std::get_if<ast::Tilde>(&statement.node)) {
      sampled.insert(tilde->distribution.name);
      if (tilde->truncation) truncated.insert(tilde->distribution.name);
    }
    for_each_part(
        statement, [](const Expression&) {},
        [&](const Statement& part) { find_tildes(part, sampled, truncated); });
  }

  /// foo_log is still a valid name, so it is renamed only if a `~ foo(...)` has nothing else to call.
  void rename_own_distributions() {
    Names sampled, truncated;
    for_each_body([&](const Statement& statement) { find_tildes(statement, sampled, truncated); });
    for (ast::Function& function : program_.blocks.front().functions) {
      const auto name = split_log_name(function.name.name);
      if (!name || function.arguments.empty() || is_old_distribution(name->distribution)) continue;
      if (!(name->suffix.empty() ? sampled : truncated).contains(name->distribution)) continue;
      if (own_functions_.contains(name->today(true)) || own_functions_.contains(name->today(false))) continue;
      found_.note(OldForm::LogSuffix, function.name.span);
      const std::string today = name->today(function.arguments.front().type.name == ast::TypeName::Int);
      function.name.name = own_renamed_.try_emplace(function.name.name, today).first->second;
    }
  }

  // fabs and if_else gave a real even for ints, where abs and ?: give an int, which '/' would round.

  void note_type(const ast::Identifier& variable, ast::TypeName type) {
    if (type == ast::TypeName::Int || type == ast::TypeName::Tuple) maybe_ints_.insert(variable.name);
  }

  bool is_surely_real(const Expression& expression) const {
    const auto& node = expression.node;
    if (const auto* variable = std::get_if<ast::Variable>(&node))
      return !maybe_ints_.contains(variable->name);
    if (const auto* indexed = std::get_if<ast::Indexed>(&node)) return is_surely_real(*indexed->base);
    if (const auto* unary = std::get_if<ast::Unary>(&node)) {
      return unary->op != ast::Operator::Not && is_surely_real(*unary->operand);
    }
    if (const auto* binary = std::get_if<ast::Binary>(&node)) {
      return precedence(binary->op) >= Precedence::Sum &&
             (is_surely_real(*binary->right) || is_surely_real(*binary->left));
    }
    return std::holds_alternative<ast::RealLiteral>(node);
  }

  static void make_real(Expression& expression) {
    Expression one{{}, ast::RealLiteral{1}};
    const Span span = expression.span;
    const auto height = static_cast<std::uint16_t>(expression.height + 1);
    ast::Binary product{ast::Operator::Multiply, span, boxed(one), boxed(expression)};
    expression = {span, std::move(product), false, height};
  }

  // Expressions

  void translate_density(ast::Call& call, std::string name) {
    found_.note(OldForm::LogSuffix, call.function.span);
    call.function.name = std::move(name);
    call.has_bar = call.arguments.size() > 1;
  }

  void translate_built_in(Expression& expression, ast::Call& call, bool is_divided) {
    const std::string& name = call.function.name;
    ast::Expressions& arguments = call.arguments;
    if (const auto* renamed = std::ranges::find(kRenamed, name, [](const auto& pair) { return pair.first; });
        renamed != std::end(kRenamed)) {
      found_.note(OldForm::RemovedFunction, call.function.span);
      if (name == "fabs" && is_divided && arguments.size() == 1 && !is_surely_real(arguments[0]))
        make_real(arguments[0]);
      call.function.name = renamed->second;
    } else if (name == "if_else" && arguments.size() == 3) {
      found_.note(OldForm::RemovedFunction, call.function.span);
      if (is_divided && !is_surely_real(arguments[1]) && !is_surely_real(arguments[2]))
        make_real(arguments[1]);
      ast::Conditional conditional{boxed(arguments[0]), boxed(arguments[1]), boxed(arguments[2])};
      expression.node = std::move(conditional);
    } else if (name == "get_lp" && arguments.empty()) {
      found_.note(OldForm::LogDensityAccess, call.function.span);
      expression.node = ast::TargetCall{};
    } else if (const auto old = split_log_name(name); old && is_old_distribution(old->distribution)) {
      // poisson_log(y, x) was the mass of poisson(x); in a program of today it is a slip for
      // poisson_log_lpmf.
      if (contains(kDiscrete, name) && !found_.any()) {
        skipped_ambiguous_call_ = true;
      } else {
        translate_density(call, old->today(contains(kDiscrete, old->distribution)));
      }
    }
  }

  void translate(Expression& expression, bool is_divided = false) {
    const auto* binary = std::get_if<ast::Binary>(&expression.node);
    is_divided |= binary != nullptr &&
                  (binary->op == ast::Operator::Divide || binary->op == ast::Operator::ElementDivide);
    for_each_child(expression, [&](Expression& child) { translate(child, is_divided); });

    auto* call = std::get_if<ast::Call>(&expression.node);
    if (call == nullptr || call->has_bar) return;
    if (const auto own = own_renamed_.find(call->function.name); own != own_renamed_.end()) {
      translate_density(*call, own->second);
    } else if (call->function.name.ends_with("_cdf") && call->arguments.size() > 1) {
      found_.note(OldForm::CdfWithComma, call->function.span);
      call->has_bar = true;
    } else if (!own_functions_.contains(call->function.name)) {
      translate_built_in(expression, *call, is_divided);
    }
  }

  // Statements

  void translate(ast::SizedType& type) {
    for (Expression& size : type.dimensions) translate(size);
    for (Expression& size : type.sizes) translate(size);
    for (const ConstraintPart& part : kConstraintParts) {
      if (const ast::ExpressionPtr& value = type.constraint.*part.value) translate(*value);
    }
    for (ast::SizedType& member : type.members) translate(member);
  }

  /// The e of `increment_log_prob(e);` or of `lp__ <- lp__ + e;`, if the statement is either.
  Expression* old_increment(Statement& statement) const {
    if (auto* effect = std::get_if<ast::CallStatement>(&statement.node)) {
      auto& call = std::get<ast::Call>(effect->call.node);
      const bool is_increment = call.function.name == "increment_log_prob" && call.arguments.size() == 1;
      return is_increment && !own_functions_.contains(call.function.name) ? call.arguments.data() : nullptr;
    }
    // lp__ was gone before '=' could assign, so it counts only in a program with other old forms.
    auto* assignment = std::get_if<ast::Assignment>(&statement.node);
    const bool sets_lp = assignment != nullptr && !assignment->op && is_variable(assignment->target, "lp__");
    return sets_lp && found_.any() && remove_leading_lp(assignment->value) ? &assignment->value : nullptr;
  }

  void translate(Statement& statement) {
    if (Expression* value = old_increment(statement)) {
      found_.note(OldForm::LogDensityAccess, statement.span);
      ast::TargetIncrement increment{std::move(*value)};
      statement.node = std::move(increment);
    } else if (auto* declaration = std::get_if<ast::Declaration>(&statement.node)) {
      translate(declaration->type);
      for (const ast::Declarator& variable : declaration->variables)
        note_type(variable.name, declaration->type.name);
    } else if (const auto* loop = std::get_if<ast::For>(&statement.node)) {
      maybe_ints_.insert(loop->variable.name);
    } else if (const auto* each = std::get_if<ast::ForEach>(&statement.node)) {
      maybe_ints_.insert(each->variable.name);
    }
    // A call that is a statement must stay a call, and no removed function was void.
    if (auto* effect = std::get_if<ast::CallStatement>(&statement.node)) {
      for_each_child(effect->call, [&](Expression& argument) { translate(argument); });
    } else {
      for_each_part(
          statement, [&](Expression& part) { translate(part); }, [&](Statement& part) { translate(part); });
    }
  }

  ast::Program& program_;
  OldForms& found_;
  Names own_functions_;
  std::map<std::string, std::string, std::less<>> own_renamed_;
  Names maybe_ints_;
  bool skipped_ambiguous_call_ = false;
};

}  // namespace

void OldForms::note(OldForm form, Span span) {
  Span& first = first_use_[static_cast<std::size_t>(form)];
  if (!first.known()) first = span;
}

bool OldForms::any() const { return std::ranges::any_of(first_use_, &Span::known); }

Diagnostic OldForms::summary() const {
  static constexpr std::string_view kDescriptions[] = {"old arrays",
                                                       "<-",
                                                       "# comments",
                                                       "print without ';'",
                                                       "increment_log_prob or get_lp",
                                                       "_log suffixes",
                                                       "_cdf without '|'",
                                                       "removed functions"};
  std::string forms;
  Span earliest;
  for (std::size_t form = 0; form < first_use_.size(); ++form) {
    if (!first_use_[form].known()) continue;
    forms += fmt::format("{}{}", forms.empty() ? "" : ", ", kDescriptions[form]);
    if (!earliest.known() || first_use_[form].begin < earliest.begin) earliest = first_use_[form];
  }
  return {
      Severity::Note, earliest,
      fmt::format("translated from older Stan ({}); `mini-stanc format --write` updates the file", forms)};
}

bool was_once_a_name(std::string_view word) {
  static constexpr std::string_view kWords[] = {"array",
                                                "lower",
                                                "upper",
                                                "offset",
                                                "multiplier",
                                                "tuple",
                                                "profile",
                                                "jacobian",
                                                "fatal_error",
                                                "complex",
                                                "complex_vector",
                                                "complex_row_vector",
                                                "complex_matrix",
                                                "sum_to_zero_vector",
                                                "sum_to_zero_matrix",
                                                "column_stochastic_matrix",
                                                "row_stochastic_matrix"};
  return contains(kWords, word);
}

void translate(ast::Program& program, OldForms& found) { Translator(program, found).run(); }

}  // namespace stanc::syntax
