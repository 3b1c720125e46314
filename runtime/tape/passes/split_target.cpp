#include <algorithm>
#include <bit>
#include <map>
#include <queue>
#include <utility>

#include "graph/recorder.hpp"
#include "tape/passes/collapse_squares.hpp"
#include "tape/passes/linear.hpp"
#include "tape/passes/neighbour_squares.hpp"
#include "tape/passes/passes.hpp"

namespace stanc {
namespace {

constexpr std::size_t kSmallestGroup = 3;
constexpr int kMostFactors = 3;

/// A term as weight × (shared^power × rest), all squared if `is_square`.
struct Factored {
  struct Key {
    bool is_square = false;
    /// Between -2 and 2; 0 where nothing is shared.
    int power = 0;
    NodeId shared = 0;
    bool is_negative = false;
    auto operator<=>(const Key&) const = default;
  };
  Key key;
  Real rest;
  double weight;
};

/// Terms that have one key: their places among all the terms, and what is left of them.
struct Group {
  std::vector<std::uint32_t> members;
  WeightedSum rest;
};

/// A set of nodes that gives up its latest first. The heap holds words of 64 nodes, and so does little work.
class PendingNodes {
 public:
  bool empty() const { return filled_.empty(); }

  void insert(NodeId id) {
    if (id / 64 >= words_.size()) words_.resize(id / 64 + 1);
    if (words_[id / 64] == 0) filled_.push(id / 64);
    words_[id / 64] |= std::uint64_t{1} << id % 64;
  }

  NodeId take_latest() {
    const std::uint32_t word = filled_.top();
    const int bit = 63 - std::countl_zero(words_[word]);
    words_[word] ^= std::uint64_t{1} << bit;
    if (words_[word] == 0) filled_.pop();
    return 64 * word + bit;
  }

 private:
  std::vector<std::uint64_t> words_;
  std::priority_queue<std::uint32_t> filled_;
};

class TargetSplitter {
 public:
  TargetSplitter(Graph& graph, const Roots& roots, const Roundings& roundings, bool collapse)
      : graph_(graph), roots_(roots), roundings_(roundings), collapse_(collapse) {}

  WeightedSum split(const WeightedSum& sum, int depth) {
    const WeightedSum leaves = push_weights(sum);
    if (depth == kMostFactors) return leaves;

    WeightedSum result{{}, leaves.constant};
    std::vector<bool> replaced(leaves.terms.size());
    for (const auto& [key, group] : group_terms(leaves.terms)) {
      const auto& [members, inner] = group;
      if (members.size() < kSmallestGroup) continue;
      const Site site = graph_[leaves.terms[members.front()].node].site;
      current_site = site;
      const CollapsedSquares smaller =
          key.is_square ? shrink_squares(inner.terms) : split_if_smaller(inner, members.size(), depth);
      if (std::ranges::count(smaller.replaced, true) == 0) continue;
      for (std::size_t k = 0; k < members.size(); ++k) replaced[members[k]] = smaller.replaced[k];
      current_site = site;
      const Real multiplier = multiplier_of(key);
      if (smaller.sum.constant != 0 || smaller.sum.terms.empty())
        result.add(multiplier, smaller.sum.constant);
      for (const Term& term : smaller.sum.terms) {
        result.add(key.power == 0 ? Real::of_node(term.node) : multiplier * Real::of_node(term.node),
                   term.weight);
      }
    }
    for (std::size_t i = 0; i < leaves.terms.size(); ++i) {
      if (!replaced[i]) result.terms.push_back(leaves.terms[i]);
    }
    return result;
  }

 private:
  CollapsedSquares shrink_squares(const std::vector<Term>& rows) {
    CollapsedSquares collapsed = collapse_squares(graph_, roundings_, inlined(), rows);
    join_neighbour_squares(graph_, roundings_, rows, collapsed);
    return collapsed;
  }

