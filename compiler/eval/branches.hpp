// Branches on a condition that is a node: both arms are recorded, and their results selected.
#pragma once

#include <functional>

#include "eval/interpreter.hpp"

namespace stanc::eval {

Exits run_either(Interpreter& interpreter, Real condition, const checked::If& choice);
/// Does `work` except where `left`, one of the conditions of `earlier`, holds.
Exits run_unless(Interpreter& interpreter, Real left, const Exits& earlier,
                 const std::function<Exits()>& work);
/// Does `work` only where `condition` holds.
Exits run_where(Interpreter& interpreter, Real condition, const std::function<Exits()>& work);
/// After NeedsValue: does `work` once for each value of an int parameter. Nothing if that would not help.
std::optional<Exits> run_by_cases(Interpreter& interpreter, const std::function<Exits()>& work);
Value choose(Interpreter& interpreter, Real condition, const checked::Conditional& choice, Site site);
Real short_circuit(Interpreter& interpreter, Real left, const checked::ShortCircuit& logic, Site site);
/// Throws NeedsValue if their sizes differ.
Value merge_values(Real condition, const Value& if_true, const Value& if_false);

}  // namespace stanc::eval
