#include "eval/int_parameters.hpp"

#include <climits>
#include <cmath>

#include <fmt/format.h>

#include "discrete/intervals.hpp"
#include "eval/sizes.hpp"
#include "eval/usage.hpp"
#include "graph/recorder.hpp"

namespace stanc::eval {
namespace {

[[noreturn]] void refuse_bound(const std::string& name) {
  throw EvaluationError(fmt::format(
      "the bounds of {} must follow from the data and earlier int parameters, by plain arithmetic", name));
}

Value evaluate_bound(Interpreter& interpreter, const checked::Expression& bound,
                     const std::string& name) try {
  for (const Access& access : usage_of(interpreter.program(), bound).accesses) {
    const checked::Variable& read = interpreter.program().globals[access.slot];
    if (read.origin == checked::Origin::Parameters && read.type.kind != Kind::Int) refuse_bound(name);
  }
  return interpreter.evaluate(bound);
} catch (const NeedsValue&) {
  refuse_bound(name);
}

}  // namespace

Value latent_value(const BoundProgram::Output& parameter, Reals point) {
  Reals own = point.subspan(*parameter.first_latent);
  return unassigned(parameter.sizes).refilled(own);
}

std::vector<discrete::IntBounds> find_int_bounds(const BoundProgram& program) {
  Graph graph(program.dimension());
  const Recorder recorder(graph);
  const std::vector<Real> point = graph.inputs();
  discrete::Ints ints{program.ints().first};
  Frame frame = program.constants();
  Interpreter interpreter(program.program(), frame);
  for (const BoundProgram::Output& parameter : program.outputs()) {
    if (!parameter.first_latent || (parameter.imputation != nullptr && parameter.imputation->is_drawn))
      continue;
    interpreter.on_behalf_of(*parameter.statement, [&] {
      const std::string& name = parameter.variable->name;
      const Value lower = evaluate_bound(interpreter, *parameter.declaration->type.lower, name);
      const Value upper = evaluate_bound(interpreter, *parameter.declaration->type.upper, name);
      discrete::Intervals intervals(graph, ints);
      std::vector<discrete::IntBounds> own(count_reals(parameter.sizes));
      for (std::size_t k = 0; k < own.size(); ++k) {
        for (const Value* bound : {&lower, &upper}) {
          if (!bound->is_scalar() && !has_sizes(*bound, parameter.sizes))
            throw EvaluationError(fmt::format("a bound of {} has another size than {}", name, name));
        }
        const discrete::Known low = intervals(lower.reals()[lower.is_scalar() ? 0 : k]);
        const discrete::Known high = intervals(upper.reals()[upper.is_scalar() ? 0 : k]);
        if (!low || !high || low->low < INT_MIN || high->high > INT_MAX) refuse_bound(name);
        if (low->low > high->high) {
          throw EvaluationError(
              fmt::format("{} has no values: its lower bound {} is above its upper bound {}", name, low->low,
                          high->high));
        }
        own[k] = {static_cast<int>(low->low), static_cast<int>(high->high)};
      }
      ints.bounds.insert(ints.bounds.end(), own.begin(), own.end());
      frame.declare(parameter.declaration->slot, latent_value(parameter, point));
    });
  }
  return ints.bounds;
}

void check_ints(const Value& value, const std::string& name) {
  for (const double x : value.kind() == Kind::Int ? as_doubles(value.reals()) : Doubles()) {
    if (x != std::trunc(x)) throw EvaluationError(fmt::format("{} holds ints, but is given {}", name, x));
  }
}

}  // namespace stanc::eval