  const std::vector<bool>& inlined() {
    if (inlined_.empty()) inlined_ = find_inlined_nodes(graph_, count_uses(graph_, roots_), roundings_);
    return inlined_;
  }

  /// Passes weights down through free linear nodes, latest first, so that each is visited once.
  WeightedSum push_weights(const WeightedSum& sum) {
    WeightedSum leaves{{}, sum.constant};
    const auto add = [&](Real x, double weight) {
      if (x.is_constant()) return leaves.add(x, weight);
      if (x.node() >= weights_.size()) weights_.resize(graph_.size());
      pending_.insert(x.node());
      weights_[x.node()] += weight;
    };
    for (const Term& term : sum.terms) add(Real::of_node(term.node), term.weight);
    while (!pending_.empty()) {
      const std::ptrdiff_t earlier = std::ssize(leaves.terms);
      std::vector<Term> logs;
      while (!pending_.empty()) {
        const NodeId id = pending_.take_latest();
        const double weight = std::exchange(weights_[id], 0);
        const bool is_free = roundings_.is_free(id);
        if (is_free &&
            visit_linear(graph_, id, [&](Real x, double coefficient) { add(x, weight * coefficient); }))
          continue;
        (is_free && graph_[id].op == Op::Log ? logs : leaves.terms).push_back({id, weight});
      }
      std::reverse(leaves.terms.begin() + earlier, leaves.terms.end());
      // Earliest first, so that new nodes keep the order of the old.
      for (auto term = logs.rbegin(); term != logs.rend(); ++term) {
        if (!split_log(term->node, [&](Real x, double coefficient) { add(x, term->weight * coefficient); })) {
          leaves.terms.push_back(*term);
        }
      }
    }
    const auto unsorted = std::ranges::is_sorted_until(leaves.terms, {}, &Term::node);
    std::ranges::sort(unsorted, leaves.terms.end(), {}, &Term::node);
    std::ranges::inplace_merge(leaves.terms, unsorted, {}, &Term::node);
    return leaves;
  }

  /// Takes apart the log of a constant multiple, of a square root, and of a product with an exponential.
  template <class Visit>
  bool split_log(NodeId id, Visit visit) {
    current_site = graph_[id].site;
    const Real argument = graph_.operands(id)[0];
    const auto [inner, factor] = strip_factors(graph_, argument);
    if (!(factor > 0) || inner.is_constant()) return false;
    const Op op = graph_[inner.node()].op;
    const Reals operands = graph_.operands(inner.node());
    const Real a = operands.empty() ? 0.0 : operands.front();
    const Real b = operands.empty() ? 0.0 : operands.back();
    if (op == Op::Exp) {
      visit(a, 1.0);
    } else if (op == Op::Sqrt) {
      visit(log(a), 0.5);
    } else if ((op == Op::Mul || op == Op::Div) && is_exponential(a) && is_exponential(b)) {
      visit(log(a), 1.0);
      visit(log(b), op == Op::Mul ? 1.0 : -1.0);
    } else if (inner.bits() != argument.bits()) {
      visit(log(inner), 1.0);
    } else {
      return false;
    }
    visit(std::log(factor), 1.0);
    return true;
  }

  bool is_exponential(Real x) const {
    const auto [inner, factor] = strip_factors(graph_, x);
    return x.is_constant() ? x.constant() > 0 : factor > 0 && graph_.holds(inner, Op::Exp);
  }

  struct Product {
    bool is_square;
    double factor;
    /// What is squared, or the term itself.
    Real base;
    /// Set if the base is a product or quotient.
    std::optional<std::array<Scaled, 2>> sides;
  };

  Product as_product(NodeId id) const {
    Product product{graph_[id].op == Op::Square, 1, Real::of_node(id), {}};
    if (product.is_square) {
      const Scaled scaled = strip_factors(graph_, graph_.operands(id)[0]);
      product.base = scaled.operand;
      product.factor = scaled.factor;
    }
    if ((graph_.holds(product.base, Op::Mul) || graph_.holds(product.base, Op::Div)) &&
        roundings_.is_free(product.base.node())) {
      const Reals x = graph_.operands(product.base.node());
      product.sides = {strip_factors(graph_, x[0]), strip_factors(graph_, x[1])};
    }
    return product;
  }

