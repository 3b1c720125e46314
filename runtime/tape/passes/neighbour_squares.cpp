#include "tape/passes/neighbour_squares.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include <fmt/core.h>

namespace stanc {
namespace {

constexpr std::size_t kFewestPairs = 256;
/// More are worth sharing among threads, as a kernel's lanes are.
constexpr std::size_t kMostPairs = 100'000;

struct Pair {
  std::uint32_t first, second;
  double weight;
};

class NeighbourSquares final : public CopyableBlock<NeighbourSquares> {
 public:
  explicit NeighbourSquares(std::vector<Pair> pairs)
      : pairs_(std::make_shared<const std::vector<Pair>>(std::move(pairs))) {}

  std::string name() const override { return fmt::format("squared differences of {} pairs", pairs_->size()); }
  double cost() const override { return static_cast<double>(pairs_->size()); }

  void forward(Doubles inputs, MutableDoubles outputs, Effects& /*effects*/) override {
    half_slopes_.assign(inputs.size(), 0);
    double* __restrict const slopes = half_slopes_.data();
    const double* __restrict const x = inputs.data();
    const auto pull_together = [=](const Pair& pair, double total) {
      const std::size_t first = pair.first, second = pair.second;
      const double difference = x[first] - x[second];
      const double pull = pair.weight * difference;
      slopes[first] += pull;
      slopes[second] -= pull;
      return total + pull * difference;
    };
    // The two halves wait neither for each other's sum nor, as a rule, for each other's slopes.
    const std::span<const Pair> pairs = *pairs_;
    const std::size_t half = pairs.size() / 2;
    double total = pairs.size() % 2 == 0 ? 0 : pull_together(pairs.back(), 0), other_total = 0;
    for (std::size_t k = 0; k < half; ++k) {
      total = pull_together(pairs[k], total);
      other_total = pull_together(pairs[half + k], other_total);
    }
    outputs[0] = total + other_total;
  }

  void reverse(Doubles /*inputs*/, Doubles /*outputs*/, Doubles output_adjoints,
               MutableDoubles input_adjoints) override {
    const double factor = 2 * output_adjoints[0];
    const double* const slopes = half_slopes_.data();
#pragma omp simd
    for (std::size_t k = 0; k < input_adjoints.size(); ++k) input_adjoints[k] = factor * slopes[k];
  }

 private:
  std::shared_ptr<const std::vector<Pair>> pairs_;
  std::vector<double> half_slopes_;
};

/// As those of a random walk do, which a kernel reads as two columns.
bool mostly_follow_each_other(const std::vector<Pair>& pairs) {
  std::size_t followers = 0;
  for (std::size_t k = 1; k < pairs.size(); ++k)
    followers +=
        pairs[k].first == pairs[k - 1].first + 1 && pairs[k].second == pairs[k - 1].second + 1 ? 1 : 0;
  return 2 * followers > pairs.size();
}

}  // namespace

void join_neighbour_squares(const Graph& graph, const Roundings& roundings, const std::vector<Term>& rows,
                            CollapsedSquares& collapsed) {
  std::vector<std::size_t> chosen;
  for (std::size_t k = 0; k < rows.size(); ++k) {
    const NodeId id = rows[k].node;
    if (!collapsed.replaced[k] && graph[id].op == Op::Sub && roundings.is_free(id) &&
        std::ranges::none_of(graph.operands(id), &Real::is_constant))
      chosen.push_back(k);
  }
  if (chosen.size() < kFewestPairs || chosen.size() > kMostPairs) return;
  std::vector<NodeId> nodes;
  for (const std::size_t k : chosen) {
    for (const Real x : graph.operands(rows[k].node)) nodes.push_back(x.node());
  }
  std::ranges::sort(nodes);
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
  const auto place_of = [&](Real x) {
    return static_cast<std::uint32_t>(std::ranges::lower_bound(nodes, x.node()) - nodes.begin());
  };
  std::vector<Pair> pairs;
  for (const std::size_t k : chosen) {
    const Reals x = graph.operands(rows[k].node);
    pairs.push_back({place_of(x[0]), place_of(x[1]), rows[k].weight});
  }
  if (3 * nodes.size() > 2 * pairs.size() || mostly_follow_each_other(pairs)) return;

  std::vector<Real> inputs(nodes.size());
  std::ranges::transform(nodes, inputs.begin(), Real::of_node);
  for (const std::size_t k : chosen) collapsed.replaced[k] = true;
  collapsed.sum.add(call(std::make_unique<NeighbourSquares>(std::move(pairs)), inputs, 1).front(), 1);
}

}  // namespace stanc
