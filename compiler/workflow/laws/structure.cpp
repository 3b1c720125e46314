#include "workflow/laws/structure.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <tuple>

#include "workflow/laws/components.hpp"

namespace stanc::laws {
namespace {

/// The values of a single observation for which a term holds.
struct Region {
  Interval<Real> interval = {};
  /// Whether a real observation may equal the ends.
  bool has_lower = false, has_upper = false;
  /// Points that a real observation does not take there.
  std::vector<Real> excluded = {};
};

bool is_empty(const Interval<Real>& interval) {
  return interval.lower.constant() >= interval.upper.constant();
}
Real ceiling(Real x) { return -floor(-x); }

class Reader {
 public:
  Reader(TermAlgebra& terms, const Outcome& outcome)
      : terms_(terms), outcome_(outcome), y_(outcome.elements.front()) {}

  StructuredLaw read(Real term) {
    split(term, {});
    if (pieces_.empty()) throw Undrawable("its term has no mass");
    std::vector<Component> components;
    for (const Piece& piece : pieces_) components.push_back(piece.component);
    require_common_scale();
    const bool is_constant = std::ranges::all_of(components, [](const Component& component) {
      return component.log_weight.is_constant() && is_whole(component.interval) && !component.point;
    });
    const bool is_plain = components.size() == 1 && is_constant && components[0].log_weight.is(0);
    std::vector<Component> bounded = is_plain ? std::vector<Component>() : within_bounds();
    return {std::make_unique<Mixture>(outcome_.elements, std::move(components),
                                      is_constant ? Mixture::Mass::Constant : Mixture::Mass::Checked,
                                      std::move(bounded)),
            std::ranges::any_of(pieces_, &Piece::is_censored)};
  }

 private:
  bool is_y(Real x) const { return !x.is_constant() && x.node() == y_; }
  bool reads(Real x) { return terms_.reads(x, outcome_.elements); }

  /// The first comparison of the observation itself, outside the rows of built-ins.
  std::optional<NodeId> find_comparison(std::span<const NodeId> readers) {
    for (const NodeId node : readers) {
      const Op op = terms_.trace().graph()[node].op;
      if (!is_comparison(op)) continue;
      const std::vector<Real> sides = terms_.operands(Real::of_node(node));
      if ((is_y(sides[0]) && !reads(sides[1])) || (is_y(sides[1]) && !reads(sides[0]))) return node;
    }
    return std::nullopt;
  }

  /// `if (y)` has no comparison of its own.
  Real with_explicit_condition(Real term, std::span<const NodeId> readers) {
    for (const NodeId node : readers) {
      const Real choice = Real::of_node(node);
      if (!terms_.holds(choice, Op::Select)) continue;
      const std::vector<Real> parts = terms_.operands(choice);
      if (is_y(parts[0]))
        return terms_.replaced(term, readers, node, select(not_equal(parts[0], 0.0), parts[1], parts[2]));
    }
    return term;
  }

  void split(Real term, const Region& region) {
    constexpr int kMostRegions = 64;
    if (is_empty(region.interval)) return;
    if (outcome_.elements.size() > 1) return add_region(term, region);
    if (++regions_ > kMostRegions) throw Undrawable("its term has too many conditions on it");
    std::vector<NodeId> readers = terms_.readers(term, outcome_.elements, false);
    if (const Real same = with_explicit_condition(term, readers); same.bits() != term.bits())
      return split(same, region);
    const std::optional<NodeId> comparison = find_comparison(readers);
    if (!comparison) return add_region(term, region);

    std::erase_if(readers, [&](NodeId node) { return terms_.builtin_row(Real::of_node(node)) != nullptr; });
    const auto given = [&](bool holds) {
      return terms_.replaced(term, readers, *comparison, holds ? 1.0 : 0.0);
    };
    const Op op = terms_.trace().graph()[*comparison].op;
    const std::vector<Real> sides = terms_.operands(Real::of_node(*comparison));
    const bool is_left = is_y(sides[0]);
    const Real other = sides[is_left ? 1 : 0];
    if (op == Op::Equal || op == Op::NotEqual) {
      add_point(given(op == Op::Equal), other, contains(region, other));
      return split_without(given(op == Op::NotEqual), region, other);
    }
    const bool is_tie_below = (op == Op::LessEqual) == is_left;
    const Real cut = !outcome_.is_int ? other : is_tie_below ? floor(other) : ceiling(other) - 1.0;
    split(given(is_left),
          {intersection(region.interval, {.upper = cut}), region.has_lower, is_tie_below, region.excluded});
    split(given(!is_left),
          {intersection(region.interval, {.lower = cut}), !is_tie_below, region.has_upper, region.excluded});
  }

  void split_without(Real term, Region region, Real point) {
    if (!outcome_.is_int) {
      region.excluded.push_back(point);
      return split(term, region);
    }
    split(term, {intersection(region.interval, {.upper = ceiling(point) - 1.0})});
    split(term, {intersection(region.interval, {.lower = floor(point)})});
  }