  std::map<Factored::Key, Group> group_terms(const std::vector<Term>& terms) {
    std::vector<NodeId> factors;
    for (const Term& term : terms) {
      if (const auto sides = as_product(term.node).sides) {
        for (const Scaled& side : *sides) {
          if (side.operand.is_constant()) continue;
          if (side.operand.node() >= sharers_.size()) sharers_.resize(graph_.size());
          if (sharers_[side.operand.node()]++ == 0) factors.push_back(side.operand.node());
        }
      }
    }
    std::map<Factored::Key, Group> groups;
    for (std::uint32_t i = 0; i < terms.size(); ++i) {
      const std::optional<Factored> factored = factor(terms[i]);
      if (!factored || (factored->key.is_square && !collapse_)) continue;
      Group& group = groups[factored->key];
      group.members.push_back(i);
      group.rest.add(factored->rest, factored->weight);
    }
    for (const NodeId id : factors) sharers_[id] = 0;
    return groups;
  }

  std::optional<Factored> factor(Term term) const {
    Product product = as_product(term.node);
    Factored result{{product.is_square}, product.base, 0};
    if (product.sides) {
      const auto shares = [&](const Scaled& side) {
        const std::uint32_t count = side.operand.is_constant() ? 0 : sharers_[side.operand.node()];
        return count < kSmallestGroup ? 0 : count;
      };
      auto [rest, shared] = *product.sides;
      const bool is_quotient = graph_.holds(product.base, Op::Div);
      if (!is_quotient && shares(rest) > shares(shared)) std::swap(rest, shared);
      if (shares(shared) > 0) {
        result.key.power = is_quotient ? -1 : 1;
        result.key.shared = shared.operand.node();
        result.rest = rest.operand;
        product.factor *= is_quotient ? rest.factor / shared.factor : rest.factor * shared.factor;
      }
    }
    result.weight = term.weight * (product.is_square ? product.factor * product.factor : product.factor);
    if (!std::isfinite(result.weight)) return std::nullopt;
    if (product.is_square && result.rest.is_constant()) {
      // (c / s)² is a multiple of (1 / s)², and needs no QR.
      return Factored{{false, 2 * result.key.power, result.key.shared}, square(result.rest), result.weight};
    }
    result.key.is_negative = product.is_square && std::signbit(result.weight);
    return product.is_square || result.key.power != 0 ? std::optional(result) : std::nullopt;
  }

  static Real multiplier_of(const Factored::Key& key) {
    if (key.power == 0) return 1.0;
    const Real base = key.power > 0 ? Real::of_node(key.shared) : 1.0 / Real::of_node(key.shared);
    return key.is_square || std::abs(key.power) == 2 ? square(base) : base;
  }

  CollapsedSquares split_if_smaller(const WeightedSum& inner, std::size_t count, int depth) {
    WeightedSum smaller = split(inner, depth + 1);
    const bool is_worth_it = 4 * (smaller.terms.size() + 1) <= 3 * count;
    return {std::vector<bool>(count, is_worth_it), std::move(smaller)};
  }

  Graph& graph_;
  const Roots& roots_;
  const Roundings& roundings_;
  bool collapse_;
  // For each node, and zero between uses: its weight so far, and how many terms have it as a factor.
  std::vector<double> weights_;
  std::vector<std::uint32_t> sharers_;
  PendingNodes pending_;
  std::vector<bool> inlined_;
};

}  // namespace

void split_target(Graph& graph, Roots& roots, const Roundings& roundings, bool collapse_squares) {
  const Recorder recorder(graph);
  roots.target = TargetSplitter(graph, roots, roundings, collapse_squares).split(roots.target, 0);
}

}  // namespace stanc
