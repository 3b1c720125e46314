// Visiting the parts of a checked program, parents before children and in the order of the source.
#pragma once

#include <functional>
#include <span>

#include "types/checked_program.hpp"

namespace stanc::checked {

using ExpressionVisitor = std::function<void(const Expression&)>;
using StatementVisitor = std::function<void(const Statement&)>;

/// The expression and all those inside it.
void walk(const Expression& expression, const ExpressionVisitor& visit);
/// The statements and all those inside them, and every expression in any of them. Either may be empty.
void walk(std::span<const Statement> statements, const StatementVisitor& visit_statement,
          const ExpressionVisitor& visit_expression);

}  // namespace stanc::checked
