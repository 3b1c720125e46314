// Estimated nanoseconds, from counted operations and not from a clock, so that they are the same in every
// run.
#pragma once

#include "tape/program.hpp"

namespace stanc {

double cost_of(const Loop& loop);
/// Forward and reverse together.
double cost_of(const DenseStep& step);
double cost_of(const BlockStep& step);
double cost_of(const TapeProgram& program);

}  // namespace stanc
