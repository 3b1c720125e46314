#include "eval/interpreter.hpp"

#include <utility>

#include <fmt/format.h>

#include "eval/messages.hpp"
#include "eval/observer.hpp"
#include "graph/recorder.hpp"

namespace stanc::eval {

using checked::Statement;

Real settle_node(Real x) {
  if (!is_recording() || is_tracing()) return decide(x);
  return current_recorder->resolves_branches ? current_recorder->resolve(x) : x;
}

Interpreter::Interpreter(const checked::Program& program, Frame& frame, Settings settings)
    : program_(program),
      first_frame_(&frame),
      settings_(std::move(settings)),
      progress_{&frame},
      long_sums_(settings_.regrouped_sums ? program.sites.size() : 0) {}

void Interpreter::on_behalf_of(const Statement& statement, const std::function<void()>& work) {
  progress_.statement = &statement;
  current_site = statement.id;
  try {
    work();
  } catch (const EvaluationError& error) {
    rethrow_at(statement, error);
  }
}

void Interpreter::rethrow_at(const Statement& statement, const EvaluationError& error) {
  // What fails in a recording for direct code is run again, and then says why.
  if (std::exchange(progress_.failure_is_located, true) || (settings_.storage != nullptr && is_recording()))
    throw;
  if (Storage* const elsewhere = storage()) elsewhere->fill_frame();
  std::string message = describe_failure(program_, statement, error.what(), progress_.frame);
  if (!progress_.calls.empty() && progress_.calls.front().span.known()) {
    const Span call = progress_.calls.front().span;
    message +=
        fmt::format("\n  reached from {}: {}", program_.sources->describe(call), excerpt(program_, call));
  }
  if (dynamic_cast<const Rejection*>(&error) != nullptr) throw Rejection(message);
  throw EvaluationError(message);
}

void Interpreter::add_to_target(Real term, bool is_jacobian) {
  if (settings_.observer != nullptr) term = settings_.observer->increment(term, is_jacobian);
  if (!settings_.watch || settings_.watch(*progress_.statement, term, frame())) progress_.target.add(term);
}

void Interpreter::fail_where(Real condition, std::string message) const {
  if (settings_.storage == nullptr) return fail_if(condition, std::move(message));
  // Direct code has the interpreter repeat whatever fails a check.
  if (!require(logical_not(condition))) throw EvaluationError(message);
}

void Interpreter::count_pass() {
  if (++progress_.passes % kPassesToANode == 0 && is_recording()) current_recorder->spend(1);
}

void Interpreter::finish() {
  if (!progress_.range_errors.empty()) fail_where(sum(progress_.range_errors), "an index is out of range");
  progress_.range_errors.clear();
}

Interpreter::Checkpoint Interpreter::checkpoint() const {
  return {mark_recording(), progress_.target.term_count(), progress_.range_errors.size(),
          progress_.results.size(), settings_.regions ? settings_.regions->size() : 0};
}

void Interpreter::restore(const Checkpoint& checkpoint) {
  roll_back(checkpoint.recording);
  progress_.target.forget_from(checkpoint.target_terms);
  progress_.range_errors.resize(checkpoint.range_errors);
  progress_.results.resize(checkpoint.results);
  if (settings_.regions) settings_.regions->resize(checkpoint.regions);
}

}  // namespace stanc::eval
