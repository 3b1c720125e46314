// Says in the program's terms why its ints cannot be summed out.
#pragma once

#include <string>

#include "eval/bound_program.hpp"

namespace stanc::factors {

/// "z[1], z[2], z[3] and 20 more"
std::string name_ints(const eval::BoundProgram& program, const discrete::Scope& scope);

[[noreturn]] void refuse(const eval::BoundProgram& program, const discrete::TooManyValues& failure);
[[noreturn]] void refuse(const eval::BoundProgram& program, const discrete::ErrorAtValue& failure);

/// Turns those two into EvaluationError.
auto naming_ints(const eval::BoundProgram& program, const auto& work) {
  try {
    return work();
  } catch (const discrete::TooManyValues& failure) {
    refuse(program, failure);
  } catch (const discrete::ErrorAtValue& failure) {
    refuse(program, failure);
  }
}

}  // namespace stanc::factors
