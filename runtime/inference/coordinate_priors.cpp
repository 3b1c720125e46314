#include "inference/coordinate_priors.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <unordered_map>

#include "graph/hash_words.hpp"
#include "graph/recorder.hpp"

namespace stanc {
namespace {

/// All vector priors together may take this many products.
constexpr std::size_t kMostProducts = 500'000;

/// `x`, without the addition of a lower bound of 0.
Real without_zero(const Graph& graph, Real x) {
  return graph.holds(x, Op::Add) && graph.operands(x.node())[1].is(0) ? graph.operands(x.node())[0] : x;
}

struct Summand {
  Real node;
  double coefficient;
};

/// The terms of a short sum, such as `a[t] - 2 * a[t - 1] + a[t - 2]`; or else the node itself.
std::vector<Summand> summands_of(const Graph& graph, Real whole) {
  constexpr std::size_t kMostSummands = 8;
  std::vector<Summand> summands = {{whole, 1}};
  for (std::size_t next = 0; next < summands.size() && summands.size() < kMostSummands;) {
    const auto [node, coefficient] = summands[next];
    const Reals x = node.is_constant() ? Reals() : graph.operands(node.node());
    if (graph.holds(node, Op::Add) || graph.holds(node, Op::Sub)) {
      summands[next].node = x[0];
      summands.push_back({x[1], graph.holds(node, Op::Add) ? coefficient : -coefficient});
    } else if (graph.holds(node, Op::Mul) &&
               (std::isnormal(x[0].constant()) || std::isnormal(x[1].constant()))) {
      const std::size_t factor = x[0].is_constant() ? 0 : 1;
      summands[next] = {x[1 - factor], coefficient * x[factor].constant()};
    } else {
      ++next;
    }
  }
  return summands;
}

class Restater {
 public:
  explicit Restater(const Graph& graph) : graph_(graph), is_taken_(graph.input_count()) {}

  std::vector<CoordinatePrior> take() { return std::move(priors_); }

  /// False if the variate is not a coordinate.
  bool add_plain(Real variate, Real location, Real scale, std::uint64_t family) {
    const std::optional<NodeId> coordinate = coordinate_of(graph_, variate);
    if (coordinate && !is_taken_[*coordinate] && !scale.is_constant())
      add({*coordinate, location, scale, family});
    return coordinate.has_value();
  }

  /// A coordinate with a prior of its own is not the one that a sum's prior is about.
  void reserve(Real variate) {
    if (const std::optional<NodeId> coordinate = coordinate_of(graph_, variate))
      is_taken_[*coordinate] = true;
  }

  /// Solves for the last free coordinate in the sum.
  void add_sum(const LocationScalePrior& prior) {
    std::vector<Summand> summands = summands_of(graph_, prior.variate);
    const auto rank = [&](const Summand& summand) {
      const std::optional<NodeId> coordinate = coordinate_of(graph_, summand.node);
      return coordinate && !is_taken_[*coordinate] ? coordinate : std::nullopt;
    };
    const auto pivot = std::ranges::max_element(summands, {}, rank);
    if (!rank(*pivot)) return;
    Real location = prior.location;
    for (const Summand& other : summands) {
      if (&other != &*pivot) location -= other.coefficient * other.node;
    }
    add({*rank(*pivot), location / pivot->coefficient, prior.scale / std::abs(pivot->coefficient),
         prior.scale.bits()});
  }

  /// With a covariance L L', x = m + L z, from the first element on. With a precision L L', z = L' (x - m),
  /// from the last one back.
  void add_vectors(const VectorPrior& prior) {
    const auto size = static_cast<std::size_t>(std::lround(std::sqrt(prior.factor.size())));
    if ((products_ += prior.variates.size() * size / 2) > kMostProducts) return;
    const bool is_precision = prior.form == VectorPrior::Form::Precision;
    const std::uint64_t family = hash_words(0, Reals(prior.factor));
    for (std::size_t first = 0; first < prior.variates.size(); first += size) {
      std::vector<Real> earlier, weights;
      for (std::size_t k = 0; k < size; ++k) {
        const std::size_t i = is_precision ? size - 1 - k : k;
        const Real diagonal = prior.factor[i * size + i];
        weights.clear();
        for (std::size_t j = 0; j < k; ++j)
          weights.push_back(prior.factor[is_precision ? (size - 1 - j) * size + i : i * size + j]);
        const Real x = prior.variates[first + i];
        const Real mean = prior.locations[(first + i) % prior.locations.size()];
        const Real shift = dot(weights, earlier);
        const Real location = k == 0 ? mean : is_precision ? mean - shift / diagonal : mean + shift;
        add_plain(x, location, is_precision ? 1.0 / diagonal : diagonal, family);
        earlier.push_back(is_precision ? x - mean : (x - location) / diagonal);
      }
    }
  }

  /// Independent normals of one scale are that too in any orthonormal basis.
  void add_isometry(const Isometry& isometry, const std::unordered_map<NodeId, Real>& scales) {
    const auto scale_of = [&](Real x) {
      const auto found = x.is_constant() ? scales.end() : scales.find(x.node());
      return found != scales.end() ? found->second : Real(0.0);
    };
    const Real scale = scale_of(isometry.image.front());
    if (!std::ranges::all_of(isometry.image, [&](Real x) { return scale_of(x).bits() == scale.bits(); }))
      return;
    for (const Real coordinate : isometry.coordinates) add_plain(coordinate, 0.0, scale, scale.bits());
  }

 private:
  void add(const CoordinatePrior& prior) {
    is_taken_[prior.coordinate] = true;
    priors_.push_back(prior);
  }

  const Graph& graph_;
  std::vector<bool> is_taken_;
  std::size_t products_ = 0;
  std::vector<CoordinatePrior> priors_;
};

}  // namespace

std::optional<NodeId> coordinate_of(const Graph& graph, Real x) {
  if (graph.holds(x, Op::Log)) {
    const Real positive = without_zero(graph, graph.operands(x.node())[0]);
    if (graph.holds(positive, Op::Exp)) x = graph.operands(positive.node())[0];
  }
  return graph.holds(x, Op::Input) ? std::optional(x.node()) : std::nullopt;
}

std::vector<CoordinatePrior> find_coordinate_priors(Recording& log_density) {
  const PriorNotes& notes = log_density.priors;
  const Recorder recorder(*log_density.graph);
  Restater restater(*log_density.graph);
  std::vector<LocationScalePrior> others;
  for (const LocationScalePrior& prior : notes.scalars) {
    if (!restater.add_plain(prior.variate, prior.location, prior.scale, prior.scale.bits()) &&
        !prior.scale.is_constant())
      others.push_back(prior);
  }
  for (const VectorPrior& prior : notes.vectors) restater.add_vectors(prior);
  if (others.empty()) return restater.take();

  std::unordered_map<NodeId, Real> scales;
  for (const LocationScalePrior& prior : others) scales.emplace(prior.variate.node(), prior.scale);
  for (const Isometry& isometry : notes.isometries) restater.add_isometry(isometry, scales);
  for (const LocationScalePrior& prior : notes.scalars) restater.reserve(prior.variate);
  for (const LocationScalePrior& prior : others) restater.add_sum(prior);
  return restater.take();
}

}  // namespace stanc
