// Sums and maps are recorded in place, where the tape batches their terms with all the others.
#include "solvers/solvers.hpp"

#include <fmt/core.h>

#include "graph/checks.hpp"

namespace stanc {
namespace {

Value reduce_sum(const Call& call) {
  const Value& terms = call[0];
  check(call[1].scalar(), Domain::Positive, "the grainsize");
  if (terms.size() == 0) return Real(0.0);
  std::vector<Value> arguments{terms, Value::integer(1), Value::integer(terms.size())};
  arguments.insert(arguments.end(), call.arguments.begin() + 2, call.arguments.end());
  return call.callbacks[0](arguments);
}

Value map_rect(const Call& call) {
  const int shards = call[1].size();
  if (call[2].size() != shards || call[3].size() != shards) {
    throw EvaluationError(fmt::format("thetas, x_rs and x_is must have one size, but have {}, {} and {}",
                                      shards, call[2].size(), call[3].size()));
  }
  std::vector<Real> results;
  for (int shard = 0; shard < shards; ++shard) {
    const Value arguments[] = {call[0], call[1][shard], call[2][shard], call[3][shard]};
    call.callbacks[0](arguments).flatten_into(results);
  }
  return Value::vector(std::move(results));
}

}  // namespace

void add_solvers(Registry& registry) {
  registry.add_higher_order("reduce_sum", reduce_sum);
  registry.add_higher_order("reduce_sum_static", reduce_sum);
  registry.add_higher_order("map_rect", map_rect);
  solvers::add_differential_equations(registry);
  solvers::add_roots(registry);
  solvers::add_quadrature(registry);
}

}  // namespace stanc
