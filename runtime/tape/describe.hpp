// Graphs and programs in words and figures.
#pragma once

#include <string>
#include <string_view>

#include "tape/passes/roots.hpp"
#include "tape/program.hpp"

namespace stanc {

/// One line: the live nodes, terms and checks.
std::string describe_graph(std::string_view stage, const Graph& graph, const Roots& roots);

/// One line, such as "vector x3020: 14 instructions, exp, sum of log1p".
std::string describe_step(const TapeProgram& program, const Step& step);

}  // namespace stanc
