#include "data/model_legend.hpp"

#include <algorithm>
#include <set>

#include "eval/bound_program.hpp"
#include "eval/sizes.hpp"
#include "types/walk.hpp"

namespace stanc {

using namespace checked;

namespace {

/// The name of the variable that an expression is, or is a part of.
std::string variable_in(const Program& program, const Expression& expression) {
  if (const auto* part = std::get_if<Indexing>(&expression.node)) return variable_in(program, *part->base);
  const auto* read = std::get_if<Read>(&expression.node);
  return read != nullptr ? program.globals[read->slot].name : "";
}

/// A count has a distribution with no highest value, or is a number of trials with no binomial of its own.
std::set<std::string> find_counts(const Program& program) {
  std::set<std::string> unbounded, trials, bounded;
  walk(program.block(Origin::Model), {}, [&](const Expression& expression) {
    const auto* call = std::get_if<BuiltinCall>(&expression.node);
    if (call == nullptr || !call->name.ends_with("_lpmf")) return;
    const std::string& name = call->name;
    if (name.contains("poisson") || name.contains("neg_binomial") || name.contains("yule_simon")) {
      unbounded.insert(variable_in(program, call->arguments[0]));
    } else if (name.contains("binomial")) {
      bounded.insert(variable_in(program, call->arguments[0]));
      trials.insert(variable_in(program, call->arguments[1]));
    }
  });
  std::ranges::set_difference(trials, bounded, std::inserter(unbounded, unbounded.end()));
  return unbounded;
}

void add_limits(const eval::BoundProgram& bound, const eval::BoundProgram::Output& output, Legend& legend) {
  const auto own = std::span(bound.ints().bounds)
                       .subspan(*output.first_latent - bound.ints().first, eval::count_reals(output.sizes));
  if (own.empty()) return;
  if (std::ranges::adjacent_find(own, std::not_equal_to{}, &discrete::IntBounds::highest) == own.end()) {
    legend.count_limits[output.variable->name] = own.front().highest;
    return;
  }
  std::vector<std::string> columns;
  output.append_column_names(columns);
  for (std::size_t k = 0; const std::uint32_t element : first_index_fastest(output.sizes.shape))
    legend.count_limits[columns[k++]] = own[element].highest;
}

}  // namespace

Legend legend_of(const CompiledModel& model, std::vector<Coding> codings) {
  Legend legend{std::move(codings)};
  const eval::BoundProgram& bound = model.joint().bound();
  const Program& program = bound.program();
  const auto coding_for = [&](const Expression& count) {
    const auto found = std::ranges::find(legend.codings, variable_in(program, count), &Coding::count);
    return std::holds_alternative<Read>(count.node) && found != legend.codings.end() ? found->variable : "";
  };
  const std::set<std::string> counts = find_counts(program);
  for (const eval::BoundProgram::Output& output : bound.outputs()) {
    const std::string& name = output.variable->name;
    const SizedType& type = output.declaration->type;
    Legend::Meaning meaning{.is_int = output.first_latent && type.type.kind == Kind::Int};
    if (meaning.is_int && type.upper)
      meaning.values = output.imputation != nullptr ? name : coding_for(*type.upper);
    std::ranges::transform(type.sizes, std::back_inserter(meaning.indices), coding_for);
    if (std::ranges::all_of(meaning.indices, &std::string::empty)) meaning.indices.clear();
    if (meaning.is_int && counts.contains(name) &&
        (output.imputation == nullptr || !output.imputation->is_drawn))
      add_limits(bound, output, legend);
    if (meaning.is_int || !meaning.indices.empty()) legend.meanings[name] = std::move(meaning);
  }
  return legend;
}

}  // namespace stanc
