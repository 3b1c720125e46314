#include "eval/direct/handover.hpp"

#include <utility>

#include "eval/direct/machine.hpp"
#include "graph/adjoint_stack.hpp"

namespace stanc::eval::direct {

bool gains_by_unrolling(const Routine& routine) { return routine.gains_by_unrolling; }

Runner::Runner(std::shared_ptr<const Routine> routine)
    : machine_(routine ? std::make_unique<Machine>(std::move(routine)) : nullptr) {}
Runner::Runner(Runner&&) noexcept = default;
Runner::~Runner() = default;

Outcome Runner::run(const checked::Program& program, Frame& frame, Statements statements,
                    const Settings& settings, Real earlier_target) {
  if (machine_ && machine_->suits(frame)) return machine_->run(frame, earlier_target);
  Interpreter interpreter(program, frame, settings);
  Progress& progress = interpreter.progress();
  progress.target.add(earlier_target);
  Outcome outcome{interpreter.execute(statements), progress.target.sum_from(1), {}};
  if (!progress.results.empty()) outcome.result = std::move(progress.results.back().value);
  return outcome;
}

std::optional<Exits> run_now(Interpreter& interpreter, Piece piece) {
  Progress& progress = interpreter.progress();
  if (progress.lacks_native_code || interpreter.settings().observer != nullptr) return std::nullopt;
  Settings settings = interpreter.settings().lasting();
  settings.differentiates = current_stack != nullptr;
  if (!progress.calls.empty()) piece.call = progress.calls.front().span;
  std::shared_ptr<const Routine> routine =
      compile(interpreter.program(), interpreter.frame(), piece, settings);
  progress.lacks_native_code = !routine;
  if (!routine) return std::nullopt;
  const Real earlier_target = routine->reads_target ? progress.target.read() : 0.0;
  try {
    Outcome outcome = Machine(std::move(routine)).run(interpreter.frame(), earlier_target);
    if (!outcome.target.is(0)) progress.target.add(outcome.target);
    if (outcome.result) progress.results.push_back({1.0, std::move(*outcome.result)});
    return outcome.exits;
  } catch (const EvaluationError&) {
    progress.failure_is_located = true;
    throw;
  }
}

}  // namespace stanc::eval::direct
