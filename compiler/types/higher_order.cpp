// The built-ins that take functions: solvers, integrators, reductions and Laplace approximations.
#include "types/higher_order.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include <fmt/format.h>

#include "types/rules.hpp"

namespace stanc::checker {
namespace {

/// What a built-in asks of a function that it is given.
struct CallbackRule {
  /// The arguments that the built-in supplies, before any that it passes on.
  std::string_view leading;
  std::string_view result;
  bool may_be_density = false;
};

/// Parameters are separated by "; ". Besides "[data] TYPE NAME" there are:
///   function NAME   the next callback
///   tuple NAME      a tuple, whose fields are passed on to the latest callback
///   slice NAME      an array, of the type of the callback's first parameter
///   options NAME    the tuple that generate_laplace_options() makes
///   ...             any further arguments, which are passed on to the callback
struct Form {
  std::string parameters;
  std::string_view result;
  std::vector<CallbackRule> callbacks;
};

constexpr std::string_view kOptionsType = "tuple(vector, real, int, int, int, int)";

using FormTable = std::multimap<std::string, Form, std::less<>>;

void add_differential_equations(FormTable& table) {
  const std::string tolerances = "; data real rel_tol; data real abs_tol; data int max_num_steps";
  const std::string ode = "function f; vector initial_state; real initial_time; array[] real times";
  const CallbackRule derivative{"real t; vector y", "vector"};
  for (const std::string name : {"ode_rk45", "ode_ckrk", "ode_bdf", "ode_adams"}) {
    table.emplace(name, Form{ode + "; ...", "array[] vector", {derivative}});
    table.emplace(name + "_tol", Form{ode + tolerances + "; ...", "array[] vector", {derivative}});
  }
  table.emplace(
      "ode_adjoint_tol_ctl",
      Form{ode + "; data real rel_tol_forward; data vector abs_tol_forward; data real rel_tol_backward; "
                 "data vector abs_tol_backward; data real rel_tol_quadrature; "
                 "data real abs_tol_quadrature; data int max_num_steps; "
                 "data int num_steps_between_checkpoints; data int interpolation_polynomial; "
                 "data int solver_forward; data int solver_backward; ...",
           "array[] vector",
           {derivative}});

  const std::string dae =
      "function residual; vector initial_state; vector initial_derivative; data real initial_time; "
      "data array[] real times";
  const CallbackRule residual{"real t; vector y; vector dy_dt", "vector"};
  table.emplace("dae", Form{dae + "; ...", "array[] vector", {residual}});
  table.emplace("dae_tol", Form{dae + tolerances + "; ...", "array[] vector", {residual}});

  Form older{
      "function f; array[] real initial_state; real initial_time; array[] real times; "
      "array[] real theta; data array[] real x_r; data array[] int x_i",
      "array[,] real",
      {{"real t; array[] real y; array[] real theta; data array[] real x_r; data array[] int x_i",
        "array[] real"}}};
  Form controlled = older;
  controlled.parameters += "; data real rel_tol; data real abs_tol; data real max_num_steps";
  for (const char* name : {"integrate_ode_rk45", "integrate_ode_bdf", "integrate_ode_adams"}) {
    table.emplace(name, older);
    table.emplace(name, controlled);
  }
  table.emplace("integrate_ode", std::move(older));
}

void add_roots_and_sums(FormTable& table) {
  const CallbackRule system{"vector y", "vector"};
  const std::string guess = "function f; vector guess; ";
  const std::string controls = "; data real f_tol; data int max_num_steps; ...";
  table.emplace("solve_newton", Form{guess + "...", "vector", {system}});
  table.emplace("solve_powell", Form{guess + "...", "vector", {system}});
  table.emplace("solve_newton_tol", Form{guess + "data real scaling_step" + controls, "vector", {system}});
  table.emplace("solve_powell_tol", Form{guess + "data real rel_tol" + controls, "vector", {system}});

  const std::string data = "data array[] real x_r; data array[] int x_i";
  const std::string older = guess + "vector theta; " + data;
  const CallbackRule older_system{"vector y; vector theta; data array[] real x_r; data array[] int x_i",
                                  "vector"};
  for (const char* name : {"algebra_solver", "algebra_solver_newton"}) {
    table.emplace(name, Form{older, "vector", {older_system}});
    table.emplace(name, Form{older + "; data real rel_tol; data real f_tol; data real max_num_steps",
                             "vector",
                             {older_system}});
  }

  const std::string integral = "function f; real a; real b; array[] real theta; " + data;
  const CallbackRule integrand{
      "real x; real xc; array[] real theta; data array[] real x_r; data array[] int x_i", "real"};
  table.emplace("integrate_1d", Form{integral, "real", {integrand}});
  table.emplace("integrate_1d", Form{integral + "; data real rel_tol", "real", {integrand}});

  table.emplace("map_rect",
                Form{"function f; vector phi; array[] vector thetas; data array[,] real x_rs; "
                     "data array[,] int x_is",
                     "vector",
                     {{"vector phi; vector theta; data array[] real x_r; data array[] int x_i", "vector"}}});
  for (const char* name : {"reduce_sum", "reduce_sum_static"}) {
    table.emplace(name, Form{"function f; slice x; int grainsize; ...",
                             "real",
                             {{"slice x_slice; data int start; data int end", "real", true}}});
  }
}

void add_laplace(FormTable& table) {
  const CallbackRule covariance{"", "matrix"};
  const auto add = [&](const std::string& family, const std::string& likelihood,
                       const std::vector<CallbackRule>& callbacks) {
    for (const bool has_options : {false, true}) {
      const std::string parameters =
          likelihood + "; data int hessian_block_size; function covariance; tuple covariance_arguments" +
          (has_options ? "; options options" : "");
      const std::string infix = (has_options ? "_tol" : "") + family;
      table.emplace("laplace_marginal" + infix + (family.empty() ? "" : "_lpmf"),
                    Form{parameters, "real", callbacks});
      table.emplace("laplace_latent" + infix + "_rng", Form{parameters, "vector", callbacks});
    }
  };
  add("", "function likelihood; tuple likelihood_arguments", {{"vector theta", "real"}, covariance});
  const std::string counts = "array[] int y; array[] int y_index; ";
  add("_poisson_log", counts + "vector mean", {covariance});
  add("_bernoulli_logit", counts + "vector mean", {covariance});
  add("_neg_binomial_2_log", counts + "vector eta; vector mean", {covariance});
}

const FormTable& forms() {
  static const FormTable table = [] {
    FormTable made;
    add_differential_equations(made);
    add_roots_and_sums(made);
    add_laplace(made);
    return made;
  }();
  return table;
}

/// One parameter of a Form.
struct Expected {
  std::string_view type;
  std::string_view name;
  bool data_only;
};

std::vector<Expected> parse_parameters(std::string_view text) {
  std::vector<Expected> parameters;
  while (!text.empty() && text != "...") {
    std::string_view item = text.substr(0, text.find(';'));
    text.remove_prefix(std::min(text.size(), item.size() + 2));
    const bool data_only = item.starts_with("data ");
    if (data_only) item.remove_prefix(5);
    parameters.push_back({item.substr(0, item.rfind(' ')), item.substr(item.rfind(' ') + 1), data_only});
  }
  return parameters;
}

std::string with_commas(std::string_view parameters) {
  std::string text(parameters);
  std::ranges::replace(text, ';', ',');
  return text;
}

std::string spelled(std::string_view type) {
  if (type == "slice") return "array[] T";
  if (type == "tuple") return "tuple(...)";
  return std::string(type == "options" ? kOptionsType : type);
}

std::string signature_of(const CallbackRule& rule, bool takes_more) {
  std::vector<std::string> types;
  for (const Expected& leading : parse_parameters(rule.leading))
    types.push_back((leading.data_only ? "data " : "") + spelled(leading.type));
  if (takes_more) types.emplace_back("...");
  return fmt::format("({}) => {}", fmt::join(types, ", "), rule.result);
}

std::string signature_of(const Form& form) {
  const bool is_variadic = form.parameters.ends_with("...");
  const bool passes_more = is_variadic || form.parameters.find("tuple ") != std::string::npos;
  std::vector<std::string> types;
  auto callback = form.callbacks.begin();
  for (const Expected& parameter : parse_parameters(form.parameters))
    types.push_back(parameter.type == "function" ? signature_of(*callback++, passes_more)
                                                 : spelled(parameter.type));
  if (is_variadic) types.emplace_back("...");
  return fmt::format("({}) => {}", fmt::join(types, ", "), form.result);
}

/// A value that a callback will be given.
struct Passed {
  Type type;
  bool is_data;
  /// Unknown for what the built-in supplies.
  Span span;
  bool must_match_exactly = false;
};

struct CallbackUse {
  const CallbackRule* rule;
  const ast::Expression* source;
  std::vector<Passed> passed = {};
};

class CallChecker {
 public:
  CallChecker(Context& context, const std::string& name, const Form& form)
      : context_(context), name_(name), form_(form) {}

