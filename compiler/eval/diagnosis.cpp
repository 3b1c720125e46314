#include "eval/diagnosis.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include <fmt/format.h>

#include "eval/culprits.hpp"
#include "eval/messages.hpp"
#include "eval/plan.hpp"
#include "graph/recorder.hpp"
#include "inference/data_fault.hpp"

namespace stanc::eval {
namespace {

using checked::Statement;

struct Blame {
  std::string message;
  /// Set if the fault is what this statement adds to the target.
  const Statement* increment = nullptr;
};

Blame blame_increment(const BoundProgram& program, const Statement& statement, double term,
                      const Frame& frame, const std::optional<std::string>& element = std::nullopt) {
  const std::string problem =
      fmt::format("{} adds {} to the log density{}", element ? *element + ',' : "this", to_string(term),
                  term < 0 ? ", so the probability is zero: is a value outside the support?" : "");
  return {describe_failure(program.program(), statement, problem, &frame), &statement};
}

/// Follows constants that are infinite or NaN through sums and products, which cannot make them finite again.
class NonFiniteParts {
 public:
  /// What `x` is where its other parts are finite; 0 if it has no such constant.
  double of(const Graph& graph, Real x) {
    if (x.is_constant()) return std::isfinite(x.constant()) ? 0 : x.constant();
    while (parts_.size() <= x.node()) parts_.push_back(find(graph, static_cast<NodeId>(parts_.size())));
    return parts_[x.node()];
  }

 private:
  double find(const Graph& graph, NodeId id) {
    const Op op = graph[id].op;
    if (op != Op::Add && op != Op::Sub && op != Op::Neg && op != Op::Mul && op != Op::Square &&
        op != Op::Linear)
      return 0;
    const Reals operands = graph.operands(id);
    double total = 0;
    for (std::size_t k = 0; k < operands.size(); ++k) {
      const double part = of(graph, operands[k]);
      if (part == 0) continue;
      if (op == Op::Mul) {
        total = part * (operands[1 - k].is_constant() ? operands[1 - k].constant() : 1);
      } else if (op == Op::Square) {
        total = part * part;
      } else {
        total += part * (op == Op::Linear                             ? graph.coefficient(id, k)
                         : op == Op::Neg || (op == Op::Sub && k == 1) ? -1
                                                                      : 1);
      }
    }
    return total;
  }

  std::vector<double> parts_;
};

/// Records the log density, so that only checks on constants can fail.
std::optional<Blame> find_data_fault(const BoundProgram& program) {
  NonFiniteParts non_finite;
  const auto watch = [&](const Statement& statement, Real term, const Frame& frame) {
    const double part =
        is_recording() && current_recorder->guard.is(1) ? non_finite.of(current_recorder->graph, term) : 0;
    if (part != 0) throw blame_increment(program, statement, part, frame);
    return true;
  };
  try {
    record(program.dimension(), [&](Reals point) {
      record_by_plan([&](Plan* plan) { program.log_density(point, {.watch = watch, .plan = plan}); });
      return std::vector<Real>();
    });
  } catch (const Blame& blame) {
    return blame;
  } catch (const EvaluationError& error) {
    return Blame{error.what()};
  } catch (const NeedsValue&) {
    // The whole program runs as direct code, and nothing in it is known in advance.
  }
  return std::nullopt;
}

/// Evaluates on constants, and returns the statements that add to the target. Throws Blame.
std::vector<const Statement*> find_increments(const BoundProgram& program, Doubles point) {
  std::vector<const Statement*> statements;
  std::vector<bool> seen(program.program().sites.size());
  const auto watch = [&](const Statement& statement, Real term, const Frame& frame) {
    if (!std::isfinite(term.constant())) {
      throw blame_increment(program, statement, term.constant(), frame,
                            find_failed_element(program.program(), statement, frame));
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

bool fails_at_origin(const BoundProgram& program) {
  try {
    find_increments(program, std::vector<double>(program.dimension()));
    return false;
  } catch (const Blame&) {
    return true;
  }
}

}  // namespace

bool rejects_every_point(const Recording& log_density) {
  return NonFiniteParts().of(*log_density.graph, log_density.outputs.front()) != 0;
}

std::string diagnose(const BoundProgram& program, Doubles point) {
  std::vector<const Statement*> statements;
  try {
    statements = find_increments(program, point);
  } catch (const Blame& blame) {
    // Recording a large model is slow, and one good point rules a fault of the data out.
    const std::optional<Blame> fault = fails_at_origin(program) ? find_data_fault(program) : std::nullopt;
    if (!fault) return blame.message;
    // Only the evaluation on constants can name the element.
    const bool is_same = fault->increment != nullptr && fault->increment == blame.increment;
    return (is_same ? blame : *fault).message + std::string(kDataFault);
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