  Real contains(const Region& region, Real point) const {
    const auto [lower, upper] = region.interval;
    if (outcome_.is_int)
      return logical_and(equal(point, floor(point)), logical_and(point > lower, point <= upper));
    Real holds = logical_and(region.has_lower ? point >= lower : point > lower,
                             region.has_upper ? point <= upper : point < upper);
    for (const Real other : region.excluded) holds = logical_and(holds, not_equal(point, other));
    return holds;
  }

  void add_point(Real term, Real point, Real is_possible) {
    if (is_possible.is(0)) return;
    const Real log_mass = terms_.replaced(term, terms_.readers(term, outcome_.elements), y_, point);
    pieces_.push_back({{.log_weight = select(is_possible, log_mass, -kInfinity), .point = point}});
  }

  void add_region(Real term, const Region& region) {
    for (Piece& piece : split_into_pieces(terms_, outcome_, term)) {
      if (piece.rows.empty()) {
        add_flat(piece.component.log_weight, region);
        continue;
      }
      require_each_element_once(piece.component);
      const FamilyDraw& draw = piece.component.draws.front();
      if (!is_whole(region.interval) &&
          (!draw.targets[0].map.is_identity() || draw.family.is_discrete() != outcome_.is_int))
        throw Undrawable("its term has a condition on it, and its variate is a function of it");
      confine(piece.component, region.interval);
      pieces_.push_back(std::move(piece));
    }
  }

  /// A term that does not vary over a region is the mass of one point, if the declared bounds leave no other
  /// or if it is a tail at that point: the observation is then clipped there.
  void add_flat(Real log_mass, const Region& region) {
    const auto [lower, upper] = region.interval;
    const double lowest = outcome_.is_int ? std::max(lower.constant() + 1, outcome_.lowest) : outcome_.lowest;
    const double highest = std::min(upper.constant(), outcome_.highest);
    if (outcome_.elements.size() == 1 && (lowest > highest || lower.constant() > highest)) return;
    const bool is_tail =
        !outcome_.is_int && terms_.trace().row_at(log_mass) != nullptr && !tails_in(terms_, log_mass).empty();
    std::optional<Real> point;
    if (lowest == highest || (is_tail && lower.is(-kInfinity) && region.has_upper))
      point = lowest == highest ? lowest : upper;
    if (!outcome_.is_int && (lower.is(highest) || (is_tail && upper.is(kInfinity) && region.has_lower)))
      point = lower;
    if (!point || outcome_.elements.size() > 1) throw Undrawable("its term does not vary with it");
    add_point(log_mass, *point, contains(region, *point));
  }

  void require_each_element_once(const Component& component) const {
    std::vector<int> counts(outcome_.elements.size());
    for (const FamilyDraw& draw : component.draws) {
      for (const FamilyDraw::Target& target : draw.targets) ++counts[target.variate];
    }
    if (std::ranges::max(counts) > 1) throw Undrawable("it is the variate of more than one distribution");
    if (std::ranges::min(counts) < 1) throw Undrawable("a part of it is the variate of no distribution");
  }

  /// Without Jacobians, the densities of different functions of the observation cannot be mixed.
  void require_common_scale() const {
    std::vector<std::tuple<VariateMap::Link, double, double, double, bool>> scales;
    for (const Piece& piece : pieces_) {
      for (const FamilyDraw& draw : piece.component.draws) {
        for (const auto& [element, variate, map] : draw.targets) {
          const double scale = map.scale.is_constant() ? std::abs(map.scale.constant()) : 1;
          scales.push_back(piece.has_jacobian ? std::tuple(VariateMap::Link::Identity, 1.0, 0.0, 1.0, false)
                                              : std::tuple(map.link, scale, map.inner_shift, map.inner_scale,
                                                           draw.family.is_discrete()));
        }
      }
    }
    const bool differ = std::ranges::adjacent_find(scales, std::not_equal_to{}) != scales.end();
    if (differ && pieces_.size() > 1) throw Undrawable("it mixes distributions of different functions of it");
  }

  /// None if there are no bounds, or they cannot be applied.
  std::vector<Component> within_bounds() const try {
    const Interval<Real> bounds = {outcome_.lowest - (outcome_.is_int ? 1 : 0), outcome_.highest};
    if (is_whole(bounds)) return {};
    std::vector<Component> components;
    for (const Piece& piece : pieces_) {
      Component& component = components.emplace_back(piece.component);
      if (component.point) continue;
      if (!component.draws[0].targets[0].map.is_identity()) return {};
      confine(component, bounds);
    }
    return components;
  } catch (const Undrawable&) {
    return {};
  }

  TermAlgebra& terms_;
  const Outcome& outcome_;
  /// The first element, which conditions concern if it is the only one.
  NodeId y_;
  int regions_ = 0;
  std::vector<Piece> pieces_;
};

}  // namespace

StructuredLaw read_structure(TermAlgebra& terms, const Outcome& outcome, Real term) {
  return Reader(terms, outcome).read(term);
}

}  // namespace stanc::laws