  Expression check(std::span<const ast::Expression* const> sources, Span span) {
    const std::vector<Expected> parameters = parse_parameters(form_.parameters);
    for (std::size_t k = 0; k < sources.size(); ++k) {
      if (k >= parameters.size()) {
        const Expression& argument = arguments_.emplace_back(check_expression(context_, *sources[k]));
        uses_.back().passed.push_back({argument.type, argument.is_data, argument.span});
      } else if (parameters[k].type == "function") {
        begin_callback(*sources[k]);
      } else {
        take(check_expression(context_, *sources[k]), parameters[k],
             fmt::format("argument {} of '{}' ({})", k + 1, name_, parameters[k].name));
      }
    }
    std::vector<FunctionIndex> callbacks;
    for (const CallbackUse& use : uses_) callbacks.push_back(resolve(use));
    if (has_slice_)
      arguments_[0] =
          context_.promoted(std::move(arguments_[0]), context_.functions[callbacks[0]].parameters[0].type);
    const bool is_data = all_data(arguments_);
    return context_.expression(HigherOrderCall{name_, context_.registry.higher_order(name_),
                                               std::move(callbacks), std::move(arguments_)},
                               parse_type(form_.result), span, is_data);
  }

 private:
  void begin_callback(const ast::Expression& source) {
    CallbackUse& use = uses_.emplace_back(CallbackUse{&form_.callbacks[uses_.size()], &source});
    for (const Expected& leading : parse_parameters(use.rule->leading)) {
      use.passed.push_back(
          {leading.type == "slice" ? Type{} : parse_type(leading.type), leading.data_only, {}, true});
    }
  }

