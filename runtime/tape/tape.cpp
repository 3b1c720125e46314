// The pipeline from a recording to a program.
#include "tape/tape.hpp"

#include <algorithm>
#include <utility>

#include "graph/recorder.hpp"
#include "tape/build_program.hpp"
#include "tape/cost.hpp"
#include "tape/describe.hpp"
#include "tape/native/compile.hpp"
#include "tape/node_groups.hpp"
#include "tape/passes/passes.hpp"
#include "tape/split.hpp"

namespace stanc {
namespace {

void optimise(Graph& graph, Roots& roots, Roundings& roundings, const TapeOptions& options) {
  const auto run = [&](bool enabled, std::string_view name, auto pass) {
    if (!enabled) return;
    pass();
    if (options.log != nullptr) *options.log += describe_graph(name, graph, roots);
  };
  run(options.simplify, "simplified", [&] { simplify(graph, roundings); });
  run(options.drop_checks, "checks dropped", [&] { drop_checks(graph, roots); });
  run(options.simplify, "chains rescaled", [&] { rescale_chains(graph, roots, roundings); });
  run(options.flatten_linear, "target split",
      [&] { split_target(graph, roots, roundings, options.collapse_squares); });
  run(options.flatten_linear, "sums flattened", [&] { flatten_linear(graph, roots, roundings); });
}

/// Only kernels weigh and check values. So where an input, a block's output or a long sum needs either, a
/// copy of it takes that over.
void move_roots_into_kernels(Graph& graph, Roots& roots) {
  const auto is_elementwise = [&](NodeId id) {
    return graph[id].op <= Op::Linear && graph.operands(id).size() <= kLongestInlineSum;
  };
  const Recorder recorder(graph);
  const auto copy = [&](NodeId id) {
    current_site = graph[id].site;
    return (Real::of_node(id) * 1.0).node();
  };
  for (Term& term : roots.target.terms) {
    if (!is_elementwise(term.node)) term.node = copy(term.node);
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].checks == Domain::Any || is_elementwise(id)) continue;
    const Domain checks = std::exchange(graph[id].checks, Domain::Any);
    Node& checked = graph[copy(id)];
    checked.checks = checked.checks | checks;
  }
}

}  // namespace

Tape::Tape(Recording recording, TapeMode mode, const TapeOptions& options) {
  Graph& graph = *recording.graph;
  graph.stop_merging();
  auto program = std::make_shared<TapeProgram>();
  program->mode = mode;
  program->keeps_sites = options.log != nullptr;
  program->input_count = graph.input_count();
  program->differentiated_inputs =
      mode == TapeMode::Values ? 0 : std::min(graph.input_count(), options.differentiated_inputs);

  Roots roots;
  if (mode == TapeMode::LogDensity) {
    roots.target.add(recording.outputs.front(), 1);
  } else {
    roots.outputs = std::move(recording.outputs);
  }
  if (options.log != nullptr) *options.log += describe_graph("recorded", graph, roots);
  Roundings roundings = find_roundings(graph, roots, options.output_rounding);
  if (mode == TapeMode::LogDensity) optimise(graph, roots, roundings, options);
  move_roots_into_kernels(graph, roots);

  build_program(graph, roots, schedule(graph, roots, options.batch), roundings, *program);
  recording.graph.reset();
  program->cost = cost_of(*program);
  if (mode == TapeMode::LogDensity) split_large_steps(*program, options.splitting);
  if (options.native_code) compile_native_code(*program, options.most_lanes);
  if (options.ranks != nullptr) keep_share(*program, *options.ranks);
  program_ = std::move(program);
}

std::size_t Tape::input_count() const { return program_->input_count; }
std::size_t Tape::output_count() const {
  return program_->mode == TapeMode::LogDensity ? 1 : program_->outputs.size;
}
double Tape::cost() const { return program_->cost; }
bool Tape::is_shared_by_ranks() const { return program_->ranks != nullptr; }

}  // namespace stanc
