#include <set>

#include <fmt/format.h>

#include "cli/cmdstan/tools.hpp"
#include "io/text.hpp"
#include "types/walk.hpp"

namespace stanc::cmdstan {
namespace {

using checked::Origin;

std::string describe(const Type& type) {
  std::vector<std::string> fields;
  for (const Type& field : type.fields) fields.push_back(describe(field));
  const std::string scalar = type.kind == Kind::Tuple ? fmt::format("[{}]", fmt::join(fields, ", "))
                                                      : json_text(type.kind == Kind::Int  ? "int"
                                                                  : is_complex(type.kind) ? "complex"
                                                                                          : "real");
  return fmt::format(R"({{"type": {}, "dimensions": {}}})", scalar, type.array_rank + rank_of(type.kind));
}

std::string variables(const checked::Program& program, Origin origin) {
  std::vector<std::string> entries;
  for (const checked::Variable& variable : program.globals) {
    if (variable.origin == origin)
      entries.push_back(fmt::format("\n    {}: {}", json_text(variable.name), describe(variable.type)));
  }
  return fmt::format("{{{}\n  }}", fmt::join(entries, ","));
}

bool is_distribution(std::string_view name) {
  return name.ends_with("_lpdf") || name.ends_with("_lpmf") || name.ends_with("_cdf") ||
         name.ends_with("_lcdf") || name.ends_with("_lccdf");
}

}  // namespace

std::string program_info(const checked::Program& program) {
  std::set<std::string> functions;
  std::set<std::string> distributions;
  const auto note = [&](const checked::Expression& expression) {
    if (const auto* solver = std::get_if<checked::HigherOrderCall>(&expression.node))
      functions.insert(json_text(solver->name));
    const auto* call = std::get_if<checked::BuiltinCall>(&expression.node);
    if (call == nullptr) return;
    if (is_distribution(call->name)) {
      distributions.insert(json_text(call->name));
    } else if (program.sources->text(expression.span).starts_with(call->name)) {
      // Operators are calls too, but the source does not spell their names.
      functions.insert(json_text(call->name));
    }
  };
  for (const checked::Function& function : program.functions) checked::walk(function.body, {}, note);
  for (const auto& block : program.blocks) checked::walk(block, {}, note);
  std::set<std::string> included;
  for (const SourceFile& file : program.sources->files()) {
    if (file.included_from.known()) included.insert(json_text(file.name));
  }
  return fmt::format(R"({{
  "inputs": {},
  "parameters": {},
  "transformed parameters": {},
  "generated quantities": {},
  "functions": [{}],
  "distributions": [{}],
  "included_files": [{}]
}}
)",
                     variables(program, Origin::Data), variables(program, Origin::Parameters),
                     variables(program, Origin::TransformedParameters),
                     variables(program, Origin::GeneratedQuantities), fmt::join(functions, ", "),
                     fmt::join(distributions, ", "), fmt::join(included, ", "));
}

}  // namespace stanc::cmdstan