  [[noreturn]] void mismatch(const Expression& argument, const std::string& role, std::string_view wanted,
                             const std::string& hint = {}) const {
    fail(argument.span,
         fmt::format("{} should be {}, but {} is {}", role, wanted, context_.quote(argument.span),
                     with_article(argument.type)),
         fmt::format("{}{}the call is {}({})", hint, hint.empty() ? "" : "\n", name_,
                     with_commas(form_.parameters)));
  }

  void take(Expression argument, const Expected& expected, const std::string& role) {
    if (expected.type == "tuple") {
      if (!is_lone(argument.type, Kind::Tuple))
        mismatch(argument, role, "a tuple", "a tuple of one value is written (x,)");
      for (std::size_t k = 0; k < argument.type.fields.size(); ++k) {
        const auto* literal = std::get_if<TupleLiteral>(&argument.node);
        uses_.back().passed.push_back({argument.type.fields[k], field_is_data(argument, k),
                                       literal ? literal->fields[k].span : argument.span});
      }
    } else if (expected.type == "slice") {
      const Type& type = argument.type;
      if (type.array_rank == 0 || is_complex(type.kind) || type.kind == Kind::Tuple)
        mismatch(argument, role, "an array of ints, reals, vectors or matrices");
      uses_.back().passed[0] = {type, argument.is_data, argument.span};
      has_slice_ = true;
    } else {
      const bool is_options = expected.type == "options";
      const Type type = parse_type(is_options ? kOptionsType : expected.type);
      if (!promotion_cost(argument.type, type))
        mismatch(argument, role, with_article(type), conversion_hint(argument.type, type));
      if (expected.data_only && !argument.is_data) fail_not_data(context_, argument, role);
      if (is_options && !field_is_data(argument, 1))
        fail_not_data(context_, argument, "the tolerance in " + role);
      argument = context_.promoted(std::move(argument), type);
    }
    arguments_.push_back(std::move(argument));
  }

  std::span<const FunctionIndex> candidates_for(const CallbackUse& use) const {
    const Span span = use.source->span;
    const auto* identifier = std::get_if<ast::Variable>(&use.source->node);
    if (identifier == nullptr || context_.find_variable(identifier->name)) {
      fail(span,
           fmt::format("'{}' needs the name of a function here, but {} is not one", name_,
                       context_.quote(span)),
           fmt::format("the call is {}({})", name_, with_commas(form_.parameters)));
    }
    const std::string& name = identifier->name;
    const std::span<const FunctionIndex> candidates = context_.find_functions(normalised(name));
    if (candidates.empty() && !is_function(context_, normalised(name)))
      fail_unknown_function(context_, {name, span});
    if (candidates.empty()) {
      fail(span, fmt::format("the built-in '{}' cannot be passed to '{}'", name, name_),
           "wrap it in a function of your own");
    }
    const Suffix suffix = suffix_of(name);
    const bool is_density = suffix == Suffix::Density || suffix == Suffix::Unnormalised;
    if (is_density ? !use.rule->may_be_density : suffix != Suffix::None && suffix != Suffix::Cumulative) {
      fail(span, fmt::format("a function whose name ends in {} cannot be passed to '{}'",
                             name.substr(stem(name).size()), name_));
    }
    check_suffix_allowed(context_, name, span);
    return candidates;
  }

