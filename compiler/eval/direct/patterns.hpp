// What direct code looks for in the text of a program.
#pragma once

#include <optional>
#include <vector>

#include "types/checked_program.hpp"

namespace stanc::eval::direct {

/// An expression on containers as a loop over rows.
struct RowForm {
  /// The rows' results are summed, and not joined.
  bool is_sum;
  /// What it is made of, in the order of evaluation.
  struct Leaf {
    const checked::Expression* expression;
    bool is_by_row;
  };
  std::vector<Leaf> leaves = {};
};
std::optional<RowForm> row_form(const checked::Expression& expression);

/// Those that are always evaluated, in that order. Not for calls of the program's functions, `?:`, && or ||.
std::vector<const checked::Expression*> operands_of(const checked::Expression& expression);
/// The same for a statement that holds no others.
std::vector<const checked::Expression*> operands_of(const checked::Statement& statement);

/// Null unless the expression is a + b, of lone reals.
const checked::BuiltinCall* as_addition(const checked::Expression& expression);

/// A local real that the function only adds to, and returns as one term of each of its results.
std::optional<checked::Slot> returned_total(const checked::Program& program,
                                            const checked::Function& function);

}  // namespace stanc::eval::direct
