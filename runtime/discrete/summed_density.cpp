#include "discrete/summed_density.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>

#include "discrete/elimination.hpp"
#include "discrete/shared_squares.hpp"
#include "graph/subgraph.hpp"

namespace stanc::discrete {
namespace {

/// Only an int with one value can still be read.
Subgraph copy_marked(const Graph& graph, const Ints& ints, Reals point, const std::vector<bool>& marks) {
  std::vector<Real> inputs(point.begin(), point.end());
  for (const IntBounds& bounds : ints.bounds) inputs.emplace_back(bounds.lowest);
  Subgraph copies(graph, inputs);
  copies.copy(marks);
  return copies;
}

std::vector<Real> all_log_weights(std::span<const Table> tables) {
  std::vector<Real> nodes;
  for (const Table& table : tables)
    nodes.insert(nodes.end(), table.log_weights.begin(), table.log_weights.end());
  return nodes;
}

/// Nothing if no weight is positive. It overwrites the row.
std::optional<std::size_t> draw_position(MutableDoubles row, Rng& rng) {
  // Beyond this, a weight is lost in the rounding of the total.
  constexpr double kNegligible = -40;
  double highest = -HUGE_VAL, total = 0;
  for (const double log_weight : row) highest = log_weight > highest ? log_weight : highest;
  if (!std::isfinite(highest)) return std::nullopt;
  for (double& each : row) each = total += each - highest > kNegligible ? std::exp(each - highest) : 0;
  const double level = std::min(rng.uniform() * total, std::nextafter(total, 0));
  return std::ranges::upper_bound(row, level) - row.begin();
}

}  // namespace

Recording continuous_part(const Graph& graph, const Ints& ints, Reals nodes) {
  return record(ints.first,
                [&](Reals point) { return copy_marked(graph, ints, point, ancestors(graph, nodes))(nodes); });
}

SummedDensity::SummedDensity(Recording joint, Ints ints) : joint_(std::move(joint)), ints_(std::move(ints)) {
  Graph& graph = *joint_.graph;
  Eliminator eliminator(graph, ints_);
  std::vector<Clause> clauses;
  for (const Real root : roots_of(graph, {})) {
    eliminator.add_check(root, graph[root.node()].checks, clauses);
    if (graph.holds(root, Op::Block)) eliminator.add_block(root.node(), clauses);
  }
  checked_ = roots_of(graph, {});
  std::erase_if(checked_, [&](Real root) { return eliminator.scopes().of(root) != Scopes::kNone; });
  eliminator.add_terms(std::vector<Summand>{{joint_.outputs.front()}}, clauses);
  shrink_shared_squares(graph, joint_.outputs.front(), eliminator.scopes(), clauses);
  Scope all(ints_.bounds.size());
  std::iota(all.begin(), all.end(), 0);
  total_ = eliminator.sum_out(clauses, all, &tables_);
  if (const std::optional<Real> block = eliminator.record_open_errors()) checked_.push_back(*block);
}

SummedDensity::~SummedDensity() = default;

Recording SummedDensity::log_density() const {
  const Graph& graph = *joint_.graph;
  std::vector<Real> roots = checked_;
  roots.push_back(total_);
  const std::vector<bool> kept = ancestors(graph, roots);
  return record(ints_.first, [&](Reals point) -> std::vector<Real> {
    const Subgraph copies = copy_marked(graph, ints_, point, kept);
    try {
      for (const Real x : checked_) check(copies(x), graph[x.node()].checks, "a value");
    } catch (const Rejection&) {
      return {-HUGE_VAL};
    }
    copy_notes(joint_.priors, kept, copies);
    return {copies(total_)};
  });
}

std::vector<Step> SummedDensity::order() const {
  std::vector<Step> steps;
  for (const Table& table : tables_) steps.push_back(table.step);
  return steps;
}

IntSampler::IntSampler(const SummedDensity& density, const TapeOptions& options)
    : plan_(std::make_shared<Plan>(
          density.ints_, density.order(),
          Tape(continuous_part(*density.joint_.graph, density.ints_, all_log_weights(density.tables_)),
               TapeMode::Values, options))),
      workspace_(plan_->tape),
      log_weights_(plan_->tape.output_count()) {}

bool IntSampler::draw(Doubles point, Rng& rng, MutableDoubles values) {
  if (!workspace_.forward(point, log_weights_)) std::ranges::fill(log_weights_, NAN);
  const std::vector<IntBounds>& bounds = plan_->ints.bounds;
  bool is_possible = true;
  std::size_t end = log_weights_.size();
  for (const auto& [summed, given] : plan_->steps | std::views::reverse) {
    std::size_t row = 0, rows = 1;
    for (const Int each : given) {
      row = row * bounds[each].size() + static_cast<std::size_t>(values[each] - bounds[each].lowest);
      rows *= bounds[each].size();
    }
    const std::size_t size = bounds[summed].size();
    end -= rows * size;
    const auto position = draw_position(MutableDoubles(log_weights_).subspan(end + row * size, size), rng);
    is_possible = is_possible && position;
    values[summed] = bounds[summed].lowest + static_cast<double>(position.value_or(0));
  }
  return is_possible;
}

}  // namespace stanc::discrete