  /// The promotions that the function needs, or why it does not fit.
  std::variant<int, Diagnostic> fit(const CallbackUse& use, const UserFunction& function) const {
    const std::string& name = function.source->name.name;
    const auto misfit = [&](Span span, std::string message) {
      return Diagnostic{Severity::Error, span.known() ? span : use.source->span, std::move(message)};
    };
    const Type result = parse_type(use.rule->result);
    if (function.result != result)
      return misfit(
          {}, fmt::format("'{}' must return {} to be passed to '{}'", name, with_article(result), name_));
    if (function.parameters.size() != use.passed.size()) {
      return misfit({}, fmt::format("'{}' would call '{}' with {} arguments, but it takes {}", name_, name,
                                    use.passed.size(), function.parameters.size()));
    }
    int total = 0;
    for (std::size_t k = 0; k < use.passed.size(); ++k) {
      const Passed& passed = use.passed[k];
      const Parameter& parameter = function.parameters[k];
      const std::optional<int> cost = promotion_cost(passed.type, parameter.type);
      const bool type_fits = cost && (*cost == 0 || !passed.must_match_exactly);
      if (!type_fits || (parameter.data_only && !passed.is_data)) {
        return misfit(
            passed.span,
            fmt::format("argument {} of '{}' ({}) must be {}, but '{}' would pass it {}", k + 1, name,
                        parameter.name, type_fits ? "data" : with_article(parameter.type), name_,
                        type_fits ? "a value that may depend on parameters" : with_article(passed.type)));
      }
      total += *cost;
    }
    return total;
  }

  FunctionIndex resolve(const CallbackUse& use) const {
    std::vector<FunctionIndex> best;
    int least = std::numeric_limits<int>::max();
    Diagnostic problem;
    std::string declared;
    for (const FunctionIndex index : candidates_for(use)) {
      const UserFunction& function = context_.functions[index];
      declared += "\n  " + describe(function);
      const std::variant<int, Diagnostic> outcome = fit(use, function);
      if (const auto* misfit = std::get_if<Diagnostic>(&outcome)) {
        if (problem.message.empty() || function.parameters.size() == use.passed.size()) problem = *misfit;
      } else if (const int cost = std::get<int>(outcome); cost <= least) {
        if (cost < least) best.clear();
        least = cost;
        best.push_back(index);
      }
    }
    if (best.size() == 1) return best[0];
    if (!best.empty()) {
      fail(use.source->span, fmt::format("{} is ambiguous here", context_.quote(use.source->span)),
           "several of its overloads need equally many promotions:" + declared);
    }
    std::vector<Type> wanted;
    for (const Passed& passed : use.passed) wanted.push_back(passed.type);
    fail(problem.span, problem.message,
         fmt::format("this call needs\n  {} f{}\nand the program has{}", use.rule->result, type_list(wanted),
                     declared));
  }

  Context& context_;
  const std::string& name_;
  const Form& form_;
  Expressions arguments_;
  std::vector<CallbackUse> uses_;
  bool has_slice_ = false;
};

}  // namespace

bool is_higher_order(const Context& context, std::string_view name) {
  return context.registry.higher_order(name) != nullptr && forms().contains(name);
}

bool may_be_overloaded(std::string_view name) {
  const auto found = forms().find(name);
  return found == forms().end() ||
         !(name.starts_with("laplace") || found->second.parameters.ends_with("..."));
}

Expression check_higher_order(Context& context, const std::string& name,
                              std::span<const ast::Expression* const> arguments, Span span) {
  std::string counts;
  std::string hint = "the call is";
  for (auto [entry, end] = forms().equal_range(name); entry != end; ++entry) {
    const Form& form = entry->second;
    const std::size_t count = parse_parameters(form.parameters).size();
    const bool is_variadic = form.parameters.ends_with("...");
    if (is_variadic ? arguments.size() >= count : arguments.size() == count)
      return CallChecker(context, name, form).check(arguments, span);
    counts += fmt::format("{}{}{}", counts.empty() ? "" : " or ", is_variadic ? "at least " : "", count);
    hint += fmt::format("\n  {}({})", name, with_commas(form.parameters));
  }
  fail(span, fmt::format("'{}' takes {} arguments, not {}", name, counts, arguments.size()), hint);
}

}  // namespace stanc::checker

std::vector<std::string> stanc::higher_order_signatures(std::string_view name) {
  std::vector<std::string> signatures;
  for (auto [entry, end] = checker::forms().equal_range(name); entry != end; ++entry)
    signatures.push_back(checker::signature_of(entry->second));
  return signatures;
}
