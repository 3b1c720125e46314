#include "data/imputation.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "data/gap_rewriting.hpp"
#include "eval/bound_program.hpp"
#include "eval/messages.hpp"
#include "factors/variates.hpp"
#include "graph/subgraph.hpp"
#include "io/text.hpp"
#include "latent/missing_outcomes.hpp"

namespace stanc {

using namespace checked;

namespace {

bool is_gap(Real x) { return std::isnan(x.constant()); }

void check_names(const Program& program, std::span<const std::string> variables) {
  std::vector<std::string> declared;
  for (const Statement& statement : program.block(Origin::Data))
    declared.push_back(program.globals[*declared_by(statement)].name);
  for (const std::string& name : variables) {
    if (!std::ranges::contains(declared, name))
      throw std::invalid_argument(
          fmt::format("--impute names {}, but the data block has only {}", name, fmt::join(declared, ", ")));
  }
}

std::vector<double> bounds_at(eval::Interpreter& interpreter, const ExpressionPtr& bound,
                              std::span<const std::uint32_t> positions) {
  std::vector<double> values;
  if (!bound) return values;
  const Value all = interpreter.evaluate(*bound);
  for (const std::uint32_t position : all.reals().empty() ? positions.first(0) : positions)
    values.push_back(all.reals()[position % all.reals().size()].constant());
  return values;
}

/// Puts a value of another cell into each gap. Nothing if there are none, or reading the variable must fail.
std::optional<Gaps> fill_gaps(eval::Interpreter& interpreter, const Declaration& declaration, DataSet& data) {
  const std::string& name = interpreter.frame().variable(declaration.slot).name;
  const DataEntry* given = data.find(name);
  if (given == nullptr || !given->labels.empty() || (!given->problem.empty() && !given->has_gaps) ||
      std::ranges::none_of(given->value.reals(), is_gap))
    return std::nullopt;
  const SizedType& type = declaration.type;
  if (!factors::holds_numbers(type.type) ||
      (type.constraint != ConstraintKind::None && type.constraint != ConstraintKind::Bounds))
    throw EvaluationError(
        fmt::format("{} cannot be imputed: it must hold ints or reals, with no constraint but bounds", name));

  DataEntry entry{given->value, given->source, {}, given->table_rows};
  const std::span<Real> cells = entry.value.mutable_reals();
  Gaps gaps{declaration.slot, interpreter.evaluate_sizes(type).shape};
  std::ranges::copy_if(first_index_fastest(entry.value.shape()), std::back_inserter(gaps.positions),
                       [&](std::uint32_t k) { return is_gap(cells[k]); });
  gaps.lower = bounds_at(interpreter, type.lower, gaps.positions);
  gaps.upper = bounds_at(interpreter, type.upper, gaps.positions);
  const auto present = std::ranges::find_if_not(cells, is_gap);
  const double usual = present != cells.end() ? present->constant() : 1;
  for (std::size_t k = 0; k < gaps.positions.size(); ++k) {
    cells[gaps.positions[k]] = std::fmin(std::fmax(usual, gaps.lower.empty() ? usual : gaps.lower[k]),
                                         gaps.upper.empty() ? HUGE_VAL : gaps.upper[k]);
  }
  data.replace(name, std::move(entry));
  return gaps;
}

std::vector<Gaps> fill_all_gaps(const Program& program, std::span<const std::string> variables,
                                DataSet& data) {
  std::vector<Gaps> all;
  const ImmediateScope scope({});
  eval::Frame frame(program, nullptr);
  eval::read_data(program, data, frame, [&](eval::Interpreter& interpreter, const Declaration& declaration) {
    if (!std::ranges::contains(variables, program.globals[declaration.slot].name)) return;
    if (std::optional<Gaps> gaps = fill_gaps(interpreter, declaration, data)) all.push_back(std::move(*gaps));
  });
  return all;
}

/// Throws unless the gaps can be parameters. In `model` they are placeholders.
void check_parameters(const CompiledModel& model, const Imputation& imputation, const Gaps& gaps) {
  const Variable& variable = model.program().globals[imputation.data];
  const auto refuse = [&](std::string_view problem) {
    throw EvaluationError(fmt::format("{}: {}", model.program().sources->describe(variable.span), problem));
  };
  const factors::Trace trace =
      factors::trace_model(model, {&imputation.data, 1}, factors::DataBranches::Recorded);
  std::vector<Real> variates;
  for (const factors::DensityCall& call : trace.calls) call.arguments.front().flatten_into(variates);
  // Direct code does not show its densities.
  for (const BlockCall& call : trace.graph().block_calls()) {
    if (call.block->hides_control_flow()) variates.push_back(Real::of_node(call.node));
  }
  const std::vector<bool> has_distribution = ancestors(trace.graph(), variates);
  for (const std::uint32_t gap : gaps.positions) {
    if (has_distribution[trace.data.front().first + gap]) continue;
    refuse(
        fmt::format("{0}{1} is missing, and the program gives it no distribution. Add one, as in {0} ~ {2}, "
                    "or leave that case out",
                    variable.name, subscript(gaps.shape, gap),
                    variable.type.kind == Kind::Int ? "categorical(theta)" : "normal(mu, sigma)"));
  }
  if (variable.type.kind == Kind::Int && (gaps.lower.empty() || gaps.upper.empty())) {
    refuse(
        fmt::format("the missing cells of {} must be summed over, which needs both bounds. Add them, as in "
                    "int<lower=0, upper=K>",
                    variable.name));
  }
}

}  // namespace

ProgramWithData impute(ProgramWithData given, std::span<const std::string> variables, std::uint64_t seed) {
  if (variables.empty()) return given;
  const Program& original = *given.program;
  check_names(original, variables);
  std::vector<Gaps> all = fill_all_gaps(original, variables, given.data);
  if (all.empty()) return given;

  const std::unique_ptr<CompiledModel> plain =
      compile_joint(with_gaps(original, all), given.data, {.seed = seed});
  for (std::size_t k = 0; k < all.size(); ++k) {
    const Imputation& imputation = plain->program().imputations[k];
    all[k].is_drawn = latent::can_draw_afterwards(*plain, imputation);
    if (all[k].is_drawn) continue;
    check_parameters(*plain, imputation, all[k]);
    all[k].filling = Gaps::Filling::Parameters;
  }
  const std::shared_ptr<Program> program = with_gaps(original, all);
  if (std::ranges::any_of(all, &Gaps::is_drawn)) {
    for (Gaps& gaps : all) gaps.filling = Gaps::Filling::Parameters;
    program->with_drawn_cells = with_gaps(original, all);
  }
  return {program, std::move(given.data)};
}

std::vector<std::string> describe_imputations(const Program& program) {
  std::vector<std::string> sentences;
  for (const Imputation& imputation : program.imputations) {
    const Variable& variable = program.globals[imputation.data];
    sentences.push_back(fmt::format("{} has {}, {}", variable.name,
                                    count_of(imputation.gaps.size(), "missing cell"),
                                    imputation.is_drawn ? "left out of the likelihood and drawn afterwards"
                                    : variable.type.kind == Kind::Int ? "summed out and drawn afterwards"
                                                                      : "sampled with the parameters"));
  }
  return sentences;
}

}  // namespace stanc
