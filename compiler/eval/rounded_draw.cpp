#include "eval/rounded_draw.hpp"

#include <algorithm>
#include <exception>

#include "eval/constraints.hpp"
#include "eval/sizes.hpp"
#include "graph/errors.hpp"

namespace stanc::eval {
namespace {

std::vector<Real> reals_of(const Value& value) {
  std::vector<Real> reals;
  value.flatten_into(reals);
  return reals;
}

class DrawReader {
 public:
  DrawReader(const BoundProgram& program, double rounding) : program_(program), rounding_(rounding) {}

  /// With `parts_ties`, values first change by less than they were rounded. Returns whether any was moved.
  bool read(Doubles columns, bool parts_ties, MutableDoubles point) {
    bool was_moved = parts_ties;
    const auto assign = [&](const BoundProgram::Output& parameter, Frame& earlier) {
      Value written = from_columns(parameter.sizes, columns);
      if (parameter.first_latent) return written;
      // A matrix may have to stay symmetric.
      if (parts_ties && written.kind() != Kind::Matrix && written.kind() != Kind::Tuple)
        written = shaken(written, rounding_ / 10);
      Value inside = move_inside(parameter, written, earlier);
      was_moved =
          was_moved || !std::ranges::equal(reals_of(written), reals_of(inside), {}, &Real::bits, &Real::bits);
      return inside;
    };
    program_.unconstrain(assign, rounding_, point);
    return was_moved;
  }

 private:
  Value shaken(const Value& value, double relative_size) {
    std::vector<Real> reals = reals_of(value);
    for (Real& x : reals) x = x.constant() * (1 + relative_size * (2 * rng_.uniform() - 1));
    Reals rest = reals;
    return value.refilled(rest);
  }

  Constraints constraints_of(const BoundProgram::Output& parameter, Frame& frame) const {
    Interpreter interpreter(program_.program(), frame);
    return {interpreter, parameter.declaration->type};
  }

  /// A bound that depends on earlier parameters magnifies their rounding by a factor that only trials show.
  /// Each trial has about one chance in three to move it as far as rounding did.
  std::vector<Constraints> possible_constraints(const BoundProgram::Output& parameter, const Frame& earlier) {
    constexpr int kTrials = 64;
    std::vector<Constraints> possible;
    for (int trial = 0; trial < kTrials; ++trial) {
      Frame frame = earlier;
      for (const BoundProgram::Output* other = program_.outputs().data(); other != &parameter; ++other) {
        const checked::Slot slot = other->declaration->slot;
        if (!other->first_latent) frame.declare(slot, shaken(earlier[slot], 4 * rounding_));
      }
      try {
        possible.push_back(constraints_of(parameter, frame));
      } catch (const EvaluationError&) {
        continue;  // The draw cannot have been there.
      }
    }
    return possible;
  }

  Value move_inside(const BoundProgram::Output& parameter, const Value& value, Frame& earlier) {
    const Constraints constraints = constraints_of(parameter, earlier);
    Value inside = constraints.move_inside(value, rounding_, {});
    if (constraints.meets_bounds(inside)) return inside;
    return constraints.move_inside(value, rounding_, possible_constraints(parameter, earlier));
  }

  const BoundProgram& program_;
  double rounding_;
  Rng rng_;
};

}  // namespace

bool unconstrain_draw(const BoundProgram& program, Doubles columns, double rounding, MutableDoubles point) {
  // Two parameters that are a third one's bounds may have been rounded to one value.
  constexpr int kAttempts = 24;
  DrawReader reader(program, rounding);
  std::exception_ptr first_failure;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    try {
      return reader.read(columns, attempt > 0, point);
    } catch (const Rejection&) {
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  std::rethrow_exception(first_failure);
}

}  // namespace stanc::eval
