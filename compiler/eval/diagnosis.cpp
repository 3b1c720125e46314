#include "eval/diagnosis.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "eval/culprits.hpp"
#include "eval/messages.hpp"

namespace stanc::eval {
namespace {

using checked::Statement;

struct Blame {
  std::string message;
};

/// Evaluates on constants, and returns the statements that add to the target. Throws Blame.
std::vector<const Statement*> find_increments(const BoundProgram& program, Doubles point) {
  std::vector<const Statement*> statements;
  std::vector<bool> seen(program.program().sites.size());
  const auto watch = [&](const Statement& statement, Real term, const Frame& frame) {
    if (!std::isfinite(term.constant())) {
      const std::optional<std::string> element = find_failed_element(program.program(), statement, frame);
      const std::string problem = fmt::format(
          "{} adds {} to the log density{}", element ? *element + ',' : "this", to_string(term),
          term.constant() < 0 ? ", so the probability is zero: is a value outside the support?" : "");
      throw Blame{describe_failure(program.program(), statement, problem, &frame)};
    }
    if (!seen[statement.id]) statements.push_back(&statement);
    seen[statement.id] = true;
    return true;
  };
  try {
    const ImmediateScope scope({});
    program.log_density(std::vector<Real>(point.begin(), point.end()), {.watch = watch});
  } catch (const EvaluationError& error) {
    throw Blame{error.what()};
  }
  return statements;
}

/// The first coordinate in which the gradient of these statements' increments is not finite.
std::optional<std::size_t> find_bad_coordinate(const BoundProgram& program, Doubles point,
                                               std::span<const Statement* const> statements) {
  const auto watch = [statements](const Statement& statement, Real, const Frame&) {
    return std::ranges::find(statements, &statement) != statements.end();
  };
  const Tape tape(program.record(Computation::LogDensity, {.watch = watch}), TapeMode::LogDensity);
  std::vector<double> gradient(point.size());
  Workspace(tape).gradient(point, gradient);
  const auto bad = std::ranges::find_if(gradient, [](double slope) { return !std::isfinite(slope); });
  return bad == gradient.end() ? std::nullopt : std::optional<std::size_t>(bad - gradient.begin());
}

}  // namespace

std::string diagnose(const BoundProgram& program, Doubles point) {
  std::vector<const Statement*> statements;
  try {
    statements = find_increments(program, point);
  } catch (const Blame& blame) {
    return blame.message;
  }
  std::span<const Statement* const> suspects = statements;
  while (suspects.size() > 1) {
    const auto half = suspects.first(suspects.size() / 2);
    suspects = find_bad_coordinate(program, point, half) ? half : suspects.subspan(half.size());
  }
  const auto coordinate = suspects.empty() ? std::nullopt : find_bad_coordinate(program, point, suspects);
  if (!coordinate) {
    return fmt::format(
        "{}: no single statement fails at this point; the log density or its gradient overflows",
        program.program().sources->describe({}));
  }
  return describe_failure(
      program.program(), *suspects.front(),
      fmt::format("the gradient with respect to {} is not finite", program.parameter_at(*coordinate)),
      nullptr);
}

}  // namespace stanc::eval
